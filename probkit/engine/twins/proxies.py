"""Proxies for objects, containers and modules, through which traced code reads twins."""

from __future__ import annotations

import collections
import functools
import logging
import random
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from probkit.engine.dispatch import dispatch, is_series
from probkit.engine.numpy_api.wrappers import annotate
from probkit.engine.trace import refuse, tracing
from probkit.engine.tracer import lift
from probkit.engine.tree import is_traced
from probkit.engine.twins.library import (
    METHODS,
    Call,
    call_or_refuse,
    original,
    public_name,
    refuse_extension,
    refuse_randomness,
)
from probkit.engine.twins.state import Twin, is_users, origin, side_effect, twin

_GENERATORS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random)
_CONTAINERS = (list, dict, set, collections.deque)
_MUTATORS = {
    "append", "appendleft", "extend", "extendleft", "insert", "pop", "popleft", "popitem", "remove",
    "discard", "clear", "update", "setdefault", "sort", "reverse", "rotate", "move_to_end", "put",
    "put_nowait", "write", "writelines", "send", "acquire", "__setitem__", "__delitem__",
    "__next__", "__iadd__", "__imul__", "__ior__",
}  # fmt: skip
_ARITHMETIC = {"add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or"}
_PROTOCOLS = {
    "call", "getitem", "setitem", "delitem", "len", "iter", "next", "reversed", "contains", "bool",
    "hash", "enter", "exit", "eq", "ne", "lt", "le", "gt", "ge", "neg", "pos", "abs", "invert",
    "float", "int", "index", "repr", "str", "format", "fspath",
    *(prefix + name for name in _ARITHMETIC for prefix in ("", "r", "i")),
}  # fmt: skip
_SPECIAL = {f"__{name}__" for name in _PROTOCOLS}
_LOG_LEVELS = {"debug": 10, "info": 20, "warning": 30, "error": 40, "exception": 40, "critical": 50}


def pick(items: Any, key: Any) -> Any:
    """Index a list or a tuple by a traced integer."""
    try:
        table = lift(original([*items]))
    except ValueError:
        refuse("a traced index picks from a list of arrays of different shapes. Pad them")
    return table[key.astype(int)]


class _Proxy(Twin):
    """An object whose attributes and items are twins, and whose methods get it as ``self``.

    It can be changed only if traced code has made the object; ``_own`` then holds what was set.
    """

    __slots__ = ("_object", "_own")

    def _original(self) -> Any:
        return _slot(self, "_object")

    def _assigned(self) -> Any:
        """Return the attributes that traced code has set, for a loop to see if they change."""
        return (_slot(self, "_own") or {}).values()

    def __getattribute__(self, name: str) -> Any:
        real, own = _slot(self, "_object"), _slot(self, "_own")
        if own and name in own:
            return own[name]
        if name == "__class__":
            return type(real)
        if name.startswith(("__array", "__pandas")):
            return getattr(real, name)
        return attribute(self, real, name, type(real).__mro__)

    def __setattr__(self, name: str, value: Any) -> None:
        real, own = _slot(self, "_object"), _slot(self, "_own")
        declared = _declared(type(real).__mro__, name)
        if isinstance(declared, property) and is_users(declared.fset):
            twin(declared.fset)(self, value)
            return
        if own is None and tracing():
            refuse(side_effect(f"sets the attribute {name!r}"))
        setattr(real, name, original(value))
        if own is not None and _declared(type(real).__mro__, "__setattr__") is object.__setattr__:
            own[name] = value


_slot = object.__getattribute__


def is_proxy(value: Any) -> bool:
    """Say whether a value is a proxy, which ``isinstance`` takes for its object."""
    return issubclass(type(value), _Proxy)


def is_read_only(value: Any) -> bool:
    """Say whether a value is a proxy that refuses changes."""
    return is_proxy(value) and _slot(value, "_own") is None


def _declared(classes: tuple[type, ...], name: str) -> Any:
    for cls in classes:
        if name in cls.__dict__:
            return cls.__dict__[name]
    return None


def attribute(self: Any, real: Any, name: str, classes: tuple[type, ...]) -> Any:
    """Look an attribute up for a proxy: in its object, and then in ``classes``."""
    declared, inherited = _declared(classes, name), classes is not type(real).__mro__
    if isinstance(declared, property) and is_users(declared.fget):
        return twin(declared.fget)(self)
    if inherited and declared is None:
        raise AttributeError(name)
    if inherited and hasattr(declared, "__get__"):
        value = declared.__get__(real, type(real))
    else:
        value = declared if inherited else getattr(real, name)
    if getattr(value, "__self__", None) is not real or isinstance(real, types.ModuleType):
        return twin(value)
    function = getattr(value, "__func__", None)
    if is_users(function):
        return types.MethodType(twin(function), self)
    if origin(getattr(function, "__module__", "builtins")) == "probkit":
        return value
    return functools.partial(_call_method, real, name, value, _slot(self, "_own") is not None)


def _call_method(
    real: Any, name: str, method: Any, fresh: bool, /, *args: Any, **kwargs: Any
) -> Any:
    """Call a method that a library wrote."""
    if not tracing() or (fresh and name == "__init__"):
        return method(*original(args), **original(kwargs))
    if name == "__iter__" and not isinstance(real, Iterator):
        return map(twin, method())
    if isinstance(real, _GENERATORS) or name == "rvs":
        refuse_randomness()
    if name in _MUTATORS or (name == "add" and isinstance(real, set)) or kwargs.get("inplace"):
        verb = "sets an item of" if name == "__setitem__" else f"calls .{name}() of"
        refuse(side_effect(f"{verb} a {type(real).__name__} that outlives the call"))
    if isinstance(real, logging.Logger) and name in _LOG_LEVELS:
        return refuse(side_effect("logs")) if real.isEnabledFor(_LOG_LEVELS[name]) else None
    args, kwargs = original(args), original(kwargs)
    if is_traced(args, kwargs):
        for base in type(real).__mro__:
            if public_name(base) in METHODS:
                return call_or_refuse(METHODS[public_name(base)], name, real, name, *args, **kwargs)
        if name == "__getitem__" and isinstance(real, list | tuple):
            return pick(real, *args)
        if name in ("__add__", "__mul__") and isinstance(real, list):
            return NotImplemented if hasattr(args[0], "dtype") else unshared(method(*args))
        if name == "__or__" and isinstance(real, dict):
            return unshared(method(*args))
        if name == "__getitem__" and is_series(real):
            return annotate(real)[args[0]]
        if name in ("dot", "__matmul__") and hasattr(real, "__pandas_priority__"):
            product = dispatch(np.matmul, (real, *args), {})
            return product + 0 * annotate(real.iloc[:, 0].isna()) if product.ndim == 1 else product
        if origin(type(real).__module__) == "user" and not hasattr(method, "__func__"):
            refuse_extension(type(real).__name__)
        return twin(call_or_refuse(method, name, *args, **kwargs))
    result = method(*args, **kwargs)
    if isinstance(result, Iterator) and result is not real:
        return map(twin, result)
    if name in ("copy", "__add__", "__mul__", "__or__") or (args and type(args[0]) is slice):
        return unshared(result)
    return twin(result)


class _Table(Twin):
    """A copy of a pandas table, to which traced code may add columns."""

    def __init__(self, frame: Any) -> None:
        self._frame, self._added = frame, dict[Any, Any]()

    def _original(self) -> Any:
        if self._added:
            refuse("a table with traced columns can only be read a column at a time")
        return self._frame

    def __len__(self) -> int:
        return len(self._frame)

    def __setitem__(self, name: str, value: Any) -> None:
        if is_traced(value := original(value)):
            self._added[name] = value * annotate(self._frame.assign(one=1)["one"])
        else:
            self._added.pop(name, None)
            self._frame[name] = value

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return twin(self._original())[key]
        return self._added[key] if key in self._added else twin(self._frame[key])

    def __getattr__(self, name: str) -> Any:
        column = name in self._added or name in self._frame
        return self[name] if column else getattr(twin(self._original()), name)


def unshared(container: Any) -> Any:
    """Return the twin of a shallow copy, which traced code may change."""
    if type(container) is dict:
        return {key: twin(item) for key, item in container.items()}
    if type(container) is list:
        return [*map(twin, container)]
    if origin(type(container).__module__) == "user" or type(container) is types.SimpleNamespace:
        return proxy(container, fresh=True)
    if public_name(type(container)) in ("pandas.DataFrame", "pandas.core.DataFrame"):
        return _Table(container)
    return container if isinstance(container, _CONTAINERS) else twin(container)


def _special(name: str) -> Callable[..., Any]:
    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        real = _slot(self, "_object")
        if name.startswith("__i") and name[3:-2] in _ARITHMETIC and hasattr(real, "iloc"):
            refuse(side_effect("changes a pandas object in place"))
        return attribute(self, real, name, type(real).__mro__)(*args, **kwargs)

    return method


@functools.lru_cache(256)
def _proxy_class(cls: type) -> type:
    methods = {name: _special(name) for name in _SPECIAL if _declared(cls.__mro__, name)}
    protocols = {n: getattr(cls, n) for n in ("__pandas_priority__",) if hasattr(cls, n)}
    return type(cls.__name__, (_Proxy,), {"__slots__": (), **methods, **protocols})


def proxy(value: Any, fresh: bool = False) -> Any:
    """Return a proxy for an object, which traced code may change only if it is ``fresh``."""
    result: Any = object.__new__(_proxy_class(type(value)))  # type: ignore[arg-type]
    object.__setattr__(result, "_object", value)
    object.__setattr__(result, "_own", {} if fresh else None)
    return result


class Class(Call):
    """A class of the user's, whose instances traced code may make and change."""

    __slots__ = ()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        cls = self._function
        init = cls.__init__
        plain = cls.__new__ is object.__new__ and type(cls).__call__ is type.__call__
        # Records stay as they are, so that they can be a loop's carry or a kernel's state.
        record = issubclass(cls, tuple) and not any(map(is_users, vars(cls).values()))
        if not tracing() or record or hasattr(cls, "__attrs_attrs__"):
            return cls(*args, **kwargs)
        if is_traced(args, kwargs) and not (is_users(init) or issubclass(cls, tuple)):
            return proxy(call_or_refuse(cls, cls.__name__, *args, **kwargs), fresh=True)
        if not (plain and is_users(init) and cls.__setattr__ is object.__setattr__):
            return proxy(cls(*args, **kwargs), fresh=True)
        instance = proxy(object.__new__(cls), fresh=True)
        twin(init)(instance, *args, **kwargs)
        return instance

    def __getattr__(self, name: str) -> Any:
        return twin(getattr(self._function, name))

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in Call.__slots__:
            refuse(side_effect(f"sets the class attribute {name!r}"))
        object.__setattr__(self, name, value)

    def __mro_entries__(self, bases: Any) -> tuple[type]:
        return (self._function,)
