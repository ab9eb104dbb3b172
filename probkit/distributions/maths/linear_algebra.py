"""Linear algebra on the last two axes that gives NaN for a bad matrix, plain or traced."""

import functools
from collections.abc import Callable

import numpy as np

from probkit import engine
from probkit.distributions.maths.arrays import TOLERANCE
from probkit.engine import Array, is_traced
from probkit.engine.structure import before_picking


def _each(fn: Callable[[Array], Array], matrices: Array) -> Array:
    if matrices.ndim == 2:
        return fn(matrices)
    if is_traced(matrices):
        return before_picking(engine.vmap(functools.partial(_each, fn)), matrices, 2)
    return np.stack([_each(fn, matrices[i]) for i in range(matrices.shape[0])])


def diagonal(matrix: Array) -> Array:
    """Return the diagonal of each matrix."""
    index = np.arange(matrix.shape[-1])
    return matrix[..., index, index]


def transpose(matrix: Array) -> Array:
    """Return the transpose of each matrix."""
    return np.swapaxes(matrix, -1, -2)


def gram(factor: Array) -> Array:
    """Return each matrix times its transpose."""
    return factor @ transpose(factor)


def apply(matrix: Array, vector: Array) -> Array:
    """Multiply each vector by its matrix."""
    if matrix.ndim > 2:
        return np.sum(matrix * vector[..., None, :], axis=-1)
    return vector @ matrix.T


def cholesky(matrix: Array) -> Array:
    """Return lower Cholesky factors, with NaN for a matrix that is not positive definite."""
    if is_traced(matrix):
        return _each(np.linalg.cholesky, matrix)
    try:
        return np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return _each(cholesky, matrix) if matrix.ndim > 2 else np.full(matrix.shape, np.nan)


def invert_lower(factor: Array) -> Array:
    """Return the inverse of each lower triangular matrix."""
    if is_traced(factor):
        return _each(lambda one: engine.solve_lower(one, np.eye(one.shape[0])), factor)
    # An upper triangular matrix needs no pivoting, so this is plain back substitution.
    return transpose(np.linalg.inv(transpose(factor)))


def half_log_det(factor: Array) -> Array:
    """Return half the log-determinant of the matrices that have these Cholesky factors."""
    return np.sum(np.log(diagonal(factor)), axis=-1)


def is_covariance(matrix: Array) -> Array:
    """Say for each matrix whether it is symmetric, to rounding, and positive definite."""
    with np.errstate(all="ignore"):
        sd = np.sqrt(diagonal(matrix))
        slack = TOLERANCE * sd[..., :, None] * sd[..., None, :]
        symmetric = np.all(np.abs(matrix - transpose(matrix)) <= slack, axis=(-2, -1))
        return symmetric & np.all(diagonal(cholesky(matrix)) > 0, axis=-1)
