"""Running a population: one step moves all the walkers, and each is stored as a chain."""

import functools
from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError
from probkit.core.kernel import State, Stats
from probkit.core.population import Population
from probkit.core.prepared import Prepared
from probkit.core.unconstrained import Unconstrained
from probkit.engine import Array, Function, Recurrence, Rng, Tape
from probkit.run.chains import Chains
from probkit.run.contract import checked_step
from probkit.run.settings import PerChain, Settings
from probkit.run.starts import Starts


class _Rows(Distribution):
    """The unconstrained target, evaluated at each row of an array."""

    vectorized = True

    def __init__(self, target: Prepared) -> None:
        self._target, self.support = target, Unconstrained(target).support
        self._constrain = engine.vmap(Function(target.support.constrain, "the support"))

    def log_prob(self, x: Array) -> Array:
        points, log_jacobians = self._constrain(x)
        return self._target.log_prob_rows(points) + log_jacobians


class _Together(Recurrence):
    """Runs rows of state as the one row of a recurrence, and records them as rows again."""

    def prepare(self, settings: Any, state: Any) -> Any:
        return super().prepare(settings, state if state.x.ndim == 3 else _as_one_row(state))

    def __call__(
        self,
        settings: Any,
        state: Any,
        streams: np.ndarray,
        steps: int,
        view: int,
        tape: Tape,
        start: int = 0,
        thin: int = 1,
    ) -> tuple[Any, np.ndarray]:
        first, offset = divmod(start, thin)
        scratch = Tape(1, (offset + steps) // thin)
        try:
            state, streams = super().__call__(
                settings, _as_one_row(state), streams[:1], steps, view, scratch, offset, thin
            )
        finally:
            count = (offset + self.finished) // thin
            for key, array in scratch.arrays.items():
                stored = tape.array(key, array.shape[3:], array.dtype)
                stored[:, first : first + count] = array[0, :count].swapaxes(0, 1)
        return engine.row(state, 0), streams


def _as_one_row(state: State) -> State:
    return engine.tree.map_leaves(lambda leaf: leaf[None], state)  # type: ignore[no-any-return]


class Walkers(Chains):
    """All walkers of a population. They share one random stream."""

    def __init__(self, sampler: Population, target: Prepared, settings: Settings) -> None:
        self._population = sampler
        chains = settings.chains or sampler.default_walkers(target.support.free_size)
        super().__init__(sampler, target, attrs.evolve(settings, chains=chains))  # type: ignore[arg-type]

    def _begin(self) -> None:
        super()._begin()
        population, name = self._population, type(self._population).__name__
        if not isinstance(self.settings.init, PerChain | None):
            init = Function(functools.partial(population.init, self.space), f"{name}.init")
            starts = Starts(self.target, self.settings, self.chains, self._free)
            self.state = starts.find(engine.vmap(init), scatter=True)
        population.verify_walkers(self.state.x)
        self._rows = _Rows(self.target)
        draws = engine.vmap(Function(self._draw_view, "the draws' record"))
        views: list[Any] = [draws, lambda state, stats: {}, lambda state, stats: {}]
        self._recurrence = _Together(self._step, views, f"{name}.step", tunable=False)

    def draw_bytes(self) -> int:
        traced = self._recurrence.prepare(self.sampler, self.state) is not None
        return super().draw_bytes() // (self.chains if traced else 1)

    def _step(self, population: Any, state: State, rng: Rng) -> tuple[State, Stats]:
        new, stats = checked_step(population, self._rows, state, rng)
        if {np.shape(value)[:1] for value in (new.log_prob, *stats.values())} != {(self.chains,)}:
            raise ArgumentError(
                f"{type(population).__name__}.step must return log-densities and statistics with "
                "a row for each walker."
            )
        return new, stats
