"""Elliptical slice sampling, against exact posteriors."""

import numpy as np
import pytest
from scipy import stats

import probkit as pk
from probkit.samplers.ellipses import Fitted, GaussianPrior
from tests.engines import assert_covariance, assert_mean, assert_moments, values

GRID = np.arange(6)
COV = np.exp(-((GRID[:, None] - GRID) ** 2) / 8) + 0.01 * np.eye(6)
DATA = np.sin(GRID)
GAIN = COV @ np.linalg.inv(COV + np.eye(6))
POSTERIOR = 1 + GAIN @ (DATA - 1), COV - GAIN @ COV


def run(target, sampler, **options):
    run = pk.Run(target, sampler, draws=4000, seed=1, **options).advance()
    assert run.problems == []
    return run.result(), run.tuned


def test_a_gaussian_process():
    model = pk.Model(x=pk.MultivariateNormal(1, COV), y=lambda x: pk.Normal(x, 1))
    idata, tuned = run(model.observe(y=DATA), pk.EllipticalSlice())
    assert isinstance(tuned._guide, GaussianPrior)
    assert_covariance(values(idata), *POSTERIOR)


@pytest.mark.parametrize("family", [pk.MultivariateNormal, stats.multivariate_normal])
def test_a_bare_density_with_its_prior_given(family):
    prior = pk.MultivariateNormal(1, COV)

    def log_prob(x):
        return prior.log_prob(x) - np.sum((x - DATA) ** 2) / 2

    idata, _ = run(log_prob, pk.EllipticalSlice(family(np.ones(6), COV)), init=np.zeros(6))
    assert_covariance(values(idata), *POSTERIOR)


def test_without_a_likelihood_the_first_try_is_taken():
    idata, _ = run(pk.Normal(2, 3, shape=4), pk.EllipticalSlice(pk.Normal(2, 3)))
    assert np.all(idata.sample_stats["n_evals"] == 1)
    assert_moments(values(idata), 2, 3)


def test_a_hierarchy_of_normals_is_one_gaussian_prior():
    model = pk.Model(m=pk.Normal(1, 1), x=lambda m: pk.Normal(m, 1), y=lambda x: pk.Normal(x, 1))
    idata, tuned = run(model.observe(y=4.0), pk.EllipticalSlice())
    assert isinstance(tuned._guide, GaussianPrior)
    assert_moments(values(idata), 3, np.sqrt(2 / 3))


def test_a_block_follows_its_prior_as_other_blocks_change_it():
    model = pk.Model(s=pk.Gamma(8, rate=4), x=lambda s: pk.Normal(s, s, shape=2))
    idata, _ = run(model, pk.Gibbs({"x": pk.EllipticalSlice()}))
    assert np.all(idata.sample_stats["x_n_evals"] == 1)
    assert_moments(values(idata), 2, np.sqrt(5))


def test_another_prior_is_replaced_by_a_fit():
    idata, tuned = run(pk.Model(x=pk.Gamma(3, rate=1)), pk.EllipticalSlice())
    assert isinstance(tuned._guide, Fitted)
    assert_moments(values(idata), 3, np.sqrt(3))


def test_a_prior_that_is_not_the_targets_is_still_exact(each_engine):
    idata = each_engine.sample(pk.Gamma(3, rate=1), pk.EllipticalSlice(pk.Normal(2, 3)), warmup=50)
    assert_mean(values(idata), 3)


@pytest.mark.parametrize("prior", [pk.Gamma(3, rate=1), pk.StudentT(30, 0, 1), pk.Poisson(3)])
def test_a_given_prior_must_be_gaussian(prior):
    with pytest.raises(pk.ArgumentError, match="must be Gaussian"):
        pk.EllipticalSlice(prior)


def test_targets_that_it_cannot_move_on():
    with pytest.raises(pk.ArgumentError, match="discrete"):
        pk.EllipticalSlice().sample(pk.Poisson(3))
    with pytest.raises(pk.ArgumentError, match=r"shape \(2,\), but the target has 3"):
        pk.EllipticalSlice(pk.Normal(0, 1, shape=2)).sample(pk.Normal(0, 1, shape=3))
