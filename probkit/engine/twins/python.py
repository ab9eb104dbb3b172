"""Twins of Python's built-in functions, of ``math`` and of ``copy``."""

from __future__ import annotations

import functools
import logging
import math
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from probkit.engine.faults import fail_unless
from probkit.engine.numpy_api.masked import Masked
from probkit.engine.numpy_api.wrappers import Annotated
from probkit.engine.trace import refuse
from probkit.engine.tracer import Tracer, lift
from probkit.engine.tree import Symbolic, is_traced
from probkit.engine.twins.library import ALWAYS, TRACED, adopt, instead_of, original
from probkit.engine.twins.proxies import attribute, is_proxy, unshared
from probkit.engine.twins.state import side_effect, twin

_always = functools.partial(instead_of, table=ALWAYS)


class Number(Tracer):
    """A traced Python number, which raises where one of NumPy's would be infinite or NaN."""

    __slots__ = ()


def _arithmetic(name: str, reflected: bool) -> Callable[[Number, Any], Any]:
    method = getattr(Tracer, f"__r{name}__" if reflected else f"__{name}__")

    def apply(self: Number, other: Any) -> Any:
        if type(other) not in (Number, float, int, bool):
            return method(self, other)
        result = method(self, Tracer(other.node) if type(other) is Number else other)
        left, right = (other, self) if reflected else (self, other)
        if name in ("truediv", "floordiv", "mod"):
            fail_unless(right != 0, ZeroDivisionError("division by zero"))
        elif name == "pow" and result.dtype == float:
            fail_unless((left != 0) | (right >= 0), ZeroDivisionError("0 to a negative power"))
            _check_range(result, left, right)
        return Number(result.node)

    return apply


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    for _prefix in ("", "r", "i"):
        setattr(Number, f"__{_prefix}{_name}__", _arithmetic(_name, _prefix == "r"))
Number.__neg__ = lambda self: Number(np.negative(self).node)
Number.__abs__ = lambda self: Number(np.absolute(self).node)


def _scalar(x: Any) -> Any:
    x = lift(x)
    if x.size != 1:
        raise TypeError("only an array of one element is a number")
    return Tracer(x.reshape(()).node)


@instead_of("builtins.float")
def _float(x: Any) -> Any:
    return Number(_scalar(x).astype(float).node)


@instead_of("builtins.int", "math.trunc")
def _int(x: Any) -> Any:
    x = _scalar(x)
    if x.dtype == float:
        fail_unless(x == x, ValueError("cannot convert float NaN to integer"))
        fail_unless(~np.isinf(x), OverflowError("cannot convert float infinity to integer"))
    return Number(x.astype(int).node)


def _check_range(result: Any, *args: Any) -> None:
    finite = functools.reduce(operator.and_, map(np.isfinite, args))
    fail_unless(~(np.isinf(result) & finite), OverflowError("math range error"))


def _math(function: Any, outside: Any = None, overflows: bool = False) -> Callable[..., Any]:
    """Return the twin of a function of floats, given the test for being outside its domain."""

    def call(*args: Any) -> Any:
        values = [_scalar(x).astype(float) for x in args]
        if outside is not None:
            fail_unless(~outside(*values), ValueError("math domain error"))
        result = function(*values)
        if overflows:
            _check_range(result, *values)
        return Number(result.node)

    return call


def _pole(x: Any) -> Any:
    return (x <= 0) & (x == np.floor(x))


def _no_power(x: Any, y: Any) -> Any:
    return ((x < 0) & (x > -math.inf) & (y > np.floor(y))) | ((x == 0) & (y < 0))


_MATH: dict[str, Callable[..., Any]] = {
    **{name: _math(getattr(np, name)) for name in ["tanh", "fabs", "cbrt", "degrees", "radians"]},
    **{name: _math(getattr(np, name)) for name in ["isnan", "isinf", "isfinite", "copysign"]},
    **{name: _math(getattr(np, name), np.isinf) for name in ("sin", "cos", "tan")},
    **{n: _math(getattr(np, n), overflows=True) for n in ["exp", "exp2", "expm1", "sinh", "cosh"]},
    **{name: _math(getattr(np, name), lambda x: x <= 0) for name in ("log2", "log10")},
    "log1p": _math(np.log1p, lambda x: x <= -1),
    "sqrt": _math(np.sqrt, lambda x: x < 0),
    "asin": _math(np.arcsin, lambda x: abs(x) > 1),
    "acos": _math(np.arccos, lambda x: abs(x) > 1),
    "atan": _math(np.arctan),
    "atan2": _math(np.arctan2),
    "asinh": _math(np.arcsinh),
    "acosh": _math(np.arccosh, lambda x: x < 1),
    "atanh": _math(np.arctanh, lambda x: abs(x) >= 1),
    "erf": _math(special.erf),
    "erfc": _math(special.erfc),
    "gamma": _math(special.gamma, _pole, overflows=True),
    "lgamma": _math(special.gammaln, _pole),
    "pow": _math(np.power, _no_power, overflows=True),
    "fmod": _math(np.fmod, lambda x, y: (y == 0) | np.isinf(x)),
    "hypot": _math(lambda *xs: functools.reduce(np.hypot, xs, 0.0)),
    "floor": lambda x: _int(np.floor(x)),
    "ceil": lambda x: _int(np.ceil(x)),
    "isclose": lambda a, b, *, rel_tol=1e-9, abs_tol=0.0: (
        (a == b)
        | (
            np.isfinite(a - b)
            & (abs(a - b) <= np.maximum(rel_tol * np.maximum(abs(a), abs(b)), abs_tol))
        )
    ),
}
TRACED.update({f"math.{name}": function for name, function in _MATH.items()})
_ln = _math(np.log, lambda x: x <= 0)
TRACED["math.log"] = lambda x, base=None: _ln(x) if base is None else _ln(x) / _ln(base)
TRACED["builtins.bool"] = lambda x: _scalar(x).astype(bool) if isinstance(x, Symbolic) else bool(x)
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
        return getattr(np, function.__name__)(items)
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
