"""A proposal given as a distribution that depends on the current point."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.errors import ArgumentTypeError, ParameterError
from probkit.core.proposal import Proposal
from probkit.core.registry import register
from probkit.distributions.convert import as_distribution
from probkit.engine import Array, Rng


@register("conditional_proposal")
@attrs.frozen(eq=False)
class ConditionalProposal(Proposal):
    """Draws from ``given(x)``, a normalised distribution, and works out the Hastings term from it.

    >>> import probkit as pk
    >>> proposal = pk.ConditionalProposal(lambda x: pk.LogNormal(np.log(x), 0.7))
    >>> y, log_hastings = proposal.propose(2.0, np.random.default_rng(1))
    >>> bool(np.isclose(log_hastings, np.log(y / 2.0)))
    True
    """

    given: Callable[[Array], Any] = attrs.field()

    @given.validator
    def _callable(self, _: Any, given: Any) -> None:
        if not callable(given):
            raise ArgumentTypeError(
                f"ConditionalProposal takes a function from a point to a distribution, not "
                f"{given!r}. For one fixed distribution, use IndependentProposal."
            )

    def propose(self, x: Array, rng: Rng) -> tuple[Array, Array]:
        name = "What ConditionalProposal's function returns"
        given = engine.traceable(self.given)
        forward = as_distribution(given(x), name)
        y = forward.sample(rng)
        try:
            back: Array = np.sum(as_distribution(given(y), name).log_prob(x))
        except ParameterError:  # there is no way back from y; traced, the density says so itself
            if engine.tracing():
                raise
            back = np.float64(-np.inf)
        return y, back - np.sum(forward.log_prob(y))
