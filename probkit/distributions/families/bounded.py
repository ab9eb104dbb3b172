"""Continuous families on a finite interval.

Formulas are from Johnson, Kotz and Balakrishnan, *Continuous Univariate Distributions*.
"""

from collections.abc import Iterable

import attrs
import numpy as np
from scipy import special

from probkit.core.registry import register
from probkit.distributions.families.family import Shape
from probkit.distributions.families.parameters import (
    FINITE,
    LOCATION,
    NON_NEGATIVE,
    POSITIVE,
    Requirement,
    parameter,
)
from probkit.distributions.families.univariate import Univariate
from probkit.distributions.maths.arrays import keep_nan, patch
from probkit.distributions.maths.logs import LOG_2, LOG_2PI, is_large, log_beta_density
from probkit.distributions.maths.tails import log_beta_tail
from probkit.engine import Array, Rng


@register("uniform")
@attrs.frozen(eq=False, repr=False)
class Uniform(Univariate):
    """The uniform distribution from ``low`` to ``high``."""

    low: Array = attrs.field(default=0.0, metadata=parameter(LOCATION))
    high: Array = attrs.field(default=1.0, metadata=parameter(LOCATION))

    def _requirements(self) -> Iterable[Requirement]:
        yield Requirement("high - low", self.high - self.low, POSITIVE)

    def _bounds(self) -> tuple[Array, Array]:
        return self.low, self.high

    def _log_prob(self, x: Array) -> Array:
        return keep_nan(-np.log(self.high - self.low), x)

    def _tail(self, x: Array, upper: bool) -> Array:
        return (self.high - x if upper else x - self.low) * (1 / (self.high - self.low))

    def _inverse(self, p: Array, upper: bool) -> Array:
        gap = (self.high - self.low) * p
        if upper:
            return np.maximum(self.high - gap, self.low)
        return np.minimum(self.low + gap, self.high)

    def _moments(self) -> tuple[Array, Array]:
        return 0.5 * (self.low + self.high), np.square(self.high - self.low) / 12


@register("log_uniform")
@attrs.frozen(eq=False, repr=False)
class LogUniform(Univariate):
    """The distribution from ``low`` to ``high`` whose log is uniform."""

    low: Array = attrs.field(metadata=parameter(POSITIVE))
    high: Array = attrs.field(metadata=parameter(POSITIVE))

    def _requirements(self) -> Iterable[Requirement]:
        yield Requirement("high - low", self.high - self.low, POSITIVE)

    def _bounds(self) -> tuple[Array, Array]:
        return self.low, self.high

    def _span(self) -> Array:
        return _log_ratio(self.high, self.low)

    def _log_prob(self, x: Array) -> Array:
        return -np.log(x) - np.log(self._span())

    def _tail(self, x: Array, upper: bool) -> Array:
        return (_log_ratio(self.high, x) if upper else _log_ratio(x, self.low)) * (1 / self._span())

    def _inverse(self, p: Array, upper: bool) -> Array:
        gap = self._span() * p
        x = np.exp(np.log(self.high) - gap if upper else np.log(self.low) + gap)
        return np.minimum(np.maximum(x, self.low), self.high)

    def _moments(self) -> tuple[Array, Array]:
        half = 0.5 * self._span()
        mean = (self.high - self.low) / (2 * half)
        series = np.square(half) / 3 - half**4 / 45  # of the next line, which cancels near 0
        return mean, np.square(mean) * patch(half / np.tanh(half) - 1, half < 3e-3, series)


def _log_ratio(large: Array, small: Array) -> Array:
    return patch(
        np.log(large) - np.log(small), large < 2 * small, np.log1p((large - small) / small)
    )


@register("beta")
@attrs.frozen(eq=False, repr=False)
class Beta(Univariate):
    """The beta distribution, with density proportional to x**(a - 1) (1 - x)**(b - 1)."""

    a: Array = attrs.field(metadata=parameter(POSITIVE))
    b: Array = attrs.field(metadata=parameter(POSITIVE))

    def _bounds(self) -> tuple[Array, Array]:
        return 0.0, 1.0

    def _log_prob(self, x: Array) -> Array:
        return log_beta_density(self.a, self.b, np.log(x), np.log1p(-x), is_large(self.a, self.b))

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        return rng.beta(self.a, self.b, shape)

    def _tail(self, x: Array, upper: bool) -> Array:
        return (special.betaincc if upper else special.betainc)(self.a, self.b, x)

    def _log_tail(self, x: Array, upper: bool) -> Array:
        return log_beta_tail(self._tail(x, upper), self.a, self.b, np.log(x), np.log1p(-x), upper)

    def _inverse(self, p: Array, upper: bool) -> Array:
        return (special.betainccinv if upper else special.betaincinv)(self.a, self.b, p)

    def _moments(self) -> tuple[Array, Array]:
        total = self.a + self.b
        return self.a / total, self.a / total * (self.b / total) / (total + 1)


@register("triangular")
@attrs.frozen(eq=False, repr=False)
class Triangular(Univariate):
    """The distribution whose density rises straight from ``low`` to ``mode``, then to ``high``."""

    low: Array = attrs.field(metadata=parameter(FINITE))
    mode: Array = attrs.field(metadata=parameter(FINITE))
    high: Array = attrs.field(metadata=parameter(FINITE))

    def _requirements(self) -> Iterable[Requirement]:
        yield Requirement("high - low", self.high - self.low, POSITIVE)
        yield Requirement("mode - low", self.mode - self.low, NON_NEGATIVE)
        yield Requirement("high - mode", self.high - self.mode, NON_NEGATIVE)

    def _bounds(self) -> tuple[Array, Array]:
        return self.low, self.high

    def _log_prob(self, x: Array) -> Array:
        rising = (x - self.low) * (1 / (self.mode - self.low))
        falling = (self.high - x) * (1 / (self.high - self.mode))
        height = np.where(x < self.mode, rising, np.where(x == self.mode, 1.0, falling))
        return np.log(height) + (LOG_2 - np.log(self.high - self.low))

    def _corners(self, flip: bool) -> tuple[Array, Array, Array]:
        return (-self.high, -self.mode, -self.low) if flip else (self.low, self.mode, self.high)

    def _tail(self, x: Array, upper: bool) -> Array:
        low, mode, high = self._corners(upper)
        x = -x if upper else x
        rising = np.square(x - low) * (1 / (mode - low))
        falling = (mode - low) + (x - mode) * (1 + (high - x) * (1 / (high - mode)))
        return np.where(x < mode, rising, falling) * (1 / (high - low))

    def _inverse(self, p: Array, upper: bool) -> Array:
        low, mode, high = self._corners(upper)
        width, rise, fall = high - low, mode - low, high - mode
        # high - sqrt((1 - p) width fall), in a form that does not cancel when the mode is at low
        falling = (rise + p * fall) / (1 + np.sqrt((1 - p) * (fall / width)))
        x = low + np.where(p * width < rise, np.sqrt(p * (width * rise)), falling)
        x = np.minimum(x, high)
        return -x if upper else x

    def _moments(self) -> tuple[Array, Array]:
        rise, fall = self.mode - self.low, self.high - self.mode
        return self.mode + (fall - rise) / 3, (rise * rise + rise * fall + fall * fall) / 18


_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)


@register("von_mises")
@attrs.frozen(eq=False, repr=False)
class VonMises(Univariate):
    """Angles from -pi to pi, with density proportional to exp(kappa cos(x - loc)).

    ``mean`` and ``var`` are those of the numbers in that interval, not circular moments.
    """

    loc: Array = attrs.field(metadata=parameter(LOCATION))
    kappa: Array = attrs.field(metadata=parameter(NON_NEGATIVE))

    def _bounds(self) -> tuple[Array, Array]:
        return -np.pi, np.pi

    def _log_peak(self) -> Array:
        return -LOG_2PI - np.log(special.i0e(self.kappa))

    def _log_prob(self, x: Array) -> Array:
        return self._log_peak() - 2 * self.kappa * np.square(np.sin(0.5 * (x - self.loc)))

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        return rng.vonmises(self.loc, self.kappa, shape)

    def _antiderivative(self, x: Array) -> tuple[Array, Array]:
        """Return a count of the modes below ``x``, and the signed mass from the nearest trough.

        The mass is a Gauss-Legendre sum over the range in which the density falls by e**40.
        """
        turns = np.floor((x - self.loc) * (0.5 / np.pi) + 0.5)
        angle = x - self.loc - 2 * np.pi * turns
        sign = np.where(angle > 0, 1.0, -1.0)
        start = sign * angle
        reach = np.square(np.sin(0.5 * start)) + 20 / self.kappa
        half = 0.5 * (np.where(reach < 1, 2 * np.arcsin(np.sqrt(reach)), np.pi) - start)
        t = start[..., None] + half[..., None] * (1 + _NODES)
        heights = np.exp(-2 * self.kappa[..., None] * np.square(np.sin(0.5 * t)))
        mass = half * np.sum(heights * _WEIGHTS, axis=-1) * np.exp(self._log_peak())
        return turns + 0.5 * sign, -sign * mass

    def _tail(self, x: Array, upper: bool) -> Array:
        modes, mass = self._antiderivative(x)
        edge_modes, edge_mass = self._antiderivative(np.float64(np.pi if upper else -np.pi))
        return np.abs((modes - edge_modes) + (mass - edge_mass))
