"""The derivative of each elementwise primitive.

A rule takes the result's cotangent ``g``, the result ``y`` and the arguments, and returns one
argument's cotangent. There is one for each argument; None stands for zero.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import special

from probkit.engine.graph import Primitive
from probkit.engine.primitives import arithmetic as ops
from probkit.engine.primitives import functions as fns

Rule = Callable[..., Any]

_ROOT_PI, _ROOT_TAU = math.sqrt(math.pi), math.sqrt(math.tau)


def _over(x: Any, root: Any) -> Any:
    """Divide by a root, but give its cusp a slope of 0, as a point's distance from itself needs."""
    return np.where(root == 0, 0.0, x / root)


def _trigamma(x: Any) -> Any:
    """Shift up by the recurrence, then sum the asymptotic series (DLMF 5.15.5, 5.15.6, 5.15.8)."""
    z = np.where(x < 0, 1 - x, x)
    w = 1 / (z + 10)
    series = np.polyval([-691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6], w * w)
    total = sum((z + k) ** -2 for k in range(10)) + w * (1 + w * (0.5 + w * series))
    return np.where(x < 0, (math.pi / np.sin(math.pi * x)) ** 2 - total, total)


def _numerical(function: Any, position: int) -> Rule:
    """A central difference, for a positive shape parameter in which there is no closed form."""

    def rule(g: Any, y: Any, *args: Any) -> Any:
        step = 1e-5 * np.minimum(args[position], np.sqrt(args[position]))
        up, down = (
            [*args[:position], args[position] + h, *args[position + 1 :]] for h in (step, -step)
        )
        return g * (function(*up) - function(*down)) / (2 * step)

    return rule


def _gamma_density(a: Any, x: Any) -> Any:
    return np.exp(special.xlogy(a - 1, x) - x - special.gammaln(a))


def _beta_density(a: Any, b: Any, x: Any) -> Any:
    return np.exp(special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b))


def _t_density(df: Any, t: Any) -> Any:
    return np.exp(-(df + 1) / 2 * np.log1p(t * t / df) - special.betaln(0.5, df / 2)) / np.sqrt(df)


def _log_beta_slope(own: Any, other: Any) -> Any:
    return special.psi(own) - special.psi(own + other)


_CORE: dict[Primitive, Sequence[Rule | None]] = {
    ops.ADD: [lambda g, y, a, b: g, lambda g, y, a, b: g],
    ops.SUBTRACT: [lambda g, y, a, b: g, lambda g, y, a, b: -g],
    ops.MULTIPLY: [lambda g, y, a, b: g * b, lambda g, y, a, b: g * a],
    ops.DIVIDE: [lambda g, y, a, b: g / b, lambda g, y, a, b: -(g / b * y)],
    ops.NEGATE: [lambda g, y, x: -g],
    ops.ABSOLUTE: [lambda g, y, x: np.where(x < 0, -g, g)],
    ops.MAXIMUM: [
        lambda g, y, a, b: np.where(a > b, g, 0),
        lambda g, y, a, b: np.where(a > b, 0, g),
    ],
    ops.MINIMUM: [
        lambda g, y, a, b: np.where(a < b, g, 0),
        lambda g, y, a, b: np.where(a < b, 0, g),
    ],
    ops.WHERE: [
        None,
        lambda g, y, c, a, b: np.where(c, g, 0),
        lambda g, y, c, a, b: np.where(c, 0, g),
    ],
    fns.SQRT: [lambda g, y, x: _over(0.5 * g, y)],
    fns.COPYSIGN: [lambda g, y, a, b: np.where(y == a, g, -g), None],
    fns.EXP: [lambda g, y, x: g * y],
    fns.EXPM1: [lambda g, y, x: g * np.exp(x)],
    fns.LOG: [lambda g, y, x: np.where(g == 0, 0.0, g / x)],  # as in exp(log(0))
    fns.LOG1P: [lambda g, y, x: g / (1 + x)],
    fns.SIN: [lambda g, y, x: g * np.cos(x)],
    fns.COS: [lambda g, y, x: -g * np.sin(x)],
    fns.TANH: [lambda g, y, x: g * (1 - y * y)],
    fns.POWER: [
        lambda g, y, a, b: g * np.where((b == 0) | ((a == 0) & (b < 1)), 0, b * a ** (b - 1)),
        lambda g, y, a, b: g * np.where(y == 0, 0, y * np.log(a)),
    ],
    **{op: [None] for op in (fns.FLOOR, fns.CEIL, fns.TRUNC, fns.RINT)},
}
_LIBM: dict[str, Sequence[Rule | None]] = {
    "tan": [lambda g, y, x: g * (1 + y * y)],
    "asin": [lambda g, y, x: g / np.sqrt(1 - x * x)],
    "acos": [lambda g, y, x: -g / np.sqrt(1 - x * x)],
    "atan": [lambda g, y, x: g / (1 + x * x)],
    "atan2": [
        lambda g, y, a, b: g * b / (a * a + b * b),
        lambda g, y, a, b: -g * a / (a * a + b * b),
    ],
    "sinh": [lambda g, y, x: g * np.cosh(x)],
    "cosh": [lambda g, y, x: g * np.sinh(x)],
    "asinh": [lambda g, y, x: g / np.sqrt(x * x + 1)],
    "acosh": [lambda g, y, x: g / np.sqrt(x * x - 1)],
    "atanh": [lambda g, y, x: g / (1 - x * x)],
    "cbrt": [lambda g, y, x: g / (3 * y * y)],
    "hypot": [lambda g, y, a, b: _over(g * a, y), lambda g, y, a, b: _over(g * b, y)],
    "fmod": [lambda g, y, a, b: g, lambda g, y, a, b: -g * np.trunc(a / b)],
    "nextafter": [lambda g, y, a, b: g, None],
}
_SPECIAL: dict[str, Sequence[Rule | None]] = {
    "gammaln": [lambda g, y, x: g * special.psi(x)],
    "loggamma": [lambda g, y, x: g * special.psi(x)],
    "gamma": [lambda g, y, x: g * y * special.psi(x)],
    "rgamma": [lambda g, y, x: -g * y * special.psi(x)],
    "psi": [lambda g, y, x: g * _trigamma(x)],
    "betaln": [
        lambda g, y, a, b: g * _log_beta_slope(a, b),
        lambda g, y, a, b: g * _log_beta_slope(b, a),
    ],
    "beta": [
        lambda g, y, a, b: g * y * _log_beta_slope(a, b),
        lambda g, y, a, b: g * y * _log_beta_slope(b, a),
    ],
    "erf": [lambda g, y, x: g * (2 / _ROOT_PI) * np.exp(-x * x)],
    "erfc": [lambda g, y, x: g * (-2 / _ROOT_PI) * np.exp(-x * x)],
    "erfcx": [lambda g, y, x: g * (2 * x * y - 2 / _ROOT_PI)],
    "erfinv": [lambda g, y, x: g * (_ROOT_PI / 2) * np.exp(y * y)],
    "erfcinv": [lambda g, y, x: g * (-_ROOT_PI / 2) * np.exp(y * y)],
    "ndtr": [lambda g, y, x: g * np.exp(-0.5 * x * x) / _ROOT_TAU],
    "log_ndtr": [lambda g, y, x: g * (2 / _ROOT_TAU) / special.erfcx(-x / math.sqrt(2))],
    "ndtri": [lambda g, y, x: g * _ROOT_TAU * np.exp(0.5 * y * y)],
    "ndtri_exp": [lambda g, y, x: g * _ROOT_TAU * np.exp(0.5 * y * y + x)],
    "i0": [lambda g, y, x: g * special.i1(x)],
    "i1": [lambda g, y, x: g * np.where(x == 0, 0.5, special.i0(x) - y / x)],
    "i0e": [lambda g, y, x: g * (special.i1e(x) - np.sign(x) * y)],
    "i1e": [lambda g, y, x: g * np.where(x == 0, 0.5, special.i0e(x) - y * (np.sign(x) + 1 / x))],
    "j0": [lambda g, y, x: -g * special.j1(x)],
    "j1": [lambda g, y, x: g * np.where(x == 0, 0.5, special.j0(x) - y / x)],
    "k0": [lambda g, y, x: -g * special.k1(x)],
    "k1": [lambda g, y, x: -g * (special.k0(x) + y / x)],
    "exp1": [lambda g, y, x: -g * np.exp(-x) / x],
    "expi": [lambda g, y, x: g * np.exp(x) / x],
    "gammainc": [_numerical(special.gammainc, 0), lambda g, y, a, x: g * _gamma_density(a, x)],
    "gammaincc": [_numerical(special.gammaincc, 0), lambda g, y, a, x: -g * _gamma_density(a, x)],
    "betainc": [
        _numerical(special.betainc, 0),
        _numerical(special.betainc, 1),
        lambda g, y, a, b, x: g * _beta_density(a, b, x),
    ],
    "betaincc": [
        _numerical(special.betaincc, 0),
        _numerical(special.betaincc, 1),
        lambda g, y, a, b, x: -g * _beta_density(a, b, x),
    ],
    "stdtr": [_numerical(special.stdtr, 0), lambda g, y, df, t: g * _t_density(df, t)],
}

#: The functions that level off, so that an infinite argument has a finite value and no slope.
LEVELLING = {fns.EXP, fns.EXPM1, fns.TANH, fns.PARTIALS, fns.libm("atan")}
LEVELLING |= {fns.special(n) for n in ("erf", "erfc", "ndtr", "log_ndtr")}

RULES: dict[Any, Sequence[Rule | None]] = {
    **_CORE,
    **{fns.libm(name): rules for name, rules in _LIBM.items()},
    **{fns.special(name): rules for name, rules in _SPECIAL.items()},
}
