"""Incomplete gamma and beta functions, with logs that go on where the functions underflow.

That far out their continued fractions converge in a few terms, so a fixed depth is enough.
"""

import numpy as np
from scipy import special

from probkit.distributions.maths.arrays import ever
from probkit.distributions.maths.logs import (
    LOG_UNDERFLOW,
    is_large,
    log_beta_density,
    log_gamma_kernel,
    refine,
)
from probkit.engine import Array

_DEPTH = 6


def gamma_tail(a: Array, z: Array, upper: bool) -> Array:
    """Return a tail of the standard gamma distribution."""
    return special.gammaincc(a, z) if upper else special.gammainc(a, z)


def log_gamma_tail(a: Array, z: Array, upper: bool) -> Array:
    """Return the log of :func:`gamma_tail` (DLMF 8.9.1, and the even part of 8.9.2)."""
    direct = np.log(gamma_tail(a, z, upper))
    if not ever(deep := direct < LOG_UNDERFLOW):
        return direct
    rest: Array = 0.0
    for m in range(_DEPTH, 0, -1):
        if upper:
            rest = m * (a - m) / (z - a + (2 * m + 1) + rest)
        else:
            rest = -(a + (m - 1)) * z / (a + (2 * m - 1) + m * z / (a + 2 * m + rest))
    fraction = (z - a + 1 if upper else a) + rest
    return np.where(deep, refine(direct, log_gamma_kernel(a, np.log(z)) - np.log(fraction)), direct)


def log_beta_tail(
    tail: Array, a: Array, b: Array, log_p: Array, log_q: Array, upper: bool
) -> Array:
    """Return the log of ``tail``, which is a tail of Beta(a, b) at p (DLMF 8.17.22)."""
    direct = np.log(tail)
    if not ever(deep := direct < LOG_UNDERFLOW):
        return direct
    if upper:
        a, b, log_p, log_q = b, a, log_q, log_p
    p, fraction = np.exp(log_p), 1.0
    for m in range(_DEPTH, 0, -1):
        top = a + 2 * m
        fraction = 1 + m * (b - m) * p / ((top - 1) * top * fraction)
        fraction = 1 - (a + (m - 1)) * (a + b + (m - 1)) * p / ((top - 2) * (top - 1) * fraction)
    front = log_beta_density(a, b, log_p, log_q, is_large(a, b)) + log_p + log_q
    return np.where(deep, refine(direct, front - np.log(a * fraction)), direct)
