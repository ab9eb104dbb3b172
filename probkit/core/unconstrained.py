"""A target seen through the transform that frees it of its constraints."""

import attrs

from probkit.core.distribution import Distribution
from probkit.core.support import Packed, Real, Support, Variables
from probkit.engine import Array


@attrs.frozen(eq=False)
class Unconstrained(Distribution):
    """The distribution of ``u``, where ``target.support.constrain(u)`` has that of ``target``."""

    target: Distribution

    @property  # type: ignore[misc]
    def support(self) -> Support:
        """All real vectors, but for the variables that are integers, which stay as they are."""
        parts = self.target.support.variables
        return Packed(
            Variables({n: p if p.discrete else Real(p.free_size) for n, p in parts.items()})
        )

    def log_prob(self, x: Array) -> Array:
        point, log_jacobian = self.target.support.constrain(x)
        return self.target.log_prob(point) + log_jacobian
