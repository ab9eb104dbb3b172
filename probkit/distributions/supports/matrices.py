"""Supports made of positive definite matrices."""

import math

import attrs
import numpy as np

from probkit.core.arguments import as_shape
from probkit.core.support import Point, Support
from probkit.distributions.maths.arrays import TOLERANCE
from probkit.distributions.maths.linear_algebra import cholesky, diagonal, gram, is_covariance
from probkit.distributions.supports.vectors import as_length, as_two_or_more
from probkit.engine import Array


def is_correlation(x: Array) -> Array:
    """Say for each matrix whether it is positive definite with a unit diagonal."""
    return is_covariance(x) & np.all(np.abs(diagonal(x) - 1) <= TOLERANCE, axis=-1)


def fill_lower(values: Array, n: int, offset: int) -> Array:
    """Lay the last axis out by rows on and below diagonal ``offset`` of a matrix of zeros."""
    inside = np.tri(n, k=offset, dtype=bool)
    index = np.zeros((n, n), dtype=np.int64)
    index[inside] = np.arange(values.shape[-1])
    return np.where(inside, values[..., index], 0.0)


def correlation_from_partials(z: Array, log_rest: Array, n: int) -> Array:
    """Build correlation matrices from the partial correlations ``z`` of a C-vine.

    ``log_rest`` is log(1 - z**2). Lewandowski, Kurowicka and Joe (2009), section 2.4.
    """
    log_rest = fill_lower(log_rest, n, -1)
    before = log_rest @ np.tri(n, k=-1).T  # the sum over earlier columns
    factor = (fill_lower(z, n, -1) + np.eye(n)) * np.exp(0.5 * before)
    return np.where(np.eye(n, dtype=bool), 1.0, gram(factor))


@attrs.frozen
class _Square(Support):
    n: int = attrs.field(converter=as_length)
    batch: tuple[int, ...] = attrs.field(default=(), converter=as_shape)

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return (*self.batch, self.n, self.n)


@attrs.frozen
class CovarianceMatrix(_Square):
    """Symmetric positive definite ``n`` by ``n`` matrices; with ``batch``, an array of them.

    The free numbers are the Cholesky factor with the log of its diagonal, as in Stan.
    """

    @property
    def free_size(self) -> int:
        return math.prod(self.batch) * self.n * (self.n + 1) // 2

    @property
    def bounds(self) -> tuple[Array, Array]:
        return np.where(np.eye(self.n), 0.0, -np.inf), np.inf

    def contains(self, x: Point) -> Array:
        return np.all(is_covariance(x))

    def constrain(self, u: Array) -> tuple[Point, Array]:
        n = self.n
        raw = fill_lower(np.reshape(u, (*self.batch, n * (n + 1) // 2)), n, 0)
        log_diagonal = diagonal(raw)
        factor = np.where(np.eye(n, dtype=bool), np.exp(log_diagonal)[..., None], raw)
        return gram(factor), np.sum(log_diagonal * (n + 1.0 - np.arange(n)) + math.log(2))

    def unconstrain(self, x: Point) -> Array:
        factor = cholesky(x)
        raw = np.where(np.eye(self.n, dtype=bool), np.log(diagonal(factor))[..., None], factor)
        rows, columns = np.tril_indices(self.n)
        return np.reshape(raw[..., rows, columns], self.free_size)


@attrs.frozen
class CorrelationMatrix(_Square):
    """Positive definite ``n`` by ``n`` matrices of unit diagonal; with ``batch``, an array of them.

    The free numbers are the inverse hyperbolic tangents of partial correlations, as in Stan.
    """

    n: int = attrs.field(converter=as_two_or_more)
    batch: tuple[int, ...] = attrs.field(default=(), converter=as_shape)

    @property
    def free_size(self) -> int:
        return math.prod(self.batch) * self.n * (self.n - 1) // 2

    @property
    def bounds(self) -> tuple[Array, Array]:
        return -1.0, 1.0

    def contains(self, x: Point) -> Array:
        return np.all(is_correlation(x))

    def constrain(self, u: Array) -> tuple[Point, Array]:
        _, columns = np.tril_indices(self.n, -1)
        u = np.reshape(u, (*self.batch, columns.size))
        log_rest = 2 * (math.log(2) - np.logaddexp(u, -u))
        x = correlation_from_partials(np.tanh(u), log_rest, self.n)
        return x, np.sum(log_rest * (0.5 * (self.n - columns)))

    def unconstrain(self, x: Point) -> Array:
        factor = cholesky(x)
        remaining = np.square(factor) @ np.tri(self.n)  # the sum over this and later columns
        rows, columns = np.tril_indices(self.n, -1)
        z = factor[..., rows, columns] / np.sqrt(remaining[..., rows, columns])
        return np.reshape(np.arctanh(z), self.free_size)
