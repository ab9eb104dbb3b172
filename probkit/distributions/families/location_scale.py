"""Families on the whole real line.

Formulas are from Johnson, Kotz and Balakrishnan, *Continuous Univariate Distributions*.
"""

from abc import abstractmethod

import attrs
import numpy as np
from scipy import special

from probkit.core.distribution import Distribution
from probkit.core.registry import register
from probkit.distributions.families.family import Family, Shape
from probkit.distributions.families.parameters import LOCATION, POSITIVE, SCALE, parameter
from probkit.distributions.families.univariate import Univariate
from probkit.distributions.maths.arrays import keep_nan, patch
from probkit.distributions.maths.logs import (
    LOG_2,
    LOG_2PI,
    LOG_PI,
    log1m_exp,
    log1p_square,
    log_rising_excess,
)
from probkit.distributions.maths.tails import log_beta_tail
from probkit.engine import Array, Rng


@attrs.frozen(eq=False, repr=False)
class Symmetric(Univariate):
    """The distribution of ``loc + scale * z``, for a standard ``z`` that is symmetric about 0."""

    loc: Array = attrs.field(default=0.0, metadata=parameter(LOCATION))
    scale: Array = attrs.field(default=1.0, metadata=parameter(SCALE))

    @abstractmethod
    def _standard_cdf(self, z: Array) -> Array: ...

    @abstractmethod
    def _standard_quantile(self, p: Array) -> Array: ...

    def _standard_log_cdf(self, z: Array) -> Array:
        return np.log(self._standard_cdf(z))

    def _standard_quantile_log(self, log_p: Array) -> Array:
        return self._standard_quantile(np.exp(log_p))

    def _standardise(self, x: Array, flip: bool = False) -> Array:
        return (x - self.loc) * ((-1 if flip else 1) / self.scale)

    def _place(self, z: Array, flip: bool = False) -> Array:
        return self.loc + (-self.scale if flip else self.scale) * z

    def _outside(self, x: Array) -> Array:
        return np.False_  # each formula gives -inf at the infinities

    def _tail(self, x: Array, upper: bool) -> Array:
        return self._standard_cdf(self._standardise(x, upper))

    def _log_tail(self, x: Array, upper: bool) -> Array:
        return self._standard_log_cdf(self._standardise(x, upper))

    def _inverse(self, p: Array, upper: bool) -> Array:
        return self._place(self._standard_quantile(p), upper)

    def _inverse_log(self, log_p: Array, upper: bool) -> Array:
        return self._place(self._standard_quantile_log(log_p), upper)


@register("normal")
@attrs.frozen(eq=False, repr=False)
class Normal(Symmetric):
    """The normal distribution with mean ``loc`` and standard deviation ``scale``.

    >>> from probkit import Normal
    >>> Normal(1, 2).cdf([1.0, 3.0]).round(4)
    array([0.5   , 0.8413])
    """

    def _log_prob(self, x: Array) -> Array:
        # The engine reduces sums of squares in this form to sufficient statistics.
        return -0.5 * np.square(self._standardise(x)) - (np.log(self.scale) + 0.5 * LOG_2PI)

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        return self._place(rng.standard_normal(shape))

    def _standard_cdf(self, z: Array) -> Array:
        return special.ndtr(z)

    def _standard_log_cdf(self, z: Array) -> Array:
        return special.log_ndtr(z)

    def _standard_quantile(self, p: Array) -> Array:
        return special.ndtri(p)

    def _standard_quantile_log(self, log_p: Array) -> Array:
        return special.ndtri_exp(log_p)

    def _moments(self) -> tuple[Array, Array]:
        return self.loc, np.square(self.scale)


def student_moments(df: Array, loc: Array, squared_scale: Array) -> tuple[Array, Array]:
    """Return the mean and variance of a Student t distribution."""
    inflation = np.where(df > 2, df / (df - 2), np.where(df > 1, np.inf, np.nan))
    return np.where(df > 1, loc, np.nan), squared_scale * inflation


@register("student_t")
@attrs.frozen(eq=False, repr=False)
class StudentT(Symmetric):
    """Student's t distribution with ``df`` degrees of freedom."""

    df: Array = attrs.field(metadata=parameter(POSITIVE))
    loc: Array = attrs.field(default=0.0, metadata=parameter(LOCATION))
    scale: Array = attrs.field(default=1.0, metadata=parameter(SCALE))

    def _log_prob(self, x: Array) -> Array:
        z = (x - self.loc) * (1 / (self.scale * np.sqrt(self.df)))
        constant = log_rising_excess(0.5 * self.df, 0.5) - 0.5 * LOG_2PI - np.log(self.scale)
        return constant - 0.5 * (self.df + 1) * log1p_square(z)

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        return self._place(rng.standard_t(self.df, shape))

    def _standard_cdf(self, z: Array) -> Array:
        return special.stdtr(self.df, z)

    def _standard_log_cdf(self, z: Array) -> Array:
        # Below 0 the cdf is half that of Beta(df / 2, 1 / 2) at df / (df + z**2).
        log_p = -log1p_square(z * (1 / np.sqrt(self.df)))
        twice = 2 * self._standard_cdf(z)
        return (
            log_beta_tail(
                twice, 0.5 * self.df, np.float64(0.5), log_p, log1m_exp(log_p), upper=False
            )
            - LOG_2
        )

    def _inverse_log(self, log_p: Array, upper: bool) -> Array:
        return Univariate._inverse_log(self, log_p, upper)

    def _standard_quantile(self, p: Array) -> Array:
        # Where df / z**2 is below rounding the tail is a pure power, and SciPy's inverse fails.
        df = self.df
        log_height = log_rising_excess(0.5 * df, 0.5) - 0.5 * (LOG_2PI + np.log(df))
        log_z = (log_height - np.log(np.minimum(p, 1 - p))) * (1 / df)
        power = np.where(p < 0.5, -1.0, 1.0) * np.sqrt(df) * np.exp(log_z)
        return patch(special.stdtrit(df, p), log_z > 20, power)

    def _moments(self) -> tuple[Array, Array]:
        return student_moments(self.df, self.loc, np.square(self.scale))


@register("cauchy")
@attrs.frozen(eq=False, repr=False)
class Cauchy(Symmetric):
    """The Cauchy distribution with median ``loc`` and quartiles ``scale`` away from it."""

    def _log_prob(self, x: Array) -> Array:
        return -log1p_square(self._standardise(x)) - (np.log(self.scale) + LOG_PI)

    def _standard_cdf(self, z: Array) -> Array:
        return np.arctan2(1.0, -z) * (1 / np.pi)

    def _standard_quantile(self, p: Array) -> Array:
        return np.sin(np.pi * (p - 0.5)) / np.sin(np.pi * np.minimum(p, 1 - p))

    def _moments(self) -> tuple[Array, Array]:
        return np.nan, np.nan


@register("laplace")
@attrs.frozen(eq=False, repr=False)
class Laplace(Symmetric):
    """The double exponential: its density is proportional to exp(-abs(x - loc) / scale)."""

    def _log_prob(self, x: Array) -> Array:
        return -np.abs(self._standardise(x)) - (np.log(self.scale) + LOG_2)

    def _standard_cdf(self, z: Array) -> Array:
        beyond = 0.5 * np.exp(np.where(z < 0, z, -z))
        return np.where(z < 0, beyond, 1 - beyond)

    def _standard_log_cdf(self, z: Array) -> Array:
        return np.where(z < 0, z - LOG_2, np.log1p(-0.5 * np.exp(-z)))

    def _standard_quantile(self, p: Array) -> Array:
        z = np.log(2 * np.where(p < 0.5, p, 1 - p))
        return np.where(p < 0.5, z, -z)

    def _standard_quantile_log(self, log_p: Array) -> Array:
        return np.where(log_p < -LOG_2, log_p + LOG_2, -np.log(-2 * np.expm1(log_p)))

    def _moments(self) -> tuple[Array, Array]:
        return self.loc, 2 * np.square(self.scale)


@register("logistic")
@attrs.frozen(eq=False, repr=False)
class Logistic(Symmetric):
    """The distribution whose cdf is expit((x - loc) / scale)."""

    def _log_prob(self, x: Array) -> Array:
        z = -np.abs(self._standardise(x))
        return z - 2 * np.log1p(np.exp(z)) - np.log(self.scale)

    def _standard_cdf(self, z: Array) -> Array:
        return special.expit(z)

    def _standard_log_cdf(self, z: Array) -> Array:
        return special.log_expit(z)

    def _standard_quantile(self, p: Array) -> Array:
        return np.log(p / (1 - p))

    def _standard_quantile_log(self, log_p: Array) -> Array:
        return log_p - log1m_exp(log_p)

    def _moments(self) -> tuple[Array, Array]:
        return self.loc, np.square(np.pi * self.scale) / 3


@register("gumbel")
@attrs.frozen(eq=False, repr=False)
class Gumbel(Univariate):
    """The limiting distribution of a maximum, whose cdf is exp(-exp(-(x - loc) / scale))."""

    loc: Array = attrs.field(default=0.0, metadata=parameter(LOCATION))
    scale: Array = attrs.field(default=1.0, metadata=parameter(SCALE))

    def _exponent(self, x: Array) -> Array:
        return (self.loc - x) * (1 / self.scale)

    def _log_prob(self, x: Array) -> Array:
        t = self._exponent(x)
        return t - np.exp(t) - np.log(self.scale)

    def _tail(self, x: Array, upper: bool) -> Array:
        log_cdf = self._log_tail(x, False)
        return -np.expm1(log_cdf) if upper else np.exp(log_cdf)

    def _log_tail(self, x: Array, upper: bool) -> Array:
        t = self._exponent(x)
        return patch(log1m_exp(-np.exp(t)), t < -40, t) if upper else -np.exp(t)

    def _inverse(self, p: Array, upper: bool) -> Array:
        return self._inverse_log(np.log1p(-p) if upper else np.log(p), False)

    def _inverse_log(self, log_p: Array, upper: bool) -> Array:
        t = patch(np.log(-log1m_exp(log_p)), log_p < -40, log_p) if upper else np.log(-log_p)
        return self.loc - self.scale * t

    def _moments(self) -> tuple[Array, Array]:
        return self.loc + np.euler_gamma * self.scale, np.square(np.pi * self.scale) / 6


@register("flat")
@attrs.frozen(eq=False, repr=False)
class Flat(Family):
    """The improper prior whose log-density is 0 on the whole real line. It has no draws."""

    sample = Distribution.sample

    def _log_prob(self, x: Array) -> Array:
        return keep_nan(np.float64(0), x)

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        raise self._lacks("sample")

    def _moments(self) -> tuple[Array, Array]:
        return np.nan, np.nan
