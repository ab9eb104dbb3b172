"""The twin of any value that traced code reaches: made when first needed, and read-only."""

from __future__ import annotations

import builtins
import collections
import dis
import enum
import functools
import logging
import random
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from probkit.engine.numpy_api.wrappers import annotate
from probkit.engine.trace import refuse, tracing
from probkit.engine.tracer import dispatch, is_series, lift
from probkit.engine.tree import Symbolic, is_traced
from probkit.engine.twins.arrays import Data, read_only
from probkit.engine.twins.library import (
    ALWAYS,
    METHODS,
    TRACED,
    Call,
    original,
    public_name,
    refuse_randomness,
)
from probkit.engine.twins.state import TWINS, Twin, origin, side_effect

_ATOMS = frozenset({bool, int, float, str, type(None), np.float64, np.int64, slice, range})
_UNCHANGED = (
    int, float, complex, str, bytes, frozenset, np.generic, np.dtype, enum.Enum, BaseException,
    Symbolic, Twin, Data, types.EllipsisType, types.NotImplementedType, types.UnionType,
    types.GenericAlias,
)  # fmt: skip
_FUNCTIONS = (types.FunctionType, types.BuiltinFunctionType, np.ufunc, type(np.sum))
_CACHED = type(functools.cache(len))
_GENERATORS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random)
_CONTAINERS = (list, dict, set, collections.deque)
_MUTATORS = frozenset(
    [
        "append",
        "appendleft",
        "extend",
        "extendleft",
        "insert",
        "pop",
        "popleft",
        "popitem",
        "remove",
        "discard",
        "clear",
        "update",
        "setdefault",
        "sort",
        "reverse",
        "rotate",
        "move_to_end",
        "put",
        "put_nowait",
        "write",
        "writelines",
        "send",
        "__setitem__",
        "__delitem__",
        "__next__",
        "__iadd__",
        "__imul__",
        "__ior__",
    ]
)
_ARITHMETIC = [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "matmul",
    "and",
    "or",
    "xor",
]
_SPECIAL = frozenset(
    f"__{name}__"
    for name in [
        *[
            "call",
            "getitem",
            "setitem",
            "delitem",
            "len",
            "iter",
            "next",
            "reversed",
            "contains",
            "bool",
            "hash",
            "enter",
            "exit",
        ],
        *[
            "eq",
            "ne",
            "lt",
            "le",
            "gt",
            "ge",
            "neg",
            "pos",
            "abs",
            "invert",
            "float",
            "int",
            "index",
            "repr",
            "str",
            "format",
            "fspath",
        ],
        *(prefix + name for name in _ARITHMETIC for prefix in ("", "r", "i")),
    ]
)
_LOG_LEVELS = {"debug": 10, "info": 20, "warning": 30, "error": 40, "exception": 40, "critical": 50}


def twin(value: Any) -> Any:
    """Return what traced code sees in place of a value that outlives the call."""
    if type(value) in _ATOMS or (twins := TWINS.get()) is None:
        return value
    if id(value) not in twins.made:
        if issubclass(type(value), _UNCHANGED) or not tracing():
            return value
        twins.made[id(value)] = value, _make(value)
    return twins.made[id(value)][1]


def _make(value: Any) -> Any:
    kind = type(value)
    if isinstance(value, np.ndarray):
        return read_only(value) if kind in (np.ndarray, np.memmap) else value
    if kind is tuple:
        return _Tuple(map(twin, value))
    if kind is types.FunctionType and origin(value.__globals__.get("__name__")) == "user":
        return value if type(value.__globals__) is _Globals else _copy_function(value)
    if kind is types.MethodType or kind is types.BuiltinMethodType:
        owner = value.__self__
        if kind is types.MethodType and _is_users(value.__func__):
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
        return value if issubclass(value, BaseException | enum.Enum) else _Class(value)
    home = value.__name__ if kind is types.ModuleType else kind.__module__
    return value if origin(home) == "probkit" or home == "typing" else proxy(value)


def _has_twin(function: Any) -> bool:
    module, name = getattr(function, "__module__", "numpy"), public_name(function)
    return origin(module) != "probkit" and (
        module != "builtins" or name in ALWAYS or name in TRACED
    )


def _is_users(function: Any) -> bool:
    return type(function) is types.FunctionType and (
        origin(function.__globals__.get("__name__")) == "user"
    )


def _call_cached(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if is_traced(args, kwargs):
        return twin(function.__wrapped__)(*args, **kwargs)
    return twin(function(*original(args), **original(kwargs)))


class _Tuple(tuple[Any, ...]):
    def __getitem__(self, key: Any) -> Any:
        return _pick(self, key) if isinstance(key, Symbolic) else super().__getitem__(key)


def _pick(items: Any, key: Any) -> Any:
    """Index a list or a tuple by a traced integer."""
    try:
        table = lift(original([*items]))
    except ValueError:
        refuse("a traced index picks from a list of arrays of different shapes. Pad them")
    return table[key.astype(int)]


class _Globals(dict[str, Any]):
    """A module's globals as twins. It holds only what the traced code has assigned."""

    def __init__(self, real: dict[str, Any]) -> None:
        super().__init__(__builtins__=builtins, __name__=real.get("__name__") or "")
        self["__builtins__"] = {**vars(builtins), "__import__": self._import}
        self.real = real

    def __missing__(self, name: str) -> Any:
        value = self.real[name] if name in self.real else vars(builtins)[name]
        return twin(value) if name.isidentifier() else value  # else a tool has put it in the code

    def _import(self, name: str, _: Any = None, *args: Any, **kwargs: Any) -> Any:
        return twin(__import__(name, self.real, *args, **kwargs))


def _copy_function(function: types.FunctionType) -> types.FunctionType:
    twins, real, code = TWINS.get(), function.__globals__, function.__code__
    assert twins is not None
    if (key := -id(real)) not in twins.made:
        twins.made[key] = real, _Globals(real)
    names, cells = twins.made[key][1], tuple(types.CellType() for _ in code.co_freevars)
    copy = types.FunctionType(code, names, function.__name__, None, cells)
    twins.made[id(function)] = function, copy  # first, since a function may refer to itself
    copy.__defaults__ = tuple(map(twin, function.__defaults__ or ()))
    copy.__kwdefaults__ = {k: twin(v) for k, v in (function.__kwdefaults__ or {}).items()}
    vars(copy).update({name: twin(item) for name, item in vars(function).items()})
    for name, cell, source in zip(code.co_freevars, cells, function.__closure__ or ()):
        if source != types.CellType():
            cell.cell_contents = (
                source.cell_contents if name == "__class__" else twin(source.cell_contents)
            )

    def state() -> dict[str, Any]:
        filled = {
            n: c.cell_contents for n, c in zip(code.co_freevars, cells) if c != types.CellType()
        }
        return {**{n: x for n, x in names.items() if n[:2] != "__"}, **vars(copy), **filled}

    before = state()

    def audit() -> str | None:
        changed = {name for name, item in state().items() if before.get(name, before) is not item}
        return _assignment(code, changed) if changed else None

    twins.audits.append(audit)
    return copy


def _assignment(code: types.CodeType, names: set[str]) -> str | None:
    """Find the line at which code, or code inside it, assigns to one of some names."""
    for step in dis.get_instructions(code):
        if step.opname in ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR") and step.argval in names:
            line = step.positions and step.positions.lineno
            place = f"{code.co_filename}, line {line}, in {code.co_name}"
            return f"{place}: {side_effect(f'assigns to {step.argval!r}')}"
    inner = (c for c in code.co_consts if isinstance(c, types.CodeType))
    return next(filter(None, (_assignment(c, names) for c in inner)), None)


class _Proxy(Twin):
    """An object whose attributes and items are twins, and whose methods get it as ``self``.

    It can be changed only if traced code has made the object; ``_own`` then holds what was set.
    """

    __slots__ = ("_object", "_own")

    def _original(self) -> Any:
        return _slot(self, "_object")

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
        if isinstance(declared, property) and _is_users(declared.fset):
            twin(declared.fset)(self, value)
            return
        if own is None and tracing():
            refuse(side_effect(f"sets the attribute {name!r}"))
        setattr(real, name, original(value))
        if own is not None and _declared(type(real).__mro__, "__setattr__") is object.__setattr__:
            own[name] = value


_slot = object.__getattribute__


def is_proxy(value: Any) -> bool:
    return issubclass(type(value), _Proxy)


def _declared(classes: tuple[type, ...], name: str) -> Any:
    for cls in classes:
        if name in cls.__dict__:
            return cls.__dict__[name]
    return None


def attribute(self: Any, real: Any, name: str, classes: tuple[type, ...]) -> Any:
    """Look an attribute up for a proxy: in its object, and then in ``classes``."""
    declared, inherited = _declared(classes, name), classes is not type(real).__mro__
    if isinstance(declared, property) and _is_users(declared.fget):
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
    if _is_users(function):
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
                return METHODS[public_name(base)](real, name, *args, **kwargs)
        if name == "__getitem__" and isinstance(real, list | tuple):
            return _pick(real, *args)
        if name == "__getitem__" and is_series(real):
            return annotate(real)[args[0]]
        if name in ("dot", "__matmul__") and hasattr(real, "__pandas_priority__"):
            product = dispatch(np.matmul, (real, *args), {})
            return product + 0 * annotate(real.iloc[:, 0].isna()) if product.ndim == 1 else product
    result = method(*args, **kwargs)
    if name in ("copy", "__add__", "__mul__", "__or__") or (args and type(args[0]) is slice):
        return unshared(result)
    return twin(result)


def unshared(container: Any) -> Any:
    """Return the twin of a shallow copy, which traced code may change."""
    if type(container) is dict:
        return {key: twin(item) for key, item in container.items()}
    if type(container) is list:
        return [*map(twin, container)]
    if origin(type(container).__module__) == "user" or type(container) is types.SimpleNamespace:
        return proxy(container, fresh=True)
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


class _Class(Call):
    """A class of the user's, whose instances traced code may make and change."""

    __slots__ = ()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        cls = self._function
        init = cls.__init__
        plain = cls.__new__ is object.__new__ and type(cls).__call__ is type.__call__
        if not tracing() or issubclass(cls, tuple) or hasattr(cls, "__attrs_attrs__"):
            return cls(*args, **kwargs)
        if not (plain and _is_users(init) and cls.__setattr__ is object.__setattr__):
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
