"""Arithmetic that keeps its precision at the edges, and costs nothing where none is in reach.

Everything here takes plain and traced arrays alike. A condition made only of plain values is
settled while tracing, so the compiled code holds no branch for it.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import gammaln

from probkit import engine
from probkit.core.arguments import as_floats
from probkit.engine import Array, is_traced

LOG_2 = math.log(2)
LOG_PI = math.log(math.pi)
LOG_2PI = math.log(2 * math.pi)

#: How far a sum may be from 1, or a matrix from symmetric. Single precision passes.
TOLERANCE = 1e-6

#: The log of a probability that is about to underflow.
LOG_UNDERFLOW = -690.0

#: Beyond this, differences of log-gamma functions have lost ten digits.
LARGE = 1e5


def as_values(value: Any, name: str) -> Array:
    """Return floats like ``as_floats``, but without copying those that need no conversion."""
    kind = type(value)
    if kind is float or kind is np.float64 or kind is int:
        return np.float64(value)
    if kind is np.ndarray and value.dtype == np.float64:
        return value
    return as_floats(value, name)


def ever(condition: Array) -> bool:
    """Say whether any element of a condition may be true."""
    if type(condition) is np.bool_ or type(condition) is bool:
        return bool(condition)
    return is_traced(condition) or bool(condition.any())


def always(condition: Array) -> bool:
    """Say whether every element of a condition is known to be true."""
    if type(condition) is np.bool_ or type(condition) is bool:
        return bool(condition)
    return not is_traced(condition) and bool(condition.all())


def patch(value: Array, condition: Array, replacement: Array) -> Array:
    """Return ``value``, with ``replacement`` where the condition holds."""
    return np.where(condition, replacement, value) if ever(condition) else value


def pick(condition: Array, then: Callable[[], Array], otherwise: Callable[[], Array]) -> Array:
    """Return ``np.where(condition, then(), otherwise())``, but call only what may be chosen."""
    if always(condition):
        return then()
    return np.where(condition, then(), otherwise()) if ever(condition) else otherwise()


def take(table: Array, index: Array) -> Array:
    """Return ``table[index]``, which a plain table cannot do by itself for a traced index."""
    return engine.take_rows(table, index) if is_traced(index) else table[index]


def either(*conditions: Array) -> Array:
    """Return the elementwise "or" of conditions, without those that are known to be false."""
    result: Array = np.False_
    for condition in conditions:
        if ever(condition):
            result = condition if result is np.False_ else result | condition
    return result


def spread(value: Array, shape: tuple[int, ...]) -> Array:
    """Broadcast against ``shape``, and give a plain result of no dimensions as a scalar."""
    if shape and np.shape(value)[-len(shape) :] != shape:
        value = np.broadcast_to(value, np.broadcast_shapes(np.shape(value), shape))
        value = value if is_traced(value) else value.copy()
    return value[()] if type(value) is np.ndarray else value


def times_log(power: Array, log_base: Array) -> Array:
    """Return the log of a power, in which 0**0 is 1."""
    if ever(flat := power == 0) and ever(edge := np.isinf(log_base)):
        return power * np.where(flat & edge, 0.0, log_base)
    return power * log_base


def log1p_square(z: Array) -> Array:
    """Return log(1 + z**2), also where the square would overflow."""
    far = np.abs(z) > 1e100
    if not ever(far):
        return np.log1p(np.square(z))
    return np.log1p(np.where(far, np.abs(z), np.square(z))) * np.where(far, 2.0, 1.0)


def log1m_exp(a: Array) -> Array:
    """Return log(1 - exp(a)) for a <= 0 (Maechler 2012, "Accurately computing log(1 - exp)")."""
    return np.where(a > -LOG_2, np.log(-np.expm1(a)), np.log1p(-np.exp(a)))


def log_chances(logits: Array) -> tuple[Array, Array]:
    """Return log p and log(1 - p) from log-odds, with one exp and one log between them."""
    likely = logits > 0
    shared = np.log1p(np.exp(np.where(likely, -logits, logits)))
    return np.where(likely, 0.0, logits) - shared, np.where(likely, -logits, 0.0) - shared


def is_large(*values: Array) -> bool:
    """Say whether any plain value is so large that log-gamma terms would cancel."""
    return any(not is_traced(value) and ever(value > LARGE) for value in values)


def log_rising_excess(a: Array, k: Array) -> Array:
    """Return log(Gamma(a + k) / Gamma(a) / a**k), which tends to 0 as ``a`` grows.

    For large ``a`` it is the difference of two Stirling series (DLMF 5.11.1).
    """
    direct = gammaln(a + k) - gammaln(a) - k * np.log(a)
    if not ever(large := a > 1e4):
        return direct
    ratio = k * (1 / a)
    series = (a + k - 0.5) * np.log1p(ratio) - k - ratio / (12 * (a + k))
    return np.where(large, series, direct)


def log_gamma_kernel(a: Array, log_m: Array) -> Array:
    """Return log(m**a exp(-m) / Gamma(a)) without cancellation at large ``a``.

    This is the saddle-point form of Loader (2000), "Fast and accurate computation of binomial
    probabilities". The gamma, Poisson, beta, binomial and Dirichlet densities are made of it.
    """
    t = log_m - np.log(a)
    saddle = 0.5 * (np.log(a) - LOG_2PI) - 1 / (12 * a) - a * (np.expm1(t) - t)
    return np.where(a > 1e4, saddle, a * log_m - np.exp(log_m) - gammaln(a))


def refine(direct: Array, careful: Array) -> Array:
    """Prefer a careful formula, except on the edges, which only the direct one gets right."""
    return np.where(np.isfinite(careful), careful, direct)


def log_beta_density(a: Array, b: Array, log_p: Array, log_q: Array, large: bool) -> Array:
    """Return the log-density of Beta(a, b) at p, from log p and log(1 - p)."""
    total = a + b
    kernel = times_log(a - 1, log_p) + times_log(b - 1, log_q)
    if not large:
        return kernel + (gammaln(total) - gammaln(a) - gammaln(b))
    least, most = np.minimum(a, b), np.maximum(a, b)
    direct = kernel + (log_rising_excess(most, least) + least * np.log(most) - gammaln(least))
    log_total = np.log(total)
    parts = log_gamma_kernel(a, log_total + log_p) + log_gamma_kernel(b, log_total + log_q)
    return refine(direct, parts - log_gamma_kernel(total, log_total) - log_p - log_q)


def log_dirichlet_density(a: Array, log_x: Array, large: bool) -> Array:
    """Return the log-density of Dirichlet(a) along the last axis, from the log of the point."""
    total = np.sum(a, axis=-1)
    constant = gammaln(total) - np.sum(gammaln(a), axis=-1)
    direct = np.sum(times_log(a - 1, log_x), axis=-1) + constant
    if not large:
        return direct
    log_total = np.log(total)
    parts = np.sum(log_gamma_kernel(a, log_total[..., None] + log_x) - log_x, axis=-1)
    return refine(direct, parts - log_gamma_kernel(total, log_total))
