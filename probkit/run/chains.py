"""Running a kernel: warm-up in windows with tuning between them, then kept draws."""

import functools
import time
from typing import Any

import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError, ArgumentTypeError, SamplingError
from probkit.core.kernel import Kernel, State, Stats, Window
from probkit.core.prepared import Prepared, describe
from probkit.core.unconstrained import Unconstrained
from probkit.engine import Array, Function, Recurrence, Rng, Tape
from probkit.run.runner import Runner
from probkit.run.settings import PerChain, Settings
from probkit.run.starts import Starts

#: How long a chunk of steps should take. A stop loses at most the chunk in progress.
_CHUNK_SECONDS = 0.04
#: The most positions' numbers that a window of warm-up holds; a longer one is thinned.
_WINDOW_NUMBERS = 4_000_000
_DRAWS, _WINDOW, _NOTHING = range(3)


class Chains(Runner):
    """All chains of a kernel, side by side. Each has a random stream of its own."""

    default_chains = 16
    markov = True
    sampler: Kernel

    def __init__(self, sampler: Kernel, target: Prepared, settings: Settings) -> None:
        super().__init__(sampler, target, settings)
        self._free = bool(sampler.unconstrained)
        #: The target as the kernel sees it.
        self.space: Distribution = Unconstrained(target) if self._free else target
        starts = Starts(target, settings, self.chains, self._free)
        target.try_out(starts.example)
        if sampler.uses_gradient:
            target.require_gradient(starts.example, type(sampler).__name__)
        self._untuned = sampler.prepare(self.space, settings.rng("prepare"))
        self.warmup = (
            self._untuned.default_warmup(self.space) if settings.warmup is None else settings.warmup
        )
        self._begin()
        if not self._confirm(self.state.x[:2], self.state.log_prob[:2]):
            self._begin()
        self.sampler.verify(self.space, self.state.x[0].copy(), settings.rng("verify"))

    def _begin(self) -> None:
        kernel = self.sampler = self._untuned
        name = type(kernel).__name__
        init = Function(functools.partial(kernel.init, self.space), f"{name}.init")
        starts = Starts(self.target, self.settings, self.chains, self._free)
        self.state: State = starts.find(engine.vmap(init), scatter=kernel.tunes)
        words = self.settings.entropy("chains").generate_state(4 * self.chains, np.uint64)
        self.streams = words.reshape(self.chains, 4)
        #: The steps that every chain has taken, warm-up included.
        self.steps = self.count = 0
        self._chunk, self._confirmed = 4, False
        self._window: tuple[Tape, int, int, int] | None = None
        views = [self._draw_view, _window_view, lambda state, stats: {}]
        conditionals = self.target.source if self.target.provides("conditional") else None
        self._recurrence = Recurrence(self._step, views, f"{name}.step", kernel.tunes, conditionals)

    def effort(self, goal: int) -> tuple[int, int]:
        return self.steps, self.warmup + (self.released + goal) * self.settings.thin

    @property
    def position(self) -> PerChain:
        return PerChain([self.target.point(self._constrain(u)[0]) for u in self.state.x])

    def work(self, goal: int) -> None:
        if self.steps < self.warmup:
            self._warm_up()
            return
        if self.steps == self.warmup:
            self._check_arrival()
        thin = self.settings.thin
        origin = self.warmup + self.released * thin
        self.tape.reserve(goal, self.count)
        start = self.steps - origin
        try:
            self._advance(goal * thin - start, _DRAWS, self.tape, start, thin)
        finally:  # after a stop, these draws stand, and going on makes them again
            self.count = max(self.count, (start + self._recurrence.finished) // thin)
        if not (self._confirmed or self.released) and self.count:
            self._confirmed = True
            if not self._confirm(self.state.x[-3:], self.state.log_prob[-3:]):
                self._begin()

    def _advance(self, most: int, view: int, tape: Tape, start: int, thin: int = 1) -> None:
        steps = most if most < 2 * self._chunk else self._chunk
        self._recurrence.prepare(self.sampler, self.state)
        began = time.perf_counter()
        self.state, self.streams = self._recurrence(
            self.sampler, self.state, self.streams, steps, view, tape, start, thin
        )
        self.steps += steps
        fitting = steps * _CHUNK_SECONDS / (time.perf_counter() - began)
        self._chunk = max(int(min(fitting, 30 * max(steps, self._chunk // 30))), 1)

    def _warm_up(self) -> None:
        if not self.sampler.tunes:
            self._advance(self.warmup - self.steps, _NOTHING, Tape(self.chains, 0), 0)
            return
        if self._window is None:
            begin, end = self._window_around(self.steps)
            thin = min(-(-(end - begin) * self.state.x.size // _WINDOW_NUMBERS), end - begin)
            self._window = Tape(self.chains, (end - begin) // thin), begin, end, thin
        tape, begin, end, thin = self._window
        self._advance(end - self.steps, _WINDOW, tape, self.steps - begin, thin)
        if self.steps == end:
            self._window = None
            self._adapt(tape.arrays)

    def _window_around(self, step: int) -> tuple[int, int]:
        end = 0
        for length in self._untuned.schedule(self.warmup):
            begin, end = end, end + length
            if end + length // 2 >= self.warmup:
                return begin, self.warmup
            if end > step:
                return begin, end
        return end, self.warmup

    def _adapt(self, arrays: dict[Any, Array]) -> None:
        stats = {key[1]: array for key, array in arrays.items() if isinstance(key, tuple)}
        window = Window(
            arrays["x"], arrays["log_prob"], arrays.get("grad"), stats, self.steps, self.warmup
        )
        tuned = self.sampler.adapt(self.space, window)
        if not isinstance(tuned, Kernel):
            name = type(self.sampler).__name__
            raise ArgumentTypeError(f"{name}.adapt must return a kernel, not {tuned!r}.")
        self.sampler = tuned

    def _step(self, kernel: Kernel, state: State, rng: Rng) -> tuple[State, Stats]:
        result, name = engine.traceable(kernel.step)(self.space, state, rng), type(kernel).__name__
        if not (
            isinstance(result, tuple)
            and len(result) == 2
            and isinstance(result[0], State)
            and isinstance(result[1], dict)
        ):
            raise ArgumentTypeError(f"{name}.step must return a State and a dict of statistics.")
        if np.shape(result[0].x) != self.space.shape:
            raise ArgumentError(
                f"{name}.step gave a position of shape {np.shape(result[0].x)}, but positions are "
                f"flat vectors of shape {self.space.shape}."
            )
        return result

    def _constrain(self, u: Array) -> tuple[Array, Array]:
        return self.target.support.constrain(u) if self._free else (u, 0.0)

    def _draw_view(self, state: State, stats: Stats) -> dict[Any, Array]:
        x, log_jacobian = self._constrain(state.x)
        if self.target.provides("log_prob"):
            stats = {"lp": state.log_prob - log_jacobian, **stats}
        return self.entries(self.target.record(x), stats)

    def _confirm(self, positions: Array, log_probs: Array) -> bool:
        if not self.target.provides("log_prob"):
            return True
        points, log_jacobians = zip(*map(self._constrain, positions))
        return self.target.confirm(points, log_probs - log_jacobians)

    def _check_arrival(self) -> None:
        for chain in np.flatnonzero(~(self.state.log_prob > -np.inf)):
            point = describe(self.target.support, self._constrain(self.state.x[chain])[0])
            raise SamplingError(
                f"After {self.warmup} steps of warm-up, chain {chain} is at {point}, where the "
                "target's density is zero or NaN. Give an init inside the support."
            )


def _window_view(state: State, stats: Stats) -> dict[Any, Array]:
    view: dict[Any, Array] = {"x": state.x, "log_prob": state.log_prob, "grad": state.grad}
    view.update({("stats", name): value for name, value in stats.items()})
    return {key: value for key, value in view.items() if value is not None}
