"""Python's own numbers while tracing: twins of ``float``, ``int``, ``bool`` and ``math``."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from probkit.engine.dispatch import implements
from probkit.engine.faults import fail_unless
from probkit.engine.generator import GENERATOR, TracedGenerator
from probkit.engine.primitives.arithmetic import cast
from probkit.engine.tracer import Tracer, lift
from probkit.engine.tree import Symbolic
from probkit.engine.twins.library import TRACED, instead_of

_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")


class Number(Tracer):
    """A traced Python number. Unlike NumPy's, it raises on a zero divisor, and True + True is 2."""

    __slots__ = ()


def _operand(x: Any, counting: bool) -> Any:
    if type(x) is not Number:
        return int(x) if counting and type(x) is bool else x
    return Tracer(cast(x.node, "i") if counting and x.node.kind == "b" else x.node)


def _power(base: Any, exponent: Any) -> Any:
    if lift(base).dtype == int and type(exponent) is int and 0 <= exponent <= 3:
        return base**exponent
    # Python's integers do not overflow, and give a float to a negative power. Floats do for both.
    result = (base * 1.0) ** exponent
    if lift(base).dtype == lift(exponent).dtype == int:
        result = np.where(exponent >= 0, np.rint(result), result)
    fail_unless((base != 0) | (exponent >= 0), ZeroDivisionError("0 to a negative power"))
    _check_range(result, base, exponent)
    return result


def _operator(name: str, reflected: bool) -> Callable[[Number, Any], Any]:
    method = getattr(Tracer, f"__r{name}__" if reflected else f"__{name}__")

    def apply(self: Number, other: Any) -> Any:
        if type(other) not in (Number, float, int, bool):
            return method(self, other)
        own, other = (_operand(x, name in _ARITHMETIC) for x in (self, other))
        left, right = (other, own) if reflected else (own, other)
        if name in ("truediv", "floordiv", "mod"):
            fail_unless(right != 0, ZeroDivisionError("division by zero"))
        return Number((_power(left, right) if name == "pow" else method(own, other)).node)

    return apply


def _unary(function: Callable[[Any], Any]) -> Callable[[Number], Number]:
    return lambda self: Number(function(_operand(self, counting=True)).node)


for _name in (*_ARITHMETIC, "and", "or", "xor"):
    for _prefix in ("", "r", "i"):
        setattr(Number, f"__{_prefix}{_name}__", _operator(_name, _prefix == "r"))
for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    setattr(Number, f"__{_name}__", _operator(_name, False))
for _name in ("neg", "abs", "invert"):
    setattr(Number, f"__{_name}__", _unary(getattr(operator, _name)))


def _scalar(x: Any) -> Any:
    x = lift(x)
    if x.size != 1:
        raise TypeError("only an array of one element is a number")
    return Tracer(x.reshape(()).node)


@implements(np.ndarray.item)
def as_number(x: Any) -> Any:
    """Return a traced array of one element as Python's kind of number."""
    return Number(_scalar(x).node)


class _Draw(Tracer):
    """A random number. NumPy's is a Python number, so that two coins' sum can be 2."""

    __slots__ = ()


def _comparison(name: str) -> Callable[[_Draw, Any], Any]:
    def compare(self: _Draw, other: Any) -> Any:
        python = type(other) in (_Draw, Number, float, int)
        result = getattr(Tracer, name)(self, other)
        return Number(result.node) if python else result

    return compare


for _name in ("__lt__", "__le__", "__gt__", "__ge__"):
    setattr(_Draw, _name, _comparison(_name))


class UsersGenerator(TracedGenerator):
    """The generator as users' code sees it."""

    def __getattribute__(self, name: str) -> Any:
        if name == "__class__":
            return np.random.Generator
        method = getattr(GENERATOR, name)

        def draw(*args: Any, **kwargs: Any) -> Any:
            x = method(*args, **kwargs)
            return _Draw(x.node) if type(x) is Tracer and not x.shape else x

        return method if name in ("integers", "choice") or name.startswith("_") else draw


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
    "isclose": lambda a, b, *, rel_tol=1e-9, abs_tol=0.0: as_number(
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
TRACED["builtins.bool"] = lambda x: (
    as_number(lift(x).astype(bool)) if isinstance(x, Symbolic) else bool(x)
)
