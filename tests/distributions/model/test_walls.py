"""Observations and conditions that bound a model's variables."""

import numpy as np
import pytest
from scipy import stats

import probkit as pk
from tests.distributions.model.helpers import assert_mean

Y = np.linspace(2.0, 40.0, 200)


def test_the_largest_observation_bounds_a_uniforms_limit():
    model = pk.Model(u=pk.Pareto(1, 1), y=lambda u: pk.Uniform(0, u)).observe(y=Y)
    assert pk.explain(model).bounds == {"u": (40.0, np.inf)}
    assert_mean(pk.sample(model, seed=1).posterior["u"], pk.Pareto(201, 40).mean())


def test_a_prior_far_from_the_bound_still_starts():
    model = pk.Model(u=pk.Exponential(rate=50), y=lambda u: pk.Uniform(0, u)).observe(y=[40.0])
    grid = 40 + (np.arange(100_000) + 0.5) * 1e-5
    expected = np.average(grid, weights=np.exp(-50 * (grid - 40)) / grid)
    assert_mean(pk.sample(model, seed=1).posterior["u"], expected)


def test_a_condition_becomes_a_bound_beside_a_moving_support():
    model = pk.Model(
        x=pk.Normal(), v=lambda x: pk.Uniform(x, x + 1), c=lambda x: pk.Factor(abs(x - 4) < 1)
    )
    posterior = pk.sample(model, seed=1).posterior
    assert_mean(posterior["v"], stats.truncnorm(3, 5).mean() + 0.5)


@pytest.mark.parametrize(
    "model",
    [
        pk.Model(a=pk.Normal(), w=pk.HalfNormal(), y=lambda a, w: pk.Uniform(a, a + w)).observe(
            y=[0.1, 0.4]
        ),
        pk.Model(a=pk.Normal(), b=pk.Normal(), c=lambda a, b: pk.Factor(a < b)),
        pk.Model(p=pk.Dirichlet([1, 1, 1]), c=lambda p: pk.Factor(p[0] > 0.5)),
    ],
)
def test_a_wall_that_cannot_be_a_bound_gets_a_sampler_without_gradients(model):
    assert pk.explain(model).sampler == "metropolis_hastings"


def test_fixed_bounds_are_no_wall():
    model = pk.Model(a=pk.HalfNormal(), y=lambda a: pk.Beta(a, 2)).observe(y=[0.1, 0.4])
    assert pk.explain(model).sampler == "hmc"
