"""Twins of Python's built-in functions, and of the standard library's that copy or talk."""

from __future__ import annotations

import functools
import logging
import operator
import sys
from typing import Any

import numpy as np

from probkit.engine.numpy_api.masked import Masked
from probkit.engine.numpy_api.wrappers import Annotated
from probkit.engine.trace import refuse
from probkit.engine.tracer import Tracer, lift
from probkit.engine.tree import Symbolic, is_traced
from probkit.engine.twins.library import ALWAYS, TRACED, adopt, instead_of, original
from probkit.engine.twins.numbers import Number, as_number
from probkit.engine.twins.proxies import attribute, is_proxy, unshared
from probkit.engine.twins.state import side_effect, twin

_always = functools.partial(instead_of, table=ALWAYS)

TRACED["builtins.len"] = lambda x: x.shape[0] if isinstance(x, Annotated) else len(x)


@_always("builtins.sum", "math.fsum")
def _sum(function: Any, items: Any, /, start: Any = 0) -> Any:
    if isinstance(items, Symbolic):
        return start + np.sum(items if isinstance(items, Masked) else _rows(items), axis=0)
    items = [*items]
    return sum(items, start) if is_traced(items) or function is sum else function(items)


def _rows(array: Any) -> Any:
    return array.values if isinstance(array, Annotated) else original(array)


def _numbers(items: Any) -> bool:
    """Say whether all items are numbers, and some are traced."""
    kinds = (Tracer, int, float, np.number, np.bool_)
    return all(isinstance(x, kinds) and not np.ndim(x) for x in items) and is_traced(items)


@_always("builtins.all", "builtins.any")
def _all_or_any(function: Any, items: Any) -> Any:
    if type(items) in (list, tuple) and _numbers(items):
        items = lift(items)
    if isinstance(items, Symbolic) and np.ndim(items) == 1:  # type: ignore[arg-type]
        return as_number(getattr(np, function.__name__)(items))
    return function(items)


@_always("builtins.max", "builtins.min")
def _extreme(function: Any, *args: Any, **kwargs: Any) -> Any:
    """Python keeps the first of equals, and so a NaN only if it comes first."""
    if len(args) == 1 and isinstance(args[0], Symbolic) and not kwargs:
        x = lift(args[0])
        if x.ndim == 1:
            return getattr(np, function.__name__)(np.where(x == x, x, x[0]))
    items = [*args[0]] if len(args) == 1 else args
    if kwargs or not _numbers(items):
        return function(items, **kwargs)
    better = operator.gt if function is max else operator.lt
    best = functools.reduce(lambda a, b: np.where(better(b, a), b, a)[()], items)
    return Number(best.node) if any(type(x) in (Number, int, float) for x in items) else best


def _example(value: Any) -> Any:
    """Return a plain value of the type that a tracer or a twin stands for."""
    value = value if type(value) in (list, tuple, dict) else original(value, arrays=True)
    if not isinstance(value, Tracer):
        return value
    zero = value.dtype.type(0)
    if value.shape:
        return np.broadcast_to(zero, value.shape)
    return zero.item() if type(value) is Number else zero


@_always("builtins.isinstance", "builtins.issubclass", "builtins.hasattr", "numpy.isscalar")
def _inspect(function: Any, value: Any, *args: Any) -> Any:
    classes = [tuple(map(original, x)) if isinstance(x, tuple) else original(x) for x in args]
    return function(_example(value), *classes)


@_always("builtins.type")
def _type(function: Any, value: Any, *args: Any) -> Any:
    if args:
        return function(value, *original(args))
    return twin(
        tuple
        if isinstance(value, tuple) and not hasattr(value, "_fields")
        else type(_example(value))
    )


class _Super:
    def __init__(self, cls: type, instance: Any) -> None:
        vars(self)["_of"] = cls, instance

    def __getattribute__(self, name: str) -> Any:
        if name == "__dict__":
            return object.__getattribute__(self, name)
        cls, instance = vars(self)["_of"]
        classes = instance.__class__.__mro__
        return attribute(instance, original(instance), name, classes[classes.index(cls) + 1 :])


@_always("builtins.super")
def _super(function: Any, *args: Any) -> Any:
    if not args:
        frame = sys._getframe(2)
        args = frame.f_locals["__class__"], frame.f_locals[frame.f_code.co_varnames[0]]
    cls, instance = args
    return _Super(original(cls), instance) if is_proxy(instance) else function(*original(args))


@_always("builtins.print", "builtins.input", "builtins.breakpoint", "_warnings.warn")
def _talk(function: Any, *args: Any, **kwargs: Any) -> Any:
    refuse(side_effect(f"calls {function.__name__}()"))


@_always("logging.getLogger")
def _logger(function: Any, name: str | None = None) -> Any:
    return twin(function(name))


@_always("logging.debug", "logging.info", "logging.warning", "logging.error")
def _log(function: Any, *args: Any, **kwargs: Any) -> Any:
    return getattr(twin(logging.root), function.__name__)(*args, **kwargs)


@_always("io.open", "_io.open")
def _open(function: Any, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
    refuse(side_effect("opens a file"))


@_always("warnings.simplefilter", "warnings.filterwarnings", "numpy.errstate", "numpy.seterr")
def _settings(function: Any, *args: Any, **kwargs: Any) -> Any:
    if any(isinstance(x, str) and x in ("raise", "error") for x in (*args, *kwargs.values())):
        refuse("it turns floating-point warnings into errors. Test with np.isfinite() instead")
    return function(*original(args), **original(kwargs))


@_always("copy.copy", "copy.deepcopy", "dataclasses.replace")
def _copy(function: Any, value: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not is_proxy(value):
        return adopt(function(value, *args, **kwargs))
    copied = function(original(value), *args, **kwargs)
    return _private(copied) if function.__name__ == "deepcopy" else unshared(copied)


def _private(value: Any) -> Any:
    """Return the twin of a deep copy, all of which traced code may change."""
    if type(value) is dict:
        return {key: _private(item) for key, item in value.items()}
    if type(value) is list:
        return [*map(_private, value)]
    return adopt(value) if isinstance(value, np.ndarray) else unshared(value)
