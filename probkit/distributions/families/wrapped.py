"""Any distribution as a part of a truncation or a mixture."""

from typing import Any

import attrs
import numpy as np

from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentTypeError
from probkit.core.support import Support, Variables
from probkit.distributions.families.family import Family, Shape
from probkit.distributions.families.univariate import Univariate
from probkit.distributions.maths.arrays import as_values
from probkit.engine import Array, Rng


@attrs.frozen(eq=False, repr=False)
class Wrapped(Univariate):
    """A user's normalised distribution, seen through its public methods only."""

    source: Distribution

    def __attrs_post_init__(self) -> None:
        object.__setattr__(self, "shape", self.source.shape)

    def __repr__(self) -> str:
        return repr(self.source)

    def provides(self, capability: str) -> bool:
        return capability != "conditional" and self.source.provides(capability)

    @property
    def _discrete(self) -> bool:
        return self.source.support.discrete

    def _event_shape(self) -> Shape:
        return self.shape

    def _support(self) -> Support:
        return self.source.support

    def _bounds(self) -> tuple[Array, Array]:
        low, high = self.source.support.bounds
        return as_values(low, "low"), as_values(high, "high")

    def _outside(self, x: Array) -> Array:
        return np.False_ if self.shape else Univariate._outside(self, x)

    def _log_prob(self, x: Array) -> Array:
        value = as_values(self.source.log_prob(x), "The result of log_prob")
        batch = x.shape[: x.ndim - len(self.shape)]
        if self.shape and value.shape == x.shape:
            return np.sum(value, axis=tuple(range(len(batch), x.ndim)))
        if value.shape != batch:
            raise ArgumentTypeError(
                f"{type(self.source).__name__}.log_prob gave shape {value.shape} for points of "
                f"shape {x.shape}. As a part of another distribution it must not sum over points."
            )
        return value

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        size = shape[: len(shape) - len(self.shape)]
        return self.source.sample(rng, size) if size else self.source.sample(rng)

    def _tail(self, x: Array, upper: bool) -> Array:
        below = self.source.cdf(x)
        return 1 - below if upper else below

    def _inverse(self, p: Array, upper: bool) -> Array:
        if self.source.provides("quantile"):
            return self.source.quantile(1 - p if upper else p)
        return Univariate._inverse(self, p, upper)

    def _moments(self) -> tuple[Array, Array]:
        if self.shape or not self.provides("cdf"):
            raise self.source._lacks("cdf")
        return Univariate._moments(self)


def as_family(value: Any) -> Family:
    """Return a family, a SciPy distribution or a user's own distribution as a family."""
    if isinstance(value, Family) and type(value).log_prob is Family.log_prob:
        return value
    if not isinstance(value, Distribution):
        from probkit.distributions.scipy_stats.adapter import from_scipy  # which builds truncations

        if (converted := from_scipy(value)) is None:
            raise ArgumentTypeError(
                f"Expected a distribution, such as Normal(0, 1), not {value!r}."
            )
        return as_family(converted)
    if hasattr(value, "normalised"):  # a Narrowed, whose module builds on this one
        raise ArgumentTypeError(
            "A part of another distribution must be normalised, which support= does not do. Use "
            "Truncated."
        )
    if isinstance(value.support, Variables):
        raise ArgumentTypeError("A distribution of named variables cannot be a part of another.")
    return Wrapped(value)


def is_vectorized(part: Family) -> bool:
    """Say whether a part's methods accept many points at once."""
    return part.source.vectorized if isinstance(part, Wrapped) else part.vectorized
