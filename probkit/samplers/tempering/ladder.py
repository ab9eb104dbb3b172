"""The temperatures of parallel tempering, each with a kernel of its own, and their tuning."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np
from scipy import special

from probkit import engine
from probkit.core.kernel import Kernel
from probkit.engine import Array, tree
from probkit.samplers.tempering.references import mode_width

#: The distance between neighbours to aim for. About 40% of their swaps are then rejected.
_SPACING = 0.37
_FEWEST = 4
FEWEST_SWEEPS, _MOST_SWEEPS = 2, 64
#: What more sweeps aim for: an autocorrelation time in steps, and round trips in each step.
_AUTOCORRELATION, _ROUND_TRIPS = 3.0, 0.25


class _Kernels(tree.Offstage):
    def __init__(self, kernels: Sequence[Kernel]) -> None:
        self.each = tuple(kernels)
        #: Those that were tuned before a stop.
        self.tuned: list[Kernel] = []


def form_of(kernel: Kernel) -> Any:
    """Return a value that is equal for kernels that one compiled step can serve."""
    shapes = tuple(np.shape(leaf) for leaf in tree.leaves(kernel, tree.TUNABLE))
    return tree.skeleton(kernel, tree.TUNABLE), shapes


def _filled(rows: Sequence[Array], capacity: int) -> Array:
    """Return the rows followed by zeros, which take no memory until they are read."""
    table = np.zeros((capacity, *np.shape(rows[0])), np.result_type(rows[0]))
    table[: len(rows)] = rows
    return table


@attrs.frozen(eq=False)
class Ladder:
    """Inverse temperatures from 1 down to 0, and their kernels, as inputs of compiled code.

    The arrays have a row for each of the most rungs that there may be. The first ``count`` are in
    use, so a ladder grows and shrinks without compiling anything.
    """

    betas: Array
    count: Array
    #: For each form of kernel, one whose numbers have a row for each rung. Usually there is one.
    _stacks: tuple[Kernel, ...]
    _forms: Array
    _kernels: _Kernels

    @classmethod
    def of(cls, betas: Array, kernels: Sequence[Kernel], capacity: int) -> "Ladder":
        """Return a ladder, given a kernel for each rung but the last, which is drawn exactly."""
        padded = [*kernels, kernels[-1]]
        keys = list(map(form_of, padded))
        examples = dict(zip(keys, padded))
        stacks = []
        for form, example in examples.items():
            members = (kernel if key == form else example for key, kernel in zip(keys, padded))
            columns = zip(*(tree.leaves(member, tree.TUNABLE) for member in members))
            rows = (_filled(column, capacity) for column in columns)
            stacks.append(tree.rebuild(example, rows, tree.TUNABLE))
        forms = _filled([list(examples).index(key) for key in keys], capacity)
        betas = _filled(betas, capacity)
        return cls(betas, np.array(len(kernels) + 1), tuple(stacks), forms, _Kernels(kernels))

    @property
    def kernels(self) -> tuple[Kernel, ...]:
        """The kernel of each rung but the last."""
        return self._kernels.each

    @property
    def first(self) -> Kernel:
        """The kernel at the target's own temperature."""
        return self.kernels[0]

    def tuned_kernels(self, tune: Callable[[int, Kernel], Kernel]) -> list[Kernel]:
        """Tune each rung's kernel. That takes long enough to be stopped, and then taken up."""
        done = self._kernels.tuned
        for kernel in self.kernels[len(done) :]:
            engine.current_session().poll()
            done.append(tune(len(done), kernel) if kernel.tunes else kernel)
        self._kernels.tuned = []
        return done

    def with_kernel(self, i: Array, use: Callable[[Kernel, Array], Any]) -> Any:
        """Return ``use(kernel, True)`` for rung ``i``. Other forms get False, and should idle."""
        result = None
        for form, stack in enumerate(self._stacks):
            rows = [engine.take_rows(leaf, i) for leaf in tree.leaves(stack, tree.TUNABLE)]
            chosen = engine.take_rows(self._forms, i) == form
            own = use(tree.rebuild(stack, rows, tree.TUNABLE), chosen)
            result = own if result is None else engine.select(chosen, own, result)
        return result

    def respaced(
        self, kernels: Sequence[Kernel], rejection: Array, hottest: Array, resize: bool
    ) -> "Ladder":
        """Return the ladder on which all neighbours would reject swaps equally often.

        Args:
            kernels: The newest kernels of this ladder. Each new rung gets the nearest.
            rejection: The rate at which each pair of neighbours rejected swaps.
            hottest: Log-likelihoods of draws from the reference.
            resize: Whether the number of rungs may change.
        """
        capacity, count = len(self.betas), int(self.count)
        # Rates stop at 1, but for normal log-likelihoods these distances add up along the ladder.
        distances = special.erfinv(np.clip(rejection, 1e-3, 0.999))
        reached = np.concatenate([[0.0], np.cumsum(distances)])
        # Distance grows about evenly with log(beta + offset), down to beta = 0.
        finite = hottest[np.isfinite(hottest)]
        spread = np.ptp(np.quantile(finite, [0.5, 0.9])) if len(finite) > 3 else 0.0
        offset = 1 / max(spread, 1.0) if spread else 0.01 * self.betas[count - 2]
        offset = max(offset, 1e-300)
        levels = np.log(self.betas[:count] + offset)
        if resize:
            count = min(max(math.ceil(reached[-1] / _SPACING) + 1, _FEWEST), capacity)
        wanted = np.interp(np.linspace(0, reached[-1], count)[:-1], reached, levels)
        betas = np.maximum(np.exp(wanted) - offset, 1e-300)
        nearest = np.argmin(abs(wanted[:, None] - levels[:-1]), axis=1)
        betas = np.concatenate([[1.0], betas[1:], [0.0]])
        return Ladder.of(betas, [kernels[i] for i in nearest], capacity)


def tuned_sweeps(sweeps: int, x: Array, rejection: Array) -> int:
    """Return how many sweeps a step should make, given (chain, step, ...) draws with ``sweeps``."""
    wanted = sweeps * math.sqrt(_autocorrelation_time(x) / _AUTOCORRELATION)
    if np.any(mode_width(x) < 0.5 * x.std(axis=(0, 1))):
        # Cold replicas trade modes quickly, but only a round trip brings news of their weights.
        wanted = max(wanted, _ROUND_TRIPS * (2 + 2 * np.sum(rejection / (1 - rejection))))
    return round(min(max(wanted, FEWEST_SWEEPS), _MOST_SWEEPS))


def _autocorrelation_time(x: Array) -> float:
    """Estimate it for the slowest coordinates of (chain, step, ...) draws, from short chains."""
    centred = x - x.mean(axis=(0, 1))
    variance = np.maximum(np.mean(centred**2, axis=(0, 1)), 1e-300)
    times = x.shape[1] * np.mean(centred.mean(axis=1) ** 2, axis=0) / variance
    if len(x) < 4:
        lagged = np.sum(centred[:, 1:] * centred[:, :-1], axis=(0, 1)) / x[..., 0].size / variance
        times = 2 * (1 + lagged) / (1 - lagged)
    return float(np.nan_to_num(np.quantile(times, 0.95), nan=_AUTOCORRELATION))
