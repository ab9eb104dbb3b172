"""A distribution restricted to an interval."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from probkit.core.errors import ArgumentTypeError
from probkit.core.registry import register
from probkit.distributions.families.parameters import NUMBER, Domain, Requirement, parameter
from probkit.distributions.families.univariate import Univariate
from probkit.distributions.families.wrapped import as_family, is_vectorized
from probkit.distributions.maths.arrays import always, ever, patch, pick, tighter
from probkit.distributions.maths.logs import LOG_2, log1m_exp
from probkit.distributions.supports.boxes import as_high, as_low
from probkit.engine import Array, is_traced

_HAS_MASS = Domain("above -inf, so the bounds must enclose some of the mass", lambda v: v > -np.inf)


def _as_base(value: Any) -> Univariate:
    base = as_family(value)
    if not isinstance(base, Univariate) or base._event_shape() or not base.provides("cdf"):
        raise ArgumentTypeError(
            f"Truncated needs a distribution of independent numbers that has a cdf, not {base!r}. "
            "To restrict a prior without normalising it, narrow its support."
        )
    return base


def _log_difference(larger: Array, smaller: Array) -> Array:
    return patch(larger + log1m_exp(smaller - larger), smaller >= larger, -np.inf)


@register("truncated")
@attrs.frozen(eq=False, repr=False)
class Truncated(Univariate):
    """The distribution ``base``, given that it lies from ``low`` to ``high``, both included.

    It works with logs of whichever tail is the smaller, so the interval may lie far out.

    >>> from probkit import Normal, Truncated
    >>> print(Truncated(Normal(0, 1), low=50).quantile(0.5).round(6))
    50.013855
    """

    base: Univariate = attrs.field(converter=_as_base)
    low: Array = attrs.field(default=None, converter=as_low, metadata=parameter(NUMBER))
    high: Array = attrs.field(default=None, converter=as_high, metadata=parameter(NUMBER))

    @property
    def vectorized(self) -> bool:  # type: ignore[override]
        """Whether the methods accept many points at once."""
        return is_vectorized(self.base)

    @property
    def _discrete(self) -> bool:
        return self.base._discrete

    def _parts(self) -> Iterable[Univariate]:
        return (self.base,)

    def _requirements(self) -> Iterable[Requirement]:
        yield Requirement("log-probability from low to high", self._log_mass, _HAS_MASS)

    def _bounds(self) -> tuple[Array, Array]:
        low, high = (
            (np.ceil(self.low), np.floor(self.high)) if self._discrete else (self.low, self.high)
        )
        base_low, base_high = self.base._bounds()
        return tighter(np.maximum, low, base_low), tighter(np.minimum, high, base_high)

    @property
    def _cut(self) -> Array:
        """The greatest value that is left out below."""
        return np.ceil(self.low) - 1 if self._discrete else self.low

    def _log_between(self, a: Array, b: Array) -> Array:
        """Return the base's log P(a < X <= b)."""
        base = self.base
        if always(a == -np.inf):
            return base.log_cdf(b)
        beyond = base.log_sf(a)
        if always(b == np.inf):
            return beyond
        return pick(
            beyond < -LOG_2,
            lambda: _log_difference(beyond, base.log_sf(b)),
            lambda: _log_difference(base.log_cdf(b), base.log_cdf(a)),
        )

    @cached_property
    def _log_mass(self) -> Array:
        with np.errstate(all="ignore"):
            return self._log_between(self._cut, self.high)

    def _log_prob(self, x: Array) -> Array:
        return self.base.log_prob(x) - self._log_mass

    def _tail(self, x: Array, upper: bool) -> Array:
        return np.exp(self._log_tail(x, upper))

    def _log_tail(self, x: Array, upper: bool) -> Array:
        part = self._log_between(x, self.high) if upper else self._log_between(self._cut, x)
        return np.minimum(part - self._log_mass, 0.0)

    def _inverse(self, p: Array, upper: bool) -> Array:
        shares = np.log(p), np.log1p(-p)
        x = self._split(*(shares[::-1] if upper else shares))
        return self._settle(x, p, upper) if self._discrete else x

    def _inverse_log(self, log_p: Array, upper: bool) -> Array:
        shares = log_p, log1m_exp(log_p)
        return self._split(*(shares[::-1] if upper else shares))

    def _split(self, log_below: Array, log_above: Array) -> Array:
        """Return the point with these shares of the mass below and above it."""
        base, (low, high) = self.base, self._bounds()
        left, right = base.log_cdf(self._cut), base.log_sf(self.high)
        below = np.logaddexp(left, log_below + self._log_mass)
        above = np.logaddexp(right, log_above + self._log_mass)
        lower = below < above
        if always(left > -LOG_2) or always(right > -LOG_2):  # all on one side of the median
            lower = always(right > -LOG_2)
        x = pick(
            lower, lambda: base._inverse_log(below, False), lambda: base._inverse_log(above, True)
        )
        return np.minimum(np.maximum(x, low), high)

    def _moments(self) -> tuple[Array, Array]:
        mean, var = self._summed_moments() or Univariate._moments(self)
        low, high = self._bounds()
        open_below, open_above = low == -np.inf, high == np.inf
        if ever(unbounded := open_below | open_above):  # a heavy tail that was kept is still heavy
            diverges = np.where(open_above, np.inf, 0.0) - np.where(open_below, np.inf, 0.0)
            mean = np.where(unbounded & ~np.isfinite(self.base.mean()), diverges, mean)
            var = np.where(unbounded & ~np.isfinite(self.base.var()), np.abs(mean) + np.inf, var)
        return mean, var

    def _summed_moments(self) -> tuple[Array, Array] | None:
        """Sum over the values of a discrete distribution, unless they are too many."""
        if not self._discrete:
            return None
        first, last = (self._inverse_log(np.float64(-60), upper) for upper in (False, True))
        if is_traced(first, last) or (count := np.max(last - first) + 1) > 1e6:
            return None
        x = first + np.arange(count).reshape(-1, *[1] * len(self.shape))
        weight = np.exp(self.log_prob(x))
        weight = weight / np.sum(weight, axis=0)
        mean = np.sum(weight * x, axis=0)
        return mean, np.sum(weight * np.square(x - mean), axis=0)
