"""Supports whose elements each have bounds of their own: half-lines, intervals and integers.

Each ``constrain`` follows "Constraint Transforms" in the Stan Reference Manual.
"""

from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.arguments import as_floats, as_shape
from probkit.core.errors import ArgumentError
from probkit.core.support import Point, Support
from probkit.distributions.maths.arrays import always, choose, ever, spread
from probkit.engine import Array, is_traced


def as_low(value: Any) -> Array:
    """Return a lower bound, of which ``None`` means that there is none."""
    return as_floats(-np.inf if value is None else value, "low")


def as_high(value: Any) -> Array:
    """Return an upper bound, of which ``None`` means that there is none."""
    return as_floats(np.inf if value is None else value, "high")


def is_bound(bound: Array) -> Array:
    """Say which elements are finite. Traced ones are taken to be."""
    return np.True_ if is_traced(bound) else np.isfinite(bound)


def off_bound(bound: Array, gap: Array) -> Array:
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
        return self.unpack(off_bound(0.0, np.exp(u))), np.sum(u)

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
        has_low, has_high = is_bound(self.low), is_bound(self.high)
        return has_low, has_high, choose(has_low, self.low, 0.0), choose(has_high, self.high, 0.0)

    def constrain(self, u: Array) -> tuple[Point, Array]:
        has_low, has_high, low, high = self._sides()
        x = u = self.unpack(u)
        log_slope: Array = 0.0
        with np.errstate(all="ignore"):
            if ever(one := has_low ^ has_high):
                edge = low + high  # one of them is the stand-in 0
                x = choose(one, edge + np.where(has_low, 1.0, -1.0) * off_bound(edge, np.exp(u)), x)
                log_slope = choose(one, u, log_slope)
            if ever(both := has_low & has_high):
                # A logistic map, measured from the nearer bound so that both keep their precision.
                width = choose(both, high - low, 1.0)
                log_odds = np.where(u > 0, -u, u)
                odds = np.exp(log_odds)
                gap = width * odds / (1 + odds)
                x = choose(
                    both, np.where(u > 0, high - off_bound(high, gap), low + off_bound(low, gap)), x
                )
                log_slope = choose(both, np.log(width) + log_odds - 2 * np.log1p(odds), log_slope)
        return spread(x, self.shape), np.sum(log_slope)

    def unconstrain(self, x: Point) -> Array:
        has_low, has_high, low, high = self._sides()
        with np.errstate(all="ignore"):
            u = choose(has_low, np.log(x - low), 0.0) - choose(has_high, np.log(high - x), 0.0)
        return self.pack(choose(has_low | has_high, np.where(has_low, 1.0, -1.0) * u, x))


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
