"""NumPy's functions that work along an axis."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from probkit.engine.dispatch import HANDLERS, implements
from probkit.engine.loops import scan
from probkit.engine.numpy_api.shapes import arange, broadcast_to, moveaxis
from probkit.engine.numpy_api.special import logsumexp
from probkit.engine.primitives import arithmetic as ops
from probkit.engine.primitives.reduction import reduce
from probkit.engine.trace import refuse
from probkit.engine.tracer import Tracer, lift


def _axes(x: Tracer, axis: Any) -> tuple[int, ...]:
    return tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)


def _reduction(op: ops.Elementwise) -> Callable[..., Any]:
    def handler(
        x: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = None
    ) -> Any:
        x = lift(x).astype(bool if op.kinds == "b" else dtype or lift(x).dtype)
        if where is not None:
            if op.neutral is None:
                raise TypeError("where= is not supported")
            x = np.where(where, x, op.neutral)
        axes = _axes(x, axis)
        result = Tracer(reduce(op, x.node, axes))
        return (
            result.reshape([1 if i in axes else n for i, n in enumerate(x.shape)])
            if keepdims
            else result
        )

    return handler


_REDUCTIONS = {
    np.add: (ops.ADD, np.sum),
    np.multiply: (ops.MULTIPLY, np.prod),
    np.maximum: (ops.MAXIMUM, np.max, np.amax),
    np.minimum: (ops.MINIMUM, np.min, np.amin),
    np.logical_and: (ops.AND, np.all),
    np.logical_or: (ops.OR, np.any),
}
for _op, *_functions in _REDUCTIONS.values():
    implements(*_functions)(_reduction(_op))  # type: ignore[arg-type]


@implements(np.ufunc.reduce)
def ufunc_reduce(ufunc: Any, x: Any, axis: Any = 0, **options: Any) -> Any:
    if ufunc is np.logaddexp:
        return logsumexp(x, axis, **options)
    if ufunc not in _REDUCTIONS:
        refuse(f"{ufunc.__name__}.reduce() does not compile")
    return HANDLERS[_REDUCTIONS[ufunc][1]](x, axis, **options)


@implements(np.ufunc.accumulate)
def accumulate(ufunc: Any, x: Any, axis: int | None = 0, dtype: Any = None) -> Any:
    rows = lift(x).ravel() if axis is None else moveaxis(lift(x), axis, 0)
    rows = rows.astype(dtype or ufunc.accumulate(np.ones(1, rows.dtype)).dtype)
    if len(rows) > 1:
        later = scan(lambda total, row: (ufunc(total, row),) * 2, rows[0], rows[1:])[1]
        rows = np.concatenate([rows[:1], later])
    return moveaxis(rows, 0, axis or 0)


@implements(np.ufunc.outer)
def ufunc_outer(ufunc: Any, a: Any, b: Any) -> Any:
    a, b = lift(a), lift(b)
    return ufunc(a.reshape(a.shape + (1,) * b.ndim), b)


def _count(x: Any, axis: Any) -> int:
    return math.prod(x.shape[i] for i in _axes(x, axis))


@implements(np.mean)
def mean(x: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.sum(x, axis, float, keepdims=keepdims) / _count(x, axis)


@implements(np.var)
def var(x: Any, axis: Any = None, *, ddof: int = 0, keepdims: Any = False) -> Any:
    squares = np.square(x - mean(x, axis, keepdims=True))
    return np.sum(squares, axis, keepdims=keepdims) / (_count(x, axis) - ddof)


@implements(np.average)
def average(x: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return mean(x, axis)
    x, weights = lift(x), lift(weights)
    if weights.shape != x.shape:
        x, axis = moveaxis(x, axis, -1), -1
    return np.sum(x * weights, axis) / np.sum(weights, axis)


def _first_where(extreme: Callable[..., Any]) -> Callable[..., Any]:
    def handler(x: Any, axis: int | None = None) -> Any:
        x = x.ravel() if axis is None else moveaxis(x, axis, -1)
        found = (x == extreme(x, -1, keepdims=True)) | (x != x)
        return np.min(np.where(found, arange(x.shape[-1]), x.shape[-1] - 1), -1)

    return handler


@implements(np.argsort)
def argsort(x: Any, axis: int = -1, kind: Any = None) -> Any:
    # Counting the smaller elements is quadratic, but has no branches for lanes to disagree on.
    x = moveaxis(x, axis, -1)
    own, other, i = x[..., :, None], x[..., None, :], arange(x.shape[-1])
    smaller = (other < own) | ((own != own) & (other == other))
    tied = (other == own) | ((own != own) & (other != other))
    rank = np.sum(smaller | (tied & (i < i[:, None])), -1)
    return moveaxis(np.sum(np.where(rank[..., None, :] == i[:, None], i, 0), -1), -1, axis)


@implements(np.diff)
def diff(x: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    x = moveaxis(lift(x), axis, 0)

    def rows(end: Any) -> Any:
        return moveaxis(lift(end), axis, 0) if np.ndim(end) else broadcast_to(end, x[:1].shape)

    x = np.concatenate([rows(prepend), x]) if prepend is not None else x
    x = np.concatenate([x, rows(append)]) if append is not None else x
    for _ in range(n):
        x = x[1:] != x[:-1] if x.dtype == bool else x[1:] - x[:-1]
    return moveaxis(x, 0, axis)


def trapezoids(y: Any, x: Any, dx: Any, axis: int) -> Any:
    """Return twice the area of each strip under a curve, along the last axis."""
    y = moveaxis(lift(y), axis, -1)
    if x is not None:
        dx = np.diff(x if np.ndim(x) == 1 else np.moveaxis(x, axis, -1))
    return (y[..., 1:] + y[..., :-1]) * dx


_ONE_LINERS: dict[Any, Any] = {
    np.std: lambda *args, **kwargs: np.sqrt(var(*args, **kwargs)),
    np.trapezoid: lambda y, x=None, dx=1.0, axis=-1: np.sum(trapezoids(y, x, dx, axis), -1) / 2,
    np.argmax: _first_where(np.max),
    np.argmin: _first_where(np.min),
    np.sort: lambda x, axis=-1: np.take_along_axis(x, argsort(x, axis), axis),
    np.cumsum: lambda x, axis=None: accumulate(np.add, x, axis),
    np.cumprod: lambda x, axis=None: accumulate(np.multiply, x, axis),
    np.nansum: lambda x, axis=None: np.sum(np.where(x != x, 0, x), axis),
    np.count_nonzero: lambda x, axis=None: np.sum(x != 0, axis),
    np.ptp: lambda x, axis=None: np.subtract(np.max(x, axis), np.min(x, axis)),
    np.allclose: lambda *args, **kwargs: np.all(np.isclose(*args, **kwargs)),
    np.array_equal: lambda a, b: np.shape(a) == np.shape(b) and np.all(lift(a) == b),
    np.trace: lambda x, *args, **kwargs: np.sum(np.diagonal(x, *args, **kwargs), -1),
}
HANDLERS.update(_ONE_LINERS)
