"""Elementary functions in portable vector instructions, within 4 ulp.

LLVM would call the C library once for each lane. Each function here reduces its argument to a
short interval and evaluates a polynomial there, as in Muller, *Elementary Functions*.
"""

import math
from collections.abc import Sequence

from probkit.engine.codegen.ir import Value
from probkit.engine.codegen.scalar_calls import call_libm, mend

# Adding this rounds a float to a whole number, which is then the low bits of the sum.
_ROUND = 1.5 * 2.0**52
_ROUND_BITS = 0x4338000000000000
_ONE_BITS = 0x3FF0000000000000
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
# log 2 in two parts. The first is short, so its product with an exponent is exact.
_LN2 = (float.fromhex("0x1.62e42fee00000p-1"), float.fromhex("0x1.a39ef35793c76p-33"))
_HALF_PI = (math.pi / 2, 6.123233995736766e-17, -1.4973849048591698e-33)
_TWO_THIRDS = (2 / 3, 3.700743415417188e-17)

# Chebyshev fits (mpmath.chebyfit), which need fewer terms than Taylor series.
#: (exp(r) - 1 - r) / r**2, for |r| up to log(2) / 2.
_EXP = (
    0.5000000000000001,
    0.16666666666666669,
    0.041666666666623824,
    0.008333333333330039,
    0.0013888888917367081,
    0.00019841269863171557,
    2.4801521057868204e-05,
    2.7557268276905696e-06,
    2.7620201591031547e-07,
    2.5100472505694996e-08,
)
#: (2 atanh(s) / s - 2) / s**2 in s**2, for |s| up to 3 - 2 sqrt(2).
_ATANH = (
    0.666666666666667,
    0.3999999999989945,
    0.28571428626001427,
    0.22222211130560726,
    0.18182889433757515,
    0.15331711346672997,
    0.14616576421644387,
)
#: (sin(r) / r - 1) / r**2 in r**2, for |r| up to pi / 2.
_SIN = (
    -0.16666666666666666,
    0.008333333333333316,
    -0.00019841269841254974,
    2.7557319219163234e-06,
    -2.5052107616996182e-08,
    1.6058977312464087e-10,
    -7.643970296798572e-13,
    2.7314447669863995e-15,
)


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Sum ``coefficients[k] * x**k``, the odd and even terms side by side to halve the latency."""
    square = x * x
    sums = []
    for part in (coefficients[::2], coefficients[1::2]):
        total = x.ir.constant(part[-1], "f")
        for coefficient in part[-2::-1]:
            total = total.multiply_add(square, coefficient)
        sums.append(total)
    return sums[1].multiply_add(x, sums[0])


def _fma(a: Value, b: Value | float, c: Value) -> Value:
    return a.intrinsic("fma", b, c)


def _reduced_expm1(x: Value, low: Value | None = None) -> tuple[Value, Value, Value]:
    """Return p, a and b such that exp(x + low) = (1 + p) a b, with a and b powers of two."""
    x = (x > 710.0).select(710.0, (x < -746.0).select(-746.0, x))
    rounded = x.multiply_add(1 / math.log(2), _ROUND)
    k = rounded - _ROUND
    r = k.multiply_add(-_LN2[1], k.multiply_add(-_LN2[0], x))
    if low is not None:
        r = r + low
    p = (r * r).multiply_add(polynomial(r, _EXP), r)
    # Two factors reach the subnormals and infinity, which one exponent field cannot.
    biased = rounded.bits() - (_ROUND_BITS - 2 * 1023)
    half = biased >> 1
    return p, (half << 52).from_bits(), ((biased - half) << 52).from_bits()


def exp(x: Value, low: Value | None = None) -> Value:
    p, a, b = _reduced_expm1(x, low)
    return p.multiply_add(a, a) * b


def expm1(x: Value) -> Value:
    p, a, b = _reduced_expm1(x)
    scale = a * b
    result = (x > 700.0).select(p.multiply_add(a, a) * b, p.multiply_add(scale, scale - 1.0))
    return x.equals(0.0).select(x, result)


def tanh(x: Value) -> Value:
    e = expm1(abs(x) * -2.0)
    return (e / (e + 2.0)).intrinsic("copysign", x)


def _split(x: Value) -> tuple[Value, Value, Value]:
    """Write a positive normal number as 2**e (1 + f), near f = 0. Return e, f and e + 1023."""
    biased = (x.bits() + (_ONE_BITS - _SQRT_HALF_BITS)) >> 52
    mantissa = (x.bits() - (biased << 52) + _ONE_BITS).from_bits()
    return (biased | _ROUND_BITS).from_bits() - (_ROUND + 1023), mantissa - 1.0, biased


def _split_any(x: Value) -> tuple[Value, Value]:
    tiny = x < 2.0**-1022
    e, f, _ = _split(tiny.select(x * 2.0**54, x))
    return tiny.select(e - 54.0, e), f


def _log_from(e: Value, f: Value) -> Value:
    # log(1 + f) = 2 atanh(s) with s = f / (2 + f), and 2 s = f - s f.
    s = f / (f + 2.0)
    z = s * s
    tail = z.multiply_add(polynomial(z, _ATANH), -f)
    return e.multiply_add(_LN2[0], s.multiply_add(tail, e.multiply_add(_LN2[1], f)))


def _log_edges(x: Value, result: Value) -> Value:
    not_positive = x.equals(0.0).select(-math.inf, math.nan)
    return (x > 0.0).select((x < math.inf).select(result, x), not_positive)


def log_positive(x: Value) -> Value:
    """The logarithm of a number known to be positive, finite and normal."""
    return _log_from(*_split(x)[:2])


def log(x: Value) -> Value:
    return _log_edges(x, _log_from(*_split_any(x)))


def log1p(x: Value) -> Value:
    u = x + 1.0
    e, f, biased = _split(u)
    lost = (x - (u - 1.0)) * ((2046 - biased) << 52).from_bits()  # what the sum rounded away
    return _log_edges(u, _log_from(e, (x < 2.0**60).select(f + lost, f)))


def _add_exactly(large: Value, small: Value) -> tuple[Value, Value]:
    total = large + small
    return total, (large - total) + small


def power(x: Value, y: Value) -> Value:
    # The exponential magnifies the error of the logarithm, so that is kept as two floats.
    size = abs(x)
    e, f = _split_any(size)
    d, d_low = _add_exactly(x.ir.constant(2.0, "f"), f)
    s = f / d
    s_low = (_fma(-s, d, f) - s * d_low) / d
    z = s * s
    cube = z * s
    cube_low = _fma(z, s, -cube) + _fma(s, s, -z) * s
    third = cube * _TWO_THIRDS[0]
    third_low = _fma(cube, _TWO_THIRDS[0], -third) + cube_low * _TWO_THIRDS[0]
    tail = cube * z.multiply_add(polynomial(z, [2 / n for n in range(5, 26, 2)]), _TWO_THIRDS[1])
    head, low = _add_exactly(s + s, third)
    low = low + (tail + third_low + (s_low + s_low) / (1.0 - z))
    high, lost = _add_exactly(e * _LN2[0], head)
    high, low = _add_exactly(high, e.multiply_add(_LN2[1], low + lost))
    high = _log_edges(size, high)
    product = y * high
    result = exp(product, (abs(product) < 746.0).select(_fma(y, high, -product) + y * low, 0.0))

    whole = y.intrinsic("floor").equals(y)
    odd = whole & (y * 0.5).intrinsic("floor").differs(y * 0.5)
    result = odd.select(result.intrinsic("copysign", x), result)
    result = ((x < 0.0) & (x > -math.inf) & ~whole).select(math.nan, result)
    one = y.equals(0.0) | x.equals(1.0) | (size.equals(1.0) & abs(y).equals(math.inf))
    return one.select(1.0, result)


def sin_reduced(r: Value) -> Value:
    """The sine of an angle within a quarter turn of zero."""
    z = r * r
    return (r * z).multiply_add(polynomial(z, _SIN), r)


def _sine(x: Value, quarter_turns: int, name: str) -> Value:
    rounded = x.multiply_add(2 / math.pi, _ROUND)
    r = x
    for part in _HALF_PI:
        r = _fma(rounded - _ROUND, -part, r)
    quadrant = rounded.bits() + quarter_turns
    cosine = polynomial(r * r, [(-1) ** n / math.factorial(2 * n) for n in range(9)])
    value = (quadrant & 1).equals(0).select(sin_reduced(r), cosine)
    result = (quadrant & 2).equals(0).select(value, -value)
    return mend(result, abs(x) > 2.0**30, lambda: call_libm(name, x))


def sin(x: Value) -> Value:
    return _sine(x, 0, "sin")


def cos(x: Value) -> Value:
    return _sine(x, 1, "cos")
