"""What NUTS and HMC share: phase space, the leapfrog step, and their place in warm-up."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, Self

import attrs
import numpy as np

from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError
from probkit.core.kernel import Kernel, State, Stats, Window
from probkit.engine import Array, Rng
from probkit.samplers.dynamics import warmup
from probkit.samplers.dynamics.warmup import Tuning

#: An energy error above this is a divergence: the integrator has left the true trajectory.
DIVERGENCE = 1000.0


@attrs.frozen(eq=False)
class Phase:
    """A point of phase space. The momentum and the force are whitened."""

    state: State
    momentum: Array
    force: Array

    @property
    def energy(self) -> Array:
        return 0.5 * (self.momentum @ self.momentum) - self.state.log_prob

    def faults(self, start: "Phase") -> tuple[Array, Array]:
        """Say whether a trajectory has diverged by here, and whether it has only met a wall.

        A wall is the edge of a region of zero density, reached at an ordinary speed.
        """
        lost = ~(self.energy - start.energy < DIVERGENCE)
        calm = 0.5 * (self.momentum @ self.momentum - start.momentum @ start.momentum) < DIVERGENCE
        walled = calm & (self.state.log_prob == -np.inf)
        return lost & ~walled, walled


@attrs.frozen(eq=False)
class PacedState(State):
    """A state with the log of its chain's own step size, which counts early in warm-up only."""

    pace: Array = np.nan


@attrs.frozen(eq=False)
class Hamiltonian(Kernel):
    """A kernel that follows Hamiltonian dynamics, with one step size and metric for all chains."""

    target_accept: float = attrs.field(default=0.8, kw_only=True)
    metric: str = attrs.field(default="auto", kw_only=True)
    _tuning: Tuning = attrs.field(default=None, kw_only=True, repr=False)

    uses_gradient = True

    def __attrs_post_init__(self) -> None:
        if not 0 < self.target_accept < 1:
            raise ArgumentError(f"target_accept must be between 0 and 1, not {self.target_accept}.")
        if self.metric not in ("auto", "diagonal", "dense"):
            raise ArgumentError(
                f'metric must be "auto", "diagonal" or "dense", not {self.metric!r}.'
            )

    @abstractmethod
    def travel(
        self, target: Distribution, start: Phase, step_size: Array, rng: Rng
    ) -> tuple[State, Stats]:
        """Return a state drawn by following a trajectory, and statistics.

        Tuning reads ``step_size``, ``diverging`` and ``_fidelity``: an acceptance rate in which
        walls, which no step size removes, count for little.
        """

    def init(self, target: Distribution, x: Array) -> PacedState:
        state = Kernel.init(self, target, x)
        return PacedState(state.x, state.log_prob, state.grad)

    def step(self, target: Distribution, state: State, rng: Rng) -> tuple[State, Stats]:
        tuning, own = self._tuning, getattr(state, "pace", np.nan)
        pace = np.where((tuning.gain > 0) & (own == own), own, np.log(tuning.step_size))
        momentum, force = rng.standard_normal(state.x.shape), self.force(state.grad)
        start = Phase(State(state.x, state.log_prob, state.grad), momentum, force)
        new, stats = self.travel(target, start, np.exp(pace), rng)
        pace = pace + tuning.gain * (stats["_fidelity"] - warmup.PACE_GOAL)
        return PacedState(new.x, new.log_prob, new.grad, pace), stats

    def force(self, gradient: Array) -> Array:
        """Return the whitened force. Beyond a wall the gradient may be NaN: that is no force."""
        return self._tuning.metric.pull(np.where(np.isnan(gradient), 0.0, gradient))

    def leapfrog(self, target: Distribution, phase: Phase, step_size: Array) -> Phase:
        """Take one step: it is reversible and keeps volume."""
        metric = self._tuning.metric
        momentum = phase.momentum + (0.5 * step_size) * phase.force
        state = Kernel.init(self, target, phase.state.x + step_size * metric.push(momentum))
        force = self.force(state.grad)
        return Phase(state, momentum + (0.5 * step_size) * force, force)

    def prepare(self, target: Distribution, rng: Rng) -> Self:
        if target.support.discrete:
            raise ArgumentError(f"{type(self).__name__} cannot move discrete variables.")
        return attrs.evolve(self, tuning=Tuning.initial(target.support.size, self._tuning))

    def default_warmup(self, target: Distribution) -> int:
        return 250

    def schedule(self, total: int) -> Iterator[int]:
        return warmup.schedule(total)

    def adapt(self, target: Distribution, window: Window) -> Self:
        return attrs.evolve(
            self, tuning=self._tuning.after(window, self.target_accept, self.metric)
        )

    def restarts(self, window: Window) -> Array | None:
        return warmup.restarts(window)

    def problems(self, stats: Mapping[str, Any]) -> list[str]:
        count, total = np.count_nonzero(stats["diverging"]), np.size(stats["diverging"])
        if not count:
            return []
        return [
            f"{count} of {total} transitions were divergent, so the draws may miss a region of "
            f"high curvature. Try {type(self).__name__}(target_accept=0.95) or higher, a "
            "non-centred form of a hierarchical model, or tighter priors."
        ]
