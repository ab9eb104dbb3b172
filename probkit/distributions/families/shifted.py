"""Moving and stretching a family that has no location or scale of its own."""

import attrs
import numpy as np

from probkit.distributions.families.family import Shape
from probkit.distributions.families.parameters import (
    FINITE,
    POSITIVE,
    WHOLE,
    Requirement,
    parameter,
)
from probkit.distributions.families.univariate import Univariate
from probkit.distributions.maths.arrays import always, as_values
from probkit.engine import Array, Rng


@attrs.frozen(eq=False, repr=False)
class Shifted(Univariate):
    """The distribution of ``loc + scale * z``, where ``z`` follows ``base``.

    A discrete family can only be moved, and by a whole number.
    """

    base: Univariate
    loc: Array = attrs.field(default=0.0, metadata=parameter(FINITE))
    scale: Array = attrs.field(default=1.0, metadata=parameter(POSITIVE))

    @property
    def _discrete(self) -> bool:
        return self.base._discrete

    def _parts(self) -> list[Univariate]:
        return [self.base]

    def _requirements(self) -> list[Requirement]:
        return [Requirement("loc", self.loc, WHOLE)] if self._discrete else []

    def _standardise(self, x: Array) -> Array:
        low, high = self.base._bounds()
        z = (x - self.loc) * (1 / self.scale)
        return np.minimum(np.maximum(z, low), high)  # rounding may have crossed a bound

    def _place(self, z: Array) -> Array:
        infinite = always(abs(z) == np.inf)  # an infinite bound must stay plain
        return z if infinite else self.loc + self.scale * z

    def _bounds(self) -> tuple[Array, Array]:
        low, high = self.base._bounds()
        return self._place(low), self._place(high)

    def _log_prob(self, x: Array) -> Array:
        return self.base.log_prob(self._standardise(x)) - np.log(self.scale)

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        return self.loc + self.scale * self.base._sample(rng, shape)

    def _tail(self, x: Array, upper: bool) -> Array:
        return self.base._probability(self._standardise(x), upper, log=False)

    def _log_tail(self, x: Array, upper: bool) -> Array:
        return self.base._probability(self._standardise(x), upper, log=True)

    def _inverse(self, p: Array, upper: bool) -> Array:
        return self._place(self.base._inverse(p, upper))

    def _inverse_log(self, log_p: Array, upper: bool) -> Array:
        return self._place(self.base._inverse_log(log_p, upper))

    def _moments(self) -> tuple[Array, Array]:
        return self.loc + self.scale * self.base.mean(), np.square(self.scale) * self.base.var()


def shifted(base: Univariate, loc: Array, scale: Array = 1.0) -> Univariate:
    """Move and stretch a family, or return it as it is if that would change nothing."""
    loc, scale = as_values(loc, "loc"), as_values(scale, "scale")
    if loc.shape == scale.shape == () and always(loc == 0) and always(scale == 1):
        return base
    return Shifted(base, loc, scale)
