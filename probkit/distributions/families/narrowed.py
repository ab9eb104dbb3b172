"""A family whose density is kept only on a smaller support: what ``support=`` makes."""

import math
from typing import Any, ClassVar

import attrs
import numpy as np

from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError, ArgumentTypeError
from probkit.core.support import Real, Support, Variables
from probkit.distributions.families.family import Family
from probkit.distributions.families.truncated import Truncated
from probkit.distributions.families.univariate import Univariate
from probkit.distributions.maths.arrays import always, as_values, spread, tighter
from probkit.distributions.supports import Box, Integer, Interval, Ordered, Positive
from probkit.distributions.supports.vectors import OrderedBetween
from probkit.engine import Array, Rng, is_traced, tree

_BOXES = Real, Positive, Box


def narrow(base: Family, region: Any) -> "Narrowed":
    """Return a family restricted to the part of its support that lies in ``region``."""
    name = type(base).__name__
    if not isinstance(region, Support) or isinstance(region, Variables):
        raise ArgumentTypeError(f"support must be one such as Positive(), not {region!r}.")
    if region.shape and not base.shape:
        base = attrs.evolve(base, shape=region.shape)
    own, boxed = base.support, isinstance(region, _BOXES)
    if region.shape not in (base.shape, ()):
        raise ArgumentError(f"{name} has shape {base.shape}, but its support= {region.shape}.")
    if not isinstance(own, _BOXES) or own.discrete != (region.discrete or (own.discrete and boxed)):
        raise ArgumentError(f"{name} lives on {own}, which cannot be narrowed to {region}.")
    low = tighter(np.maximum, *(np.float64(0) + s.bounds[0] for s in (region, own)))
    high = tighter(np.minimum, *(np.float64(0) + s.bounds[1] for s in (region, own)))
    if boxed and own.discrete:
        region = Integer(low, high, base.shape)
    elif boxed:
        positive = always(low == 0) and always(high == np.inf)
        region = Positive(base.shape) if positive else Interval(low, high, base.shape)
    elif isinstance(region, Ordered):
        low, high = np.min(low), np.max(high)
        closed = all(is_traced(bound) or np.isfinite(bound) for bound in (low, high))
        region = OrderedBetween(region.n, low, high) if closed else Ordered(region.n, low)
    return Narrowed(base, region)


@attrs.frozen(eq=False)
class Narrowed(Distribution):
    """The density of ``base`` inside ``region``, and zero outside. It is not renormalised."""

    elementwise: ClassVar[bool] = True

    base: Family
    region: Support

    @property  # type: ignore[misc]
    def support(self) -> Support:
        """The narrower support."""
        return self.region

    def log_prob(self, x: Any) -> Array:
        x, (low, high) = as_values(x, "x"), self.region.bounds
        inside = (
            (x >= low) & (x <= high) if isinstance(self.region, _BOXES) else self.region.contains(x)
        )
        return np.where(inside, self.base.log_prob(x), -np.inf)[()]

    def normalised(self, fixed: bool) -> Distribution:
        """Return the same shape of density with exact draws, if that only takes a constant factor.

        ``fixed`` says that no parameter or bound depends on another variable.
        """
        base, (low, high) = self.base, self.region.bounds
        if not (isinstance(base, Univariate) and base.provides("cdf") and base.provides("sample")):
            return self
        if isinstance(self.region, _BOXES):
            return Truncated(base, low, high) if fixed else self
        exchangeable = all(np.size(leaf) == 1 for leaf in tree.leaves(base))
        if not (isinstance(self.region, Ordered) and exchangeable):
            return self
        if always(low <= base.support.bounds[0]):
            return Sorted(base, self.region)
        return Sorted(Truncated(base, low), self.region) if fixed else self


@attrs.frozen(eq=False)
class Sorted(Narrowed):
    """The order statistics of independent numbers that share one distribution."""

    def log_prob(self, x: Any) -> Array:
        n = self.region.size
        return spread(Narrowed.log_prob(self, x) + math.lgamma(n + 1) / n, self.shape)

    def sample(self, rng: Rng, size: Any = None) -> Array:
        return np.sort(self.base.sample(rng, size), axis=-1)

    def normalised(self, fixed: bool) -> Distribution:
        return self
