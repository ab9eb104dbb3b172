"""The slice sampler gives known answers for reals and integers, at any scale."""

import numpy as np
import pytest

import probkit as pk
from tests.engines import assert_covariance, assert_mean, assert_moments, values
from tests.run.helpers import finish


def test_correlated_normal(each_engine):
    mean, cov = np.array([0.0, 1.0]), np.array([[1, -0.8], [-0.8, 1.5]])
    target = pk.MultivariateNormal(mean, cov)
    idata = each_engine.sample(target, pk.Slice(), warmup=30, draws=each_engine.draws // 3)
    assert_covariance(values(idata), mean, cov)


@pytest.mark.parametrize(
    ("target", "mean", "variance"),
    [
        (pk.Poisson(0.7), 0.7, 0.7),
        (pk.Poisson(1e6), 1e6, 1e6),
        (pk.Binomial(1000, 0.999), 999, 0.999),
        (pk.Categorical([0.2, 0, 0, 0, 0.8]), 3.2, 2.56),
        (pk.Dirichlet(np.ones(4)), 0.25, 3 / 80),
    ],
)
def test_integers_and_constraints(target, mean, variance):
    assert_moments(values(pk.Slice().sample(target, draws=5000, seed=1)), mean, np.sqrt(variance))


def test_widths_find_scales_that_are_far_apart():
    sd = np.array([1e-8, 1.0, 1e8])
    idata = pk.Slice().sample(lambda x: -np.sum((x / sd - 3) ** 2) / 2, init=np.ones(3), seed=1)
    assert_moments(values(idata) / sd, 3, 1)
    assert idata.sample_stats["n_steps"].mean() < 7 * 3


def test_a_given_width_is_kept_and_is_exact_even_if_stepping_out_is_cut_short():
    run = pk.Run(pk.Exponential(rate=1.0), pk.Slice(0.03), draws=20_000, seed=1).advance()
    assert run.tuned.width == 0.03
    assert_mean(values(run.result()), 1)


def test_a_flat_density_ends():
    assert np.isfinite(values(finish(lambda x: 0.0 * x, "slice", init=0.0, draws=10))).all()


@pytest.mark.parametrize("width", [0, np.inf, [1, 2, 3]])
def test_bad_widths_are_refused(width):
    with pytest.raises(pk.ArgumentError, match="width"):
        pk.Slice(width).sample(pk.Normal(0, 1, shape=2))
