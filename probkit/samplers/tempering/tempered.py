"""The path from an easy distribution to a target, and moving along it with any kernel."""

from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.kernel import Kernel, State, Stats
from probkit.core.prepared import Prepared
from probkit.core.support import Support
from probkit.distributions.guards import hinders_gradients
from probkit.engine import Array, Rng
from probkit.proposals import AdaptiveProposal
from probkit.samplers.gibbs import Gibbs
from probkit.samplers.hmc import HMC
from probkit.samplers.metropolis_hastings import MetropolisHastings

#: Up to this dimension, cheap gradient-free steps decorrelate as quickly as trajectories do.
_FEW = 4


@attrs.frozen(eq=False)
class Tempered(Distribution):
    """The density ``reference ** (1 - beta) * target ** beta``. It has no exact conditionals.

    From a model's prior, that is the prior times the likelihood to the power ``beta``.
    """

    target: Distribution
    reference: Distribution
    beta: Array
    #: A point and the target's log-density there, which then need not be evaluated again.
    known: tuple[Array, Array] | None = None

    @property  # type: ignore[misc]
    def support(self) -> Support:
        return self.target.support

    @property
    def model(self) -> Any:
        """The model whose prior is the reference, if there is one and it is not transformed."""
        return getattr(self.reference, "model", None) if type(self.target) is Prepared else None

    def log_prob(self, x: Array) -> Array:
        base = self.reference.log_prob(x)
        seen = self.known is not None and x is self.known[0]
        value = self.known[1] if seen else self._evaluate(x, base)  # type: ignore[index]
        mixed = (1 - self.beta) * base + self.beta * value
        return engine.with_partials(np.where(value > -np.inf, mixed, -np.inf)[()], (mixed, 1.0))

    def untemper(self, x: Array, log_prob: Array) -> tuple[Array, Array]:
        """Return the target's log-density at ``x``, and its excess over the reference's.

        They follow from the tempered ``log_prob``, unless rounding has left too little of them.
        """
        base = self.reference.log_prob(x)
        share = log_prob - (1 - self.beta) * base
        lost = ~((abs(share) >= 1e-5 * (1 - self.beta) * abs(base)) & (self.beta > 0))
        value = engine.when(lost, lambda _: self._evaluate(x, base), np.divide(share, self.beta))
        return value, np.where(value > -np.inf, value - base, -np.inf)[()]

    def _evaluate(self, x: Array, base: Array) -> Array:
        return engine.only_if(base > -np.inf, lambda: self.target.log_prob(x), -np.inf)


def default_kernel(target: Prepared, x: Array) -> Kernel:
    """Return the kernel for a sampler that was given none. ``x`` is a point of the target."""
    if target.support.discrete:
        return Gibbs()
    large = target.support.free_size > _FEW and target.density.traced(target.point(x)) is not None
    if large and not (target.missing_gradient(x) or hinders_gradients(target, x, None)):
        return HMC()
    return MetropolisHastings(AdaptiveProposal(delay=0.5))  # until the temperatures have settled


def blank_stats(kernel: Kernel, target: Tempered, x: Array, rng: Rng) -> Stats:
    """Return zeros in the form of a kernel's statistics, for a compiled loop to start from."""

    def probe(x: Array, rng: Rng) -> Stats:
        state = engine.traceable(kernel.init)(target, x)
        return engine.traceable(kernel.step)(target, state, rng)[1]

    traced = engine.Function(probe, f"{type(kernel).__name__}.step").traced(x, rng)
    stats = probe(x.copy(), rng) if traced is None else traced.result
    return {name: np.zeros_like(value)[()] for name, value in stats.items()}


def explore(
    kernel: Kernel, target: Tempered, x: Array, value: Array, steps: Array, stats: Stats, rng: Rng
) -> tuple[State, Stats]:
    """Take some steps from ``x``, where the untempered log-density is ``value``.

    Return the last state, and the last statistics or else ``stats``.
    """

    def advance(_: Array, last: tuple[State, Stats]) -> Any:
        return engine.traceable(kernel.step)(target, last[0], rng)

    start = engine.traceable(kernel.init)(attrs.evolve(target, known=(x, value)), x)
    state, stats = engine.for_loop(steps, advance, (start, stats))
    return State(state.x, state.log_prob, state.grad), stats
