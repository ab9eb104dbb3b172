"""Models whose variables rule out values of one another, or whose density jumps."""

import itertools

import numpy as np
import pytest
from scipy import stats

import probkit as pk
from tests.samplers.gibbs.judging import assert_mean, plan, run, weights


def test_counts_with_a_known_sum_move_together():
    model = pk.Model(a=pk.Poisson(3), b=pk.Poisson(4), c=lambda a, b: pk.Factor(a + b == 6))
    assert_mean(run(model, init={"a": 0, "b": 6})[0]["a"], 6 * 3 / 7)


def test_a_cause_flips_with_its_certain_effect():
    model = pk.Model(
        cause=pk.Bernoulli(0.1),
        effect=lambda cause: pk.Bernoulli(1.0 * cause),
        y=lambda effect: pk.Bernoulli(0.1 + 0.8 * effect),
    )
    assert_mean(run(model.observe(y=1))[0]["cause"], 0.5)


def test_latent_multinomial_counts_keep_their_sum():
    p, y = [0.2, 0.3, 0.5], [2, 1, 0]
    model = pk.Model(k=pk.Multinomial(8, p), y=lambda k: pk.Binomial(k, 0.5)).observe(y=y)
    k = np.array([row for row in itertools.product(range(9), repeat=3) if sum(row) == 8])
    w = weights(stats.multinomial.logpmf(k, 8, p) + stats.binom.logpmf(y, k, 0.5).sum(axis=1))
    assert_mean(run(model)[0]["k"], w @ k)


def test_integers_that_only_lean_on_each_other_get_no_joint_move():
    model = pk.Model(
        a=pk.Bernoulli(0.5), b=pk.Bernoulli(0.5), y=lambda a, b: pk.Normal(a + b, 1)
    ).observe(y=1.0)
    assert list(plan(model)) == ["a", "b"]


@pytest.mark.parametrize("shape", [(30,), (3, 30)])
def test_many_counts_start_above_what_was_seen(shape):
    y = np.random.default_rng(0).binomial(60, 0.6, shape)
    model = pk.Model(
        p=pk.Uniform(0, 1), n=pk.Poisson(2, shape=30), y=lambda n, p: pk.Binomial(n, p)
    ).observe(y=y)
    assert np.all(model.start(np.random.default_rng(1))["n"] >= y)


def test_many_latent_signs_start_on_their_sides():
    y = np.arange(60) % 3 == 0
    model = pk.Model(
        b=pk.Normal(0, 1),
        z=lambda b: pk.Normal(b, 1, shape=60),
        signs=lambda z: pk.Factor((z > 0) == y),
    )
    b = np.linspace(-3, 3, 601)
    w = weights(20 * stats.norm.logcdf(b) + 40 * stats.norm.logcdf(-b) - b**2 / 2)
    assert_mean(run(model)[0]["b"], w @ b)


def test_a_continuous_change_point_gets_a_sampler_without_gradients():
    t, y = np.arange(12), np.array([0, 1, 0, 0, 1, 3, 2, 4, 1, 3, 5, 2])
    model = pk.Model(k=pk.Uniform(0, 11), y=lambda k: pk.Poisson(np.where(t < k, 0.5, 3.0)))
    k = np.arange(11) + 0.5
    w = weights(stats.poisson.logpmf(y, np.where(t < k[:, None], 0.5, 3.0)).sum(axis=1))
    posterior = pk.sample(model.observe(y=y), chains=32, seed=1).posterior
    assert posterior.attrs["sampler"] != "hmc"
    assert_mean(posterior["k"].values, w @ k)


def test_an_intercept_and_a_slope_on_a_ridge_mix():
    x, y = np.linspace(1.7, 1.9, 5), np.array([2, 5, 10, 16, 19])
    model = pk.Model(a=pk.Flat(), b=pk.Flat(), y=lambda a, b: pk.Binomial(20, logits=a + b * x))
    centre, b = np.meshgrid(np.linspace(-3, 3, 121), np.linspace(0, 70, 141))
    logits = centre[..., None] + b[..., None] * (x - 1.8)
    w = weights(np.sum(y * logits - 20 * np.logaddexp(0, logits), axis=-1))
    assert_mean(run(model.observe(y=y))[0]["b"], np.sum(w * b))
