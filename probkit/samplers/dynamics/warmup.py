"""Warm-up of Hamiltonian samplers, pooled over chains.

It has three stages. While they approach, chains are far apart and meet different curvature, so each
paces itself. Then all share one step size while the metric is learnt. Last, the step size settles
for the final metric.
"""

import itertools
import math
from collections.abc import Iterator, Mapping

import attrs
import numpy as np

from probkit.core.kernel import Window
from probkit.core.tuning import step_factor, typical_chains, typical_margin
from probkit.engine import Array, tree
from probkit.samplers.dynamics.metric import Metric, estimate

#: Where windows end, as shares of warm-up.
_ENDS = (0.004, 0.04, 0.08, 0.13, 0.2, 0.28, 0.36, 0.46, 0.58, 0.74, 0.85, 1.0)
_APPROACH, _LEARNING = 0.36, 0.74
#: The acceptance rate that a chain paces itself to.
PACE_GOAL = 0.7
_MAX_CAUTION = 0.85
#: The most numbers that a :class:`History` holds for positions.
_BUDGET = 4_000_000


def schedule(total: int) -> Iterator[int]:
    """Return the lengths of the windows."""
    ends = sorted({0, *(math.ceil(share * total) for share in _ENDS)})
    return (end - start for start, end in itertools.pairwise(ends))


def _reached(window: Window, share: float) -> bool:
    return window.done >= math.ceil(share * window.total)


def _unstable(stats: Mapping[str, Array], chains: Array) -> bool:
    """Say whether a trajectory diverged, or nearly: warm-up is too short to wait for rare ones."""
    return bool((stats["diverging"] | (stats["_fidelity"] < 1e-7))[chains].any())


class History(tree.Offstage):
    """The latest windows of warm-up. They never reach compiled code."""

    def __init__(self, windows: tuple[Window, ...] = ()) -> None:
        self._windows = windows

    def add(self, window: Window) -> "History":
        """Return the history with one more window, less all but the latter half of warm-up."""
        kept, size = [window], window.x.size
        for old in reversed(self._windows):
            size += old.x.size
            if old.done <= window.done / 2 or size > _BUDGET:
                break
            kept.append(old)
        return History(tuple(reversed(kept)))

    def pooled(self, field: str) -> Array:
        """Return a field of the typical chains' steps, as (chain, step, ...)."""
        chains = typical_chains(self._windows[-1])
        steps = np.concatenate([getattr(window, field) for window in self._windows], axis=1)
        return steps if chains.all() else steps[chains]


def typical_rows(history: History, *fields: str) -> list[Array]:
    """Return fields of the recent steps that were in the typical set, then each one's chain."""
    log_prob, arrays = history.pooled("log_prob"), [history.pooled(field) for field in fields]
    latest = np.sort(log_prob[:, -4:], axis=None)
    floor = min(latest[len(latest) // 2] - typical_margin(arrays[0].shape[-1]), latest[0])
    typical = ~(log_prob < floor)
    return [*(array[typical] for array in arrays), np.nonzero(typical)[0]]


@attrs.frozen(eq=False)
class Tuning:
    """What warm-up has found so far."""

    metric: Metric
    step_size: float
    stiffness: float
    #: The most leapfrog steps in a trajectory. Early on, long ones would be wasted.
    limit: float = math.inf
    #: How fast each chain's own step size follows its acceptance; zero where all share one.
    gain: float = 0.0
    #: How far the goal for the acceptance rate has moved towards 1, because of divergences.
    caution: float = 0.0
    history: History = attrs.Factory(History)

    @classmethod
    def initial(cls, size: int, earlier: "Tuning | None") -> "Tuning":
        if earlier is not None and len(earlier.metric.scales) == size:
            return cls(earlier.metric, earlier.step_size, earlier.stiffness)
        return cls(Metric.diagonal(np.ones(size)), 0.25 / size**0.25, size**0.25)

    def after(self, window: Window, goal: float, form: str) -> "Tuning":
        """Return the tuning for the next window."""
        chains, stats = typical_chains(window), window.stats
        rate, step_size = stats["_fidelity"][chains].mean(), self.step_size
        caution = self.caution
        if self.gain:  # start from the middle of the chains' own
            own = np.sort(stats["step_size"][chains, -3:], axis=None)
            step_size = own[len(own) // 2]
        elif rate > goal + (1 - goal) * caution - 0.1 * (1 - caution) and _unstable(stats, chains):
            caution = min(1 - (1 - caution) / 3, _MAX_CAUTION)
        # Acceptance falls off a cliff at the edge of stability, so grow with care.
        factor = step_factor(rate, goal + (1 - goal) * caution, order=2)
        step_size *= min(factor, 2.0 if rate > 0.95 and not caution else 1.2)

        history = self.history.add(window)
        metric, stiffness = self.metric, self.stiffness
        if window.done <= math.ceil(_LEARNING * window.total):
            x, grad, _ = typical_rows(history, "x", "grad")
            metric, stiffness = estimate(x, grad, form) or (metric, stiffness)
            step_size *= self.stiffness / stiffness
        limit = math.inf if _reached(window, 0.58) else 2 ** (3 + 8 * window.done / window.total)
        gain = 0.0 if _reached(window, _APPROACH) else 2.5
        return Tuning(metric, float(step_size), stiffness, limit, gain, caution, history)


def restarts(window: Window) -> Array | None:
    """Send chains that hold no mass worth the name to where others are, in mid warm-up.

    A chain's mass is judged as its density times a volume read from its gradients. A second mode
    that is lower but wide, or of any fair weight, keeps its chains, and so shows in R-hat.
    """
    if not _reached(window, 0.28) or _reached(window, _LEARNING) or window.grad is None:
        return None
    recent, size = slice(window.x.shape[1] // 2, None), window.x.shape[-1]
    level = np.nan_to_num(window.log_prob[:, recent].mean(axis=1), nan=-np.inf)
    order = np.argsort(-level)
    good = order[len(order) // 4]
    low = level < level[good] - 10 - typical_margin(size)
    if not low.any():
        return None
    mass = level - 0.5 * np.log(np.mean(window.grad[:, recent] ** 2, axis=1) + 1e-300).sum(axis=1)
    stranded = low & ~(mass > mass[good] - 10 - typical_margin(size))
    sources = np.arange(len(order))
    sources[stranded] = np.resize(np.flatnonzero(~low), np.count_nonzero(stranded))
    return sources
