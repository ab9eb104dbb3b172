"""Families that count the outcomes of independent trials.

Formulas are from Johnson, Kemp and Kotz, *Univariate Discrete Distributions*.
"""

from collections.abc import Iterable
from typing import ClassVar

import attrs
import numpy as np
from scipy import special

from probkit.core.registry import register
from probkit.distributions.families.family import Shape
from probkit.distributions.families.parameters import (
    BELOW_INFINITY,
    COUNT,
    NON_NEGATIVE,
    NUMBER,
    POSITIVE,
    PROBABILITY,
    Domain,
    Requirement,
    parameter,
)
from probkit.distributions.families.univariate import Discrete
from probkit.distributions.maths.arrays import keep_nan, patch, pick
from probkit.distributions.maths.logs import (
    is_large,
    log1m_exp,
    log_beta_density,
    log_chances,
    log_rising_excess,
    times_log,
)
from probkit.distributions.maths.tails import log_beta_tail
from probkit.engine import Array, Rng, is_traced

_POSSIBLE = Domain("large enough that a trial can succeed", lambda p: p > 0)


@attrs.frozen(eq=False, repr=False)
class Trials(Discrete):
    """A family that takes the chance of success as ``p``, or its log-odds as ``logits=``."""

    _alternatives: ClassVar[tuple[str, ...]] = ("p", "logits")

    _p: Array = attrs.field(default=None, metadata=parameter(PROBABILITY))
    _logits: Array = attrs.field(default=None, kw_only=True, metadata=parameter(NUMBER))

    @property
    def p(self) -> Array:
        """The chance of success."""
        return self._chances()[0]

    def _log_odds(self) -> Array:
        return self._logits

    def _chances(self) -> tuple[Array, Array]:
        """Return p and 1 - p, each to full precision."""
        if self._p is not None:
            return self._p, 1 - self._p
        logits = self._log_odds()
        return special.expit(logits), special.expit(-logits)

    def _log_chances(self) -> tuple[Array, Array]:
        if self._p is not None:
            return np.log(self._p), np.log1p(-self._p)
        return log_chances(self._log_odds())

    def _beta_tail(self, a: Array, b: Array, upper: bool) -> Array:
        """Return a tail of Beta(a, b) at p, from whichever of p and 1 - p is the more precise."""
        p, q = self._chances()
        own, mirrored = (special.betainc, special.betaincc)[:: -1 if upper else 1]
        return pick(self._p is not None or p < 0.5, lambda: own(a, b, p), lambda: mirrored(b, a, q))


@register("bernoulli")
@attrs.frozen(eq=False, repr=False)
class Bernoulli(Trials):
    """One trial: 1 with probability ``p``, and otherwise 0."""

    def _bounds(self) -> tuple[Array, Array]:
        return 0.0, 1.0

    def _log_prob(self, x: Array) -> Array:
        sign = 2 * x - 1
        if self._p is None:
            return special.log_expit(sign * self._logits)
        if is_traced(self._p) and self._p.shape:  # one log an element, in place of two
            return np.log((1 - x) + sign * self._p)
        return keep_nan(np.where(x == 1, *self._log_chances()), x)

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        return rng.random(shape) < self.p

    def _tail(self, x: Array, upper: bool) -> Array:
        return keep_nan(self._chances()[not upper], x)

    def _log_tail(self, x: Array, upper: bool) -> Array:
        return keep_nan(self._log_chances()[not upper], x)

    def _inverse(self, p: Array, upper: bool) -> Array:
        success, failure = self._chances()
        return np.where(p < success if upper else p > failure, 1.0, 0.0)

    def _moments(self) -> tuple[Array, Array]:
        p, q = self._chances()
        return p, p * q


@register("binomial")
@attrs.frozen(eq=False, repr=False)
class Binomial(Trials):
    """The number of successes in ``n`` trials."""

    n: Array = attrs.field(metadata=parameter(COUNT))
    _p: Array = attrs.field(default=None, metadata=parameter(PROBABILITY))

    def _bounds(self) -> tuple[Array, Array]:
        return 0.0, self.n

    def _log_prob(self, x: Array) -> Array:
        n = self.n
        beta = log_beta_density(x + 1, n - x + 1, *self._log_chances(), large=is_large(n, x))
        return beta - np.log1p(n)

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        p, q = self._chances()
        rarer = rng.binomial(self.n.astype(np.int64), np.minimum(p, q), shape)
        return patch(rarer, q < p, self.n - rarer)

    def _tail(self, x: Array, upper: bool) -> Array:
        return self._beta_tail(x + 1, self.n - x, not upper)

    def _log_tail(self, x: Array, upper: bool) -> Array:
        tail = self._tail(x, upper)
        return log_beta_tail(tail, x + 1, self.n - x, *self._log_chances(), upper=not upper)

    def _moments(self) -> tuple[Array, Array]:
        p, q = self._chances()
        return self.n * p, self.n * p * q


@register("geometric")
@attrs.frozen(eq=False, repr=False)
class Geometric(Trials):
    """The number of trials up to and including the first success: 1, 2, and so on."""

    def _requirements(self) -> Iterable[Requirement]:
        yield Requirement("p", self.p, _POSSIBLE)

    def _bounds(self) -> tuple[Array, Array]:
        return 1.0, np.inf

    def _log_prob(self, x: Array) -> Array:
        log_p, log_q = self._log_chances()
        return log_p + times_log(x - 1, log_q)

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        return np.floor(rng.standard_exponential(shape) * np.abs(1 / self._log_chances()[1])) + 1

    def _tail(self, x: Array, upper: bool) -> Array:
        log_sf = self._log_tail(x, True)
        return np.exp(log_sf) if upper else -np.expm1(log_sf)

    def _log_tail(self, x: Array, upper: bool) -> Array:
        log_sf = times_log(x, self._log_chances()[1])
        return log_sf if upper else log1m_exp(log_sf)

    def _inverse(self, p: Array, upper: bool) -> Array:
        x = self._inverse_log(np.log(p) if upper else np.log1p(-p), True)
        return self._settle(x, p, upper)

    def _inverse_log(self, log_p: Array, upper: bool) -> Array:
        x = np.ceil((log_p if upper else log1m_exp(log_p)) / self._log_chances()[1])
        return np.where(x > 1, x, 1.0)

    def _moments(self) -> tuple[Array, Array]:
        p, q = self._chances()
        return 1 / p, q / p / p


@register("negative_binomial")
@attrs.frozen(eq=False, repr=False)
class NegativeBinomial(Trials):
    """The number of failures before the ``n``-th success, where ``n`` need not be whole.

    For overdispersed counts give ``mean=``, or its log as ``log_rate=``, in place of ``p``. The
    variance is then ``mean + mean**2 / n``.
    """

    _alternatives = ("p", "logits", "mean", "log_rate")

    n: Array = attrs.field(metadata=parameter(POSITIVE))
    _p: Array = attrs.field(default=None, metadata=parameter(PROBABILITY))
    _mean: Array = attrs.field(default=None, kw_only=True, metadata=parameter(NON_NEGATIVE))
    _log_rate: Array = attrs.field(default=None, kw_only=True, metadata=parameter(BELOW_INFINITY))

    def _requirements(self) -> Iterable[Requirement]:
        if self._mean is None and self._log_rate is None:
            yield Requirement("p", self.p, _POSSIBLE)

    def _log_odds(self) -> Array:
        if self._logits is not None:
            return self._logits
        with np.errstate(divide="ignore"):
            return np.log(self.n) - (self._log_rate if self._mean is None else np.log(self._mean))

    def _log_prob(self, x: Array) -> Array:
        n, (log_p, log_q) = self.n, self._log_chances()
        if is_large(x):
            return log_beta_density(n, x + 1, log_p, log_q, large=True) + log_p - np.log(n + x)
        # In this form a huge n, as when the counts are nearly Poisson, costs no precision.
        ways = log_rising_excess(n, x) - special.gammaln(x + 1)
        return ways + n * log_p + times_log(x, log_q + np.log(n))

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        p, q = self._chances()
        return rng.poisson(rng.standard_gamma(self.n, shape) * (q / p), shape)

    def _tail(self, x: Array, upper: bool) -> Array:
        return self._beta_tail(self.n, x + 1, upper)

    def _log_tail(self, x: Array, upper: bool) -> Array:
        return log_beta_tail(self._tail(x, upper), self.n, x + 1, *self._log_chances(), upper=upper)

    def _moments(self) -> tuple[Array, Array]:
        p, q = self._chances()
        return self.n * q / p, self.n * q / p / p
