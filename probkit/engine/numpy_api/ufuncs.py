"""NumPy's elementwise functions."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from probkit.engine.control import with_partials
from probkit.engine.dispatch import HANDLERS, implements
from probkit.engine.faults import fail_unless
from probkit.engine.graph import Node
from probkit.engine.primitives import arithmetic as ops
from probkit.engine.primitives import functions as fns
from probkit.engine.primitives.arithmetic import Elementwise, apply, cast, promote
from probkit.engine.trace import refuse
from probkit.engine.tracer import Tracer, lift, operand

#: Whole exponents up to this size become multiplications.
_SMALL_POWER = 8


def direct(op: Elementwise, for_booleans: Elementwise | None = None) -> Callable[..., Tracer]:
    """Return the handler that applies one primitive."""

    def handler(*args: Any) -> Tracer:
        operands = [operand(arg) for arg in args]
        boolean = for_booleans is not None and promote(operands) == "b"
        return Tracer(apply(for_booleans if for_booleans and boolean else op, *operands))

    return handler


def real(x: Any) -> Any:
    """Return anything array-like as a tracer of floats."""
    return Tracer(cast(operand(x), "f"))


def _whole(*args: Any) -> bool:
    """Say whether arithmetic on some arrays gives integers."""
    return promote([operand(x) for x in args]) != "f"


def _logarithm(base: int) -> Callable[[Any], Any]:
    def handler(x: Any) -> Any:
        source = x.node.args[0] if x.node.op is ops.CAST else x
        if _whole(source):  # it may well be a power of the base, and rounded down next
            return direct(fns.libm(f"log{base}"))(x)
        return np.log(x) * (1 / math.log(base))

    return handler


def _truth(x: Any) -> Node:
    return cast(operand(x), "b")


def _rounding(op: Elementwise) -> Callable[[Any], Any]:
    return lambda x: x.copy() if _whole(x) else direct(op)(x)


_LIBM = {
    np.tan: "tan", np.arcsin: "asin", np.arccos: "acos", np.arctan: "atan", np.arctan2: "atan2",
    np.sinh: "sinh", np.cosh: "cosh", np.arcsinh: "asinh", np.arccosh: "acosh",
    np.arctanh: "atanh", np.cbrt: "cbrt", np.hypot: "hypot", np.nextafter: "nextafter",
}  # fmt: skip
HANDLERS.update({ufunc: direct(fns.libm(name)) for ufunc, name in _LIBM.items()})
HANDLERS.update(
    {
        np.add: direct(ops.ADD, ops.OR),
        np.subtract: direct(ops.SUBTRACT),
        np.multiply: direct(ops.MULTIPLY, ops.AND),
        np.divide: direct(ops.DIVIDE),
        np.negative: direct(ops.NEGATE),
        np.absolute: lambda x: x.copy() if x.dtype == bool else direct(ops.ABSOLUTE)(x),
        np.maximum: direct(ops.MAXIMUM),
        np.minimum: direct(ops.MINIMUM),
        np.less: direct(ops.LESS),
        np.less_equal: direct(ops.LESS_EQUAL),
        np.equal: direct(ops.EQUAL),
        np.not_equal: direct(ops.NOT_EQUAL),
        np.bitwise_and: direct(ops.BIT_AND, ops.AND),
        np.bitwise_or: direct(ops.BIT_OR, ops.OR),
        np.bitwise_xor: direct(ops.BIT_XOR),
        np.left_shift: direct(ops.SHIFT_LEFT),
        np.right_shift: direct(ops.SHIFT_RIGHT),
        np.sqrt: direct(fns.SQRT),
        np.copysign: direct(fns.COPYSIGN),
        np.exp: direct(fns.EXP),
        np.expm1: direct(fns.EXPM1),
        np.log: direct(fns.LOG),
        np.log1p: direct(fns.LOG1P),
        np.sin: direct(fns.SIN),
        np.cos: direct(fns.COS),
        np.tanh: direct(fns.TANH),
        np.floor: _rounding(fns.FLOOR),
        np.ceil: _rounding(fns.CEIL),
        np.trunc: _rounding(fns.TRUNC),
        np.rint: direct(fns.RINT),
        np.greater: lambda a, b: HANDLERS[np.less](b, a),
        np.greater_equal: lambda a, b: HANDLERS[np.less_equal](b, a),
        np.logical_and: lambda a, b: Tracer(apply(ops.AND, _truth(a), _truth(b))),
        np.logical_or: lambda a, b: Tracer(apply(ops.OR, _truth(a), _truth(b))),
        np.logical_xor: lambda a, b: Tracer(apply(ops.BIT_XOR, _truth(a), _truth(b))),
        np.logical_not: lambda x: Tracer(apply(ops.NOT, _truth(x))),
        np.invert: lambda x: np.logical_not(x) if x.dtype == bool else x ^ -1,
        np.positive: np.copy,
        np.conjugate: np.copy,
        np.real: lambda x: x,
        np.fabs: lambda x: abs(real(x)),
        np.square: lambda x: x**2,
        np.reciprocal: lambda x: (1 / x).astype(x.dtype),
        np.float_power: lambda a, b: real(a) ** b,
        np.exp2: lambda x: 2.0 ** real(x),
        np.log2: _logarithm(2),
        np.log10: _logarithm(10),
        np.deg2rad: lambda x: x * (math.pi / 180),
        np.radians: np.deg2rad,
        np.rad2deg: lambda x: x * (180 / math.pi),
        np.degrees: np.rad2deg,
        np.isnan: lambda x: x != x,
        np.isinf: lambda x: abs(x) == math.inf,
        np.isfinite: lambda x: abs(x) < math.inf,
        np.isposinf: lambda x: x == math.inf,
        np.isneginf: lambda x: x == -math.inf,
        np.signbit: lambda x: np.copysign(1.0, x) < 0,
        np.sign: lambda x: np.where(x > 0, 1, np.where(x < 0, -1, x)),
        np.heaviside: lambda x, zero: np.where(lift(x) == 0, zero, np.maximum(np.sign(real(x)), 0)),
        np.fmax: lambda a, b: np.where((lift(a) < b) | (a != a), b, a),
        np.fmin: lambda a, b: np.where((lift(a) > b) | (a != a), b, a),
        np.sinc: lambda x: np.where(x == 0, 1.0, np.sin(math.pi * x) / (math.pi * x)),
        np.divmod: lambda a, b: (lift(a) // b, lift(a) % b),
    }
)


def _like(result: Tracer, *args: Any) -> Tracer:
    return Tracer(cast(result.node, promote([0, *map(operand, args)])))


@implements(np.astype)
def astype(x: Tracer, dtype: Any, copy: bool = True) -> Any:
    dtype = np.dtype(dtype)
    if dtype.kind not in "biuf" or (dtype.kind == "f" and dtype.itemsize != 8):
        refuse(f"conversion to {dtype} does not compile")
    kind = "i" if dtype.kind == "u" and dtype.itemsize < 8 else dtype.kind
    if kind == "i" and dtype.itemsize < 8 and x.dtype != bool:  # it wraps around
        limits = np.iinfo(dtype)
        return ((Tracer(cast(x.node, kind)) - limits.min) & (limits.max - limits.min)) + limits.min
    return x if kind == x.node.kind and not copy else Tracer(cast(x.node, kind))


@implements(np.where)
def where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return HANDLERS[np.nonzero](condition)
    return Tracer(ops.where(operand(condition), *map(operand, choices)))


@implements(np.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = where(condition, choice, default)
    return default


def _integer_power(base: Any, exponent: Any) -> Any:
    """Square and multiply, which unlike a power of floats keeps every digit."""
    negative = ValueError("Integers to negative integer powers are not allowed.")
    fail_unless(~np.any(exponent < 0), negative)
    bits = np.where(exponent > 63, 62 + (exponent & 1), exponent)  # beyond, only 0 and +-1 fit
    result: Any = 1
    for k in range(6):
        result, base = np.where((bits >> k) & 1, result * base, result), base * base
    return result


@implements(np.power)
def power(base: Any, exponent: Any) -> Any:
    exponent, general = operand(exponent), direct(fns.POWER)
    fixed = not (isinstance(exponent, Node) or np.ndim(exponent))
    if fixed and exponent == 0.5:
        return np.sqrt(base)
    whole = _whole(base, exponent)
    small = fixed and abs(exponent) <= _SMALL_POWER and float(exponent).is_integer()
    if not small or (whole and exponent < 0):
        return _integer_power(lift(base), lift(exponent)) if whole else general(base, exponent)
    base = _like(base, base, exponent)
    result = functools.reduce(np.multiply, [base] * abs(int(exponent)), np.ones_like(base))
    return 1 / result if exponent < 0 else result


@implements(np.fmod)
def fmod(a: Any, b: Any) -> Any:
    if not _whole(a, b):
        return direct(fns.libm("fmod"))(a, b)
    return np.sign(lift(a)) * (abs(lift(a)) % abs(lift(b)))


def _wraps(rest: Any, divisor: Any) -> Any:
    """Say where rounding a quotient down differs from rounding it to zero."""
    return (rest != 0) & ((rest < 0) != (divisor < 0))


@implements(np.remainder)
def remainder(a: Any, b: Any) -> Any:
    a, b = lift(a), lift(b)
    if _whole(a, b):
        return np.where(b == 0, 0, a - a // b * b)
    rest = np.fmod(a, b)
    return np.copysign(np.where(_wraps(rest, b), rest + b, rest), b)


@implements(np.floor_divide)
def floor_divide(a: Any, b: Any) -> Any:
    if _whole(a, b):
        return direct(ops.FLOOR_DIVIDE)(a, b)
    a, b = real(a), real(b)
    rest = np.fmod(a, b)
    return np.where(b == 0, a / b, np.copysign(np.rint((a - rest) / b) - _wraps(rest, b), a / b))


@implements(np.round, np.around)
def round_(x: Any, decimals: int = 0) -> Any:
    scale = 10.0 ** abs(decimals)
    if decimals < 0:
        return _like(np.rint(x / scale) * scale, x)
    return x.copy() if _whole(x) else np.rint(x * scale) / scale


@implements(np.clip)
def clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    x = lift(x).copy() if low is None else np.maximum(lift(x), low)
    return x if high is None else np.minimum(x, high)


@implements(np.nan_to_num)
def nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if _whole(x):
        return x.copy()
    largest = np.finfo(float).max
    ends = [largest if posinf is None else posinf, -largest if neginf is None else neginf]
    return select([x != x, x == math.inf, x == -math.inf], [nan, *ends], x)


@implements(np.isclose)
def isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    a, b = real(a), real(b)
    return ((abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b)) | (a == b)


@implements(np.logaddexp)
def logaddexp(a: Any, b: Any) -> Any:
    a, b = real(a), real(b)
    gap = np.where(a == b, 0.0, a - b)  # equal infinities have no difference
    smaller = np.exp(-abs(gap))
    share = 1 / (1 + smaller)
    first, second = np.where(gap > 0, 1.0, smaller), np.where(gap > 0, smaller, 1.0)
    value = np.maximum(a, b) + np.log1p(smaller)
    return with_partials(value, (a, first * share), (b, second * share))


@implements(np.polyval)
def polyval(coefficients: Any, x: Any) -> Any:
    return functools.reduce(
        lambda total, c: total * x + c, coefficients, np.zeros_like(lift(x) + 0)
    )
