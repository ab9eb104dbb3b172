"""A random choice among proposals."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.arguments import as_floats
from probkit.core.errors import ArgumentError, ArgumentTypeError
from probkit.core.kernel import Window
from probkit.core.proposal import Proposal
from probkit.core.registry import register
from probkit.core.support import Packed
from probkit.engine import Array, Rng


def _proposals(value: Any) -> tuple[Proposal, ...]:
    if not (isinstance(value, Sequence) and value and all(isinstance(p, Proposal) for p in value)):
        raise ArgumentTypeError(f"MixtureProposal takes a list of proposals, not {value!r}.")
    return tuple(value)


@register("mixture_proposal")
@attrs.frozen(eq=False)
class MixtureProposal(Proposal):
    """Uses one of several proposals at each step, chosen with fixed ``weights``, by default equal.

    The choice does not depend on the point, so the chosen proposal's own Hastings term is right
    (Tierney 1994, section 2.4). Mixing a local move into a bold one keeps a chain from sticking.
    """

    proposals: tuple[Proposal, ...] = attrs.field(converter=_proposals)
    weights: Array = None

    def __attrs_post_init__(self) -> None:
        count = len(self.proposals)
        weights = np.ones(count) if self.weights is None else as_floats(self.weights, "weights")
        if weights.shape != (count,) or not (np.all(weights >= 0) and 0 < weights.sum() < np.inf):
            raise ArgumentError(
                f"MixtureProposal needs {count} weights that are not negative, not {weights}."
            )
        object.__setattr__(self, "weights", weights / weights.sum())

    @property
    def tunes(self) -> bool:
        return any(proposal.tunes for proposal in self.proposals)

    @property
    def unconstrained(self) -> bool:
        return all(proposal.unconstrained for proposal in self.proposals)

    def prepare(self, support: Packed) -> "MixtureProposal":
        return attrs.evolve(self, proposals=[p.prepare(support) for p in self.proposals])

    def propose(self, x: Array, rng: Rng) -> tuple[Array, Array]:
        return self.propose_with_stats(x, rng)[:2]

    def propose_with_stats(self, x: Array, rng: Rng) -> tuple[Array, Array, dict[str, Array]]:
        chosen = rng.choice(len(self.proposals), p=self.weights)
        move, stats = (x, 0.0), {"proposal": chosen}
        for i, proposal in enumerate(self.proposals):

            def run(
                move: tuple[Array, Array], proposal: Proposal = proposal
            ) -> tuple[Array, Array]:
                y, log_hastings = proposal.propose(move[0], rng)
                return y, np.sum(log_hastings)

            move = engine.when(chosen == i, run, move)
        return *move, stats

    def adapt(self, window: Window) -> "MixtureProposal":
        def adapted(i: int, proposal: Proposal) -> Proposal:
            # Each sees its own acceptance rate, in place of the others' too.
            own, rate = window.stats.get("proposal", i) == i, window.stats["acceptance_rate"]
            if not (proposal.tunes and np.any(own)):
                return proposal
            rate = np.where(own, rate, np.mean(rate, where=own))
            return proposal.adapt(attrs.evolve(window, stats={"acceptance_rate": rate}))

        return attrs.evolve(self, proposals=[adapted(*pair) for pair in enumerate(self.proposals)])
