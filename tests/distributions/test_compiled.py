"""Families and supports compile, agree with plain NumPy, and have the right gradients."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from probkit import distributions as d
from probkit import engine
from probkit.core.errors import ParameterError
from tests.distributions.cases import (
    COV,
    MEAN,
    MULTIVARIATE,
    UNIVARIATE,
    assert_draws_follow,
    over,
    symmetric,
)
from tests.distributions.supports.test_supports import SUPPORTS

N = 4000


@pytest.fixture(autouse=True)
def must_compile():
    with engine.Session(compile=True, threads=1):
        yield


def evaluate(family, u, x):
    results = [family.quantile(u), family.log_prob(x)]
    return (*results, family.cdf(x)) if family.provides("cdf") else tuple(results)


def points(family):
    """Return uniform numbers and points, among which are some on and beyond the bounds."""
    u = np.random.default_rng(0).random((32, *family.shape))
    x = family.quantile(u) * 1.0
    if not family.shape:
        low, high = family.support.bounds
        x[:7] = [low, high, low - 1, high + 1, x[0] + 0.5, np.inf, np.nan]
    return u, x


@over(UNIVARIATE + MULTIVARIATE)
@pytest.mark.parametrize("traced", [False, True], ids=["constant", "traced"])
def test_compiled_methods_agree_with_plain_ones(case, traced):
    family = case.build()  # not used before it is traced, so its caches are still empty
    u, x = points(case.build())
    rows = np.arange(200 if case.name == "von_mises" else N) % len(u)
    parameters = [np.broadcast_to(p, (len(rows), *np.shape(p))) for p in case.parameters] * traced

    def everything(rng, u, x, *parameters):
        own = case.make(*parameters) if traced else family
        return own.sample(rng), evaluate(own, u, x)

    rng = np.random.default_rng(0)
    draws, results = engine.vmap(everything)(rng, u[rows], x[rows], *parameters)
    for compiled, plain in zip(results, evaluate(family, u, x), strict=True):
        assert compiled.dtype == plain.dtype
        assert_allclose(compiled[: len(u)], plain, rtol=1e-10, atol=1e-13)
    assert_draws_follow(family, draws)


def central_differences(function, at):
    return [(function(at + h) - function(at - h)) / 2e-6 for h in 1e-6 * np.eye(at.size)]


@over(UNIVARIATE + MULTIVARIATE)
def test_gradient_in_the_parameters_and_the_point(case):
    family = case.build()
    support, data = family.support, family.sample(np.random.default_rng(0), 3)
    pieces = [support.unconstrain(data[0]), *case.parameters]
    ends = np.cumsum([np.size(piece) for piece in pieces])

    def log_density(flat):
        u, *parameters = (
            np.reshape(flat[end - np.size(piece) : end], np.shape(piece))
            for piece, end in zip(pieces, ends)
        )
        own = case.make(*parameters)
        if support.discrete:
            return np.sum(own.log_prob(data)) + 0 * flat[0]
        x, log_jacobian = own.support.constrain(u)
        return np.sum(own.log_prob(data)) + own.log_prob(x) + log_jacobian

    at = np.concatenate([np.ravel(piece) for piece in pieces])
    value, gradient = engine.value_and_grad(log_density)(at)
    assert_allclose(value, log_density(at), rtol=1e-11)
    assert_allclose(gradient, central_differences(log_density, at), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    ("log_density", "at"),
    [
        (lambda v: d.Gamma(v[0], rate=1).log_prob(v[1]), [1.0, 2.0]),
        (lambda v: d.Binomial(5, logits=v[0]).log_prob(1), [0.0]),
        (lambda v: d.StudentT(np.exp(v[0]), v[1]).log_prob(0.0), [40.0, 0.0]),
        (lambda v: d.NegativeBinomial(np.exp(v[0]), mean=v[1]).log_prob(3), [40.0, 2.0]),
        (lambda v: d.Truncated(d.Normal(v[0], v[1]), 50, 51).log_prob(50.5), [0.0, 1.0]),
        (lambda v: d.Mixture([d.Uniform(), d.Gamma(v[0], rate=1)]).log_prob(2.0), [3.0]),
        (lambda v: d.Mixture([d.Normal(), d.LogNormal(v[0])]).log_prob(-1.0), [3.0]),
    ],
)
def test_gradient_at_special_values(log_density, at):
    gradient = engine.value_and_grad(log_density)(at)[1]
    expected = central_differences(log_density, np.array(at))
    assert_allclose(gradient, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("support", SUPPORTS, ids=str)
def test_supports_compile(support):
    def round_trip(u):
        x, log_jacobian = support.constrain(u)
        return x, log_jacobian, support.contains(x), support.unconstrain(x)

    u = np.random.default_rng(0).standard_normal((3, support.free_size))
    for compiled, plain in zip(engine.vmap(round_trip)(u), round_trip(u[2])):
        assert_allclose(compiled[2], plain, atol=1e-12)


def test_normal_conditional_of_a_traced_coordinate():
    joint = d.MultivariateNormal(MEAN, COV)
    x = joint.sample(np.random.default_rng(0), 3)

    def moments(i, x):
        one, two = joint.conditional(i, x), joint.conditional([0, 2], x)
        return np.stack([one.mean(), one.std(), *two.mean()])

    expected = [moments(i, x[i]) for i in range(3)]
    assert_allclose(engine.vmap(moments)(np.arange(3), x), expected)


@pytest.mark.parametrize(
    ("make", "x"),
    [
        (lambda bad: d.Normal(0, bad), 1.0),
        (lambda bad: d.Weibull(bad, bad), 1.0),
        (lambda bad: d.Gamma(bad, rate=1), 1.0),
        (lambda bad: d.Exponential(scale=bad), 1.0),
        (lambda bad: d.Beta(bad, 2), 0.5),
        (lambda bad: d.Uniform(0, bad), -0.25),
        (lambda bad: d.Bernoulli(bad), 0),
        (lambda bad: d.Poisson(bad), 0),
        (lambda bad: d.Categorical([bad, 0.25, 0.75 - bad]), 1),
        (lambda bad: d.Truncated(d.Normal(0, bad), 0), 1.0),
        (lambda bad: d.Mixture([d.Normal(), d.Gamma(bad, rate=1)]), 1.0),
        (lambda bad: d.MultivariateNormal(0, symmetric(COV * bad)), MEAN),
    ],
)
def test_a_traced_parameter_out_of_range_gives_no_density_and_no_draw(make, x):
    bad = np.array([0.5, -0.5])
    assert not engine.vmap(lambda bad: make(bad).log_prob(x))(bad)[1] > -np.inf
    with pytest.raises(ParameterError, match="must be"):
        engine.vmap(lambda rng, bad: make(bad).sample(rng))(np.random.default_rng(0), bad)
