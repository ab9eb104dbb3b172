"""Hamiltonian Monte Carlo."""

import math
from collections.abc import Mapping
from typing import Any, Self

import attrs
import numpy as np

from probkit import engine
from probkit.core.arguments import as_count
from probkit.core.distribution import Distribution
from probkit.core.kernel import State, Stats, Window, metropolis_accept
from probkit.core.registry import register
from probkit.engine import Array, Rng
from probkit.samplers.dynamics.hamiltonian import Hamiltonian, Phase
from probkit.samplers.dynamics.metric import longest_scale
from probkit.samplers.dynamics.warmup import typical_rows

#: A trajectory's mean duration, in units of the target's longest scale. A quarter of a period,
#: pi / 2, would give independent draws of a normal; a little more makes up for rejections.
_DURATION = 2.0
#: The share of trajectories that may end beyond a wall.
_WALLED = 0.35


def _max_steps(value: Any) -> int:
    return as_count(value, "max_steps")


@register("hmc")
@attrs.frozen(eq=False)
class HMC(Hamiltonian):
    """Follows a trajectory of a tuned length, and accepts its end by the change in energy.

    Warm-up sets the length from the longest scale that the chains show together. Every chain takes
    as many steps, so none waits for another; each jitters its step size, which keeps a trajectory
    from coming full circle every time (Neal 2011, "MCMC using Hamiltonian dynamics"). Where scales
    vary a lot across the target, :class:`NUTS` copes better.

    Args:
        max_steps: The most leapfrog steps in a trajectory.

    ``target_accept`` and ``metric`` are as for :class:`NUTS`.

    >>> import probkit as pk
    >>> idata = pk.HMC().sample(pk.Gamma(3, rate=1), seed=1)
    >>> round(float(idata.posterior["x"].mean()))
    3
    """

    target_accept: float = attrs.field(default=0.87, kw_only=True)
    max_steps: int = attrs.field(default=1024, kw_only=True, converter=_max_steps)
    _steps: Array = attrs.field(default=np.array(4), kw_only=True, repr=False)
    _scale: float = attrs.field(default=2.0, kw_only=True, repr=False)
    _reach: float = attrs.field(default=1.0, kw_only=True, repr=False)

    def travel(
        self, target: Distribution, start: Phase, step_size: Array, rng: Rng
    ) -> tuple[State, Stats]:
        step_size = step_size * rng.uniform(0.6, 1.4)
        metric, gradient = self._tuning.metric, engine.grad(target.log_prob)

        # Between its ends a trajectory needs no log-density, and its half kicks join up.
        def advance(_: Array, phase: tuple[Array, Array]) -> tuple[Array, Array]:
            x, momentum = phase
            x = x + step_size * metric.push(momentum)
            return x, momentum + step_size * self.force(gradient(x))

        first = start.state.x, start.momentum + (0.5 * step_size) * start.force
        x, momentum = engine.for_loop(self._steps - 1, advance, first)
        end = self.leapfrog(target, Phase(State(x, 0.0), momentum, 0.0), step_size)

        diverging, walled = end.faults(start)
        kinetic_drop = 0.5 * (start.momentum @ start.momentum - end.momentum @ end.momentum)
        new, stats = metropolis_accept(start.state, end.state, kinetic_drop, rng)
        return new, {
            **stats,
            "_fidelity": np.where(walled, self._tuning.gain == 0, stats["acceptance_rate"]),
            "_walled": walled,
            "diverging": diverging,
            "energy": np.where(stats["accepted"], end.energy, start.energy),
            "n_steps": self._steps,
            "step_size": step_size,
        }

    def adapt(self, target: Distribution, window: Window) -> Self:
        tuned = Hamiltonian.adapt(self, target, window)
        tuning, scale, last = tuned._tuning, self._scale, window.done == window.total
        if last or not (tuning.gain or tuning.metric is self._tuning.metric):
            x, chain = typical_rows(tuning.history, "x")
            scale = longest_scale(x, chain, tuning.metric)
            scale = scale if 0.5 < scale < math.inf else 1.0
        # Shorter trajectories end beyond a wall less often.
        walled = _WALLED if self._tuning.gain else window.stats["_walled"].mean()
        reach = min(self._reach * min(max(_WALLED / max(walled, 0.01), 0.5), 1.5), 1.0)
        duration = _DURATION * scale * reach
        steps = math.ceil(min(max(duration / tuning.step_size, 2), tuning.limit, self.max_steps))
        if last or reach < 1:  # spend the rounding on accuracy, and not on length
            tuning = attrs.evolve(tuning, step_size=min(tuning.step_size, duration / steps))
        return attrs.evolve(tuned, tuning=tuning, steps=np.array(steps), scale=scale, reach=reach)

    def problems(self, stats: Mapping[str, Any]) -> list[str]:
        found = Hamiltonian.problems(self, stats)
        if self._steps >= max(self.max_steps, 100):
            found.append(
                f"Trajectories are cut short at max_steps={self.max_steps}. The target may be "
                "improper, or nearly flat in some direction: check that every variable has a prior "
                "or is pinned down by data."
            )
        return found
