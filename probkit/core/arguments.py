"""Turning arguments, as people hold them, into clean values or clear errors."""

import operator
from typing import Any

import numpy as np

from probkit.core.errors import ArgumentError, ArgumentTypeError
from probkit.engine import Array, is_traced


def as_floats(value: Any, name: str) -> Array:
    """Return a private float copy of numbers held in any container; traced values pass through."""
    if isinstance(value, list | tuple) and is_traced(value):
        return np.stack([as_floats(item, name) for item in value])
    if is_traced(value):
        return value.astype(float)
    try:
        if value is None or np.asarray(value).dtype.kind in "cSUMm":
            raise TypeError
        return np.array(np.ma.filled(np.asanyarray(value, dtype=float), np.nan), order="C")[()]
    except (TypeError, ValueError):
        raise ArgumentTypeError(f"{name} must hold real numbers, not {value!r}.") from None


def as_count(value: Any, name: str, least: int = 1) -> int:
    """Return a whole number that is at least ``least``. ``1e6`` counts as one."""
    whole_float = isinstance(value, float) and value.is_integer()
    if isinstance(value, bool) or not (whole_float or hasattr(value, "__index__")):
        raise ArgumentTypeError(f"{name} must be a whole number, not {value!r}.")
    count = int(value) if whole_float else operator.index(value)
    if count < least:
        raise ArgumentError(f"{name} must be at least {least}, not {count}.")
    return count


def as_shape(value: Any) -> tuple[int, ...]:
    """Return a shape from a length or a sequence of lengths."""
    lengths = value if isinstance(value, tuple | list) else (value,)
    return tuple(as_count(length, "Each length in a shape") for length in lengths)
