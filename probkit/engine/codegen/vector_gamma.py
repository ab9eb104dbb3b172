"""The log-gamma and digamma functions in vector instructions: likelihoods need them per row.

A small argument is shifted up by the recurrence, and Stirling's series does the rest (DLMF 5.5.1,
5.11.1, 5.11.2). The error is under 1e-14 of the larger of 1 and the result. Arguments that are not
positive, or are extreme, go to SciPy.
"""

import functools
import math

from probkit.engine.codegen.ir import Value
from probkit.engine.codegen.scalar_calls import call_scipy, mend
from probkit.engine.codegen.vector_math import log_positive, polynomial

_SHIFT = 8.0
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
#: x (x + 1) ... (x + 7) is the product of q + c over these c, where q = x (x + 7).
_PAIRS = (6.0, 10.0, 12.0)


def _shifted(x: Value) -> tuple[Value, Value, Value]:
    """Return whether x is small, the argument for the series, and q."""
    small = x < _SHIFT
    return small, small.select(x + _SHIFT, x), x * (x + 7.0)


def _outside_by_scipy(name: str, x: Value, result: Value) -> Value:
    ordinary = (x > 1e-300) & (x < 1e300)
    return mend(result, ~ordinary, functools.partial(call_scipy, name, x))


def gammaln(x: Value) -> Value:
    small, z, q = _shifted(x)
    rising = q * (q + _PAIRS[0]) * ((q + _PAIRS[1]) * (q + _PAIRS[2]))
    w = 1.0 / z
    series = [b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, 1)]
    rest = w.multiply_add(polynomial(w * w, series), math.log(math.tau) / 2 - 0.5)
    result = (z - 0.5).multiply_add(log_positive(z) - 1.0, rest)
    result = result - log_positive(small.select(rising, 1.0))
    return _outside_by_scipy("gammaln", x, (x.equals(1.0) | x.equals(2.0)).select(0.0, result))


def psi(x: Value) -> Value:
    small, z, q = _shifted(x)
    product, slope = q, x.ir.constant(1.0, "f")
    for c in _PAIRS:
        product, slope = product * (q + c), slope.multiply_add(q + c, product)
    w = 1.0 / z
    series = w.multiply_add(
        polynomial(w * w, [b / (2 * k) for k, b in enumerate(_BERNOULLI, 1)]), 0.5
    )
    result = log_positive(z) - w * series - small.select(slope * (x + x + 7.0) / product, 0.0)
    return _outside_by_scipy("psi", x, result)
