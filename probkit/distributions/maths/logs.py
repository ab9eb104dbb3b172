"""Logs of powers, sums and gamma functions that keep their precision at the edges."""

import math

import numpy as np
from scipy.special import gammaln

from probkit.distributions.maths.arrays import ever
from probkit.engine import Array, is_traced

LOG_2 = math.log(2)
LOG_PI = math.log(math.pi)
LOG_2PI = math.log(2 * math.pi)

#: The log of a probability that is about to underflow.
LOG_UNDERFLOW = -690.0

#: Beyond this, differences of log-gamma functions have lost ten digits.
LARGE = 1e5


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
