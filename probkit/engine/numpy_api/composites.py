"""NumPy's functions that are a line or two of its other functions."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from probkit.engine.dispatch import HANDLERS, implements
from probkit.engine.tracer import Tracer, lift
from probkit.engine.tree import is_traced


@implements(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any) -> None:
    a[np.diag_indices(min(a.shape), a.ndim)] = val


@implements(np.meshgrid)
def meshgrid(*vectors: Any, indexing: str = "xy") -> tuple[Any, ...]:
    grids = np.meshgrid(*(np.arange(np.size(x)) for x in vectors), indexing=indexing)  # type: ignore[call-overload]
    return tuple(lift(x).ravel()[grid] for x, grid in zip(vectors, grids))


@implements(np.insert)
def insert(arr: Any, obj: Any, values: Any) -> Any:
    arr, values = lift(arr).ravel(), lift(values).ravel()
    order = np.insert(np.arange(arr.size), obj, arr.size + np.arange(values.size))
    return np.concatenate([arr, values.astype(arr.dtype)])[order]


@implements(np.convolve)
def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    a, v = sorted((lift(a).ravel(), lift(v).ravel()), key=len, reverse=True)
    n, m = len(a), len(v)
    first, count = {"full": (0, n + m - 1), "same": ((m - 1) // 2, n), "valid": (m - 1, n - m + 1)}[
        mode
    ]
    edge = np.zeros(m - 1, a.dtype)
    windows = np.add.outer(np.arange(first, first + count), np.arange(m)[::-1])
    return np.concatenate([edge, a, edge])[windows] @ v


@implements(np.piecewise)
def piecewise(x: Any, condlist: Any, funclist: Any) -> Any:
    x, conditions = lift(x), condlist if isinstance(condlist, list | tuple) else [condlist]
    if len(funclist) == len(conditions) + 1:
        conditions = [*conditions, ~functools.reduce(np.logical_or, map(lift, conditions))]
    result = np.zeros_like(x).ravel()
    for condition, piece in zip(conditions, funclist, strict=True):
        mask = lift(condition).ravel()
        result[mask] = piece(x.ravel()[mask]) if callable(piece) else piece
    return result.reshape(x.shape)


@implements(np.median)
def median(x: Any, axis: int | None = None) -> Any:
    x = np.sort(x.ravel() if axis is None else np.moveaxis(x, axis, -1))
    middle = (x[..., (x.shape[-1] - 1) // 2] + x[..., x.shape[-1] // 2]) / 2
    return np.where(np.isnan(x[..., -1]), np.nan, middle)


@implements(np.kron)
def kron(a: Any, b: Any) -> Any:
    a, b = lift(a), lift(b)
    rows, columns = (np.arange(x.size).reshape(x.shape) for x in (a, b))
    first = a.ravel()[np.kron(rows, np.ones_like(columns))]
    return first * b.ravel()[np.kron(np.ones_like(rows), columns)]


@implements(np.cross)
def cross(a: Any, b: Any) -> Any:
    a, b, ahead, behind = lift(a), lift(b), [1, 2, 0], [2, 0, 1]
    return a[..., ahead] * b[..., behind] - a[..., behind] * b[..., ahead]


@implements(np.linalg.matrix_power)
def matrix_power(a: Any, n: int) -> Any:
    if n < 0 or is_traced(n):
        raise TypeError("the power must be a plain integer, at least 0")
    if n < 2:
        return a.copy() if n else lift(np.eye(a.shape[-1], dtype=a.dtype))
    half = matrix_power(a, n // 2)
    return half @ half @ a if n % 2 else half @ half


@implements(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    if is_traced(bins) or np.any(np.diff(bins) < 0):
        raise TypeError("the bins must be plain and increasing")
    return np.searchsorted(lift(bins), x, "left" if right else "right")


@implements(np.vander)
def vander(x: Tracer, N: int | None = None, increasing: bool = False) -> Any:
    columns = [x**k for k in range(len(x) if N is None else N)]
    return np.stack(columns if increasing else columns[::-1], axis=1)


def _of_shape(function: Any) -> Any:
    return lambda x, *args, **kwargs: function(np.broadcast_to(0, x.shape), *args, **kwargs)


_ONE_LINERS: dict[Any, Callable[..., Any]] = {
    **{f: _of_shape(f) for f in (np.diag_indices_from, np.tril_indices_from, np.triu_indices_from)},
    np.logspace: lambda a, b, *args, base=10.0, **kw: base ** np.linspace(a, b, *args, **kw),
    np.nanmean: lambda x, axis=None: np.nansum(x, axis) / np.sum(x == x, axis),
    np.nanmax: lambda x, axis=None: -np.nanmin(-x, axis),
    np.nanmin: lambda x, axis=None: np.where(
        np.any(x == x, axis), np.min(np.where(x == x, x, math.inf), axis), np.nan
    ),
    np.logaddexp2: lambda a, b: (
        np.logaddexp(lift(a) * math.log(2), lift(b) * math.log(2)) / math.log(2)
    ),
    np.isreal: lambda x: np.ones_like(x, bool),
    np.i0: special.i0,
}
HANDLERS.update(_ONE_LINERS)
