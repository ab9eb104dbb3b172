"""Plain arrays that can be indexed by traced values, and written to with them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from probkit.engine.dispatch import Wrapper, array_function, array_ufunc, dispatch
from probkit.engine.trace import refuse
from probkit.engine.tracer import Tracer, lift, node_of
from probkit.engine.tree import is_traced
from probkit.engine.twins.state import TWINS, side_effect

SHARED_ARRAY = side_effect("writes into an array that outlives the call")


class Data(np.ndarray):
    """An array of known values. NumPy works on it as on any other, and returns more of them.

    One that the traced code did not make is read-only.
    """

    #: What it has become, once it is :class:`Written`.
    _tracer: Tracer

    def __array_finalize__(self, source: Any) -> None:
        if twins := TWINS.get():
            twins.arrays[id(self)] = self

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array if type(array) is Data else array.view(Data)

    def __getitem__(self, key: Any) -> Any:
        if type(key) is int or not is_traced(key):
            return super().__getitem__(key)
        return _Borrowed(self)[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        if is_traced(key, value) or not self.flags.writeable:
            make_traced(self)[key] = value
        else:
            super().__setitem__(key, value)

    def assign(self, value: Any) -> None:
        """Overwrite all elements."""
        self[...] = value

    fill = assign

    def dot(self, other: Any) -> Any:  # type: ignore[override]
        return dispatch(np.dot, (self, other), {}) if is_traced(other) else super().dot(other)

    def take(self, indices: Any, *args: Any, **kwargs: Any) -> Any:
        if is_traced(indices):
            return dispatch(np.take, (self, indices, *args), kwargs)
        return super().take(indices, *args, **kwargs)

    def searchsorted(self, v: Any, *args: Any, **kwargs: Any) -> Any:
        if is_traced(v):
            return dispatch(np.searchsorted, (self, v, *args), kwargs)
        return np.asarray(self).searchsorted(v, *args, **kwargs)


def _plain_only(name: str) -> Any:
    """Guard a method that would read the stale memory of a :class:`Written` argument."""

    def method(self: Data, *args: Any, **kwargs: Any) -> Any:
        if is_traced(args, kwargs):
            refuse(f".{name}() does not compile with traced arguments")
        return getattr(np.ndarray, name)(self, *args, **kwargs)

    return method


for _name in ("choose", "compress", "put", "repeat"):
    setattr(Data, _name, _plain_only(_name))


class _Borrowed(Tracer):
    """An array's values under a traced index. A write to a view of them reaches the array."""

    __slots__ = ("_array",)

    def __init__(self, array: Data) -> None:
        super().__init__(node_of(array))
        self._array = array

    def assign(self, value: Any) -> None:
        if node_of(self._array) is not self.node:
            refuse("it writes to a row of an array that has changed since. Write a[i, j] = x")
        make_traced(self._array).assign(value)
        super().assign(value)


class Written(Data, Wrapper):
    """What an array turns into when a traced value is written to it. Its tracer does all."""

    def unwrapped(self) -> Tracer:
        return self._tracer

    def __getattribute__(self, name: str) -> Any:
        own = name.startswith("_") or name == "unwrapped"
        return super().__getattribute__(name) if own else getattr(self._tracer, name)

    __array_ufunc__, __array_function__ = array_ufunc, array_function  # type: ignore[assignment]


def _forward(name: str) -> Any:
    return lambda self, *args: getattr(self._tracer, name)(*args)


for _name in (
    "getitem", "setitem", "iter", "contains", "bool", "float", "int", "index", "repr", "format",
    "copy", "deepcopy", "pow", "eq", "ne", "matmul", "rmatmul",
):  # fmt: skip
    setattr(Written, f"__{_name}__", _forward(f"__{_name}__"))
Written.__str__ = Written.__repr__  # type: ignore[method-assign]


def _owner(array: np.ndarray) -> np.ndarray:
    while isinstance(base := np.ndarray.base.__get__(array), np.ndarray):
        array = base
    return array


def _positions(view: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """Return where each element of a view lies in the flattened array that owns its memory."""
    numbers = np.empty_like(owner, np.intp)
    numbers[...] = np.arange(owner.size).reshape(owner.shape)
    start = (view.ctypes.data - owner.ctypes.data) // owner.itemsize
    strides = [stride // owner.itemsize * numbers.itemsize for stride in view.strides]
    return as_strided(numbers.ravel("K")[start:], view.shape, strides).copy()


def make_traced(array: Data) -> Tracer:
    """Turn an array, and all that share its memory, into traced ones. Return its tracer."""
    if isinstance(array, Written):
        return array.unwrapped()
    twins, owner = TWINS.get(), _owner(array)
    if twins is None or not array.flags.writeable:
        refuse(SHARED_ARRAY)
    if array.dtype != owner.dtype or (array.dtype.kind == "f" and array.itemsize != 8):
        refuse(f"an array of {array.dtype} cannot take traced values. Use float64")
    memory = np.asarray(owner)
    values = lift(memory.flat[0] if _constant(memory) else memory)
    whole: Any = np.broadcast_to(values, memory.shape).copy()
    for view in [x for x in twins.arrays.values() if type(x) is Data and _owner(x) is owner]:
        if view.__array_interface__ == memory.__array_interface__:
            view._tracer = whole
        else:
            select = _selector(_positions(np.asarray(view), memory))
            view._tracer = whole.shared(select(whole).node, select)
        view.__class__ = Written
    return make_traced(array) if isinstance(array, Written) else refuse(SHARED_ARRAY)


def _constant(array: np.ndarray) -> bool:
    return bool(array.size and (array == array.flat[0]).all())


def _selector(positions: np.ndarray) -> Any:
    return lambda array: array.reshape(-1)[positions]


def read_only(array: np.ndarray) -> Data:
    """Return the twin of an array that outlives the call."""
    view = array.view(Data)
    view.flags.writeable = False
    return view
