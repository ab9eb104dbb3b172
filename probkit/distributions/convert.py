"""Accepting a distribution in the forms that people hold one."""

from typing import Any

from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError, ArgumentTypeError
from probkit.core.prepared import Prepared
from probkit.core.support import Support, Variables
from probkit.distributions.scipy_stats.adapter import from_scipy


def as_distribution(value: Any, name: str = "This") -> Distribution:
    """Return a probkit or ``scipy.stats`` distribution as the former."""
    distribution = value if isinstance(value, Distribution) else from_scipy(value)
    if distribution is None:
        hint = " Call the class to make one." if isinstance(value, type) else ""
        raise ArgumentTypeError(
            f"{name} must be a probkit or scipy.stats distribution, not {value!r}.{hint}"
        )
    return distribution


def prepare_proposal(proposal: Distribution, layout: Support) -> Prepared:
    """Make a distribution ready to propose points of ``layout``, or say why it cannot."""
    source = proposal.source if isinstance(proposal, Prepared) else proposal
    for capability in ("sample", "log_prob"):
        if not source.provides(capability):
            raise ArgumentTypeError(
                f"A proposal distribution needs {capability}(), which {source!r} does not define."
            )
    own = source.support
    if isinstance(own, Variables):
        fits = _kinds(own) == _kinds(layout)
    else:
        fits = own.shape == layout.shape or own.size == layout.size == 1
        fits = fits and {part.discrete for part in layout.variables.values()} == {own.discrete}
    if not fits:
        raise ArgumentError(
            f"The proposal draws {_kinds(own)}, but the target has {_kinds(layout)}. Shapes must "
            "match, and a discrete variable needs a discrete proposal."
        )
    if isinstance(own, Variables):
        own = own.ordered(layout.variables)
    return Prepared(source, layout=own, role="proposal")


def _kinds(support: Support) -> dict[str, str]:
    return {
        name: f"{'integers' if part.discrete else 'reals'} of shape {part.shape}"
        for name, part in support.variables.items()
    }
