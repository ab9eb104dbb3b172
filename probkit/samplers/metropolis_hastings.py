"""The Metropolis-Hastings kernel."""

from typing import Any

import attrs
import numpy as np

from probkit.core import registry
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError, ArgumentTypeError
from probkit.core.kernel import Kernel, State, Stats, Window, metropolis_accept
from probkit.core.prepared import Prepared
from probkit.core.proposal import Proposal
from probkit.core.support import packed
from probkit.engine import Rng
from probkit.proposals import AdaptiveProposal, IndependentProposal
from probkit.samplers.coverage import check_coverage


def _as_proposal(value: Any) -> Proposal:
    if value is None:
        return AdaptiveProposal()
    if isinstance(value, str):
        return registry.proposals.create(value)
    if not isinstance(value, Proposal):
        raise ArgumentTypeError(
            f"MetropolisHastings takes a Proposal, not {value!r}. Wrap a step size in RandomWalk, "
            "a distribution in IndependentProposal, or a function in ConditionalProposal."
        )
    return value


@registry.register("metropolis_hastings")
@attrs.frozen(eq=False)
class MetropolisHastings(Kernel):
    """Proposes y from q, and moves there with probability min(1, p(y) q(x|y) / (p(x) q(y|x))).

    A rejection repeats the point (Hastings 1970). Without a proposal it learns one, an
    :class:`AdaptiveProposal`. It needs no gradient, but a random walk's cost grows with the square
    of the dimension. It evaluates each candidate once and never again, so it stays exact if the
    density is only an unbiased estimate (Andrieu and Roberts 2009).

    >>> import probkit as pk
    >>> sampler = pk.MetropolisHastings(pk.RandomWalk(0.2))
    >>> idata = sampler.sample(pk.Weibull(5, 0.5), warmup=50, init=0.0, seed=1)
    >>> round(float(idata.sample_stats["accepted"].mean()), 1)
    0.5
    """

    proposal: Proposal = attrs.field(default=None, converter=_as_proposal)

    accepts_noise = True

    @property
    def unconstrained(self) -> bool:
        return self.proposal.unconstrained

    @property
    def tunes(self) -> bool:
        return self.proposal.tunes

    @property
    def more_warmup(self) -> int:
        return self.proposal.more_warmup

    def default_warmup(self, target: Distribution) -> int:
        return self.proposal.default_warmup(target.support.size)

    def prepare(self, target: Distribution, rng: Rng) -> "MetropolisHastings":
        proposal = self.proposal.prepare(packed(target.support))
        if isinstance(proposal, IndependentProposal) and isinstance(target, Prepared):
            unpacked = Prepared(target.source)
            unpacked.accept_noise()
            check_coverage(unpacked, proposal.distribution, rng)  # type: ignore[arg-type]
        return attrs.evolve(self, proposal=proposal)

    def step(self, target: Distribution, state: State, rng: Rng) -> tuple[State, Stats]:
        support = packed(target.support)
        (first, *others), x = support.variables.values(), state.x.copy()
        if not (others or self.unconstrained):
            x = first.unpack(x)
        y, log_hastings, stats = self.proposal.propose_with_stats(x, rng)
        if np.size(y) != support.size:
            raise ArgumentError(
                f"The proposal gave a point of shape {np.shape(y)} for one of shape {np.shape(x)}."
            )
        new = self.init(target, support.pack(y))
        state, outcome = metropolis_accept(state, new, log_hastings, rng)
        return state, {**stats, **outcome}

    def adapt(self, target: Distribution, window: Window) -> "MetropolisHastings":
        return attrs.evolve(self, proposal=self.proposal.adapt(window))
