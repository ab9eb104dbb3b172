"""Systematic resampling gives each draw its due, across the edges of blocks too."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from probkit.core.resampling import BLOCK, systematic, systematic_blocks


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    size=st.sampled_from([1, 2, 50, BLOCK, 2 * BLOCK + 3]),
    n=st.sampled_from([1, 7, 1000, 3 * BLOCK]),
    spread=st.sampled_from([0.0, 1.0, 300.0]),
    dead=st.sampled_from([0.0, 0.9]),
    seed=st.integers(0, 2**32),
)
def test_each_draw_is_copied_within_one_of_its_expected_count(size, n, spread, dead, seed):
    rng = np.random.default_rng(seed)
    log_weight = 1e4 + spread * rng.standard_normal(size)
    log_weight[1:][rng.random(size - 1) < dead] = -np.inf
    index = systematic(log_weight, n, rng)
    assert len(index) == n
    assert np.all(np.diff(index) >= 0)
    assert np.all(log_weight[index] > -np.inf)
    counts = np.bincount(index, minlength=size)
    assert np.max(abs(counts - n * special.softmax(log_weight))) < 1 + 1e-6


@pytest.mark.parametrize("u", [0.0, 1 - 2.0**-53])
def test_rounding_neither_drops_nor_adds_a_draw(u):
    for size in range(1, 60):
        log_weight = np.append(np.zeros(size), -np.inf)
        index = np.concatenate([*systematic_blocks(log_weight, np.log(size), size, u)])
        assert len(index) == size
        assert index.max() < size
