"""Families of counts and categories.

Formulas are from Johnson, Kemp and Kotz, *Univariate Discrete Distributions*.
"""

from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np
from scipy import special

from probkit import engine
from probkit.core.registry import register
from probkit.core.support import Support
from probkit.distributions.families.family import Family, Shape
from probkit.distributions.families.parameters import (
    BELOW_INFINITY,
    COUNT,
    LOG_WEIGHTS,
    NON_NEGATIVE,
    SIMPLEX,
    WHOLE,
    Requirement,
    parameter,
)
from probkit.distributions.families.trials import Binomial
from probkit.distributions.families.univariate import Discrete
from probkit.distributions.maths.arrays import either, keep_nan, take
from probkit.distributions.maths.logs import (
    is_large,
    log_dirichlet_density,
    log_gamma_kernel,
    log_rising_excess,
    refine,
    times_log,
)
from probkit.distributions.maths.tails import gamma_tail, log_gamma_tail
from probkit.distributions.supports import Integer
from probkit.engine import Array, Rng


@register("poisson")
@attrs.frozen(eq=False, repr=False)
class Poisson(Discrete):
    """The Poisson distribution with mean ``rate``, or its log as ``log_rate=``."""

    _alternatives = ("rate", "log_rate")

    _rate: Array = attrs.field(default=None, metadata=parameter(NON_NEGATIVE))
    _log_rate: Array = attrs.field(default=None, kw_only=True, metadata=parameter(BELOW_INFINITY))

    @property
    def rate(self) -> Array:
        """The mean."""
        return np.exp(self._log_rate) if self._rate is None else self._rate

    def _log_prob(self, x: Array) -> Array:
        rate = self.rate
        log_rate = np.log(rate) if self._log_rate is None else self._log_rate
        direct = times_log(x, log_rate) - rate - special.gammaln(x + 1)
        if is_large(x, rate):
            return refine(direct, log_gamma_kernel(x + 1, log_rate) - log_rate)
        return direct

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        return rng.poisson(self.rate, shape)

    def _tail(self, x: Array, upper: bool) -> Array:
        return gamma_tail(x + 1, self.rate, not upper)

    def _log_tail(self, x: Array, upper: bool) -> Array:
        return log_gamma_tail(x + 1, self.rate, not upper)

    def _moments(self) -> tuple[Array, Array]:
        return self.rate, self.rate


@register("discrete_uniform")
@attrs.frozen(eq=False, repr=False)
class DiscreteUniform(Discrete):
    """Equally likely whole numbers from ``low`` to ``high``, both included."""

    low: Array = attrs.field(metadata=parameter(WHOLE))
    high: Array = attrs.field(metadata=parameter(WHOLE))

    def _requirements(self) -> Iterable[Requirement]:
        yield Requirement("high - low", self.high - self.low, COUNT)

    def _bounds(self) -> tuple[Array, Array]:
        return self.low, self.high

    def _count(self) -> Array:
        return self.high - self.low + 1

    def _log_prob(self, x: Array) -> Array:
        return keep_nan(-np.log(self._count()), x)

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        return rng.integers(self.low.astype(np.int64), self.high.astype(np.int64) + 1, shape)

    def _tail(self, x: Array, upper: bool) -> Array:
        return (self.high - x if upper else x - self.low + 1) / self._count()

    def _inverse(self, p: Array, upper: bool) -> Array:
        n = p * self._count()
        return self._settle(
            self.high - np.floor(n) if upper else self.low + np.ceil(n) - 1, p, upper
        )

    def _moments(self) -> tuple[Array, Array]:
        return 0.5 * (self.low + self.high), (np.square(self._count()) - 1) / 12


@register("categorical")
@attrs.frozen(eq=False, repr=False)
class Categorical(Discrete):
    """An index from 0, drawn with the probabilities along the last axis of ``p``.

    ``logits=`` takes their logs instead, up to any constant.
    """

    _alternatives = ("p", "logits")

    _p: Array = attrs.field(default=None, metadata=parameter(SIMPLEX))
    _logits: Array = attrs.field(default=None, kw_only=True, metadata=parameter(LOG_WEIGHTS))

    @property
    def p(self) -> Array:
        """The probability of each index."""
        return np.exp(self.log_p) if self._p is None else self._p

    @property
    def log_p(self) -> Array:
        """The log-probability of each index."""
        with np.errstate(all="ignore"):
            if self._p is None:
                return self._logits - engine.logsumexp(self._logits, -1)[..., None]
            return np.log(self._p)

    @property
    def _length(self) -> int:
        return int((self._logits if self._p is None else self._p).shape[-1])

    def _bounds(self) -> tuple[Array, Array]:
        return 0.0, self._length - 1.0

    def _look_up(self, table: Array, x: Array) -> Array:
        index = np.where((x >= 0) & (x < self._length), x, 0.0).astype(np.int64)
        rows = np.arange(0, table.size, self._length).reshape(table.shape[:-1])
        return keep_nan(take(np.reshape(table, -1), rows + index if rows.ndim else index), x)

    def _tails(self, upper: bool) -> Array:
        if not upper:
            below = np.cumsum(self.p, axis=-1)
            return below / below[..., -1:]
        onwards = np.cumsum(self.p[..., ::-1], axis=-1)[..., ::-1]
        above = np.concatenate([onwards[..., 1:], np.zeros((*onwards.shape[:-1], 1))], axis=-1)
        return above / onwards[..., :1]

    def _log_prob(self, x: Array) -> Array:
        return self._look_up(self.log_p, x)

    def _tail(self, x: Array, upper: bool) -> Array:
        return self._look_up(self._tails(upper), x)

    def _inverse(self, p: Array, upper: bool) -> Array:
        if self._length > 128:  # then bisection beats counting
            return Discrete._inverse(self, p, upper)
        tails, p = self._tails(upper), p[..., None]
        return np.sum(np.where(tails > p if upper else tails < p, 1.0, 0.0), axis=-1)

    def _moments(self) -> tuple[Array, Array]:
        index = np.arange(self._length)
        mean = np.sum(self.p * index, axis=-1)
        return mean, np.sum(self.p * np.square(index - mean[..., None]), axis=-1)


@register("multinomial")
@attrs.frozen(eq=False, repr=False)
class Multinomial(Family):
    """How many of ``n`` draws of ``Categorical(p)`` fall on each index."""

    _alternatives = ("p", "logits")

    n: Array = attrs.field(metadata=parameter(COUNT))
    _p: Array = attrs.field(default=None, metadata=parameter(SIMPLEX))
    _logits: Array = attrs.field(default=None, kw_only=True, metadata=parameter(LOG_WEIGHTS))

    @property
    def p(self) -> Array:
        """The probability of each index."""
        return self._trial().p

    @property
    def _discrete(self) -> bool:
        return True

    def _trial(self) -> Categorical:
        return Categorical(self._p, logits=self._logits)

    def _event_shape(self) -> Shape:
        return ((self._logits if self._p is None else self._p).shape[-1],)

    def _support(self) -> Support:
        return Integer(0, self.n[..., None], self.shape)

    def _outside(self, x: Array) -> Array:
        improper = np.any((x < 0) | (x > np.floor(x)), axis=-1)
        return either(improper, np.abs(np.sum(x, axis=-1) - self.n) > 0)

    def _log_prob(self, x: Array) -> Array:
        n, others = self.n, self.shape[-1] - 1.0
        dirichlet = log_dirichlet_density(x + 1, self._trial().log_p, large=is_large(n, x))
        return dirichlet - (log_rising_excess(n + 1, others) + others * np.log1p(n))

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        p = self.p
        p = p / np.sum(p, axis=-1, keepdims=True)
        return rng.multinomial(self.n.astype(np.int64), p, shape[:-1])

    def quantile(self, u: Any) -> Array:
        """Map the unit cube to counts, each binomial given those before it."""
        u, p = self._probabilities(u), self.p
        onwards = np.cumsum(p[..., ::-1], axis=-1)[..., ::-1]
        share = np.minimum(p / np.where(onwards > 0, onwards, 1.0), 1.0)
        counts, left = [], self.n + np.zeros(np.broadcast_shapes(u.shape, self.shape)[:-1])
        for i in range(self.shape[-1] - 1):
            counts.append(Binomial(left, share[..., i]).quantile(u[..., i]))
            left = left - counts[-1]
        return np.stack([*counts, left.astype(np.int64)], axis=-1)

    def _moments(self) -> tuple[Array, Array]:
        mean = self.n[..., None] * self.p
        return mean, mean * (1 - self.p)
