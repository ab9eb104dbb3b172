"""Gibbs sampling from exact conditionals gives known answers, and refuses wrong conditionals."""

import numpy as np
import pytest
from scipy import stats

import probkit as pk
from tests.engines import assert_covariance, assert_mean, assert_moments, values

MEAN, COV = np.array([0.0, 1.0]), np.array([[1, -0.8], [-0.8, 1.5]])
START = {"x1": -3.5, "x2": 3.0}
SIZES = [{"draws": 20_000, "compile": True}, {"draws": 1500, "chains": 2, "compile": False}]
both_engines = pytest.mark.parametrize("size", SIZES, ids=["compiled", "python"])


def bivariate(sd1=0.757188, sd2=0.927362, normal=pk.Normal):
    return pk.Conditionals(
        x1=lambda x2: normal(-0.8 / 1.5 * (x2 - 1), sd1), x2=lambda x1: normal(1 - 0.8 * x1, sd2)
    )


def pairs(idata):
    return np.stack([values(idata, "x1"), values(idata, "x2")], axis=-1)


@both_engines
def test_bivariate_normal(size):
    x = pairs(pk.Gibbs().sample(bivariate(), init=START, warmup=20, seed=1, **size))
    assert_covariance(x, MEAN, COV)
    assert_mean(x[:, 1:, 0] * x[:, :-1, 0], 0.64 / 1.5)


@pytest.mark.parametrize("scan", ["systematic", "random"])
@pytest.mark.parametrize("size", [1, 2, 3, 12])
def test_a_normal_knows_its_conditionals_in_any_dimension(size, scan):
    cov = 0.5 ** abs(np.subtract.outer(np.arange(size), np.arange(size)))
    cov = np.array([[1, 0.5, 0.3], [0.5, 1, 0.4], [0.3, 0.4, 1]]) if size == 3 else cov
    target = pk.MultivariateNormal(np.arange(size), cov)
    idata = pk.Gibbs(scan=scan).sample(target, draws=4000, seed=1, compile=True)
    assert_covariance(values(idata), np.arange(size), cov)
    np.testing.assert_allclose(idata.sample_stats["lp"], target.log_prob(values(idata)))


def test_random_scan_over_named_blocks():
    assert_covariance(pairs(pk.Gibbs(scan="random").sample(bivariate(), draws=9000)), MEAN, COV)


def test_scipy_conditionals():
    idata = pk.sample(bivariate(normal=stats.norm), init=START, chains=2, warmup=9, draws=9, seed=1)
    assert np.all(abs(pairs(idata) - MEAN) < 6)


def test_integer_and_vector_variables():
    target = pk.Conditionals(
        k=lambda p: pk.Binomial(16, p), p=lambda k: pk.Beta(k + 2, 16 - k + 4)
    )  # Casella and George (1992), example 1
    idata = pk.sample(target, init={"k": [3, 4], "p": [0.5, 0.5]}, draws=5000, seed=1, compile=True)
    assert values(idata, "k").dtype.kind == "i"
    assert_mean(values(idata, "k"), [16 / 3] * 2)
    assert_moments(values(idata, "p"), 1 / 3, stats.beta(2, 4).std())


@pytest.mark.parametrize("seed", range(10))
def test_variances_given_as_standard_deviations_are_refused(seed):
    with pytest.raises(ValueError, match=r"'x1' and 'x2' fit no joint.*variance"):
        pk.Gibbs().sample(bivariate(0.757188**2, 0.86), init=START, seed=seed)


def test_the_check_can_be_turned_off():
    x = pairs(pk.Gibbs(check=False).sample(bivariate(0.757188**2, 0.86), draws=9000, seed=1))
    assert_mean((x - MEAN) ** 2, [0.659, 1.161], known_to=5e-4)


def test_a_conditional_that_disagrees_with_the_joint_is_refused():
    class Mistaken(pk.Distribution):
        support = pk.Real(2)

        def log_prob(self, x):
            return -x @ x / 2

        def conditional(self, block, x):
            return pk.Normal(0, 1.1 if block == 1 else 1)

    with pytest.raises(ValueError, match=r"1.* disagree.* with the target's joint"):
        pk.Gibbs().sample(Mistaken(), seed=1)


@pytest.mark.parametrize("seed", range(10))
def test_right_conditionals_with_moving_bounds_pass(seed):
    triangle = pk.Conditionals(a=lambda b: pk.Uniform(0, b), b=lambda a: pk.Uniform(a, 1))
    idata = pk.Gibbs().sample(triangle, init={"a": 0.1, "b": 0.9}, seed=seed)
    assert_mean(values(idata, "a"), 1 / 3)
