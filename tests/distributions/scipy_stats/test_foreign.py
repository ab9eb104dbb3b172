"""SciPy's distributions that have no family, inside compiled code."""

import numpy as np
import pytest
from scipy import integrate, stats

import probkit as pk
from tests.distributions.model.helpers import assert_mean


@pytest.mark.parametrize(
    "frozen",
    [
        stats.rayleigh(-1, 2),
        stats.invgauss([0.5, 2], scale=3),
        stats.arcsine(0, 4),
        stats.betabinom(5, 2, 3, loc=-1),
        stats.skewnorm([1, 3], 1),
        stats.genpareto(-0.5),
    ],
    ids=lambda frozen: frozen.dist.name,
)
def test_traced_densities_and_tails_are_scipys(frozen):
    own, x = pk.from_scipy(frozen), np.array([-np.inf, -3, -1, 0, 0.5, 1, 3, 4, 9, np.nan])
    for method in (own.log_prob, own.log_sf):
        np.testing.assert_allclose(pk.vmap(method)(x), [method(v) for v in x], rtol=1e-12)


@pytest.mark.parametrize(
    ("prior", "engine"), [(stats.rayleigh(), "compiled"), (stats.skewnorm(4), "callback")]
)
@pytest.mark.parametrize(
    "sampler",
    [
        None,
        "smc",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("parallel_tempering", "gibbs")),
    ],
)
def test_posterior_and_evidence_under_a_scipy_prior(prior, engine, sampler):
    def moment(k):
        return integrate.quad(lambda a: a**k * prior.pdf(a) * stats.norm.pdf(2, a, 0.5), -2, 9)[0]

    model = pk.Model(a=prior, y=lambda a: pk.Normal(a, 0.5)).observe(y=2)
    posterior = pk.sample(model, sampler, chains=8, seed=1).posterior
    assert_mean(posterior["a"], moment(1) / moment(0))
    if sampler is None:
        assert posterior.attrs["engine"] == engine
    elif sampler != "gibbs":
        error = posterior.attrs["log_evidence"] - np.log(moment(0))
        assert abs(error) < 5 * posterior.attrs["log_evidence_se"]


@pytest.mark.parametrize("shape", [(30,), (2, 30)])
def test_a_kernel_density_estimate_is_a_distribution(shape):
    rng = np.random.default_rng(1)
    kde = stats.gaussian_kde(rng.normal(size=shape), weights=rng.random(30))
    own = pk.from_scipy(kde)
    x = own.sample(rng, 5)
    np.testing.assert_allclose(own.log_prob(x), kde.logpdf(x.T))
    assert_mean(pk.sample(kde, seed=1).posterior["x"], np.squeeze(kde.dataset @ kde.weights))


@pytest.mark.skipif(not hasattr(stats, "poisson_binom"), reason="SciPy 1.15 added it")
def test_a_vector_parameter_is_no_batch():
    x = pk.sample(stats.poisson_binom([0.1, 0.5, 0.9]), seed=1).posterior["x"]
    assert x.ndim == 2
    assert_mean(x, 1.5)
