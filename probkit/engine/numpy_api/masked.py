"""``x[mask]`` for a mask that depends on traced values.

Its length is unknown, so all elements are computed, and those outside the mask are dropped when
the result is reduced or assigned.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from probkit.engine.dispatch import dispatch, implements
from probkit.engine.faults import fail_unless
from probkit.engine.numpy_api.shapes import arange
from probkit.engine.numpy_api.wrappers import Annotated, annotate
from probkit.engine.trace import refuse
from probkit.engine.tracer import Tracer, lift
from probkit.engine.tree import Symbolic

_NEUTRAL: dict[Any, Any] = {
    np.sum: False, np.nansum: False, np.count_nonzero: False, np.any: False, np.all: True,
    np.prod: True, np.max: -math.inf, np.amax: -math.inf, np.min: math.inf, np.amin: math.inf,
}  # fmt: skip


def _no_length(what: str) -> NoReturn:
    refuse(
        f"{what} needs the length of x[mask], where the mask depends on the parameters. Use "
        "np.where() on the whole array"
    )


class Masked(Annotated):
    """The rows of ``values`` at which the vector ``mask`` holds."""

    rank, noun = 1, "x[mask]"

    def __init__(self, values: Any, mask: Any) -> None:
        self.values, self.mask = values, mask

    def unwrapped(self) -> NoReturn:
        _no_length("this")

    def filled(self, value: Any) -> Any:
        """Return all rows, with ``value`` in those outside the mask."""
        return np.where(self.mask.reshape(-1, *[1] * (self.ndim - 1)), self.values, value)

    @property
    def shape(self) -> tuple[Any, ...]:
        return self.mask.sum(), *self.values.shape[1:]

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    def aligned(self, other: Any, ndim: int) -> Any:
        """Return an operand as it broadcasts against all rows, in a result of ``ndim`` axes."""
        if isinstance(other, Masked):
            if other.mask.node is not self.mask.node or other.ndim != ndim:
                _no_length("combining different selections")
            # An integer outside the mask must raise nothing, as a negative exponent would.
            return other.filled(0) if other.dtype == int else other.values
        if np.ndim(other) >= ndim and np.shape(other)[: np.ndim(other) - ndim + 1] != (1,):
            _no_length("combining it with an array")
        return other

    @classmethod
    def elementwise(cls, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        first = next(x for x in (*args, *kwargs.values()) if isinstance(x, cls))
        keywords = {key: first.aligned(x, first.ndim) for key, x in kwargs.items()}
        values = function(*(first.aligned(x, first.ndim) for x in args), **keywords)
        return cls(dispatch(np.broadcast_arrays, (values, first.values), {})[0], first.mask)

    @classmethod
    def other(cls, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        x, *rest = args
        if function in (np.dot, np.matmul, np.inner) and isinstance(x, cls):
            if x.ndim == 1 == np.ndim(rest[0]):
                return np.sum(x * rest[0])
            if x.ndim == 2 and function is not np.inner:
                return cls(function(x.values, lift(*rest)), x.mask)
        if isinstance(x, cls) and function in (np.shape, np.size, np.ndim) and not rest:
            return getattr(x, function.__name__)
        if not isinstance(x, cls) or rest[1:] or set(kwargs) - {"axis", "ddof"}:
            _no_length(f"{function.__name__}()")
        return x._reduce(function, *rest, **kwargs)

    def _reduce(self, function: Any, axis: int | None = None, ddof: int = 0) -> Any:
        if axis is not None and axis % self.ndim and function in (*_NEUTRAL, np.mean):
            return Masked(function(self.values, axis), self.mask)
        count = self.size if axis is None else self.shape[0]
        if function is np.mean:
            return np.sum(self, axis) / count
        if function in (np.var, np.std):
            variance = np.sum((self - np.mean(self, axis)) ** 2, axis) / np.maximum(count - ddof, 0)
            return variance if function is np.var else np.sqrt(variance)
        if function not in _NEUTRAL:
            _no_length(f"{function.__name__}()")
        if isinstance(_NEUTRAL[function], bool):
            return function(self.filled(_NEUTRAL[function]), axis)
        fail_unless(count > 0, ValueError("zero-size array to a reduction without an identity"))
        return function(self.filled(_NEUTRAL[function]), axis).astype(self.dtype)

    def __getitem__(self, key: Any) -> Any:
        first, *rest = key if isinstance(key, tuple) else (key,)
        if isinstance(first, Masked) and first.dtype == bool and not rest:
            return Masked(self.values, self.mask & self.aligned(first, 1))
        if not (isinstance(first, slice) and first == slice(None)):
            _no_length("indexing it")
        return Masked(self.values[key], self.mask)

    def __setitem__(self, key: Any, value: Any) -> None:
        if not (isinstance(key, Masked) and key.dtype == bool):
            _no_length("indexing it")
        self.values = with_item(self.values, self.mask & self.aligned(key, 1), value)


def _split(key: Any) -> tuple[Any, tuple[Any, ...]]:
    first, *rest = key if isinstance(key, tuple) and key else (key,)
    return first, tuple(rest)


def selects(key: Any) -> bool:
    """Say whether a subscript picks a number of rows that depends on traced values."""
    first: Any = _split(key)[0]
    return isinstance(first, Symbolic) and (
        isinstance(first, Masked) or bool(first.dtype == bool and first.ndim)  # type: ignore[attr-defined]
    )


def _rows(x: Tracer, mask: Any) -> tuple[Any, Any]:
    """Return an array and a mask of its leading axes, with those axes joined."""
    mask = lift(mask)
    if x.shape[: mask.ndim] != mask.shape:
        raise IndexError(f"a mask of shape {mask.shape} does not fit the shape {x.shape}")
    return x.reshape(mask.size, *x.shape[mask.ndim :]).copy(), mask.ravel().copy()


def _as_mask(x: Tracer, first: Any) -> Any:
    """Return the mask for a key that is one, or is the positions in one; else None."""
    if not isinstance(first, Masked):
        return first
    whole = first.values.node is arange(len(x)).node
    return first.mask if whole else None


def _basic(rest: tuple[Any, ...]) -> tuple[Any, ...]:
    if not all(entry is None or entry is ... or isinstance(entry, slice | int) for entry in rest):
        _no_length("combining it with an index array")
    return slice(None), *rest


def getitem(x: Tracer, key: Any) -> Masked:
    """Return ``x[key]``, for a key that :func:`selects`."""
    first, rest = _split(key)
    mask = _as_mask(x, first)
    if mask is None and first.dtype == bool:
        _no_length("using it as a mask")
    values, mask = (x[first.filled(0)], first.mask) if mask is None else _rows(x, mask)
    return Masked(values[_basic(rest)], mask)


def with_item(x: Tracer, key: Any, value: Any) -> Any:
    """Return the array that ``x[key] = value`` leaves, for a key that :func:`selects`."""
    first, rest = _split(key)
    if (mask := _as_mask(x, first)) is None:
        _no_length("assigning through it")
    rows, mask = _rows(x, mask)
    old, value = Masked(rows[_basic(rest)], mask), annotate(value)
    value = value.values if isinstance(value, Annotated) and value.rank > Masked.rank else value
    new = lift(old.aligned(value, old.ndim)).astype(x.dtype)
    rows[_basic(rest)] = Masked(np.broadcast_to(new, old.values.shape), mask).filled(old.values)
    return rows.reshape(x.shape)


@implements(np.flatnonzero)
def flatnonzero(x: Any) -> Masked:
    return Masked(arange(x.size), x.ravel().astype(bool))


@implements(np.nonzero)
def nonzero(x: Any) -> tuple[Masked]:
    if x.ndim != 1:
        _no_length("np.nonzero() of a matrix")
    return (flatnonzero(x),)
