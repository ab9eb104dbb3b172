"""What NUTS and HMC share: phase space, the leapfrog step, and tuning pooled over chains."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, Self

import attrs
import numpy as np

from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError
from probkit.core.kernel import Kernel, State, Window
from probkit.core.tuning import History, step_factor, typical_chains
from probkit.engine import Array, Rng
from probkit.samplers.metric import Metric, estimate

#: An energy error above this is a divergence: the integrator has left the true trajectory.
DIVERGENCE = 1000.0
#: The metric is learnt in this share of warm-up, and the rest settles the step size for it.
_LEARNING = 0.72


@attrs.frozen(eq=False)
class Phase:
    """A point of phase space. The momentum and the force are whitened."""

    state: State
    momentum: Array
    force: Array

    @property
    def energy(self) -> Array:
        return 0.5 * (self.momentum @ self.momentum) - self.state.log_prob


@attrs.frozen(eq=False)
class Tuning:
    """What warm-up has found so far."""

    metric: Metric
    step_size: float
    stiffness: float
    #: The most leapfrog steps in a trajectory. Early on, long ones would be wasted.
    limit: float = math.inf
    #: Above this squared force a chain is far out, and tries shorter steps. Never after warm-up.
    far: float = math.inf
    history: History = attrs.Factory(History)


@attrs.frozen(eq=False)
class Hamiltonian(Kernel):
    """A kernel that follows Hamiltonian dynamics with one step size and metric for all chains.

    Args:
        target_accept: The mean acceptance rate that the step size is tuned to. Warm-up aims higher
            if it meets divergences.
        metric: ``"auto"`` chooses between diagonal, low-rank and dense by their estimated cost.
            ``"diagonal"`` and ``"dense"`` (in up to 64 directions) force the choice.
    """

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

    def prepare(self, target: Distribution, rng: Rng) -> Self:
        size = target.support.size
        if target.support.discrete:
            raise ArgumentError(f"{type(self).__name__} cannot move discrete variables.")
        if self._tuning is not None and len(self._tuning.metric.scales) == size:
            return attrs.evolve(self, tuning=attrs.evolve(self._tuning, history=History()))
        return attrs.evolve(
            self, tuning=Tuning(Metric.diagonal(np.ones(size)), 0.25 / size**0.25, size**0.25)
        )

    def launch(self, state: State, rng: Rng) -> tuple[Phase, Array]:
        """Return the phase point with a fresh momentum, and the step size to follow it with."""
        tuning = self._tuning
        force = tuning.metric.pull(state.grad)
        # Far out, curvature may be anything up to the force, so any step down to that may suit.
        shortest = np.minimum(tuning.far / (force @ force), 1.0)
        shrink = np.exp(0.5 * np.log(np.fmax(shortest, 1e-30)) * rng.random())
        return Phase(state, rng.standard_normal(state.x.shape), force), tuning.step_size * shrink

    def leapfrog(self, target: Distribution, phase: Phase, step_size: Array) -> Phase:
        """Take one step: it is reversible and keeps volume."""
        metric = self._tuning.metric
        momentum = phase.momentum + (0.5 * step_size) * phase.force
        state = self.init(target, phase.state.x + step_size * metric.push(momentum))
        force = metric.pull(state.grad)
        return Phase(state, momentum + (0.5 * step_size) * force, force)

    def default_warmup(self, target: Distribution) -> int:
        return 250

    def schedule(self, total: int) -> Iterator[int]:
        done, learning = 0, round(_LEARNING * total)
        while done < learning:
            length = max(2, min(done // 3, total // 6))
            length = learning - done if done + 1.5 * length > learning else length
            done += length
            yield length
        yield from (max(1, round(share * (total - done))) for share in (0.2, 0.3, 0.5))

    def adapt(self, target: Distribution, window: Window) -> Self:
        tuning, progress, chains = self._tuning, window.done / window.total, typical_chains(window)
        rate = window.stats["acceptance_rate"][chains].mean()
        goal = self.target_accept
        if progress > 0.5:
            diverging = window.stats["diverging"][chains].mean()
            goal += (1 - goal) * min(40 * diverging, 0.75)
        factor = step_factor(rate, goal, order=2)
        # Acceptance falls off a cliff at the edge of stability, so grow with care.
        step_size = tuning.step_size * min(factor, 3.0 if progress < 0.5 else 1.25)
        history = tuning.history.add(window)
        metric, stiffness = tuning.metric, tuning.stiffness
        if window.done <= round(_LEARNING * window.total):
            x, g = (history.pooled(name) for name in ("x", "grad"))
            if learnt := estimate(
                x.reshape(-1, x.shape[-1]), g.reshape(-1, g.shape[-1]), self.metric
            ):
                metric, stiffness = learnt
                step_size *= tuning.stiffness / stiffness
        size, last = len(metric.scales), window.done == window.total
        limit = math.inf if progress > 0.5 else 8.0 * 2 ** (8 * progress)
        far = math.inf if last else 4 * stiffness**2 * math.sqrt(size) + 30
        return attrs.evolve(self, tuning=Tuning(metric, step_size, stiffness, limit, far, history))

    def problems(self, stats: Mapping[str, Any]) -> list[str]:
        count, total = np.count_nonzero(stats["diverging"]), np.size(stats["diverging"])
        if not count:
            return []
        return [
            f"{count} of {total} transitions were divergent, so the draws may miss a region of high "
            f"curvature. Try {type(self).__name__}(target_accept=0.95) or higher, a non-centred "
            "form of a hierarchical model, or tighter priors."
        ]
