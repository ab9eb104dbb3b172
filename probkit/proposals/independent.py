"""The independence proposal."""

import functools

import attrs
import numpy as np

from probkit.core.distribution import Distribution
from probkit.core.proposal import Proposal
from probkit.core.registry import register
from probkit.core.support import Packed
from probkit.distributions.convert import as_distribution, prepare_proposal
from probkit.engine import Array, Rng


@register("independent_proposal")
@attrs.frozen(eq=False)
class IndependentProposal(Proposal):
    """Draws each candidate from one distribution, wherever the chain is.

    It mixes fast if that distribution is close to the target, and sticks for long stretches if
    its tails are lighter (Mengersen and Tweedie 1996).
    """

    distribution: Distribution = attrs.field(
        converter=functools.partial(as_distribution, name="IndependentProposal's distribution")  # type: ignore[misc]
    )

    def prepare(self, support: Packed) -> "IndependentProposal":
        return attrs.evolve(self, distribution=prepare_proposal(self.distribution, support.layout))

    def propose(self, x: Array, rng: Rng) -> tuple[Array, Array]:
        q, shape = self.distribution, np.shape(x)
        y = q.sample(rng)
        return np.reshape(y, shape), np.sum(q.log_prob(np.reshape(x, q.shape)) - q.log_prob(y))
