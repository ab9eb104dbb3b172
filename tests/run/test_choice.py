"""The default sampler suits models on which a trajectory would go wrong."""

import numpy as np
import pytest
from scipy import integrate, stats

import probkit as pk
from tests.engines import assert_mean, values


@pytest.mark.parametrize(
    ("prior", "child", "y", "mean"),
    [
        (pk.Beta(0.01, 0.01), pk.Bernoulli, [1, 1], 2.01 / 2.02),
        (pk.Gamma(0.001, rate=0.001), pk.Poisson, [0, 0], 0.001 / 2.001),
    ],
)
def test_mass_within_rounding_of_a_bound_is_drawn_exactly(prior, child, y, mean):
    model = pk.Model(w=prior, y=lambda w: child(w)).observe(y=y)
    idata = pk.Run(model, draws=50_000, seed=1).advance().result()
    assert idata.posterior.attrs["sampler"] == "gibbs"
    assert_mean(values(idata, "w"), mean)


@pytest.mark.parametrize("prior", [pk.Beta(0.5, 0.5), pk.Beta(1, 1), pk.Uniform(0, 1)])
def test_ordinary_priors_keep_gradients(prior):
    model = pk.Model(w=prior, y=lambda w: pk.Bernoulli(w)).observe(y=[1, 0])
    assert pk.explain(model).sampler == "hmc"


def test_a_probit_regression_by_latent_signs():
    y = np.arange(100) < 70
    model = pk.Model(
        m=pk.Normal(0, 1),
        z=lambda m: pk.Normal(m, 1, shape=100),
        signs=lambda z: pk.Factor(np.where((z > 0) == y, 0.0, -np.inf)),
    )
    idata = pk.sample(model, init={"m": 0, "z": 2.0 * y - 1}, seed=1)

    def moment(k):
        def density(m):
            return m**k * stats.norm.pdf(m) * stats.binom.pmf(70, 100, stats.norm.cdf(m))

        return integrate.quad(density, -1, 2)[0]

    assert_mean(values(idata, "m"), moment(1) / moment(0))
