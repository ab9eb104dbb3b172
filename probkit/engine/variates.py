"""Exact draws of one number from the distributions whose algorithms loop, for traced code.

Each function takes scalars that are in range. Every lane runs every loop, so a loop that does not
apply to a lane starts out finished.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from probkit.engine.loops import while_loop
from probkit.engine.rows import take_rows
from probkit.engine.tree import is_traced

#: Below this mean, a count is found by walking up its distribution function.
_SMALL_MEAN = 10.0

_STIRLING_ERRORS = np.array(
    [
        math.lgamma(z) - (z - 0.5) * math.log(z) + z - 0.5 * math.log(2 * math.pi)
        for z in range(1, 33)
    ]
)


def _until_accepted(attempt: Callable[[], tuple[Any, Any]], needed: Any = True) -> Any:
    """Repeat ``value, accepted = attempt()`` and return the accepted value, or 0 if not needed."""
    start = (0.0, np.logical_not(needed))
    return while_loop(lambda last: np.logical_not(last[1]), lambda _: attempt(), start)[0]


def gamma(rng: Any, a: Any) -> Any:
    """Draw a standard gamma variate whose shape is at least 1.

    Marsaglia and Tsang (2000), "A simple method for generating gamma variables".
    """
    d = a - 1 / 3
    c = 1 / np.sqrt(9 * d)

    def attempt() -> tuple[Any, Any]:
        z = rng.standard_normal()
        t = c * z
        excess = t * (3 + t * (3 + t))  # (1 + t)**3 - 1, which must not round away at a large shape
        margin = 0.5 * z * z + d * (3 * np.log1p(t) - excess) + rng.standard_exponential()
        return d * (1 + t) ** 3, ~((t <= -1) | (margin <= 0))  # a NaN shape ends the loop

    return _until_accepted(attempt)


def _log_poisson(k: Any, mean: Any) -> Any:
    """Return the Poisson log-probability of ``k``, up to a term in the mean alone.

    The saddle-point form (Loader 2000) keeps its precision at any mean.
    """
    z = k + 1
    r = 1 / z
    series = r * (1 / 12 - r * r * (1 / 360 - r * r * (1 / 1260 - r * r * (1 / 1680))))
    tabled = take_rows(_STIRLING_ERRORS, np.where((k > 0) & (k < 32), k, 0.0).astype(np.int64))
    gap = (mean - z) * r
    return 0.5 * np.log(z) - z * (gap - np.log1p(gap)) - np.where(k < 32, tabled, series)


def _walk(rng: Any, needed: Any, first: Any, ratio: Callable[[Any], Any]) -> Any:
    """Invert a distribution function from 0 up, given P(0) and ``ratio(k)`` = P(k) / P(k - 1)."""

    def step(carry: tuple[Any, Any, Any]) -> tuple[Any, Any, Any]:
        k, mass, u = carry
        return k + 1, mass * ratio(k + 1), u - mass

    def beyond(carry: tuple[Any, Any, Any]) -> Any:
        _, mass, u = carry
        return (u >= mass) & (mass > 1e-18)  # rounding can leave u above the total

    return while_loop(beyond, step, (0.0, first, np.where(needed, rng.random(), -1.0)))[0]


def _by_size(mean: Any, small: Callable[[Any], Any], large: Callable[[Any], Any]) -> Any:
    is_small = mean < _SMALL_MEAN
    if not is_traced(is_small):
        return small(True) if is_small else large(True)
    return np.where(is_small, small(is_small), large(~is_small & (mean < np.inf)))


def poisson(rng: Any, mean: Any) -> Any:
    """Draw by inversion, or for a large mean by algorithm PTRS.

    Hoermann (1993), "The transformed rejection method for generating Poisson random variables".
    """

    def reject(needed: Any) -> Any:
        b = 0.931 + 2.53 * np.sqrt(mean)
        a = -0.059 + 0.02483 * b
        height = (1.1239 + 1.1328 / (b - 3.4)) * mean * math.sqrt(2 * math.pi)
        whole = np.floor(mean)

        def attempt() -> tuple[Any, Any]:
            u, v = rng.random() - 0.5, rng.random()
            r = 1 / (0.5 - np.abs(u))
            k = whole + np.floor((2 * a * r + b) * u + (mean - whole + 0.43))
            return k, (k >= 0) & (np.log(v * height / (a * r * r + b)) <= _log_poisson(k, mean))

        return _until_accepted(attempt, needed)

    return _by_size(
        mean, lambda needed: _walk(rng, needed, np.exp(-mean), lambda k: mean / k), reject
    )


def binomial(rng: Any, n: Any, p: Any) -> Any:
    """Draw the rarer outcome's count by inversion, or for a large mean by algorithm BTRS.

    Hoermann (1993), "The generation of binomial random variates".
    """
    rare = np.minimum(p, 1 - p)
    mean = n * rare

    def walk(needed: Any) -> Any:
        odds = rare / (1 - rare)
        count = _walk(rng, needed, np.exp(n * np.log1p(-rare)), lambda k: odds * (n + 1 - k) / k)
        return np.minimum(count, n)

    def log_mass(k: Any) -> Any:
        return _log_poisson(k, mean) + _log_poisson(n - k, n - mean)

    def reject(needed: Any) -> Any:
        sd = np.sqrt(mean * (1 - rare))
        b = 1.15 + 2.53 * sd
        a = -0.0873 + 0.0248 * b + 0.01 * rare
        height = (2.83 + 5.1 / b) * sd
        whole, peak = np.floor(mean), log_mass(np.floor((n + 1) * rare))

        def attempt() -> tuple[Any, Any]:
            u, v = rng.random() - 0.5, rng.random()
            r = 1 / (0.5 - np.abs(u))
            k = whole + np.floor((2 * a * r + b) * u + (mean - whole + 0.5))
            under = np.log(v * height / (a * r * r + b)) <= log_mass(k) - peak
            return k, (k >= 0) & (k <= n) & under

        return _until_accepted(attempt, needed)

    count = _by_size(mean, walk, reject)
    return np.where(p > 0.5, n - count, count)


def vonmises(rng: Any, mu: Any, kappa: Any) -> Any:
    """Draw an angle from -pi to pi by rejection from a wrapped Cauchy distribution.

    Best and Fisher (1979), "Efficient simulation of the von Mises distribution", rewritten in
    half-angles and w = 1 / r, so that nothing cancels at any ``kappa``.
    """
    root = np.hypot(1.0, 2 * kappa)
    w, rest = 2 * kappa / (1 + root), (1 + 1 / (root + 2 * kappa)) / (1 + root)  # w and 1 - w

    def attempt() -> tuple[Any, Any]:
        half = np.pi * (rng.random() - 0.5)
        c = 1 / (rest + 2 * w * np.square(np.cos(half)))
        return half, rng.random() < c * np.exp(1 - c)

    half = _until_accepted(attempt, w >= 0)
    angle = mu + 2 * np.arctan(np.sqrt(rest / (1 + w)) * np.tan(half))
    return angle - 2 * np.pi * np.rint(angle * (0.5 / np.pi))
