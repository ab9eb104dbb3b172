"""Every family against SciPy, and against its own draws."""

import pickle

import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from probkit import distributions as d
from probkit.core import registry
from probkit.core.distribution import Distribution, MissingCapabilityError
from probkit.core.errors import ArgumentError, ArgumentTypeError, ParameterError
from probkit.core.support import Real
from tests.distributions.cases import (
    COV,
    MEAN,
    MULTIVARIATE,
    UNIVARIATE,
    P,
    assert_draws_follow,
    assert_mean,
    over,
)

U = np.array([0.001, 0.11, 0.47, 0.83, 0.999])


def density(oracle):
    return oracle.logpmf if hasattr(oracle, "logpmf") else oracle.logpdf


def test_the_table_covers_every_registered_family():
    ours = {n for n, cls in registry.distributions.items() if issubclass(cls, d.Family)}
    assert ours - {case.name for case in UNIVARIATE + MULTIVARIATE} == {"flat"}


@over(UNIVARIATE)
def test_univariate_family_agrees_with_scipy(case):
    family, oracle = case.build(), case.oracle
    x = family.quantile(U)
    if family.support.discrete:
        assert_array_equal(x, oracle.ppf(U))
        assert_array_equal(family.quantile(family.cdf(x)), x)
    else:
        assert_allclose(oracle.cdf(x), U, rtol=1e-9)
    assert_allclose(family.log_prob(x), density(oracle)(x), rtol=1e-10)
    assert_allclose(family.cdf(x), oracle.cdf(x), rtol=1e-9)
    assert_allclose(family.sf(x), oracle.sf(x), rtol=1e-9, atol=1e-15)
    assert_allclose(np.exp(family.log_cdf(x)), family.cdf(x), rtol=1e-12)
    assert_allclose(np.exp(family.log_sf(x)), family.sf(x), rtol=1e-12)
    assert_allclose([family.mean(), family.std()], [oracle.mean(), oracle.std()], rtol=1e-7)


@over(UNIVARIATE)
def test_univariate_family_at_and_beyond_its_bounds(case):
    family = case.build()
    low, high = family.support.bounds
    outside = [-np.inf, low - 1, high + 1, np.inf]
    assert_array_equal(family.log_prob(outside), -np.inf)
    assert_array_equal(family.cdf(outside), [0, 0, 1, 1])
    assert np.isnan(family.log_prob(np.nan))
    assert np.isnan(family.cdf(np.nan))
    if family.support.discrete:
        assert family.log_prob(low + 0.5) == -np.inf
        assert family.cdf(low + 0.5) == family.cdf(low)
        assert family.quantile(0) == low
    else:
        assert_allclose(family.quantile([0, 1]), [low, high], atol=1e-15)


@over(UNIVARIATE)
def test_array_parameters_broadcast(case):
    if any(map(np.ndim, case.parameters)) or case.name.startswith(("mixture", "categorical")):
        family = attrs.evolve(case.build(), shape=2)
        parts = [case.build()] * 2
    else:
        columns = [np.array([value, value * 1.1]) for value in case.parameters]
        family = attrs.evolve(case.make(*columns), shape=2)
        parts = [case.make(*(column[i] for column in columns)) for i in range(2)]
    assert family.sample(np.random.default_rng(0), (4, 3)).shape == (4, 3, 2)
    x = family.quantile(U[:, None])
    for i, part in enumerate(parts):
        assert_allclose(x[:, i], part.quantile(U))
        assert_allclose(family.log_prob(x)[:, i], part.log_prob(x[:, i]))
        assert_allclose(family.var()[i], part.var())


@over(MULTIVARIATE[:-1])
def test_multivariate_density_agrees_with_scipy(case):
    family = case.build()
    x = family.sample(np.random.default_rng(0), 4)
    assert_allclose(family.log_prob(x), [density(case.oracle)(point) for point in x], rtol=1e-10)
    assert np.isnan(family.log_prob(np.full(family.shape, np.nan)))
    assert family.log_prob(np.full(family.shape, np.inf)) == -np.inf


@over(MULTIVARIATE)
def test_multivariate_quantile_gives_the_joint_distribution(case):
    family, rng = case.build(), np.random.default_rng(0)
    x = family.quantile(rng.random((4000, *family.shape)))
    assert_draws_follow(family, x)
    assert_mean(family.log_prob(x) - family.log_prob(family.sample(rng, len(x))), 0)


@over(MULTIVARIATE)
def test_multivariate_batches(case):
    single = case.build()
    family = attrs.evolve(single, shape=(2, *single.shape))
    x = family.sample(np.random.default_rng(0))
    assert x.shape == family.support.shape == (2, *single.shape)
    assert family.support.contains(x)
    assert_allclose(family.log_prob(x), [single.log_prob(point) for point in x])


def test_batched_matrix_parameters():
    x = np.stack([MEAN, -MEAN])
    expected = [stats.multivariate_normal(None, c * COV).logpdf(MEAN) for c in (1, 2)]
    assert_allclose(d.MultivariateNormal(0, [COV, 2 * COV]).log_prob(x), expected)
    assert_allclose(d.Categorical([P, P[::-1]]).log_prob([0, 0]), np.log([0.2, 0.3]))


@over(UNIVARIATE + MULTIVARIATE)
def test_draws(case):
    family, rng = pickle.loads(pickle.dumps(case.build())), np.random.default_rng(0)
    assert_draws_follow(family, family.sample(rng, 2000 if case.name == "von_mises" else 20_000))
    one = family.sample(rng)
    assert one.shape == family.shape
    assert family.support.contains(one)


def test_lkj_is_normalised():
    # Uniform correlation matrices fill a volume of pi**2 / 2 in three dimensions.
    uniform = d.LKJ(3)
    x = uniform.sample(np.random.default_rng(0), 5000)
    assert_allclose(uniform.log_prob(x[:3]), -np.log(np.pi**2 / 2))
    assert_mean(np.exp(d.LKJ(3, 2.5).log_prob(x) - uniform.log_prob(x)), 1)
    assert uniform.log_prob(COV) == -np.inf


def test_flat_has_a_density_and_no_draws():
    assert_array_equal(d.Flat(shape=2).log_prob([-1e300, np.nan]), [0, np.nan])
    assert not d.Flat().provides("sample")


@pytest.mark.parametrize("block", [0, 2, -1, [1], [2, 0], (0, 1, 2)])
def test_normal_conditionals_are_proportional_to_the_joint(block):
    joint = d.MultivariateNormal(mean=MEAN, cov=COV)
    x, y = joint.sample(np.random.default_rng(0), 2)
    index = np.array(block)
    moved = x.copy()
    moved[index] = y[index]
    conditional = joint.conditional(block, x)
    assert conditional.shape == index.shape
    assert_allclose(
        conditional.log_prob(y[index]) - conditional.log_prob(x[index]),
        joint.log_prob(moved) - joint.log_prob(x),
    )


def test_mixture_of_vectors():
    parts = [d.Dirichlet(5 * P), d.Dirichlet([4, 1, 1])]
    mixture = d.Mixture(parts, [0.25, 0.75])
    assert mixture.support == d.Simplex(3)
    assert not mixture.provides("quantile")
    assert_draws_follow(mixture, mixture.sample(np.random.default_rng(0), 5000))
    expected = 0.25 * np.exp(parts[0].log_prob(P)) + 0.75 * np.exp(parts[1].log_prob(P))
    assert_allclose(mixture.log_prob(P), np.log(expected))


class Ramp(Distribution):
    support = d.Interval(0, 1)

    def log_prob(self, x):
        return np.log(2 * x)

    def cdf(self, x):
        return np.square(x)


def test_users_and_scipys_distributions_can_be_truncated_and_mixed():
    for ramp in (Ramp(), stats.powerlaw(2)):
        upper = d.Truncated(ramp, low=0.5)
        assert_allclose(upper.log_prob([0.4, 0.75]), [-np.inf, np.log(2)])
        assert_allclose(upper.quantile(0.5), np.sqrt(0.625))
        assert_allclose(upper.mean(), 7 / 9)
        assert_allclose(d.Mixture([ramp, d.Uniform(0, 1)]).log_prob(0.25), np.log(0.75))


def test_a_subclass_with_its_own_density_inherits_nothing_that_describes_the_parent():
    class Tilted(d.Normal):
        def log_prob(self, x):
            return super().log_prob(x) + x

    tilted = Tilted(0, 1)
    assert tilted.support == Real()
    assert not any(map(tilted.provides, ["sample", "quantile", "cdf"]))
    for method in (tilted.mean, tilted.std, lambda: tilted.log_sf(0)):
        with pytest.raises(MissingCapabilityError):
            method()
    with pytest.raises(ArgumentTypeError, match="has a cdf"):
        d.Truncated(tilted, 0)


def test_points_may_be_lists_integers_or_columns():
    import pandas as pd

    expected = stats.poisson(2).logpmf([0, 3])
    for x in ([0, 3], np.array([0, 3], np.uint8), pd.Series([0, 3], index=[7, 5], dtype="Int64")):
        assert_allclose(d.Poisson(2).log_prob(x), expected)


def test_a_family_keeps_its_own_copy_of_a_parameter():
    loc = np.zeros(2)
    family = d.Normal(loc)
    loc += 1
    assert_array_equal(family.mean(), 0)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: d.Normal(0, -1), ParameterError, "Normal's scale must be positive.*-1"),
        (lambda: d.Normal([0, np.nan]), ParameterError, "loc must be finite, not nan at index 1"),
        (lambda: d.Normal("0"), ArgumentTypeError, "loc must hold real numbers"),
        (lambda: d.Normal([0, 1], [1, 2, 3]), ParameterError, "do not broadcast"),
        (lambda: d.Normal([0, 1], shape=3), ParameterError, r"shape=\(3,\)"),
        (lambda: d.Uniform(1, 1), ParameterError, "high - low"),
        (lambda: d.Triangular(0, 2, 1), ParameterError, "high - mode"),
        (lambda: d.Gamma(2), ArgumentTypeError, "exactly one of rate= or scale="),
        (lambda: d.Exponential(rate=1, scale=1), ArgumentTypeError, "exactly one"),
        (lambda: d.Bernoulli(1.5), ParameterError, "logits="),
        (lambda: d.Binomial(2.5, 0.5), ParameterError, "whole number"),
        (lambda: d.Geometric(0), ParameterError, "can succeed"),
        (lambda: d.Categorical([0.5, 0.6]), ParameterError, "sum to 1"),
        (lambda: d.Dirichlet(1), ParameterError, "a vector"),
        (lambda: d.Dirichlet([1, 1], shape=5), ParameterError, "one whole draw"),
        (lambda: d.MultivariateNormal(0, [[2, 1], [0, 2]]), ParameterError, "cov must be a symm"),
        (lambda: d.MultivariateNormal(0, [[1, 2], [2, 1]]), ParameterError, "positive definite"),
        (lambda: d.MultivariateNormal(0, [1, 2]), ParameterError, "has shape"),
        (lambda: d.MultivariateNormal(0, 1.0), ParameterError, "has shape"),
        (lambda: d.MultivariateNormal([0, 0], COV), ParameterError, "must agree"),
        (lambda: d.MultivariateNormal(0, COV).log_prob([0]), ArgumentError, "end in"),
        (lambda: d.MultivariateNormal(0, COV).conditional(3, MEAN), ArgumentError, "below 3"),
        (lambda: d.Wishart(2, COV), ParameterError, "df - 2"),
        (lambda: d.Truncated(d.Normal(), 2, 1), ParameterError, "enclose"),
        (lambda: d.Truncated(d.Uniform(), 2), ParameterError, "enclose"),
        (lambda: d.Truncated(d.Flat(), 0), ArgumentTypeError, "has a cdf"),
        (lambda: d.Mixture([d.Normal(), d.Poisson(1)]), ParameterError, "discrete and continuous"),
        (lambda: d.Mixture([d.Normal()], [0.5, 0.5]), ParameterError, "1 components but 2"),
        (lambda: d.Mixture([0.5, 0.5], [d.Normal()] * 2), ArgumentTypeError, "a distribution"),
        (lambda: d.Normal().quantile(95), ArgumentError, "from 0 to 1"),
    ],
)
def test_bad_input_is_refused_with_its_cause(build, error, message):
    with pytest.raises(error, match=message):
        build()


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda: d.Normal().sample(10), "default_rng"),
        (lambda: d.Exponential(2), "rate= or scale="),
        (lambda: d.Gamma(2, 3), "rate= or scale="),
        (lambda: d.Normal("m", 1), "lambda m"),
        (lambda: d.Normal(d.Normal(), 1), "lambda m"),
    ],
)
def test_habits_from_other_libraries_get_advice(mistake, advice):
    with pytest.raises(TypeError, match=advice):
        mistake()
