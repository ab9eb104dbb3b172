"""Models as the targets and proposals of independent samplers."""

import math
from concurrent.futures import ThreadPoolExecutor
from threading import current_thread, main_thread

import numpy as np
import pytest
from scipy import stats

import probkit as pk
from tests.distributions.model.helpers import COVARIANCE, DESIGN, LINE, MEAN, X, Y, assert_mean

INPUTS = {"load": stats.lognorm(0.2, scale=300), "area": pk.Uniform(2, 3)}


def black_box(load, area):
    return math.fsum([load / area])


@pytest.mark.parametrize("stress", [lambda load, area: load / area, black_box])
def test_latin_hypercube_through_a_simulator(stress):
    model = pk.Model(**INPUTS, stress=stress)
    posterior = pk.sample(model, "latin_hypercube", draws=200, seed=1).posterior
    bins = np.sort(np.floor(200 * INPUTS["load"].cdf(posterior["load"])), axis=1)
    np.testing.assert_array_equal(bins, np.tile(np.arange(200), (4, 1)))
    np.testing.assert_allclose(posterior["stress"], posterior["load"] / posterior["area"])


def test_a_black_box_runs_about_once_for_each_draw():
    calls = []

    def stress(load, area):
        calls.append(load)
        return {"peak": black_box(load, area)}

    model = pk.Model(
        **INPUTS, out=stress, peak=lambda out: out["peak"], low=lambda out: -out["peak"]
    )
    pk.sample(model, "latin_hypercube", draws=100, chains=1, seed=1)
    assert 100 <= len(calls) <= 104
    assert min(calls) > 50  # never outside what the prior makes plausible


def test_a_black_box_runs_on_the_executor():
    model = pk.Model(
        **INPUTS, away=lambda load: math.fsum([load, current_thread() is not main_thread()])
    )
    with ThreadPoolExecutor(2) as pool:
        idata = pk.sample(model, "latin_hypercube", draws=20, seed=1, executor=pool)
    np.testing.assert_allclose(idata.posterior["away"], idata.posterior["load"] + 1)


@pytest.mark.parametrize("sampler", ["iid", "latin_hypercube", "quasi_monte_carlo"])
def test_dependence_between_inputs_is_kept(sampler):
    model = pk.Model(
        a=pk.Normal(0, 1), b=lambda a: pk.Normal(a, 1, shape=2), n=lambda a: pk.Poisson(a * a)
    )
    posterior = pk.sample(model, sampler, draws=1280, seed=1, compile=True).posterior
    assert_mean(posterior["a"] * posterior["b"], 1)
    assert_mean(posterior["n"] * posterior["a"] ** 2, 3)
    assert posterior["n"].dtype == np.int64


def test_draws_with_a_size():
    draws = LINE.observe(x=X).sample(np.random.default_rng(1), (4, 5))
    assert {name: x.shape for name, x in draws.items()} == {
        "a": (4, 5),
        "b": (4, 5),
        "y": (4, 5, 6),
    }


@pytest.mark.parametrize(
    "indicator", [lambda x: x > 4.753424, lambda x: np.where(x > 4.753424, 0, -np.inf)]
)
def test_a_rare_event_has_an_honest_error_bar(indicator):
    model = pk.Model(x=pk.Normal(0, 1), event=lambda x: pk.Factor(indicator(x)))
    errors = []
    for seed in range(12):
        found = pk.sample(model, pk.Importance(pk.Normal(5, 1)), seed=seed).posterior.attrs
        errors.append((found["log_evidence"] - np.log(1e-6)) / found["log_evidence_se"])
        assert found["log_evidence_se"] < 0.06
    assert abs(np.mean(errors)) < 5 / np.sqrt(12)
    assert 1e-6 < stats.chi2.cdf(np.sum(np.square(errors)), 12) < 1 - 1e-6


def test_a_model_proposes_for_a_model():
    model = LINE.observe(x=X, y=Y)
    slope = COVARIANCE[0, 1] / COVARIANCE[1, 1]
    proposal = pk.Model(
        b=pk.Normal(MEAN[1], 1), a=lambda b: pk.Normal(MEAN[0] + slope * (b - MEAN[1]), 1.5)
    )
    evidence = stats.multivariate_normal(cov=9 * DESIGN @ DESIGN.T + 4 * np.eye(6)).logpdf(Y)
    for candidates in (proposal, model.prior()):
        posterior = pk.sample(model, pk.Importance(candidates), draws=5000, seed=1).posterior
        assert (
            abs(posterior.attrs["log_evidence"] - evidence) < 5 * posterior.attrs["log_evidence_se"]
        )
        assert_mean(posterior["b"], MEAN[1])


def test_rejection_from_the_prior():
    model = pk.Model(p=pk.Beta(1, 1), y=lambda p: pk.Binomial(4, p)).observe(y=3)
    assert_mean(pk.sample(model, pk.Rejection(model.prior(), c=1), seed=1).posterior["p"], 4 / 6)


def test_an_observed_model_has_no_exact_draws():
    with pytest.raises(pk.ArgumentTypeError, match="quantile"):
        pk.sample(LINE.observe(x=X, y=Y), "latin_hypercube")


def test_a_model_proposes_for_an_unnamed_variable():
    idata = pk.sample(pk.Normal(1, 1), pk.Importance(pk.Model(x=pk.Normal(0, 2))), seed=1)
    assert_mean(idata.posterior["x"], 1)


def test_a_proposal_with_a_slanted_edge_must_cover_the_target():
    square = pk.Model(a=pk.Uniform(0, 1), b=pk.Uniform(0, 1))
    triangle = pk.Model(a=pk.Uniform(0, 1), b=lambda a: pk.Uniform(0, a))
    with pytest.raises(pk.ArgumentError, match="proposal's support"):
        pk.sample(square, pk.Importance(triangle), seed=1)
    assert_mean(pk.sample(triangle, pk.Importance(triangle), seed=1).posterior["b"], 1 / 4)
