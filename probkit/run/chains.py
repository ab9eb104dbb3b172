"""Running a kernel: warm-up in windows with tuning between them, then kept draws."""

import copy
import functools
import math
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentTypeError, SamplingError
from probkit.core.kernel import Kernel, State, Stats
from probkit.core.prepared import Prepared
from probkit.core.unconstrained import Unconstrained
from probkit.distributions.guards import adopt_bounds
from probkit.engine import Array, Function, Recurrence, Rng, Tape
from probkit.run.checkpoint import CheckpointError
from probkit.run.contract import checked_step
from probkit.run.runner import Runner
from probkit.run.settings import PerChain, Settings
from probkit.run.starts import Starts
from probkit.run.windows import OpenWindow, spans, window_view

#: How long a chunk of steps should take. A stop loses at most the chunk in progress.
_CHUNK_SECONDS = 0.04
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
        target.accept_noise(sampler.accepts_noise)
        target.try_out(starts.example)
        if self._free:
            adopt_bounds(target, starts.example, starts.given)
        self._example = starts.example
        self._require_gradient()
        self._untuned = sampler.prepare(self.space, settings.rng("prepare"))
        #: Points and compiled log-densities that Python refuted, so that the run began again.
        self._refuted: dict[str, Array] = {}
        self._begin()
        if not self._confirm(self.state.x[:2], self.state.log_prob[:2]):
            self._require_gradient()
            self._begin()
        self.sampler.verify(self.space, self.state.x[0].copy(), settings.rng("verify"))

    def _require_gradient(self) -> None:
        if self.sampler.uses_gradient:
            self.target.require_gradient(self._example, type(self.sampler).__name__)

    def _default_warmup(self) -> int:
        """Return the kernel's choice, stretched if tuning has fewer chains to pool than usual."""
        kernel = self._untuned
        stretch = math.sqrt(self.default_chains / self.chains) if kernel.tunes else 1
        return round(kernel.default_warmup(self.space) * max(stretch, 1))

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
        self._chunk, self._confirmed = 1, False
        given = self.settings.warmup
        self.warmup = self._default_warmup() if given is None else given
        self._spans = spans(kernel, 0, self.warmup)
        self._window: OpenWindow | None = None
        views = [self._draw_view, window_view, lambda state, stats: {}]
        conditionals = self.target.source if self.target.provides("conditional") else None
        self._recurrence = Recurrence(self._step, views, f"{name}.step", kernel.tunes, conditionals)

    def effort(self, goal: int) -> tuple[int, int]:
        return self.steps, self.warmup + (self.released + goal) * self.settings.thin

    @property
    def position(self) -> PerChain:
        return PerChain([self.target.point(self._constrain(u)[0]) for u in self.state.x])

    def draw_bytes(self) -> int:
        if self._recurrence.prepare(self.sampler, self.state) is None:
            return super().draw_bytes()
        types = self._recurrence.layouts[_DRAWS].values()
        return self.chains * sum(math.prod(shape) * (1 if k == "b" else 8) for shape, k in types)

    def work(self, goal: int) -> None:
        if self._window or self.steps < self.warmup:
            self._warm_up()
            return
        if self.steps == self.warmup:
            self._check_arrival()
        thin = self.settings.thin
        start = self.steps - self.warmup - self.released * thin
        if start < 0:  # draws of a chunk that was stopped have been released since
            self._advance(-start, _NOTHING, Tape(self.chains, 0), 0)
            return
        self.tape.reserve(goal, self.count)
        self._recurrence.finished = 0
        try:
            self._advance(goal * thin - start, _DRAWS, self.tape, start, thin)
        finally:  # after a stop, these draws stand, and going on makes them again
            self.count = max(self.count, (start + self._recurrence.finished) // thin)
        if not (self._confirmed or self.released) and self.count:
            self._confirmed = True
            self._begin_again_if_wrong(self.state.x[-3:], self.state.log_prob[-3:])

    def _begin_again_if_wrong(self, positions: Array, log_probs: Array) -> None:
        if not self._confirm(positions, log_probs):
            self._refuted = {"refuted/x": positions, "refuted/log_prob": log_probs}
            self.count = 0  # whatever follows, the draws are wrong
            self._require_gradient()
            self._begin()

    def _advance(self, most: int, view: int, tape: Tape, start: int, thin: int = 1) -> None:
        chunk = self._chunk
        steps = most if most < 2 * chunk else chunk
        self._chunk = max(steps // 4, 1)  # if this is stopped, so that short timeouts get on
        self._recurrence.prepare(self.sampler, self.state)
        began = time.perf_counter()
        state, streams = self._recurrence(
            self.sampler, self.state, self.streams, steps, view, tape, start, thin
        )
        self.state, self.streams, self.steps = state, streams, self.steps + steps
        fitting = steps * _CHUNK_SECONDS / (time.perf_counter() - began)
        self._chunk = max(int(min(fitting, max(30 * steps, chunk))), 1)

    def _warm_up(self) -> None:
        if not self.sampler.tunes:
            self._advance(self.warmup - self.steps, _NOTHING, Tape(self.chains, 0), 0)
            return
        window = self._window = self._window or self._open_window(self.steps)
        if self.steps < window.end:
            start = self.steps - window.begin
            self._advance(window.end - self.steps, _WINDOW, window.tape, start, window.thin)
        if self.steps == window.end:
            note = {**window.recorded(window.end), "total": self.warmup}
            self.notes.put(self._note_name(window), note)
            self._adapt(window)

    def _open_window(self, step: int) -> OpenWindow:
        begin, end = next(span for span in self._spans if span[1] > step)
        return OpenWindow(begin, end, self.state)

    def _note_name(self, window: OpenWindow) -> str:
        return f"window-{window.end}{'-again' if self._refuted else ''}"

    def _adapt(self, window: OpenWindow) -> None:
        """Tune the kernel to a full window. It may move chains, and lengthen a default warm-up."""
        seen, state, warmup, later = window.finished(self.warmup), self.state, self.warmup, []
        tuned = copy.copy(self.sampler).adapt(self.space, seen)  # a plain class may change itself
        if not isinstance(tuned, Kernel):
            name = type(self.sampler).__name__
            raise ArgumentTypeError(f"{name}.adapt must return a kernel, not {tuned!r}.")
        if (sources := tuned.restarts(seen)) is not None:
            state = engine.tree.map_leaves(lambda leaf: leaf[sources], state)
        if self.settings.warmup is None and window.end == warmup:
            warmup += tuned.more_warmup
            later = spans(tuned, window.end, warmup)
        counts = engine.current_session().counts
        counts["target NaN while tuning"] = counts["target NaN"]
        after = tuned, state, warmup, self._spans + later, None
        self.sampler, self.state, self.warmup, self._spans, self._window = after

    def snapshot(self) -> dict[str, Array]:
        window = self._window
        return {
            "steps": self.steps,
            "streams": self.streams,
            "confirmed": self._confirmed,
            "spans": self._spans,
            "tuned_to": window.begin if window else min(self.steps, self.warmup),
            **{f"state/{i}": leaf for i, leaf in enumerate(engine.tree.leaves(self.state))},
            **{
                f"window/{k}": x for k, x in (window.recorded(self.steps) if window else {}).items()
            },
            **self._refuted,
        }

    def restore(self, snapshot: Mapping[str, Array]) -> None:
        """A tuned kernel may hold any object, so adapting to the same windows makes it again."""

        def part(prefix: str) -> dict[str, Array]:
            return {k.removeprefix(prefix): x for k, x in snapshot.items() if k.startswith(prefix)}

        if refuted := part("refuted/"):
            self._begin_again_if_wrong(refuted["x"], refuted["log_prob"])
        steps, tuned_to = int(snapshot["steps"]), int(snapshot["tuned_to"])
        if self.sampler.tunes and self.warmup:
            self._replay(snapshot["spans"].tolist(), tuned_to)
        if tuned_to < min(steps, self.warmup):
            self._window = self._open_window(tuned_to).filled(part("window/"))
        self.state = engine.tree.rebuild(self.state, part("state/").values())
        self.steps, self.streams = steps, snapshot["streams"]
        self._confirmed = bool(snapshot["confirmed"])

    def _replay(self, spans: list[tuple[int, int]], tuned_to: int) -> None:
        """Adapt to the stored windows. Their schedule holds, even if another release made it."""
        for begin, end in (span for span in spans if span[1] <= tuned_to):
            window = OpenWindow(begin, end, self.state)
            if (arrays := self.notes.get(name := self._note_name(window))) is None:
                raise CheckpointError(f"{self.settings.checkpoint} is damaged: it lacks {name}.")
            self.warmup = int(arrays.pop("total"))
            self._adapt(window.filled(arrays))
        self._spans, self.warmup = spans, spans[-1][1]

    def _step(self, kernel: Kernel, state: State, rng: Rng) -> tuple[State, Stats]:
        return checked_step(kernel, self.space, state, rng)

    def _constrain(self, u: Array) -> tuple[Array, Array]:
        return self.target.support.constrain(u) if self._free else (u, 0.0)

    def _draw_view(self, state: State, stats: Stats) -> dict[Any, Array]:
        x, log_jacobian = self._constrain(state.x)
        stats = {name: value for name, value in stats.items() if not name.startswith("_")}
        if self.target.provides("log_prob"):
            stats = {"lp": state.log_prob - log_jacobian, **stats}
        return self.entries(self.target.recorder.one(x), stats)

    def _confirm(self, positions: Array, log_probs: Array) -> bool:
        if not self.target.provides("log_prob"):
            return True
        points, log_jacobians = zip(*map(self._constrain, positions))
        return self.target.confirm(points, log_probs - log_jacobians)

    def _check_arrival(self) -> None:
        for chain in np.flatnonzero(~(self.state.log_prob > -np.inf)):
            point = self.target.support.describe(self._constrain(self.state.x[chain])[0])
            raise SamplingError(
                f"After {self.warmup} steps of warm-up, chain {chain} is at {point}, where the "
                "target's density is zero or NaN. Give an init inside the support."
            )
