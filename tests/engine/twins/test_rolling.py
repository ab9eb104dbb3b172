"""A Python loop over data must compile to a small graph that gives the same values."""

import math

import numpy as np
import pytest
from scipy import special

from probkit import engine
from tests.engine.helpers import assert_matches_numpy, compiled

RNG = np.random.default_rng(0)
T, Y = RNG.normal(size=(2, 150))
T[:20] = RNG.integers(0, 3, 20)  # these simplify, so their terms have other forms
GROUPS = RNG.integers(0, 3, 150)
POINTS = RNG.normal(size=(5, 3))


def summed(x):
    total = x[2]
    for t, y, group in zip(T, Y, GROUPS):
        total -= (y - x[0] * t - x[group]) ** 2 - math.log(1 + math.exp(x[1] * t))
    return total


def filled(x):
    out = np.ones(160)
    for i in reversed(range(150)):
        out[i] = special.expit(x[0] * T[i]) if Y[i] > 0 else x[1] + T[i]
    return out @ np.arange(160)


def rows(x):
    out = np.zeros((150, 2))
    for i, t in enumerate(T):
        out[i] = np.array([np.linalg.norm(x - t), t]) * np.sum(np.sin(x[::-1] * Y[i])[:2])
    return np.sum(out * np.arange(300).reshape(150, 2))


def nested(x):
    curve = np.array([sum(np.cos(x[0] * t + y) for y in Y[:10]) for t in T[20:]])
    return sum(curve[i] * x[i % 3] for i in range(130))


@pytest.mark.parametrize("function", [summed, filled, rows, nested])
def test_a_loop_is_rolled_up(function):
    with engine.Session(compile=True):
        traced = engine.Function(function)
        assert len(traced.traced(POINTS[0]).graph.steps) < 150
    assert_matches_numpy(traced, POINTS)
    _, gradients = compiled(engine.value_and_grad(traced), POINTS[:1])
    differences = [
        (function(POINTS[0] + h) - function(POINTS[0] - h)) / 2e-6 for h in 1e-6 * np.eye(3)
    ]
    np.testing.assert_allclose(gradients[0], differences, rtol=1e-6)


def test_an_error_in_one_term_is_still_raised():
    def logs(x):
        return sum(math.log(x - t) for t in T)

    assert_matches_numpy(logs, [T.max() + 0.01])
    with pytest.raises(ValueError, match=r"domain|positive"):
        compiled(logs, [T.max() - 0.01])
