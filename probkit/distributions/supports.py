"""Supports made of bounded numbers: half-lines, intervals, integers, ordered vectors, simplices.

Each ``constrain`` follows "Constraint Transforms" in the Stan Reference Manual unless it says
otherwise.
"""

import math
from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.arguments import as_count, as_floats, as_shape
from probkit.core.errors import ArgumentError
from probkit.core.support import Point, Support
from probkit.distributions.numerics import TOLERANCE, always, ever, pick, spread
from probkit.engine import Array, is_traced


def as_low(value: Any) -> Array:
    """Return a lower bound, of which ``None`` means that there is none."""
    return as_floats(-np.inf if value is None else value, "low")


def as_high(value: Any) -> Array:
    """Return an upper bound, of which ``None`` means that there is none."""
    return as_floats(np.inf if value is None else value, "high")


def as_length(n: Any) -> int:
    """Return the length of a vector, or the side of a matrix."""
    return as_count(n, "n")


def as_two_or_more(n: Any) -> int:
    """Return a length for which one element would leave nothing free."""
    return as_count(n, "n", least=2)


def _is_finite(bound: Array) -> Array:
    return np.True_ if is_traced(bound) else np.isfinite(bound)


def _off(bound: Array, gap: Array) -> Array:
    """Widen a gap that would round onto its bound, where a density may be infinite."""
    return engine.with_partials(
        np.maximum(gap, np.abs(bound) * 2.0**-53 * 1.01 + 1e-300), (gap, 1.0)
    )


@attrs.frozen
class Positive(Support):
    """Arrays of positive numbers."""

    shape: tuple[int, ...] = attrs.field(default=(), converter=as_shape)

    @property
    def bounds(self) -> tuple[Array, Array]:
        return 0.0, np.inf

    def contains(self, x: Point) -> Array:
        return np.all(x >= 0)

    def constrain(self, u: Array) -> tuple[Point, Array]:
        return self.unpack(_off(0.0, np.exp(u))), np.sum(u)

    def unconstrain(self, x: Point) -> Array:
        with np.errstate(all="ignore"):
            return np.log(self.pack(x))


@attrs.frozen(eq=False)
class Box(Support):
    """Arrays whose elements lie between bounds. A traced bound is taken to be finite."""

    low: Array = attrs.field(default=None, converter=as_low)
    high: Array = attrs.field(default=None, converter=as_high)
    shape: tuple[int, ...] = attrs.field(default=(), converter=as_shape)

    def __attrs_post_init__(self) -> None:
        if self.low.shape or self.high.shape:
            try:
                shape = np.broadcast_shapes(self.low.shape, self.high.shape, self.shape)
            except ValueError:
                shape = None
            if shape is None or self.shape not in ((), shape):
                raise ArgumentError(
                    f"Bounds of shapes {self.low.shape} and {self.high.shape} do not broadcast "
                    f"to {self.shape or 'one shape'}."
                )
            object.__setattr__(self, "shape", shape)
        if not is_traced(self.low, self.high) and not always(self._has_room()):
            raise ArgumentError(
                f"{type(self).__name__} has no room between low={self.low} and high={self.high}."
            )

    def _has_room(self) -> Array:
        return self.low < self.high

    @property
    def bounds(self) -> tuple[Array, Array]:
        return self.low, self.high

    def contains(self, x: Point) -> Array:
        return np.all((x >= self.low) & (x <= self.high))


@attrs.frozen(eq=False)
class Interval(Box):
    """Arrays of reals between ``low`` and ``high``, which may be arrays, infinite or ``None``."""

    def _sides(self) -> tuple[Array, Array, Array, Array]:
        """Return which elements have each bound, and the bounds with stand-ins for the rest."""
        has_low, has_high = _is_finite(self.low), _is_finite(self.high)
        return has_low, has_high, _on(has_low, self.low, 0.0), _on(has_high, self.high, 0.0)

    def constrain(self, u: Array) -> tuple[Point, Array]:
        has_low, has_high, low, high = self._sides()
        x = u = self.unpack(u)
        log_slope: Array = 0.0
        with np.errstate(all="ignore"):
            if ever(one := has_low ^ has_high):
                edge = low + high  # one of them is the stand-in 0
                x = _on(one, edge + np.where(has_low, 1.0, -1.0) * _off(edge, np.exp(u)), x)
                log_slope = _on(one, u, log_slope)
            if ever(both := has_low & has_high):
                # A logistic map, measured from the nearer bound so that both keep their precision.
                width = _on(both, high - low, 1.0)
                log_odds = np.where(u > 0, -u, u)
                odds = np.exp(log_odds)
                gap = width * odds / (1 + odds)
                x = _on(both, np.where(u > 0, high - _off(high, gap), low + _off(low, gap)), x)
                log_slope = _on(both, np.log(width) + log_odds - 2 * np.log1p(odds), log_slope)
        return spread(x, self.shape), np.sum(log_slope)

    def unconstrain(self, x: Point) -> Array:
        has_low, has_high, low, high = self._sides()
        with np.errstate(all="ignore"):
            u = _on(has_low, np.log(x - low), 0.0) - _on(has_high, np.log(high - x), 0.0)
        return self.pack(_on(has_low | has_high, np.where(has_low, 1.0, -1.0) * u, x))


def _on(mask: Array, value: Array, otherwise: Array) -> Array:
    return pick(mask, lambda: value, lambda: otherwise)


@attrs.frozen(eq=False)
class Integer(Box):
    """Arrays of whole numbers from ``low`` to ``high`` inclusive; either may be unbounded."""

    def _has_room(self) -> Array:
        return (np.ceil(self.low) <= self.high) & (self.low < np.inf) & (self.high > -np.inf)

    @property
    def discrete(self) -> bool:
        return True

    def contains(self, x: Point) -> Array:
        return Box.contains(self, x) & np.all(x == np.floor(x * 1.0))

    def constrain(self, u: Array) -> tuple[Point, Array]:
        return np.reshape(u, self.shape)[()], 0.0

    def unconstrain(self, x: Point) -> Array:
        return self.pack(x)


@attrs.frozen(eq=False)
class Ordered(Support):
    """Increasing vectors of ``n`` reals, all above ``low`` if it is given."""

    n: int = attrs.field(converter=as_length)
    low: Array = attrs.field(default=None, converter=as_low)

    def __attrs_post_init__(self) -> None:
        if self.low.shape or not (is_traced(self.low) or self.low < np.inf):
            raise ArgumentError(f"low must be one number below infinity, not {self.low}.")

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return (self.n,)

    @property
    def bounds(self) -> tuple[Array, Array]:
        return self.low, np.inf

    def _steps(self, x: Array) -> Array:
        first = x[:1] - self.low if _is_finite(self.low) else x[:1]
        return np.concatenate([first, x[1:] - x[:-1]]) if self.n > 1 else first

    @property
    def _positive_steps(self) -> Array:
        return (np.arange(self.n) > 0) | _is_finite(self.low)

    def contains(self, x: Point) -> Array:
        return np.all((self._steps(x) >= 0) | ~self._positive_steps)

    def constrain(self, u: Array) -> tuple[Point, Array]:
        with np.errstate(over="ignore"):
            x = np.cumsum(_on(self._positive_steps, np.exp(u), u))
        return x + self.low if _is_finite(self.low) else x, np.sum(u * self._positive_steps)

    def unconstrain(self, x: Point) -> Array:
        steps = self._steps(self.pack(x))
        with np.errstate(all="ignore"):
            return _on(self._positive_steps, np.log(steps), steps)


def on_simplex(x: Array) -> Array:
    """Say for each vector along the last axis whether it is non-negative and sums to 1."""
    return np.all(x >= 0, axis=-1) & (np.abs(np.sum(x, axis=-1) - 1) <= TOLERANCE)


@attrs.frozen
class Simplex(Support):
    """Vectors of ``n`` non-negative numbers that sum to 1; with ``batch``, an array of them.

    The map is an inverse isometric log-ratio (Egozcue et al. 2003): a reflection takes the free
    numbers to the plane of vectors that sum to 0, and softmax takes that to the simplex.
    """

    n: int = attrs.field(converter=as_two_or_more)
    batch: tuple[int, ...] = attrs.field(default=(), converter=as_shape)

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return (*self.batch, self.n)

    @property
    def free_size(self) -> int:
        return math.prod(self.batch) * (self.n - 1)

    @property
    def bounds(self) -> tuple[Array, Array]:
        return 0.0, 1.0

    def contains(self, x: Point) -> Array:
        return np.all(on_simplex(x))

    def constrain(self, u: Array) -> tuple[Point, Array]:
        root = math.sqrt(self.n)
        u = np.reshape(u, (*self.batch, self.n - 1))
        last = np.sum(u, axis=-1, keepdims=True) * (-1 / root)
        z = np.concatenate([u + last * (1 / (root + 1)), last], axis=-1)
        log_x = z - engine.logsumexp(z, -1)[..., None]
        return _off(0.0, np.exp(log_x)), np.sum(log_x) + math.prod(self.batch) * math.log(root)

    def unconstrain(self, x: Point) -> Array:
        with np.errstate(all="ignore"):
            z = np.log(x)
            z = z - np.mean(z, axis=-1, keepdims=True)
            u = z[..., :-1] - z[..., -1:] * (1 / (math.sqrt(self.n) + 1))
        return np.reshape(u, self.free_size)
