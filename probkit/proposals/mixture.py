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

    @property
    def more_warmup(self) -> int:
        return max(proposal.more_warmup for proposal in self.proposals)

    def default_warmup(self, size: int) -> int:
        return max(proposal.default_warmup(size) for proposal in self.proposals)

    def prepare(self, support: Packed) -> "MixtureProposal":
        return attrs.evolve(self, proposals=[p.prepare(support) for p in self.proposals])

    def propose(self, x: Array, rng: Rng) -> tuple[Array, Array]:
        return self.propose_with_stats(x, rng)[:2]

    def propose_with_stats(self, x: Array, rng: Rng) -> tuple[Array, Array, dict[str, Array]]:
        chosen = rng.choice(len(self.proposals), p=self.weights)
        result = x, 0.0, 0
        for i, proposal in enumerate(self.proposals):

            def run(result: tuple[Array, ...], proposal: Proposal = proposal) -> tuple[Array, ...]:
                y, log_hastings, stats = proposal.propose_with_stats(result[0], rng)
                return y, np.sum(log_hastings), stats.get("move", 0)

            result = engine.when(chosen == i, run, result)
        y, log_hastings, move = result
        return y, log_hastings, {"proposal": chosen, **({"move": move} if self.tunes else {})}

    def adapt(self, window: Window) -> "MixtureProposal":
        def adapted(i: int, proposal: Proposal) -> Proposal:
            # Each sees its own acceptance rate, in place of the others' too.
            own, rate = window.stats.get("proposal", i) == i, window.stats["acceptance_rate"]
            if not (proposal.tunes and np.any(own)):
                return proposal
            rate = np.where(own, rate, np.mean(rate, where=own))
            stats = {"acceptance_rate": rate, "move": np.where(own, window.stats["move"], -1)}
            return proposal.adapt(attrs.evolve(window, stats=stats))

        return attrs.evolve(self, proposals=[adapted(*pair) for pair in enumerate(self.proposals)])
