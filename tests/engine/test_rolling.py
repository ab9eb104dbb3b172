"""A Python loop over data must compile to a small graph that gives the same values."""

import math
import random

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


def volatility(x):
    variance = np.ones(150)
    for t in range(1, 150):
        variance[t] = 0.1 + x[1] ** 2 * (T[t - 1] - x[0]) ** 2 + 0.7 * variance[t - 1]
    return np.sum(np.log(variance) + (T - x[0]) ** 2 / variance)


def kalman(x):
    (drift, noise), mean, variance, total = np.exp(x[:2]), x[2], 1.0, 0.0
    for t, y in enumerate(Y):
        variance = variance + drift
        if t != 80:  # a gap in the data splits the loop in two
            gain = variance / (variance + noise)
            total -= math.log(variance + noise) + (y - mean) ** 2 / (variance + noise)
            mean, variance = mean + gain * (y - mean), variance * (1 - gain)
    return total


def two_lags(x):
    trend, errors = x[2] * T, [0.0, 0.0]
    for t, y in enumerate(Y):
        errors.append(y - trend[t] - 0.4 * np.tanh(x[0]) * errors[-1] - 0.3 * errors[-2])
    return np.sum(np.array(errors) ** 2) + errors[100] * x[1]


def hidden_states(x):
    moves, emitted = special.softmax(np.outer(x, x), axis=1), -((Y[:, None] - x) ** 2)
    forward = np.zeros((150, 3))
    for t in range(1, 150):
        forward[t] = special.logsumexp(forward[t - 1] + np.log(moves.T), axis=1) + emitted[t]
    return np.sum(forward[-1]) + np.mean(forward)


@pytest.mark.parametrize(
    ("function", "most"),
    [
        *((function, 150) for function in (summed, filled, rows, nested)),
        *((function, 400) for function in (volatility, kalman, two_lags, hidden_states)),
    ],
)
def test_a_loop_is_rolled_up(function, most):
    with engine.Session(compile=True):
        traced = engine.Function(function)
        assert len(traced.traced(POINTS[0]).graph.steps) < most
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


def random_recurrence(seed):
    """Return a loop whose lags, repeated data, gaps and side results are chosen at random."""
    choose = random.Random(seed).choice
    terms = [
        "a[-1]",
        "b[-1]",
        "a[-1]",
        "b[-2]",
        "a[-3]",
        "x[0]",
        "x[t % 3]",
        "y",
        "v[1]",
        "a[t // 2]",
    ]
    forms = [
        "np.sin({} + {})",
        "0.4 * {} - 0.3 * {}",
        "special.expit({} * {})",
        "np.maximum({}, {})",
    ]

    def term():
        return choose(forms).format(choose(terms), choose(terms[:-1]))

    source = f"""
def program(x):
    a, b, v, total = [0.0, x[1], 1.0], [x[2], 0.5], x * 1, 0.0
    for t, y in enumerate({choose(["Y", "T", "GROUPS", "np.round(Y, 1)"])}[:60]):
        if t == {choose(range(120))}:
            continue
        a.append(0.5 * a[-1] + {term()})
        b.append({term()} * np.cos({term()}))
        v = {choose(["v", "np.tanh(v[::-1] + a[-1])", "0.5 * v + y * x"])}
        total += {term()}
    return total + {choose(["a[-1]", "np.mean(np.array(b))", "b[40] * a[30]", "v @ v"])}
"""
    space = {"__name__": __name__, "np": np, "special": special, "T": T, "Y": Y, "GROUPS": GROUPS}
    exec(source, space)
    return space["program"]


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 20))]
)
def test_random_recurrences(seed):
    assert_matches_numpy(random_recurrence(seed), POINTS)
