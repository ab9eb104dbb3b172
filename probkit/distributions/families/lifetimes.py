"""Families with a closed-form cumulative hazard, H(x) = -log P(X > x).

Formulas are from Johnson, Kotz and Balakrishnan, *Continuous Univariate Distributions*.
"""

from abc import abstractmethod

import attrs
import numpy as np
from scipy import special

from probkit.core.registry import register
from probkit.distributions.families.family import Shape
from probkit.distributions.families.parameters import POSITIVE, SCALE, parameter
from probkit.distributions.families.univariate import Univariate
from probkit.distributions.maths.arrays import patch
from probkit.distributions.maths.logs import log1m_exp, times_log
from probkit.engine import Array, Rng


@attrs.frozen(eq=False, repr=False)
class Lifetime(Univariate):
    """A family defined by its cumulative hazard, which turns a draw into a standard exponential."""

    @abstractmethod
    def _hazard(self, x: Array) -> Array: ...

    @abstractmethod
    def _from_hazard(self, h: Array) -> Array: ...

    def _bounds(self) -> tuple[Array, Array]:
        return 0.0, np.inf

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        return self._from_hazard(rng.standard_exponential(shape))

    def _tail(self, x: Array, upper: bool) -> Array:
        return np.exp(-self._hazard(x)) if upper else -np.expm1(-self._hazard(x))

    def _log_tail(self, x: Array, upper: bool) -> Array:
        return -self._hazard(x) if upper else log1m_exp(-self._hazard(x))

    def _inverse(self, p: Array, upper: bool) -> Array:
        return self._from_hazard(-np.log(p) if upper else -np.log1p(-p))

    def _inverse_log(self, log_p: Array, upper: bool) -> Array:
        return self._from_hazard(-log_p if upper else -log1m_exp(log_p))


@attrs.frozen(eq=False, repr=False)
class RateOrScale(Univariate):
    """A family that takes ``rate=`` or its reciprocal ``scale=``, and has both as attributes."""

    _alternatives = ("rate", "scale")

    _rate: Array = attrs.field(default=None, kw_only=True, metadata=parameter(SCALE))
    _scale: Array = attrs.field(default=None, kw_only=True, metadata=parameter(SCALE))

    @property
    def rate(self) -> Array:
        """One over the scale."""
        return 1 / self._scale if self._rate is None else self._rate

    @property
    def scale(self) -> Array:
        """One over the rate."""
        return 1 / self._rate if self._scale is None else self._scale


@register("exponential")
@attrs.frozen(eq=False, repr=False)
class Exponential(RateOrScale, Lifetime):
    """The exponential distribution, given its ``rate=`` or its mean ``scale=``."""

    def _log_prob(self, x: Array) -> Array:
        return np.log(self.rate) - self._hazard(x)

    def _hazard(self, x: Array) -> Array:
        return self.rate * x

    def _from_hazard(self, h: Array) -> Array:
        return self.scale * h

    def _moments(self) -> tuple[Array, Array]:
        return self.scale, np.square(self.scale)


@register("weibull")
@attrs.frozen(eq=False, repr=False)
class Weibull(Lifetime):
    """The Weibull distribution with shape ``k``, for which P(X > x) = exp(-(x / scale)**k).

    >>> from probkit import Weibull
    >>> print(Weibull(5, 0.5).mean().round(6))
    0.459084
    """

    k: Array = attrs.field(metadata=parameter(POSITIVE))
    scale: Array = attrs.field(default=1.0, metadata=parameter(POSITIVE))

    def _log_ratio(self, x: Array) -> Array:
        return np.log(x) - np.log(self.scale)

    def _log_prob(self, x: Array) -> Array:
        constant = np.log(self.k) - np.log(self.scale)
        t = self._log_ratio(x)
        return times_log(self.k - 1, t) - np.exp(self.k * t) + constant

    def _hazard(self, x: Array) -> Array:
        return np.exp(self.k * self._log_ratio(x))

    def _from_hazard(self, h: Array) -> Array:
        return self.scale * np.exp(np.log(h) * (1 / self.k))

    def _moments(self) -> tuple[Array, Array]:
        h = 1 / self.k
        mean = self.scale * special.gamma(1 + h)
        # The two log-gammas cancel at large k, so use their Taylor series there (DLMF 5.7.3).
        series = sum(special.zeta(n) * (2**n - 2) / n * (-h) ** n for n in range(2, 8))
        gap = patch(special.gammaln(1 + 2 * h) - 2 * special.gammaln(1 + h), h < 1e-3, series)
        return mean, np.square(mean) * np.expm1(gap)


@register("pareto")
@attrs.frozen(eq=False, repr=False)
class Pareto(Lifetime):
    """The power law on ``x >= scale`` for which P(X > x) = (scale / x)**alpha."""

    alpha: Array = attrs.field(metadata=parameter(POSITIVE))
    scale: Array = attrs.field(default=1.0, metadata=parameter(POSITIVE))

    def _bounds(self) -> tuple[Array, Array]:
        return self.scale, np.inf

    def _log_prob(self, x: Array) -> Array:
        log_scale = np.log(self.scale)
        return (np.log(self.alpha) - log_scale) - (self.alpha + 1) * (np.log(x) - log_scale)

    def _hazard(self, x: Array) -> Array:
        return self.alpha * np.log1p((x - self.scale) * (1 / self.scale))

    def _from_hazard(self, h: Array) -> Array:
        return self.scale * np.exp(h * (1 / self.alpha))

    def _moments(self) -> tuple[Array, Array]:
        a = self.alpha
        mean = np.where(a > 1, self.scale * a / (a - 1), np.inf)
        return mean, np.where(a > 2, np.square(mean) / (a * (a - 2)), np.inf)
