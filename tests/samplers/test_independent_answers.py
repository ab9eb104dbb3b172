"""The samplers that need no Markov chain give known answers, and refuse what would bias them."""

import re

import arviz as az
import numpy as np
import pytest
from scipy import stats

import probkit as pk
from tests.engines import BlackBox, assert_covariance, assert_mean, assert_moments, values

WEIBULL = pk.Weibull(5, 0.5)
MEAN, COV = np.array([0.0, 1.0]), np.array([[1, -0.8], [-0.8, 1.5]])
DIRECT = [pk.IID(), pk.LatinHypercube(), pk.QuasiMonteCarlo(), pk.QuasiMonteCarlo("halton")]
each_direct = pytest.mark.parametrize("sampler", DIRECT, ids=["iid", "latin", "sobol", "halton"])


def bell(x):
    return -x * x / 2


@each_direct
@pytest.mark.parametrize("compile", [True, False])
def test_weibull(sampler, compile):
    x = values(sampler.sample(WEIBULL, seed=1, compile=compile, draws=5000 if compile else 400))
    assert stats.kstest(x.ravel(), stats.weibull_min(5, scale=0.5).cdf).pvalue > 1e-6


@each_direct
def test_dependence_between_elements(sampler):
    idata = sampler.sample(pk.MultivariateNormal(MEAN, COV), chains=48, draws=256, seed=1)
    assert_covariance(values(idata), MEAN, COV)


@each_direct
def test_matrix_and_integer_targets(sampler):
    rate = np.arange(1, 7).reshape(2, 3)
    x = values(sampler.sample(pk.Poisson(rate), chains=48, draws=64, seed=1))
    assert x.dtype.kind == "i"
    assert_mean(x, rate)


@pytest.mark.parametrize("sampler", ["iid", "latin_hypercube", "metropolis_hastings"])
@pytest.mark.parametrize(
    ("target", "mean", "compiles"),
    [
        (stats.weibull_min(5, 0.5), 1.418169, True),
        (stats.gamma(3, loc=-1, scale=2), 5, True),
        (stats.Normal(mu=2, sigma=3), 2, True),
        (stats.binom(10, 0.3), 3, True),
        (stats.norm([1, 2], 1), [1, 2], True),
        (stats.pearson3(0.5, 2), 2, False),
    ],
    ids=["located", "scaled", "new style", "discrete", "vector", "no family"],
)
def test_scipy_targets(target, mean, compiles, sampler):
    idata = pk.sample(target, sampler, seed=1, draws=2000 if compiles else 1000)
    assert_mean(values(idata), mean)
    assert (idata.posterior.attrs["engine"] == "compiled") == compiles


@pytest.mark.parametrize("n", [1, 2, 7, 1000, 100_003])
def test_latin_hypercube_has_one_point_in_each_bin(n):
    u = values(pk.LatinHypercube().sample(pk.Uniform(0, 1, shape=3), draws=n, seed=1))
    assert np.all((u > 0) & (u < 1))
    assert np.all(np.sort(np.floor(u * n), axis=1) == np.arange(n)[:, None])
    if n >= 1000:
        columns = np.vstack([*u.transpose(0, 2, 1), np.arange(n), np.roll(u[0, :, 0], 1)])
        assert np.all(abs(np.corrcoef(columns) - np.eye(14)) < 5 / np.sqrt(n))


def test_a_design_cannot_be_extended():
    with pytest.raises(ValueError, match="cannot be extended"):
        pk.Run(WEIBULL, "latin_hypercube").advance(10).advance(10)


def test_rejection_of_an_unnormalised_target(each_engine):
    idata = each_engine.sample(bell, pk.Rejection(pk.Normal(0, 2), c=5.013257))
    assert_moments(values(idata), 0, 1)
    assert_mean(idata.sample_stats["n_proposals"], 2)
    assert idata.posterior.attrs["proposed"] == idata.sample_stats["n_proposals"].sum()


@pytest.mark.parametrize("bound", [{"c": np.exp(-5)}, {"log_c": -5}])
def test_a_bound_may_be_tight_and_below_one(bound):
    normal = pk.Normal(0, 1)
    idata = pk.Rejection(normal, **bound).sample(lambda x: normal.log_prob(x) - 5, seed=1)
    assert idata.posterior.attrs["proposed"] == 4000


def test_rejection_in_two_dimensions():
    sampler = pk.Rejection(pk.Uniform(-1, 1, shape=2), c=4)
    disc = pk.Density(lambda x: np.where(x @ x < 1, 0.0, -np.inf), pk.Real(2))
    idata = sampler.sample(disc, seed=1)
    assert_covariance(values(idata), 0, np.eye(2) / 4)
    assert_mean(idata.sample_stats["n_proposals"], 4 / np.pi)


def test_a_broken_bound_gives_the_point_and_a_better_one(each_engine):
    with pytest.raises(pk.SamplingError, match=r"broken at x = 0\.4") as caught:
        each_engine.sample(WEIBULL, pk.Rejection(pk.Uniform(0, 1), c=2))
    assert 3.7 < float(re.search(r"at least ([\d.]+)", str(caught.value))[1]) <= 3.75869


class Drawable(BlackBox):
    def log_prob(self, x):
        return self.inner.log_prob(x)

    def sample(self, rng, size=None):
        return self.inner.sample(rng, size)


@pytest.mark.parametrize(
    "target",
    [WEIBULL, Drawable(WEIBULL), BlackBox(WEIBULL), lambda x: WEIBULL.log_prob(x)],
    ids=["cdf", "draws", "density", "function"],
)
@pytest.mark.parametrize("make", [pk.Importance, lambda q: pk.Rejection(q, c=3.76)])
def test_a_proposal_must_cover_the_target(target, make):
    with pytest.raises(ValueError, match="proposal's support"):
        make(pk.Uniform(0, 0.6)).sample(target, seed=1)
    assert_mean(values(make(pk.Uniform(0, 1)).sample(target, draws=300, seed=1)), 0.459084)


def test_a_hopeless_proposal_stops_at_its_budget():
    with pytest.raises(pk.SamplingError, match=r"0 accepted of \d+ proposed"):
        pk.Rejection(pk.Normal(0, 1), c=2.6).sample(lambda x: np.where(x > 8, bell(x), -np.inf))


def test_importance_estimates_and_evidence(each_engine):
    idata = each_engine.sample(lambda x: bell(x - 1), pk.Importance(pk.Normal(0, 2)))
    figures = idata.posterior.attrs
    assert_moments(values(idata), 1, 1)
    assert abs(figures["log_evidence"] - 0.9189385) < 5 * figures["log_evidence_se"]
    x = idata["weighted"]["x"].values
    expected = bell(x - 1) - stats.norm(0, 2).logpdf(x)
    np.testing.assert_allclose(idata["weighted"]["log_weight"], expected, atol=1e-9)


def test_arviz_sees_the_cost_of_resampling():
    idata = pk.Importance(pk.Normal(0, 2)).sample(pk.Normal(1, 1), seed=1)
    assert 2300 < float(az.ess(idata)["x"]) < 3500
    assert idata.posterior.attrs["pareto_k"] < 0.5


@pytest.mark.parametrize("seed", range(10))
def test_heavy_tailed_weights_are_warned_of(seed):
    with pytest.warns(pk.SamplingWarning, match="heavy-tailed"):
        pk.Importance(pk.Normal(0, 0.2)).sample(pk.Normal(0, 1), seed=seed)


def test_weights_stay_in_log_space():
    sampler = pk.Importance(pk.Normal(0, 2))
    plain, tiny = (sampler.sample(lambda x, c=c: bell(x) + c, seed=1) for c in (0.0, -2000.0))
    np.testing.assert_array_equal(values(plain), values(tiny))
    evidence = [idata.posterior.attrs["log_evidence"] for idata in (plain, tiny)]
    assert evidence[0] - evidence[1] == pytest.approx(2000, abs=1e-9)
    with pytest.raises(pk.SamplingError, match="is zero"):
        sampler.sample(lambda x: -np.inf, seed=1)


def test_a_subclass_is_not_given_its_parents_draws():
    class Tilted(pk.Normal):
        def log_prob(self, x):
            return super().log_prob(x) + 2 * x

    assert_moments(values(pk.sample(Tilted(0, 1), seed=1)), 2, 1)
    for sampler in DIRECT:
        with pytest.raises(TypeError, match="Tilted does not define"):
            sampler.sample(Tilted(0, 1))


@pytest.mark.parametrize("method", [pk.Importance, lambda q: pk.Rejection(q, c=26)])
def test_a_bare_function_takes_its_shape_from_the_proposal(method):
    idata = pk.sample(lambda x: -x @ x / 2, method(pk.Normal(0, 2, shape=2)), seed=1)
    assert values(idata).shape == (4, 1000, 2)
    assert_moments(values(idata), 0, 1)
