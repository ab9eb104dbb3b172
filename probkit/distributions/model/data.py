"""Taking data, as people hold it, into a model."""

import decimal
import fractions
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from probkit.core.errors import ArgumentError, ArgumentTypeError
from probkit.engine import Array, is_traced


def position(flags: Array) -> str:
    """Say where the first true flag is, for a message."""
    index = tuple(int(i) for i in np.unravel_index(np.argmax(flags), np.shape(flags)))
    if not index:
        return ""
    others = int(np.count_nonzero(flags)) - 1
    more = f" (and at {others} more)" if others else ""
    return f" at position {index[0] if len(index) == 1 else index}{more}"


def _is_missing(item: Any) -> bool:
    try:
        return item is None or bool(item != item)
    except TypeError:  # pandas.NA is neither equal nor unequal to itself
        return True


def as_numbers(value: Any) -> Array | None:
    """Return a value as an array of booleans, int64 or float64, or None if it is no such thing."""
    if is_traced(value):
        if not isinstance(value, list | tuple):
            return value if hasattr(value, "dtype") else None
        parts: list[Any] = [as_numbers(item) for item in value]
        regular = all(p is not None and p.shape == parts[0].shape for p in parts)
        return np.stack(parts) if regular else None
    try:
        array = np.asarray(value)
    except ValueError:  # ragged
        return None
    kind = array.dtype.kind
    return (
        array.astype({"b": bool, "f": float}.get(kind, np.int64), copy=False)
        if kind in "biuf"
        else None
    )


def as_record(value: Any) -> Array:
    """Return a derived value to store. Python's ints become floats: ``max(0, x)`` gives both."""
    numbers: Any = as_numbers(value)
    loose = numbers.dtype == np.int64 and not hasattr(value, "dtype") and not is_traced(value)
    return numbers * 1.0 if loose else numbers


def _plain_array(value: Any, name: str) -> Array | None:
    """Return a private array of an array-like, and refuse missing values."""
    try:
        array = np.array(value, order="C")
    except ValueError:  # ragged
        return None
    if array.dtype == object and not all(np.ndim(item) == 0 for item in array.flat):
        return None
    if array.dtype == object:
        missing = np.array([_is_missing(item) for item in array.flat], bool).reshape(array.shape)
        exact = decimal.Decimal | fractions.Fraction  # as databases give them
        items = [float(item) if isinstance(item, exact) else item for item in array.flat]
        array = np.array(items).reshape(array.shape)
    else:
        missing = array != array
    rows = value if isinstance(value, list | tuple) and array.ndim > 1 else [value]
    if any(isinstance(row, np.ma.MaskedArray) for row in rows):
        missing = missing | np.ma.getmaskarray(np.ma.array(value))
    if missing.any():
        raise ArgumentError(
            f"{name!r} has a missing value (NaN){position(missing)}. Leave those rows out, or "
            "make the missing values a variable of the model."
        )
    numbers = as_numbers(array)
    return array if numbers is None else numbers


def read_only(array: Array) -> Array:
    """Return a private array so that no function can change it, or a 0-d one as a scalar."""
    array = np.asarray(array)
    array.flags.writeable = False
    return array if array.ndim else array[()]


def as_data(value: Any, name: str) -> Any:
    """Return a read-only copy of an array-like or a number. Other objects stay as they are."""
    if not (isinstance(value, list | tuple | range | float) or hasattr(value, "__array__")):
        return value
    array = _plain_array(value, name)
    if hasattr(value, "columns") and (array is None or array.dtype.kind not in "bif"):
        raise ArgumentTypeError(
            f"The table {name!r} would become one matrix, but not all of it is numbers. Give its "
            "columns one by one, with categories as integer codes."
        )
    return value if array is None else read_only(array)


def as_observation(value: Any, name: str) -> Array:
    """Return a read-only copy of a variable's observed values, which must be finite numbers."""
    array = _plain_array(value, name)
    if array is None or array.dtype.kind not in "bif":
        raise ArgumentTypeError(
            f"The observations of {name!r} must be a regular array of real numbers, not "
            f"{value!r:.80}. Give categories as integer codes."
        )
    if (infinite := np.isinf(array)).any():
        raise ArgumentError(
            f"{name!r} has the non-finite value {array[infinite][0]}{position(infinite)}. Leave "
            "those rows out, or treat them as censored with a Factor."
        )
    return read_only(array)


def _indexes(value: Any) -> Mapping[Any, Any]:
    """Return the labels of a pandas object's rows, or along each dimension of an xarray one."""
    if hasattr(value, "dims") and hasattr(value, "indexes"):
        return dict(value.indexes)
    return {None: value.index} if hasattr(getattr(value, "index", None), "equals") else {}


def _shuffled(a: Any, b: Any) -> bool:
    """Say whether two arrays share labels in another order, or a dimension at another place."""
    dims, others = (x.dims[::-1] if hasattr(x, "isel") else () for x in (a, b))
    first, second = _indexes(a), _indexes(b)
    pairs = ((first[dim], second[dim]) for dim in first.keys() & second.keys())
    # Only if both meet at one length could NumPy's broadcasting pair the wrong dimensions.
    crossed = any(
        d != e and (d in others or e in dims) and a.sizes[d] == b.sizes[e]
        for d, e in zip(dims, others)
    )
    return crossed or any(
        len(i) == len(j) and not i.equals(j) and i.isin(j).all() and j.isin(i).all()
        for i, j in pairs
    )


def check_alignment(values: Mapping[str, Any]) -> None:
    """Refuse labelled data that pandas or xarray would pair otherwise than by position."""
    labelled = [
        name for name, value in values.items() if hasattr(value, "iloc") or hasattr(value, "isel")
    ]
    for a, b in itertools.combinations(labelled, 2):
        if _shuffled(values[a], values[b]):
            raise ArgumentError(
                f"{a!r} and {b!r} have the same labels in different orders, but a model pairs "
                f"data by position. Put them in one order, or pass {b}.values to ignore its labels."
            )
