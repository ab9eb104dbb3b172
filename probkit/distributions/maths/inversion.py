"""Quantiles and moments for families that have no formula for them."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from probkit import engine
from probkit.distributions.maths.arrays import always
from probkit.engine import Array, is_traced

_FLOAT = np.finfo(float)


def least_satisfying(
    test: Callable[[Array], Array], low: Array, high: Array, shape: tuple[int, ...], whole: bool
) -> Array:
    """Return the least number from ``low`` to ``high`` that passes a monotone test, elementwise.

    It bisects the exponent and then the digits, so it needs no bracket and ends on neighbouring
    floats, or whole numbers, within about 70 steps.
    """
    least, most = (1.0, 2.0**53) if whole else (_FLOAT.tiny, _FLOAT.max)

    def between(a: Array, b: Array) -> Array:
        near = np.maximum(np.minimum(np.abs(a), np.abs(b)), least)
        far = np.maximum(np.abs(a), np.abs(b))
        geometric = np.where(b > 0, 1.0, -1.0) * np.sqrt(near) * np.sqrt(far)
        middle = np.where(far > 4 * near, geometric, a + 0.5 * (b - a))
        middle = np.where((a < 0) & (b > 0), 0.0, middle)
        return np.floor(middle) if whole else middle

    def is_open(carry: tuple[Array, ...]) -> Array:
        a, middle, b = carry
        return (a < middle) & (middle < b)

    def halve(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        a, middle, b = carry
        passed, moving = test(middle), is_open(carry)
        a, b = np.where(moving & ~passed, middle, a), np.where(moving & passed, middle, b)
        return a, between(a, b), b

    a = np.maximum(low - 1 if whole else low, -most) + np.zeros(shape)
    b = np.minimum(high, most) + np.zeros(shape)
    return engine.while_loop(lambda c: np.any(is_open(c)), halve, (a, between(a, b), b))[2]


def moments_from_quantiles(
    inverse: Callable[[Array, bool], Array], ndim: int
) -> tuple[Array, Array]:
    """Return the mean and variance as integrals of a quantile function over (0, 1).

    The tanh-sinh rule (Takahasi and Mori 1974) copes with the singularities at both ends. It
    converges slowly where the density all but vanishes between two modes.
    """
    previous: Array = np.nan
    for step in 2.0 ** -np.arange(4, 12):
        t = np.arange(step / 2, 5.5, step).reshape(-1, *[1] * ndim)
        p = expit(-np.pi * np.sinh(t))
        weight = np.concatenate(2 * [step * np.pi * np.cosh(t) * p * (1 - p)])
        x = np.concatenate([inverse(p, False), inverse(p, True)])
        x = np.where(np.isfinite(x), x, x[0])  # where a tail underflowed, its weight is nil too
        mean = np.sum(weight * x, axis=0)
        var = np.sum(weight * np.square(x - mean), axis=0)
        if always(np.abs(var - previous) <= 1e-9 * var) or (step < 0.01 and is_traced(var)):
            break
        previous = var
    return mean, var
