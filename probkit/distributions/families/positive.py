"""Families on the positive numbers that derive from the gamma, normal and Cauchy distributions.

Formulas are from Johnson, Kotz and Balakrishnan, *Continuous Univariate Distributions*.
"""

import math
from abc import abstractmethod

import attrs
import numpy as np
from scipy import special

from probkit.core.registry import register
from probkit.distributions.families.family import Shape
from probkit.distributions.families.lifetimes import RateOrScale
from probkit.distributions.families.parameters import LOCATION, POSITIVE, SCALE, parameter
from probkit.distributions.families.univariate import Univariate
from probkit.distributions.maths.logs import (
    LOG_2,
    LOG_2PI,
    LOG_PI,
    is_large,
    log1p_square,
    log_gamma_kernel,
    refine,
    times_log,
)
from probkit.distributions.maths.tails import gamma_tail, log_gamma_tail
from probkit.engine import Array, Rng


@attrs.frozen(eq=False, repr=False)
class HalfLine(Univariate):
    """A family on the positive numbers."""

    def _bounds(self) -> tuple[Array, Array]:
        return 0.0, np.inf


def _gamma_inverse(a: Array, p: Array, upper: bool) -> Array:
    return special.gammainccinv(a, p) if upper else special.gammaincinv(a, p)


@attrs.frozen(eq=False, repr=False)
class ScaledGamma(HalfLine):
    """A gamma distribution under any parametrisation."""

    @abstractmethod
    def _a_and_rate(self) -> tuple[Array, Array]: ...

    def _log_prob(self, x: Array) -> Array:
        a, rate = self._a_and_rate()
        log_x, log_rate = np.log(x), np.log(rate)
        direct = times_log(a - 1, log_x) - rate * x + (a * log_rate - special.gammaln(a))
        if is_large(a):
            return refine(direct, log_gamma_kernel(a, log_x + log_rate) - log_x)
        return direct

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        a, rate = self._a_and_rate()
        return rng.standard_gamma(a, shape) * (1 / rate)

    def _tail(self, x: Array, upper: bool) -> Array:
        a, rate = self._a_and_rate()
        return gamma_tail(a, rate * x, upper)

    def _log_tail(self, x: Array, upper: bool) -> Array:
        a, rate = self._a_and_rate()
        return log_gamma_tail(a, rate * x, upper)

    def _inverse(self, p: Array, upper: bool) -> Array:
        a, rate = self._a_and_rate()
        return _gamma_inverse(a, p, upper) * (1 / rate)

    def _moments(self) -> tuple[Array, Array]:
        a, rate = self._a_and_rate()
        return a / rate, a / rate / rate


@register("gamma")
@attrs.frozen(eq=False, repr=False)
class Gamma(RateOrScale, ScaledGamma):
    """The gamma distribution with shape ``a`` and ``rate=`` or ``scale=``. Its mean is a / rate."""

    a: Array = attrs.field(metadata=parameter(POSITIVE))

    def _a_and_rate(self) -> tuple[Array, Array]:
        return self.a, self.rate


@register("chi_squared")
@attrs.frozen(eq=False, repr=False)
class ChiSquared(ScaledGamma):
    """The chi-squared distribution with ``df`` degrees of freedom."""

    df: Array = attrs.field(metadata=parameter(POSITIVE))

    def _a_and_rate(self) -> tuple[Array, Array]:
        return 0.5 * self.df, 0.5


@register("inverse_gamma")
@attrs.frozen(eq=False, repr=False)
class InverseGamma(HalfLine):
    """The distribution of ``scale / z``, where ``z`` is a standard gamma draw of shape ``a``."""

    a: Array = attrs.field(metadata=parameter(POSITIVE))
    scale: Array = attrs.field(default=1.0, metadata=parameter(SCALE))

    def _outside(self, x: Array) -> Array:
        return x <= 0

    def _log_prob(self, x: Array) -> Array:
        a, log_x, log_scale = self.a, np.log(x), np.log(self.scale)
        direct = (a * log_scale - special.gammaln(a)) - (a + 1) * log_x - self.scale * (1 / x)
        if is_large(a):
            return refine(direct, log_gamma_kernel(a, log_scale - log_x) - log_x)
        return direct

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        return self.scale / rng.standard_gamma(self.a, shape)

    def _tail(self, x: Array, upper: bool) -> Array:
        return gamma_tail(self.a, self.scale / x, not upper)

    def _log_tail(self, x: Array, upper: bool) -> Array:
        return log_gamma_tail(self.a, self.scale / x, not upper)

    def _inverse(self, p: Array, upper: bool) -> Array:
        return self.scale / _gamma_inverse(self.a, p, not upper)

    def _moments(self) -> tuple[Array, Array]:
        mean = np.where(self.a > 1, self.scale / (self.a - 1), np.inf)
        return mean, np.where(self.a > 2, np.square(mean) / (self.a - 2), np.inf)


@register("log_normal")
@attrs.frozen(eq=False, repr=False)
class LogNormal(HalfLine):
    """The distribution whose log is normal with mean ``mu`` and standard deviation ``sigma``."""

    mu: Array = attrs.field(default=0.0, metadata=parameter(LOCATION))
    sigma: Array = attrs.field(default=1.0, metadata=parameter(SCALE))

    def _standardise(self, log_x: Array, flip: bool = False) -> Array:
        return (log_x - self.mu) * ((-1 if flip else 1) / self.sigma)

    def _place(self, z: Array, flip: bool = False) -> Array:
        return np.exp(self.mu + (-self.sigma if flip else self.sigma) * z)

    def _outside(self, x: Array) -> Array:
        return x <= 0

    def _log_prob(self, x: Array) -> Array:
        log_x = np.log(x)
        constant = np.log(self.sigma) + 0.5 * LOG_2PI
        return -0.5 * np.square(self._standardise(log_x)) - constant - log_x

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        return self._place(rng.standard_normal(shape))

    def _tail(self, x: Array, upper: bool) -> Array:
        return special.ndtr(self._standardise(np.log(x), upper))

    def _log_tail(self, x: Array, upper: bool) -> Array:
        return special.log_ndtr(self._standardise(np.log(x), upper))

    def _inverse(self, p: Array, upper: bool) -> Array:
        return self._place(special.ndtri(p), upper)

    def _inverse_log(self, log_p: Array, upper: bool) -> Array:
        return self._place(special.ndtri_exp(log_p), upper)

    def _moments(self) -> tuple[Array, Array]:
        mean = np.exp(self.mu + 0.5 * np.square(self.sigma))
        return mean, np.square(mean) * np.expm1(np.square(self.sigma))


@attrs.frozen(eq=False, repr=False)
class Folded(HalfLine):
    """The distribution of ``scale * abs(z)``, for a standard ``z`` that is symmetric about 0."""

    scale: Array = attrs.field(default=1.0, metadata=parameter(SCALE))

    def _outside(self, x: Array) -> Array:
        return x < 0


@register("half_normal")
@attrs.frozen(eq=False, repr=False)
class HalfNormal(Folded):
    """The distribution of the absolute value of ``Normal(0, scale)``."""

    def _log_prob(self, x: Array) -> Array:
        constant = np.log(self.scale) + 0.5 * (LOG_PI - LOG_2)
        return -0.5 * np.square(x * (1 / self.scale)) - constant

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        return self.scale * np.abs(rng.standard_normal(shape))

    def _tail(self, x: Array, upper: bool) -> Array:
        z = x * (math.sqrt(0.5) / self.scale)
        return special.erfc(z) if upper else special.erf(z)

    def _log_tail(self, x: Array, upper: bool) -> Array:
        if upper:
            return LOG_2 + special.log_ndtr(x * (-1 / self.scale))
        return np.log(self._tail(x, False))

    def _inverse(self, p: Array, upper: bool) -> Array:
        return math.sqrt(2) * self.scale * (special.erfcinv(p) if upper else special.erfinv(p))

    def _inverse_log(self, log_p: Array, upper: bool) -> Array:
        if upper:
            return -self.scale * special.ndtri_exp(log_p - LOG_2)
        return self._inverse(np.exp(log_p), False)

    def _moments(self) -> tuple[Array, Array]:
        return self.scale * math.sqrt(2 / math.pi), np.square(self.scale) * (1 - 2 / math.pi)


@register("half_cauchy")
@attrs.frozen(eq=False, repr=False)
class HalfCauchy(Folded):
    """The distribution of the absolute value of ``Cauchy(0, scale)``."""

    def _log_prob(self, x: Array) -> Array:
        return -log1p_square(x * (1 / self.scale)) - (np.log(self.scale) + LOG_PI - LOG_2)

    def _tail(self, x: Array, upper: bool) -> Array:
        return (np.arctan2(self.scale, x) if upper else np.arctan2(x, self.scale)) * (2 / np.pi)

    def _inverse(self, p: Array, upper: bool) -> Array:
        sine, cosine = np.sin(0.5 * np.pi * p), np.sin(0.5 * np.pi * (1 - p))
        return self.scale * (cosine / sine if upper else sine / cosine)

    def _moments(self) -> tuple[Array, Array]:
        return np.inf, np.inf
