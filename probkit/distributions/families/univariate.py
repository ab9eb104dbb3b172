"""Families of independent numbers, which have a distribution function and its inverse."""

from abc import abstractmethod
from functools import partial
from typing import Any

import attrs
import numpy as np

from probkit.core.support import Real, Support
from probkit.distributions.families.family import Family, Shape
from probkit.distributions.maths.arrays import always, as_values, either, ever, patch, spread
from probkit.distributions.maths.inversion import least_satisfying, moments_from_quantiles
from probkit.distributions.maths.logs import LOG_UNDERFLOW
from probkit.distributions.supports import Integer, Interval, Positive
from probkit.engine import Array, Rng


@attrs.frozen(eq=False, repr=False)
class Univariate(Family):
    """A family whose elements are independent.

    Each tail is computed in its own right, never as one minus the other. A subclass writes
    ``_tail``, and overrides the other three tail methods where it has something better.
    """

    @abstractmethod
    def _tail(self, x: Array, upper: bool) -> Array:
        """Return P(X > x) if ``upper``, else P(X <= x), for ``x`` within the bounds."""

    def _log_tail(self, x: Array, upper: bool) -> Array:
        return np.log(self._tail(x, upper))

    def _reached(self, p: Array, upper: bool, x: Array) -> Array:
        return self._tail(x, True) <= p if upper else self._tail(x, False) >= p

    def _inverse(self, p: Array, upper: bool) -> Array:
        """Return the least ``x`` at which the tail reaches ``p``."""
        low, high = self._bounds()
        shape = np.broadcast_shapes(np.shape(p), self.shape)
        x = least_satisfying(partial(self._reached, p, upper), low, high, shape, self._discrete)
        return patch(patch(x, p == float(upper), low), p == float(not upper), high)

    def _settle(self, x: Array, p: Array, upper: bool) -> Array:
        """Correct a discrete inverse that rounding may have put one step off."""
        low, high = self._bounds()
        step = np.where(self._reached(p, upper, x), 0.0, 1.0)
        step = np.where(self._reached(p, upper, x - 1), -1.0, step)
        return np.minimum(np.maximum(x + step, low), high)

    def _inverse_log(self, log_p: Array, upper: bool) -> Array:
        x = self._inverse(np.exp(log_p), upper)
        if not ever(deep := (log_p < LOG_UNDERFLOW) & (log_p > -np.inf)):
            return x

        def reached(x: Array) -> Array:
            log_tail = self._log_tail(x, upper)
            return log_tail <= log_p if upper else log_tail >= log_p

        low, high = (np.where(deep, bound, 0.0) for bound in self._bounds())  # else no search
        shape = np.broadcast_shapes(np.shape(log_p), self.shape)
        return np.where(deep, least_satisfying(reached, low, high, shape, self._discrete), x)

    def _bounds(self) -> tuple[Array, Array]:
        return -np.inf, np.inf

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        return self._inverse(rng.random(shape), False)

    def _moments(self) -> tuple[Array, Array]:
        return moments_from_quantiles(self._inverse, len(self.shape))

    def _support(self) -> Support:
        low, high = self._bounds()
        if self._discrete:
            return Integer(low, high, self.shape)
        if always(high == np.inf) and always(low == -np.inf):
            return Real(self.shape)
        if always(high == np.inf) and always(low == 0):
            return Positive(self.shape)
        return Interval(low, high, self.shape)

    def _outside(self, x: Array) -> Array:
        low, high = self._bounds()
        below = x == low if always(low == -np.inf) else x < low
        above = x == high if always(high == np.inf) else x > high
        return either(below, above, self._discrete and x > np.floor(x))

    def cdf(self, x: Any) -> Array:
        """Return P(X <= x) for each element."""
        return self._probability(x, upper=False, log=False)

    def sf(self, x: Any) -> Array:
        """Return P(X > x) for each element."""
        return self._probability(x, upper=True, log=False)

    def log_cdf(self, x: Any) -> Array:
        """Return log P(X <= x), the log-likelihood of an observation censored on the left."""
        return self._probability(x, upper=False, log=True)

    def log_sf(self, x: Any) -> Array:
        """Return log P(X > x), the log-likelihood of an observation censored on the right."""
        return self._probability(x, upper=True, log=True)

    def quantile(self, u: Any) -> Array:
        """Return the least point of the support whose ``cdf`` reaches ``u``, for each element."""
        if not self.provides("quantile"):
            raise self._lacks("quantile")
        u = self._probabilities(u)
        with np.errstate(all="ignore"):
            return self._as_draws(self._inverse(u, False))

    def _probability(self, x: Any, upper: bool, log: bool) -> Array:
        if not self.provides("cdf"):
            raise self._lacks("cdf")
        x = as_values(x, "x")
        low, high = self._bounds()
        nothing, everything = (-np.inf, 0.0) if log else (0.0, 1.0)
        if self._discrete:
            x = np.floor(x)
        below, above = (x < low if self._discrete else x <= low), x >= high
        with np.errstate(all="ignore"):
            value = self._log_tail(x, upper) if log else self._tail(x, upper)
        value = patch(value, below, everything if upper else nothing)
        value = patch(value, above, nothing if upper else everything)
        return spread(self._guard(value, everything=True), self.shape)


@attrs.frozen(eq=False, repr=False)
class Discrete(Univariate):
    """A family of independent whole numbers, by default from 0 upwards."""

    @property
    def _discrete(self) -> bool:
        return True

    def _bounds(self) -> tuple[Array, Array]:
        return 0.0, np.inf
