"""Which twin each kind of value gets."""

from __future__ import annotations

import enum
import functools
import types
from typing import Any

import numpy as np

from probkit.engine.generator import GENERATOR
from probkit.engine.tree import Symbolic, is_traced
from probkit.engine.twins.arrays import read_only
from probkit.engine.twins.functions import Globals, copy_function
from probkit.engine.twins.library import ALWAYS, TRACED, Call, original, public_name
from probkit.engine.twins.numbers import UsersGenerator
from probkit.engine.twins.proxies import Class, is_proxy, pick, proxy
from probkit.engine.twins.state import Twins, is_users, origin, twin

_UNCHANGED = (
    int, float, complex, str, bytes, frozenset, np.generic, np.dtype, enum.Enum, BaseException,
    types.EllipsisType, types.NotImplementedType, types.UnionType, types.GenericAlias,
)  # fmt: skip
_FUNCTIONS = (types.FunctionType, types.BuiltinFunctionType, np.ufunc, type(np.sum))
_CACHED = type(functools.cache(len))


def make(value: Any, twins: Twins) -> Any:
    """Return a new twin for a value, or the value itself if it needs none."""
    kind = type(value)
    if issubclass(kind, _UNCHANGED):
        return value
    if isinstance(value, np.ndarray):
        return read_only(value) if kind in (np.ndarray, np.memmap) else value
    if value is GENERATOR:
        return UsersGenerator()
    if kind is tuple:
        return _Tuple(map(twin, value))
    if is_users(value):
        return value if type(value.__globals__) is Globals else copy_function(value, twins)
    if kind is types.MethodType or kind is types.BuiltinMethodType:
        if is_proxy(owner := value.__self__):
            return value
        if kind is types.MethodType and is_users(value.__func__):
            return types.MethodType(twin(value.__func__), twin(owner))
        if not isinstance(owner, types.ModuleType | type | None):
            return getattr(twin(owner), value.__name__) if is_proxy(twin(owner)) else value
    if kind is functools.partial:
        keywords = {name: twin(item) for name, item in value.keywords.items()}
        return functools.partial(twin(value.func), *map(twin, value.args), **keywords)
    if kind is _CACHED:
        return lambda *args, **kwargs: _call_cached(value, args, kwargs)
    if isinstance(value, _FUNCTIONS):
        return Call(value) if _has_twin(value) else value
    if isinstance(value, type):
        if origin(value.__module__) != "user":
            return Call(value) if public_name(value) in ALWAYS.keys() | TRACED.keys() else value
        return value if issubclass(value, BaseException | enum.Enum) else Class(value)
    home = value.__name__ if kind is types.ModuleType else kind.__module__
    return value if origin(home) == "probkit" or home == "typing" else proxy(value)


def _has_twin(function: Any) -> bool:
    module, name = getattr(function, "__module__", "numpy"), public_name(function)
    return origin(module) != "probkit" and (
        module != "builtins" or name in ALWAYS or name in TRACED
    )


def _call_cached(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if is_traced(args, kwargs):
        return twin(function.__wrapped__)(*args, **kwargs)
    return twin(function(*original(args), **original(kwargs)))


class _Tuple(tuple[Any, ...]):
    def __getitem__(self, key: Any) -> Any:
        return pick(self, key) if isinstance(key, Symbolic) else super().__getitem__(key)
