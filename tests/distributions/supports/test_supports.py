"""Supports map free vectors onto their sets, invertibly and with the right Jacobian."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from probkit import distributions as d
from probkit.core.errors import ArgumentError

SUPPORTS = [
    d.Positive(),
    d.Positive((2, 2)),
    d.Interval(-1, 3),
    d.Interval(2, None, 3),
    d.Interval(high=2),
    d.Interval([0, -np.inf, 1, -np.inf], [2, 3, np.inf, np.inf]),
    d.Ordered(1),
    d.Ordered(4),
    d.Ordered(3, low=2),
    d.Simplex(2),
    d.Simplex(4, batch=2),
    d.CovarianceMatrix(1),
    d.CovarianceMatrix(3, batch=2),
    d.CorrelationMatrix(2, batch=2),
    d.CorrelationMatrix(4),
]


def free_coordinates(support, x):
    """Return the elements of a point that its family's density is written over."""
    if isinstance(support, d.Simplex):
        return x[..., :-1].ravel()
    if isinstance(support, d.CovarianceMatrix | d.CorrelationMatrix):
        return x[
            ..., *np.tril_indices(support.n, -isinstance(support, d.CorrelationMatrix))
        ].ravel()
    return np.ravel(x)


@pytest.mark.parametrize("support", SUPPORTS, ids=str)
def test_constrain_is_invertible_and_reports_its_jacobian(support):
    u = np.random.default_rng(0).standard_normal(support.free_size)
    x, log_jacobian = support.constrain(u)
    assert np.shape(x) == support.shape
    assert support.contains(x)
    assert np.all((support.bounds[0] <= x) & (x <= support.bounds[1]))
    assert_allclose(support.unconstrain(x), u, atol=1e-10)

    def at(u):
        return free_coordinates(support, support.constrain(u)[0])

    jacobian = [(at(u + h) - at(u - h)) / 2e-6 for h in 1e-6 * np.eye(u.size)]
    assert_allclose(log_jacobian, np.linalg.slogdet(jacobian)[1], atol=1e-6)


@pytest.mark.parametrize(
    ("family", "mean", "var"),
    [
        (d.Gamma(3, rate=1), 3, 3),
        (d.Beta(2, 5), 2 / 7, 5 / 196),
        (d.Dirichlet([2, 5]), 2 / 7, 5 / 196),
    ],
    ids=str,
)
def test_a_density_keeps_its_mass_and_moments_through_its_transform(family, mean, var):
    x, log_jacobian = zip(*map(family.support.constrain, np.arange(-20, 20, 0.1)[:, None]))
    weight = 0.1 * np.exp(family.log_prob(x) + log_jacobian)
    first = np.reshape(x, (len(x), -1))[:, 0]
    assert_allclose([weight.sum(), weight @ first, weight @ (first - mean) ** 2], [1, mean, var])


@pytest.mark.parametrize(
    ("support", "inside", "outside"),
    [
        (d.Positive(), 0.0, -1e-300),
        (d.Interval(0, 1, 2), [0, 1], [0.5, 1.5]),
        (d.Integer(0, 3), 3, 1.5),
        (d.Integer(low=0), 1e15, -1),
        (d.Ordered(2), [-1, -1], [1, 0]),
        (d.Ordered(2, low=0), [0, 1], [-1, 1]),
        (d.Simplex(2), [0, 1], [0.5, 0.6]),
        (d.CovarianceMatrix(2), [[2, 1], [1, 2]], [[2, 1], [0, 2]]),
        (d.CorrelationMatrix(2), [[1, 0.5], [0.5, 1]], [[1, 1.5], [1.5, 1]]),
    ],
    ids=str,
)
def test_contains(support, inside, outside):
    assert support.contains(np.array(inside))
    assert not support.contains(np.array(outside))


def test_an_interval_keeps_its_precision_at_both_ends():
    assert_allclose(d.Interval(0, 1).constrain(np.array([-100.0]))[0], np.exp(-100))
    assert_allclose(d.Interval(-1, 0).constrain(np.array([100.0]))[0], -np.exp(-100))


@pytest.mark.parametrize(
    "build",
    [
        lambda: d.Interval(1, 1),
        lambda: d.Interval(np.nan, 1),
        lambda: d.Interval([0, 0], 1, 3),
        lambda: d.Integer(0.2, 0.8),
        lambda: d.Ordered(2, low=[0, 1]),
        lambda: d.Simplex(1),
    ],
)
def test_an_empty_or_misshapen_support_is_refused(build):
    with pytest.raises(ArgumentError):
        build()
