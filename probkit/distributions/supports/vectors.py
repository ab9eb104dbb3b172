"""Supports of vectors whose elements constrain each other: ordered ones and simplices."""

import math
from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.arguments import as_count, as_shape
from probkit.core.errors import ArgumentError
from probkit.core.support import Point, Support
from probkit.distributions.maths.arrays import TOLERANCE, choose
from probkit.distributions.supports.boxes import as_low, is_bound, off_bound
from probkit.engine import Array, is_traced


def as_length(n: Any) -> int:
    """Return the length of a vector, or the side of a matrix."""
    return as_count(n, "n")


def as_two_or_more(n: Any) -> int:
    """Return a length for which one element would leave nothing free."""
    return as_count(n, "n", least=2)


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
        first = x[:1] - self.low if is_bound(self.low) else x[:1]
        return np.concatenate([first, x[1:] - x[:-1]]) if self.n > 1 else first

    @property
    def _positive_steps(self) -> Array:
        return (np.arange(self.n) > 0) | is_bound(self.low)

    def contains(self, x: Point) -> Array:
        return np.all((self._steps(x) >= 0) | ~self._positive_steps)

    def constrain(self, u: Array) -> tuple[Point, Array]:
        with np.errstate(over="ignore"):
            x = np.cumsum(choose(self._positive_steps, np.exp(u), u))
        return x + self.low if is_bound(self.low) else x, np.sum(u * self._positive_steps)

    def unconstrain(self, x: Point) -> Array:
        steps = self._steps(self.pack(x))
        with np.errstate(all="ignore"):
            return choose(self._positive_steps, np.log(steps), steps)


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
        return off_bound(0.0, np.exp(log_x)), np.sum(log_x) + math.prod(self.batch) * math.log(root)

    def unconstrain(self, x: Point) -> Array:
        with np.errstate(all="ignore"):
            z = np.log(x)
            z = z - np.mean(z, axis=-1, keepdims=True)
            u = z[..., :-1] - z[..., -1:] * (1 / (math.sqrt(self.n) + 1))
        return np.reshape(u, self.free_size)


@attrs.frozen(eq=False)
class OrderedBetween(Ordered):
    """Increasing vectors between two bounds. Their gaps are shares of the width: a simplex."""

    high: Array = np.inf

    @property
    def bounds(self) -> tuple[Array, Array]:
        return self.low, self.high

    def contains(self, x: Point) -> Array:
        return Ordered.contains(self, x) & (x[-1] <= self.high)

    def constrain(self, u: Array) -> tuple[Point, Array]:
        shares, log_jacobian = Simplex(self.n + 1).constrain(u)
        width = self.high - self.low
        x = np.minimum(self.low + width * np.cumsum(shares[:-1]), self.high)
        return x, log_jacobian + self.n * np.log(width)

    def unconstrain(self, x: Point) -> Array:
        gaps = np.concatenate([self._steps(x), self.high - x[-1:]])
        return Simplex(self.n + 1).unconstrain(gaps / (self.high - self.low))
