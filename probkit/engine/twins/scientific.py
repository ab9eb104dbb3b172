"""Twins of the functions of NumPy and SciPy that bypass NumPy's protocols, or raise."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from probkit.engine.dispatch import dispatch
from probkit.engine.faults import fail_unless
from probkit.engine.numpy_api.linalg import solve_lower
from probkit.engine.numpy_api.masked import Masked
from probkit.engine.numpy_api.reductions import trapezoids
from probkit.engine.numpy_api.special import logsumexp
from probkit.engine.numpy_api.wrappers import Annotated
from probkit.engine.rows import take_rows
from probkit.engine.trace import refuse
from probkit.engine.tracer import Tracer, lift
from probkit.engine.tree import is_traced
from probkit.engine.twins.library import (
    ALWAYS,
    METHODS,
    TRACED,
    adopt,
    instead_of,
    original,
    refuse_randomness,
)
from probkit.engine.twins.state import twin


@instead_of("numpy.asarray", "numpy.asanyarray", "numpy.ascontiguousarray")
def _asarray(x: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Any:
    if isinstance(x, Annotated) and not isinstance(x, Masked):
        x = x.values
    x = x if isinstance(x, Masked) else lift(x)
    if dtype is not None and np.dtype(dtype) != x.dtype:
        return x.astype(dtype)
    return x.copy() if copy else x


@instead_of("numpy.array")
def _array(
    x: Any, dtype: Any = None, *, copy: Any = True, order: Any = None, ndmin: int = 0
) -> Any:
    x = _asarray(x, dtype, copy=copy)
    return x.reshape((1,) * (ndmin - x.ndim) + x.shape) if ndmin > x.ndim else x


@instead_of("numpy.full")
def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    return np.broadcast_to(_asarray(fill_value, dtype), shape).copy()


@instead_of("numpy.empty", "numpy.empty_like", table=ALWAYS)
def _empty(function: Any, *args: Any, **kwargs: Any) -> Any:
    """Give zeros, so that every path and every run sees the same values."""
    return twin(np.zeros if function is np.empty else np.zeros_like)(*args, **kwargs)


@instead_of("numpy.fromiter", table=ALWAYS)
def _fromiter(function: Any, items: Any, dtype: Any, count: int = -1) -> Any:
    items = [*items][: None if count < 0 else count]
    return twin(np.array)(items, dtype)


@instead_of("numpy.random.default_rng", "numpy.random.RandomState", table=ALWAYS)
def _generator(function: Any, seed: Any = None) -> Any:
    if not isinstance(seed, int | np.integer):
        refuse_randomness()
    return function(seed)


def _vectorized(function: Any, name: str, *args: Any) -> Any:
    """Call a ``np.vectorize`` object: once for each element."""
    if name != "__call__" or function.signature or function.excluded:
        refuse("np.vectorize compiles only without options")
    arrays = np.broadcast_arrays(*map(lift, args))
    results = [*map(twin(function.pyfunc), *(x.ravel() for x in arrays))]
    if not function.otypes and isinstance(results[0], int):
        refuse("np.vectorize takes its type from the first result, an int. Give otypes=[float]")
    return _array(results, function.otypes and function.otypes[0]).reshape(arrays[0].shape)


def _interpolate(spline: Any, name: str, x: Any) -> Any:
    """Call a ``scipy.interpolate.interp1d`` object."""
    if name != "__call__" or spline._kind != "linear" or spline.y.ndim != 1:
        refuse("only linear interpolation of a vector compiles")
    xs, ys, x = spline.x, spline.y, lift(x)
    if spline.bounds_error:
        inside = ~np.any((x < xs[0]) | (x > xs[-1]))
        fail_unless(inside, ValueError("A value in x_new is outside the interpolation range."))
    if isinstance(spline.fill_value, str):
        ends = [
            ys[i] + (x - xs[i]) * (ys[j] - ys[i]) / (xs[j] - xs[i]) for i, j in ((0, 1), (-1, -2))
        ]
    else:
        ends = [*np.resize(spline.fill_value, 2)]
    return dispatch(np.interp, (x, xs, ys, *ends), {})


def _spline(spline: Any, name: str, x: Any) -> Any:
    """Call a piecewise polynomial, such as a ``scipy.interpolate.CubicSpline``."""
    if name != "__call__" or spline.c.ndim != 2 or spline.extrapolate not in (True, False):
        refuse("only the values of a spline through numbers compile")
    knots, x = spline.x, lift(x)
    if knots[0] > knots[-1]:
        refuse("a spline's knots must increase")
    piece = np.searchsorted(knots[1:-1], x, "right") if len(knots) > 2 else lift(0)
    y = np.polyval([take_rows(row, piece) for row in spline.c], x - take_rows(knots, piece))
    return y if spline.extrapolate else np.where((x < knots[0]) | (x > knots[-1]), np.nan, y)


def _chebyshev(x: Any, c: Any) -> Any:
    """Sum a Chebyshev series by Clenshaw's recurrence."""
    x, c, last, before = lift(x), _coefficients(c), 0.0, 0.0
    for k in range(len(c) - 1, 0, -1):
        last, before = c[k] + 2 * x * last - before, last
    return c[0] + x * last - before


def _coefficients(c: Any) -> Any:
    if lift(c).ndim != 1:
        raise TypeError("the coefficients must be a vector")
    return lift(c)


def _joined(joiner: Any, name: str, key: Any) -> Any:
    """Index ``np.r_`` or ``np.c_``."""
    parts = [np.atleast_1d(lift(x)) for x in (key if isinstance(key, tuple) else (key,))]
    return np.concatenate(parts) if joiner is np.r_ else np.column_stack(parts)


def _sparse_product(matrix: Any, name: str, x: Any) -> Any:
    """Multiply one of SciPy's sparse matrices by a vector."""
    if name not in ("__matmul__", "dot") or matrix.ndim != 2 or lift(x).shape != matrix.shape[1:]:
        refuse("a sparse matrix compiles only in a product with a vector that fits it")
    entries = matrix.tocoo()
    return np.bincount(entries.row, lift(x)[entries.col] * entries.data, matrix.shape[0])


METHODS["scipy.sparse._spbase"] = _sparse_product
METHODS["numpy.vectorize"] = _vectorized
METHODS["numpy.lib.AxisConcatenator"] = _joined
METHODS["numpy.poly1d"] = lambda p, name, x: (
    np.polyval(p.coeffs, lift(x)) if name == "__call__" else refuse(f"poly1d.{name} is not traced")
)
METHODS["scipy.interpolate.PPoly"] = _spline
METHODS["scipy.interpolate.interp1d"] = _interpolate


@instead_of("numpy.vectorize", "numpy.poly1d", "scipy.interpolate.interp1d", table=ALWAYS)
def _construct(cls: Any, *args: Any, **kwargs: Any) -> Any:
    if not is_traced(args, kwargs):
        return twin(cls(*original(args), **original(kwargs)))
    if cls is not np.poly1d or args[1:] or kwargs:
        refuse(f"{cls.__name__}() of traced values does not compile. Use np.interp()")
    return lambda x: dispatch(np.polyval, (args[0], x), {})


@instead_of("scipy.special.logsumexp")
def _logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Any:
    a = a.filled(-np.inf) if isinstance(a, Masked) and b is None else lift(a)
    if b is None:
        return logsumexp(a, axis, keepdims)
    a, b = np.broadcast_arrays(a, lift(b))
    a = np.where(b == 0, -np.inf, a)
    top = np.max(a, axis, keepdims=True)
    top = np.where(np.isfinite(top), top, 0.0)
    total = np.log(np.sum(b * np.exp(a - top), axis, keepdims=True)) + top
    return total if keepdims else np.squeeze(total, axis)


@instead_of("scipy.special.log_softmax")
def _log_softmax(x: Any, axis: Any = None) -> Any:
    return lift(x) - logsumexp(lift(x), axis, keepdims=True)


@instead_of("scipy.integrate.cumulative_trapezoid")
def _cumulative(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1, initial: Any = None) -> Any:
    total = np.cumsum(trapezoids(y, x, dx, axis), -1) / 2
    if initial is not None:
        total = np.concatenate([np.zeros_like(total[..., :1]), total], -1)
    return np.moveaxis(total, -1, axis)


@instead_of("scipy.integrate.simpson", table=ALWAYS)
def _simpson(function: Any, y: Any, x: Any = None, *, dx: Any = 1.0, axis: int = -1) -> Any:
    """The rule is linear in ``y``, so SciPy itself gives the weights."""
    y, x = original((y, x))
    if not is_traced(y, x, dx):
        return adopt(function(y, x=x, dx=dx, axis=axis))
    y = np.moveaxis(lift(y), axis, -1)
    if is_traced(x) or np.ndim(x) > 1 or y.shape[-1] > 2000:
        refuse("simpson() compiles on a fixed grid of at most 2000 points. Use np.trapezoid()")
    return y @ function(np.eye(y.shape[-1]), x=x) * (dx if x is None else 1.0)


def _finite(check: bool, *arrays: Any) -> None:
    for x in arrays if check else ():
        fail_unless(np.all(np.isfinite(x)), ValueError("array must not contain infs or NaNs"))


def _factor(a: Any) -> Any:
    factor = dispatch(np.linalg.cholesky, (a,), {})
    definite = np.all(np.diagonal(factor, 0, -2, -1) > 0) | np.any(np.isnan(a))
    fail_unless(definite, np.linalg.LinAlgError("Matrix is not positive definite"))
    return factor


@instead_of("numpy.linalg.cholesky")
def _numpy_cholesky(a: Any, *, upper: bool = False) -> Any:
    return _cholesky(a, not upper, check_finite=False)


@instead_of("scipy.linalg.cholesky")
def _cholesky(
    a: Any, lower: bool = False, overwrite_a: Any = False, check_finite: Any = True
) -> Any:
    a = lift(a)
    _finite(check_finite, a)
    return _factor(a) if lower else np.matrix_transpose(_factor(np.matrix_transpose(a)))


@instead_of("scipy.linalg.cho_factor")
def _cho_factor(a: Any, lower: bool = False, *args: Any, **kwargs: Any) -> tuple[Any, bool]:
    return _cholesky(a, lower, *args, **kwargs), lower


@instead_of("scipy.linalg.cho_solve")
def _cho_solve(factored: Any, b: Any, overwrite_b: Any = False, check_finite: Any = True) -> Any:
    c, lower = factored
    _finite(check_finite, lift(b))
    c = c if lower else c.T
    return solve_lower(c, solve_lower(c, b), transposed=True)


@instead_of("scipy.linalg.solve_triangular")
def _solve_triangular(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: Any = False,
    *,
    overwrite_b: Any = 0,
    check_finite: Any = 1,
) -> Any:
    a = lift(a)
    _finite(check_finite, a, lift(b))
    fail_unless(np.all(np.diagonal(a) != 0), np.linalg.LinAlgError("singular matrix"))
    return solve_lower(a if lower else a.T, b, (trans in (0, "N")) != bool(lower))


@instead_of("numpy.linalg.solve")
def _solve(a: Any, b: Any) -> Any:
    if not is_traced(a):
        return np.linalg.inv(a) @ lift(b)
    a, b = lift(a), lift(b)
    x = dispatch(np.linalg.solve, (a, b), {})
    given = np.all(np.isfinite(a)) & np.all(np.isfinite(b))
    fail_unless(~(given & np.all(np.isnan(x))), np.linalg.LinAlgError("Singular matrix"))
    return x


@instead_of("scipy.linalg.solve")
def _scipy_solve(a: Any, b: Any, *, assume_a: Any = None, check_finite: bool = True) -> Any:
    if assume_a in ("pos", "positive definite"):
        return _cho_solve(_cho_factor(a, check_finite=check_finite), b, False, check_finite)
    if assume_a not in (None, "gen", "general"):
        raise TypeError(f"assume_a={assume_a!r} is not supported")
    _finite(check_finite, lift(a), lift(b))
    return _solve(a, b)


def _numpy(function: Any) -> Callable[..., Any]:
    return lambda x, *args, **kwargs: dispatch(function, (lift(x), *args), kwargs)


TRACED.update(
    {
        "numpy.float64": lambda x: Tracer(lift(x).astype(float).node),
        "numpy.int64": lambda x: Tracer(lift(x).astype(int).node),
        "numpy.linalg.inv": lambda a: _solve(a, np.eye(lift(a).shape[-1])),
        "numpy.polynomial.polyval": lambda x, c: np.polyval(_coefficients(c)[::-1], lift(x)),
        "numpy.polynomial.chebval": _chebyshev,
        "scipy.linalg.inv": lambda a: _scipy_solve(a, np.eye(lift(a).shape[-1])),
        "scipy.linalg.det": _numpy(np.linalg.det),
        "scipy.linalg.norm": _numpy(np.linalg.norm),
        "scipy.integrate.trapezoid": _numpy(np.trapezoid),
        "scipy.special.softmax": lambda x, axis=None: np.exp(_log_softmax(x, axis)),
    }
)
