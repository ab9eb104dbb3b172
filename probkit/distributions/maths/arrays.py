"""Choosing among arrays that may be plain or traced, at no cost where the choice is known.

A condition made only of plain values is settled while tracing, so the compiled code holds no
branch for it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from probkit import engine
from probkit.core.arguments import as_floats
from probkit.engine import Array, is_traced

#: How far a sum may be from 1, or a matrix from symmetric. Single precision passes.
TOLERANCE = 1e-6


def as_values(value: Any, name: str) -> Array:
    """Return floats like ``as_floats``, but without copying those that need no conversion."""
    kind = type(value)
    if kind is float or kind is np.float64 or kind is int:
        return np.float64(value)
    if kind is np.ndarray and value.dtype == np.float64:
        return value
    return as_floats(value, name)


def ever(condition: Array) -> bool:
    """Say whether any element of a condition may be true."""
    if type(condition) is np.bool_ or type(condition) is bool:
        return bool(condition)
    return is_traced(condition) or bool(condition.any())


def always(condition: Array) -> bool:
    """Say whether every element of a condition is known to be true."""
    if type(condition) is np.bool_ or type(condition) is bool:
        return bool(condition)
    return not is_traced(condition) and bool(condition.all())


def patch(value: Array, condition: Array, replacement: Array) -> Array:
    """Return ``value``, with ``replacement`` where the condition holds."""
    return np.where(condition, replacement, value) if ever(condition) else value


def pick(condition: Array, then: Callable[[], Array], otherwise: Callable[[], Array]) -> Array:
    """Return ``np.where(condition, then(), otherwise())``, but call only what may be chosen."""
    if always(condition):
        return then()
    return np.where(condition, then(), otherwise()) if ever(condition) else otherwise()


def take(table: Array, index: Array) -> Array:
    """Return ``table[index]``, which a plain table cannot do by itself for a traced index."""
    return engine.take_rows(table, index) if is_traced(index) else table[index]


def either(*conditions: Array) -> Array:
    """Return the elementwise "or" of conditions, without those that are known to be false."""
    result: Array = np.False_
    for condition in conditions:
        if ever(condition):
            result = condition if result is np.False_ else result | condition
    return result


def spread(value: Array, shape: tuple[int, ...]) -> Array:
    """Broadcast against ``shape``, and give a plain result of no dimensions as a scalar."""
    if shape and np.shape(value)[-len(shape) :] != shape:
        value = np.broadcast_to(value, np.broadcast_shapes(np.shape(value), shape))
        value = value if is_traced(value) else value.copy()
    return value[()] if type(value) is np.ndarray else value


def choose(condition: Array, value: Array, otherwise: Array) -> Array:
    """Like :func:`pick`, for values that are already computed."""
    return pick(condition, lambda: value, lambda: otherwise)


def keep_nan(value: Array, x: Array) -> Array:
    """Put NaN in a value that is flat in ``x``, wherever ``x`` is NaN."""
    return spread(patch(value, np.isnan(x), np.nan), x.shape)


def tighter(extreme: Callable[[Array, Array], Array], own: Array, inherited: Array) -> Array:
    """Combine two bounds by ``np.maximum`` or ``np.minimum``. An infinite one costs nothing."""
    if always(abs(inherited) == np.inf):
        return own
    return inherited if always(abs(own) == np.inf) else extreme(own, inherited)
