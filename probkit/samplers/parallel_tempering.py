"""Non-reversible parallel tempering."""

import copy
import functools
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.arguments import as_count
from probkit.core.distribution import Distribution
from probkit.core.kernel import Kernel, State, Stats, Window, growing_windows
from probkit.core.registry import register
from probkit.core.unconstrained import Unconstrained
from probkit.engine import Array, Rng, put_row, take_rows
from probkit.samplers.nesting import as_nested_kernel
from probkit.samplers.tempering.evidence import evidence_problems, stepping_stones
from probkit.samplers.tempering.ladder import FEWEST_SWEEPS, Ladder, tuned_sweeps
from probkit.samplers.tempering.logbook import Logbook, get, put, rejection_rates, window_of_rung
from probkit.samplers.tempering.references import Prior, Wide, has_proper_prior
from probkit.samplers.tempering.tempered import Tempered, blank_stats, default_kernel, explore

#: The most rungs that a ladder grows to, and those that it starts with.
_MOST, _FIRST = 64, 12


@attrs.frozen(eq=False, kw_only=True)
class Replicas(State):
    """The state at the target's own temperature, and the replicas at all of them."""

    #: For each rung: ``x``; the target's log-density ``value``; its ``excess`` over the
    #: reference's; and ``fresh``, which is 1 on the way from the hottest rung to the coldest.
    rungs: dict[str, Array]
    #: Whether the even or the odd pairs swap next.
    parity: Array


def _kernel(value: Any) -> Kernel | None:
    return None if value is None else as_nested_kernel(value, "ParallelTempering")


def _rungs(value: Any) -> int | None:
    return None if value is None else as_count(value, "temperatures", least=2)


@register("parallel_tempering")
@attrs.frozen(eq=False)
class ParallelTempering(Kernel):
    """Runs a kernel at many temperatures, whose swaps carry points between separate modes.

    Each chain has a replica on every rung from the target down to a reference that is drawn
    exactly: a model's prior, or for a bare density one about 100 times wider than a mode. A sweep
    moves each replica, then offers swaps to the even or the odd pairs in turn, so that replicas
    keep their direction along the ladder. Warm-up tunes the number of rungs, their spacing, each
    one's kernel and the sweeps in a step (Syed, Bouchard-Cote, Deligiannidis and Doucet 2022,
    "Non-reversible parallel tempering").

    From a proper prior, the result's attributes give ``log_evidence`` and ``log_evidence_se``.
    It misses a mode that is beyond the reference's reach, or much narrower than the others.

    Args:
        kernel: What moves a replica; by default one that suits the target.
        temperatures: The number of rungs. By default it is tuned, up to 64.

    >>> import probkit as pk
    >>> def two_modes(x):
    ...     return np.logaddexp(-((x + 20) ** 2) / 2, -((x - 20) ** 2) / 2)
    >>> idata = pk.ParallelTempering().sample(two_modes, init=20.0, seed=1)
    >>> round(float((idata.posterior["x"] > 0).mean()), 1)
    0.5
    """

    kernel: Kernel | None = attrs.field(default=None, converter=_kernel)
    temperatures: int | None = attrs.field(default=None, kw_only=True, converter=_rungs)
    _ladder: Ladder = attrs.field(default=None, kw_only=True, repr=False)
    _reference: Any = attrs.field(default=None, kw_only=True, repr=False)
    _blank: Stats = attrs.field(default=None, kw_only=True, repr=False)
    _sweeps: Array = attrs.field(default=np.array(FEWEST_SWEEPS), kw_only=True, repr=False)
    _compiled: bool = attrs.field(default=True, kw_only=True, repr=False)

    cannot_nest = "its hot replicas would be lost whenever the position or the target changed"

    @property
    def uses_gradient(self) -> bool:
        return self.kernel is not None and self.kernel.uses_gradient

    @property
    def unconstrained(self) -> bool:
        return self.kernel is None or self.kernel.unconstrained

    @property
    def betas(self) -> Array:
        """The inverse temperatures of a tuned sampler, from 1 down to 0."""
        return self._ladder.betas[: self._ladder.count].copy()

    def prepare(self, target: Distribution, rng: Rng) -> "ParallelTempering":
        base: Any = target.target if isinstance(target, Unconstrained) else target
        u = np.zeros(base.support.free_size)
        x = base.support.constrain(u)[0]
        tuned = self._ladder and self._ladder.first
        kernel = tuned or self.kernel or default_kernel(base, x)
        free = kernel.unconstrained
        reference = Prior(base, free) if has_proper_prior(base) else Wide.on(base.support, free)
        tempered = Tempered(target if free else base, reference, 1.0)
        compiled = base.density.traced(base.point(x)) is not None
        if self._ladder is None:
            count = self.temperatures or _FIRST
            betas = np.append(np.geomspace(1, 1e-4, count - 1), 0.0)
            kernels = [kernel.prepare(tempered, rng)] * (count - 1)
        else:
            betas, kernels = self.betas, [k.prepare(tempered, rng) for k in self._ladder.kernels]
            if isinstance(reference, Wide) and isinstance(old := self._reference, Wide):
                same = old.centre.shape == reference.centre.shape
                reference = attrs.evolve(old, space=reference.space) if same else reference
        return attrs.evolve(
            self,
            ladder=Ladder.of(betas, kernels, self.temperatures or _MOST),
            reference=reference,
            blank=blank_stats(kernels[0], tempered, u if free else x, rng),
            sweeps=self._sweeps if compiled or tuned else np.array(1),
            compiled=compiled,
        )

    def default_warmup(self, target: Distribution) -> int:
        return 300

    def schedule(self, total: int) -> Iterator[int]:
        """Every window tunes a kernel for each rung, so they are few."""
        return growing_windows(divisor=3, longest=total // 6)

    def init(self, target: Distribution, x: Array) -> Replicas:
        space, zeros = self._space(target), np.zeros(len(self._ladder.betas))
        y, log_jacobian = (x, 0.0) if space is target else space.support.constrain(x)
        value = space.log_prob(y)
        rungs = {"x": zeros[:, None] + y, "value": zeros + value, "excess": zeros, "fresh": zeros}
        return Replicas(x=x, log_prob=value + log_jacobian, rungs=rungs, parity=0)

    def step(self, target: Distribution, state: Any, rng: Rng) -> tuple[State, Stats]:
        space, ladder = self._space(target), self._ladder

        def sweep(done: Array, carry: tuple[Any, Logbook]) -> tuple[Any, Logbook]:
            rungs, log = carry
            move = functools.partial(self._move, space, rng)
            rungs, moves = engine.for_loop(ladder.count, move, (rungs, log.moves))
            swap = functools.partial(self._swap, (state.parity + done) % 2, rng)
            rungs, pairs = engine.for_loop(ladder.count - 1, swap, (rungs, log.pairs))
            log = Logbook(moves, pairs, log.trips + rungs["fresh"][0])
            return {**rungs, "fresh": put_row(rungs["fresh"], 0.0, 0)}, log

        rungs = {name: column.copy() for name, column in state.rungs.items()}
        log = Logbook.blank(ladder, rungs["x"][0], self._blank, isinstance(self._reference, Prior))
        rungs, log = engine.for_loop(self._sweeps, sweep, (rungs, log))

        x, log_prob = rungs["x"][0], rungs["value"][0]
        stats = log.stats(ladder, self._blank, self._sweeps)
        stats |= {"_x": x, "_hottest": take_rows(rungs["excess"], ladder.count - 1)}
        if space is not target:
            x = space.support.unconstrain(x)
            log_prob = log_prob + space.support.constrain(x)[1]
        parity = (state.parity + self._sweeps) % 2
        return Replicas(x=x, log_prob=log_prob, rungs=rungs, parity=parity), stats

    def _space(self, target: Any) -> Any:
        """Return the target as the kernel sees it: a default one may not want it transformed."""
        plain = isinstance(target, Unconstrained) and not self._ladder.first.unconstrained
        return target.target if plain else target

    def _move(self, target: Distribution, rng: Rng, i: Array, carry: Any) -> Any:
        """Take a step of rung ``i``'s kernel, or on the hottest rung an exact draw."""
        (rungs, moves), ladder = carry, self._ladder
        tempered = Tempered(target, self._reference, take_rows(ladder.betas, i))
        # A rung that warm-up has just added may hold a dead draw, and then copies its neighbour.
        dead = (take_rows(rungs["value"], i) == -np.inf) & (i > 0)
        old, hottest = get(rungs, i - dead), i == ladder.count - 1
        x = engine.when(hottest, lambda _: self._reference.sample(rng), old["x"])

        def use(kernel: Kernel, chosen: Array) -> tuple[State, Stats]:
            return explore(kernel, tempered, x, old["value"], chosen & ~hottest, self._blank, rng)

        state, stats = ladder.with_kernel(i, use)
        value, excess = tempered.untemper(state.x, state.log_prob)
        # If the reference's draws miss the target's support, the next rung is the end of the line.
        missed = take_rows(rungs["value"], ladder.count - 1) == -np.inf
        fresh = np.maximum(old["fresh"], hottest | (missed & (i == ladder.count - 2)))
        new = {"x": state.x, "value": value, "excess": excess, "fresh": fresh}
        return put(rungs, new, i), put(moves, (state, stats), i)

    def _swap(self, parity: Array, rng: Rng, i: Array, carry: Any) -> Any:
        """Measure the pair of rungs ``i`` and ``i + 1``, and if it is their turn offer a swap."""
        rungs, pairs = carry
        cold, hot = get(rungs, i), get(rungs, i + 1)
        gap = take_rows(self._ladder.betas, i) - take_rows(self._ladder.betas, i + 1)
        alive = hot["excess"] > -np.inf
        rate = np.where(alive, np.exp(np.minimum(gap * (hot["excess"] - cold["excess"]), 0)), 0.0)
        swap = (i % 2 == parity) & (rng.random() < rate)
        cold, hot, excess = *engine.select(swap, (hot, cold), (cold, hot)), hot["excess"]

        sums = get(pairs, i)
        sums["offered"], sums["rejected"] = sums["offered"] + alive, sums["rejected"] + alive - rate
        if "log_ratio" in sums:
            sums["log_ratio"] = np.logaddexp(sums["log_ratio"], gap * excess)
        return put(put(rungs, cold, i), hot, i + 1), put(pairs, sums, i)

    def adapt(self, target: Distribution, window: Window) -> "ParallelTempering":
        ladder, stats, progress = self._ladder, window.stats, window.done / window.total

        def tune(i: int, kernel: Kernel) -> Kernel:
            tempered = Tempered(self._space(target), self._reference, float(ladder.betas[i]))
            return copy.copy(kernel).adapt(tempered, window_of_rung(window, i, self._blank))

        kernels = ladder.tuned_kernels(tune)
        rejection = rejection_rates(window, ladder)
        if progress > 0.7:  # the kernels and the replicas settle on the final ladder
            ladder = Ladder.of(self.betas, kernels, len(ladder.betas))
        else:
            resize = self.temperatures is None and progress < 0.5
            ladder = ladder.respaced(kernels, rejection, stats["_hottest"], resize)
        reference, sweeps = self._reference, self._sweeps
        if isinstance(reference, Wide) and progress < 0.4:
            reference = reference.around(stats["_x"])
        if self._compiled and progress > 0.3:
            sweeps = np.array(tuned_sweeps(int(sweeps), window.x, rejection))
        return attrs.evolve(self, ladder=ladder, reference=reference, sweeps=sweeps)

    def summarize(self, stats: Mapping[str, Array]) -> dict[str, Any]:
        figures: dict[str, Any] = {"temperatures": len(self.betas)}
        figures["round_trips"] = int(stats["round_trips"].sum())
        if "log_evidence_terms" in stats:
            terms = stats["log_evidence_terms"][:, :, : self._ladder.count - 1]
            figures["log_evidence"], figures["log_evidence_se"] = stepping_stones(terms)
        return figures

    def problems(self, stats: Mapping[str, Array]) -> list[str]:
        found, figures = self._ladder.first.problems(stats), self.summarize(stats)
        chains, draws = stats["round_trips"].shape
        if draws < 200:  # too few to expect a replica to have crossed the ladder
            return found
        advice = f"Try more draws and warm-up, or more than {self._ladder.count} temperatures."
        if figures["round_trips"] < chains:
            found.append(
                f"Only {figures['round_trips']} replicas in {chains} chains came from the hottest "
                f"temperature to the coldest, so modes may be missing or wrongly weighted, or the "
                f"density may be improper. {advice}"
            )
        if "log_evidence" in figures:
            found += evidence_problems(figures["log_evidence"], figures["log_evidence_se"], advice)
        return found
