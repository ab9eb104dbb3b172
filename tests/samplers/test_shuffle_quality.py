"""A Latin hypercube's permutations look uniformly random, at every size."""

import math

import numpy as np
import pytest
from scipy import stats

from probkit import engine
from probkit.samplers.shuffle import Shuffle


def permutations(n, count):
    shuffle = Shuffle.random(n, (count,), np.random.default_rng(n))
    with engine.Session():
        rows = engine.Function(lambda i, shuffle: shuffle(i)).rows(
            n, np.arange(n), shuffle, shared=1
        )
    return rows.T.astype(np.int64)


def assert_uniform(cells, count):
    assert stats.chisquare(np.bincount(cells.ravel(), minlength=count)).pvalue > 1e-6


@pytest.mark.parametrize("n", [2, 3, 4, 5, 6])
def test_all_small_permutations_are_equally_likely(n):
    orders = permutations(n, 20_000)
    assert np.all(np.sort(orders) == np.arange(n))
    _, codes = np.unique(orders @ n ** np.arange(n), return_inverse=True)
    assert_uniform(codes, math.factorial(n))


@pytest.mark.parametrize(("n", "count"), [(9, 9000), (257, 2000), (4096, 200), (1_100_000, 2)])
def test_neighbouring_positions_and_columns_are_independent(n, count):
    orders = permutations(n, count)
    assert np.all(np.sort(orders) == np.arange(n))
    side = math.isqrt(n - 1) + 1
    for lag in (1, side):
        gaps = (orders[:, lag:] - orders[:, :-lag]) % n
        assert_uniform(gaps - 1, n - 1)
    bins = min(n, 16) if n % 16 == 0 or n < 16 else n
    cells = orders * bins // n
    assert_uniform(cells[0 : count - 1 : 2] * bins + cells[1::2], bins * bins)
