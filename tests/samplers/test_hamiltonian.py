"""NUTS and HMC: exactness, transforms, hard targets, and what they warn of."""

import warnings

import arviz as az
import numpy as np
import pytest

import probkit as pk

SAMPLERS = pytest.mark.parametrize("sampler", [pk.NUTS(), pk.HMC()], ids=["nuts", "hmc"])
COVARIANCE = np.array([[1, 2.7], [2.7, 9]])


def assert_mean(values, expected):
    """Chains are independent, so the spread of their means is an honest standard error."""
    means = np.mean(values, axis=1)
    error = means.std(axis=0, ddof=1) / np.sqrt(len(means))
    assert np.all(abs(means.mean(axis=0) - expected) < 5.5 * error), means.mean(axis=0)


def quietly(target, sampler, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pk.SamplingWarning)
        return pk.sample(target, sampler, **options)


@pytest.mark.parametrize(
    "sampler",
    [pk.NUTS(), pk.HMC(), pk.NUTS(metric="diagonal", target_accept=0.99)],
    ids=["nuts", "hmc", "deep trees"],
)
def test_second_moments_are_exact_at_millions_of_draws(sampler):
    target = pk.MultivariateNormal([0, 0], COVARIANCE)
    result = sampler.sample(target, chains=64, draws=32_000, seed=0)
    x, y = np.moveaxis(result.posterior["x"].values, -1, 0)
    for product, expected in ((x * x, 1), (y * y, 9), (x * y, 2.7)):
        assert_mean(product, expected)
    if sampler.metric == "diagonal":
        assert result.sample_stats["tree_depth"].max() >= 5


@SAMPLERS
@pytest.mark.parametrize(
    "target",
    [pk.Gamma(3, rate=1), pk.Beta(2, 5), pk.Beta(0.3, 0.5), pk.Dirichlet([1] * 4)],
    ids=str,
)
def test_constrained_targets_through_their_transforms(sampler, target):
    result = quietly(target, sampler, chains=64, seed=1)
    x = result.posterior["x"].values
    assert_mean(x, target.mean())
    assert_mean((x - target.mean()) ** 2, target.var())
    np.testing.assert_allclose(result.sample_stats["lp"], target.log_prob(x), atol=1e-9)


@SAMPLERS
def test_scales_far_apart_and_a_start_far_away(sampler):
    scales = np.geomspace(1e-6, 1e6, 5)
    result = sampler.sample(
        lambda x: -np.sum((x / scales - 100) ** 2) / 2, init=np.zeros(5), chains=32, seed=2
    )
    assert_mean((result.posterior["x"].values / scales - 100) ** 2, 1)
    assert result.sample_stats["n_steps"].mean() < 8


@SAMPLERS
def test_a_wall_is_no_divergence(sampler):
    def log_prob(x):
        return np.where(x[0] > x[1], -x @ x / 2, -np.inf)

    result = sampler.sample(log_prob, init=[1, 0], chains=32, seed=3)
    assert_mean(result.posterior["x"].values, np.array([1, -1]) / np.sqrt(np.pi))


def test_the_metric_is_chosen_for_the_target():
    def rank(cov):
        run = pk.Run(pk.MultivariateNormal(0, cov), "nuts", seed=4).advance(10)
        return run.tuned._tuning.metric.rank

    assert rank(np.diag(np.geomspace(0.01, 100, 30))) == 0
    assert 1 <= rank(np.eye(30) + 100) <= 3
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(30, 30)))[0]
    assert rank(basis * np.geomspace(1e-3, 1e3, 30) @ basis.T) > 24


@SAMPLERS
def test_a_funnel_warns_and_says_what_to_try(sampler):
    funnel = pk.Model(v=pk.Normal(0, 3), x=lambda v: pk.Normal(0, np.exp(v / 2), shape=9))
    with pytest.warns(pk.SamplingWarning, match="divergent.*non-centred|not converged") as caught:
        sampler.sample(funnel, seed=5)
    assert any("Try" in str(warning.message) for warning in caught)


@SAMPLERS
def test_centred_eight_schools_warns(sampler):
    model = pk.Model(
        mu=pk.Normal(0, 5),
        tau=pk.HalfCauchy(5),
        theta=lambda mu, tau: pk.Normal(mu, tau, shape=8),
        y=lambda theta: pk.Normal(theta, [15, 10, 16, 11, 9, 11, 10, 18]),
    ).observe(y=[28, 8, -3, 7, -1, 1, 18, 12])
    with pytest.warns(pk.SamplingWarning):
        sampler.sample(model, seed=6)


@pytest.mark.parametrize("sampler", [None, "nuts"])
@pytest.mark.parametrize(
    ("log_prob", "diagnosis"),
    [(lambda x: 0 * x, "improper"), (lambda x: 1e17 - x * x / 2, "rounding")],
)
def test_hopeless_targets_end_with_a_diagnosis(sampler, log_prob, diagnosis):
    with pytest.warns(pk.SamplingWarning) as caught:
        pk.sample(log_prob, sampler, init=0.0, seed=7)
    assert any(diagnosis in str(warning.message) for warning in caught)


def test_a_lesser_mode_keeps_its_chains_but_a_negligible_one_does_not():
    def log_prob(x, log_weight):
        return np.logaddexp(-((x - 30) ** 2) / 2, log_weight - (x + 30) ** 2 / 2)

    init = pk.PerChain([30.0] * 12 + [-30.0] * 4)
    with pytest.warns(pk.SamplingWarning, match="R-hat"):
        pk.sample(log_prob, init=init, args=(-5.0,), seed=8)
    assert pk.sample(log_prob, init=init, args=(-200.0,), seed=8).posterior["x"].min() > 0


@SAMPLERS
def test_statistics_carry_arviz_names(sampler):
    result = sampler.sample(pk.Normal(0, 1, shape=3), seed=9)
    names = {"acceptance_rate", "diverging", "energy", "lp", "n_steps", "step_size"}
    assert names <= set(result.sample_stats.data_vars)
    assert_mean((result.sample_stats["energy"] + result.sample_stats["lp"]).values, 1.5)
    assert az.plot_energy(result) is not None


@SAMPLERS
def test_plain_python_runs_the_same_kernel(sampler):
    result = quietly(
        pk.Normal(2, 3), sampler, chains=8, draws=60, warmup=60, compile=False, seed=10
    )
    assert result.posterior.attrs["engine"] == "python"
    assert abs(result.posterior["x"].mean() - 2) < 5 * az.mcse(result)["x"]


@SAMPLERS
def test_targets_without_a_gradient_are_refused(sampler):
    with pytest.raises(pk.ArgumentError, match="discrete"):
        sampler.sample(pk.Poisson(3))
    with pytest.raises(pk.ArgumentError, match="gradient"):
        sampler.sample(lambda x: -(float(str(x)) ** 2), init=0.0)


@pytest.mark.parametrize("options", [{"target_accept": 1}, {"metric": "full"}, {"max_depth": 0}])
def test_bad_options_are_refused(options):
    with pytest.raises(pk.ArgumentError, match=next(iter(options))):
        pk.NUTS(**options)
