"""Systematic resampling: each draw is copied within one of its expected number of times."""

from collections.abc import Iterator

import numpy as np

from probkit.engine import Array, Rng

#: Weights are taken so many at a time, which stay in the cache.
BLOCK = 2**15


def _blocks(log_weight: Array, shift: float) -> Iterator[tuple[int, Array]]:
    for start in range(0, len(log_weight), BLOCK):
        yield start, np.exp(log_weight[start : start + BLOCK] - shift)


def weight_sums(log_weight: Array) -> tuple[float, float, float]:
    """Return the largest log weight, and relative to it the sums of weights and their squares."""
    top, total, squares = log_weight.max(), 0.0, 0.0
    for _, w in _blocks(log_weight, top) if np.isfinite(top) else ():
        total, squares = total + w.sum(), squares + np.einsum("i,i", w, w)
    return top, total, squares


def systematic_blocks(log_weight: Array, log_total: float, n: int, u: float) -> Iterator[Array]:
    """Yield ``n`` indices in order, some at a time, given the weights' sum and a uniform ``u``."""
    level, filled = u, 0
    for start, expected in _blocks(log_weight, log_total - np.log(n)):
        expected[0] += level
        ends = np.cumsum(expected, out=expected).astype(np.int64)  # draw i is copied up to ends[i]
        level, end = expected[-1], min(int(ends[-1]), n)
        skips = np.bincount(ends - filled)
        skips[0] += start
        yield np.cumsum(skips[: end - filled])
        filled = end
    if filled < n:  # rounding has left the last position open
        yield np.full(n - filled, np.argmax(log_weight))


def systematic(log_weight: Array, n: int, rng: Rng) -> Array:
    """Return ``n`` indices in order."""
    top, total, _ = weight_sums(log_weight)
    return np.concatenate([*systematic_blocks(log_weight, top + np.log(total), n, rng.random())])
