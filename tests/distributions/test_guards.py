"""Bounds are recovered from guards, and never cut off any mass."""

import math

import arviz as az
import numpy as np
import pytest
from scipy import stats

import probkit as pk
from probkit.core.prepared import Prepared
from probkit.distributions.guards import adopt_bounds, read_guards

INF = np.inf
START = np.array([0.5, 0.5])
LOW, HIGH = np.array([-1.0, 0.0]), np.array([3.0, 4.0])


def prior(x):
    a, b = x
    return 0.0 if -1 < a < 3 and 0 <= b <= 4 else -INF


def split(x):
    lp = prior(x)
    if not np.isfinite(lp):
        return -INF
    ll = -x @ x
    return lp + ll if np.isfinite(ll) else -INF


def looped(x):
    for value, low, high in zip(x, LOW, HIGH):
        if value < low or value > high:
            return -1e100
    return -x @ x


def chi_squared(x):
    return INF if np.any(x < LOW) or (x > HIGH).any() else x @ x


def asserting(x):
    assert x[0] > 0
    if not 0 < x[1] < 1:
        raise ValueError(x)
    return -x @ x


def out_of_table(x):
    if x[0] > 3:
        raise ValueError("outside the table")
    return -x @ x


BOX = [-1, 0], [3, 4], False
CASES = {
    "split": (split, BOX),
    "added": (lambda x: prior(x) - x @ x, BOX),
    "looped": (looped, BOX),
    "negated": (lambda x: -0.5 * chi_squared(x), BOX),
    "where": (lambda x: np.sum(np.where((x > LOW) & (x < HIGH), -x * x, -INF)), BOX),
    "all": (lambda x: -x @ x if all(lo < v < hi for v, lo, hi in zip(x, LOW, HIGH)) else -INF, BOX),
    "scipy": (lambda x: stats.uniform.logpdf(x, LOW, HIGH - LOW).sum(), BOX),
    "solved": (
        lambda x: -x @ x if abs(x[0] - 1) < 2 and 1 < 10 ** x[1] < 1e4 else -INF,
        BOX,
    ),
    "asserting": (asserting, ([0, 0], [INF, 1], False)),
    "domain": (lambda x: math.log(x[1]) - x @ x, ([-INF, 0], [INF, INF], False)),
    "out_of_table": (out_of_table, ([-INF] * 2, [INF] * 2, True)),
    "triangle": (
        lambda x: 0.0 if min(x[0], 1) < 2 and x[1] > 0 and x.sum() < 2 else -INF,
        ([-INF, 0], [INF] * 2, True),
    ),
    "either": (lambda x: -x @ x if x[0] > 0 or x[1] > 0 else -INF, ([-INF] * 2, [INF] * 2, True)),
    "any": (lambda x: -x @ x if np.any(x > 0) else -INF, ([-INF] * 2, [INF] * 2, True)),
    "hole": (lambda x: -INF if 1 < x[0] < 2 else -x @ x, ([-INF] * 2, [INF] * 2, True)),
    "kink": (lambda x: -x @ x if x[0] < 0 else -x[0] - x[1] ** 2, ([-INF] * 2, [INF] * 2, False)),
}


@pytest.mark.parametrize("name", CASES)
def test_guards_give_bounds(name):
    function, (low, high, wall) = CASES[name]
    bounds = read_guards(Prepared(pk.Density(function, pk.Real(2)), flat=True), START)
    np.testing.assert_allclose([bounds.low, bounds.high], [low, high], atol=1e-12)
    assert bounds.wall == wall
    assert bounds.steps == (name in ("kink", "triangle", "either", "any", "hole"))


def narrowed(density, start):
    target = Prepared(density, flat=True)
    adopt_bounds(target, start, [start])
    return np.array(target.support.bounds)


def test_named_variables_keep_their_order_and_declared_supports_narrow_too():
    def log_prob(z, b, a):
        return -a - b - z @ z if a > 0.25 and b > 0.25 and np.all(z < 2) else -INF

    density = pk.Density(log_prob, {"z": pk.Real(2), "b": pk.Positive(), "a": pk.Real()})
    expected = [[-INF, -INF, 0.25, 0.25], [2, 2, INF, INF]]
    np.testing.assert_array_equal(narrowed(density, np.ones(4)), expected)


def test_a_start_outside_the_bounds_and_a_distant_bound_give_no_transform():
    assert np.isinf(narrowed(pk.Density(split, pk.Real(2)), np.array([5.0, 1.0]))).all()
    wide = pk.Density(lambda x: -x @ x if 0 < x[0] < 1e30 else -INF, pk.Real(2))
    np.testing.assert_array_equal(narrowed(wide, START), [[0, -INF], [INF, INF]])


def triangle(x):
    return 0.0 if x[0] > 0 and x[1] > 0 and x[0] + x[1] < 1 else -INF


def exponentials(x):
    return -x[0] - 3 * x[1] if min(x) > 0 else -INF


@pytest.mark.parametrize(
    ("function", "gradients", "means"),
    [(triangle, False, [1 / 3, 1 / 3]), (exponentials, True, [1, 1 / 3])],
)
def test_the_default_is_right_and_efficient_with_mass_against_a_guard(function, gradients, means):
    posterior = pk.Run(function, init=[0.2, 0.2], seed=1).advance().result().posterior
    assert pk.registry.samplers[posterior.attrs["sampler"]]().uses_gradient == gradients
    draws = posterior["x"].to_dataset()
    assert np.all(abs(draws["x"].mean(("chain", "draw")) - means) < 5 * az.mcse(draws)["x"])
    assert az.ess(draws)["x"].min() > 2000
