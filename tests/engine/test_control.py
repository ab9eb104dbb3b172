"""Loops, conditions and counters mean the same compiled as in Python."""

import numpy as np

from probkit import engine
from tests.engine.helpers import assert_matches_numpy

POINTS = np.random.default_rng(0).normal(size=(24, 5))


def test_a_for_loop_takes_a_count_that_differs_between_rows():
    assert_matches_numpy(lambda n: engine.for_loop(n, lambda i, t: 2 * t + i, 1), np.arange(-1, 9))


def test_a_gradient_alone_still_counts_under_a_guard_that_it_does_not_need():
    def counted(x):
        engine.tally("calls")
        return x * x

    def guarded(x):
        return engine.only_if(np.log1p(x * x) > -np.inf, lambda: counted(x), 0.0)

    with engine.Session(compile=True) as session:
        gradients = engine.vmap(engine.grad(guarded))(POINTS[:, 0])
    np.testing.assert_array_equal(gradients, 2 * POINTS[:, 0])
    assert session.counts["calls"] == len(POINTS)
