"""Predictions and pointwise log-likelihoods."""

import math
from concurrent.futures import ThreadPoolExecutor

import arviz as az
import numpy as np
import pytest
from scipy import stats

import probkit as pk
from tests.distributions.model.helpers import COVARIANCE, DESIGN, LINE, MEAN, X, Y, assert_mean

FITTED = LINE.label({"row": list("uvwxyz")}, y="row", mu="row", x="row").observe(x=X, y=Y)
GROUPS = pk.Model(
    m=pk.Normal(0, 3),
    z=lambda n: pk.Normal(0, 1, shape=n),
    y=lambda m, z: pk.Normal(m + z, 1),
)


@pytest.fixture(scope="module")
def idata():
    return pk.sample(FITTED, seed=1)


def test_replicates_of_the_data(idata):
    result = pk.predict(FITTED, idata, seed=1, compile=True)
    y, mu = (result.posterior_predictive[name] for name in ("y", "mu"))
    assert y.dims == ("chain", "draw", "row")
    np.testing.assert_allclose(mu, idata.posterior["mu"])
    assert_mean((y - mu) ** 2, 4)
    assert_mean((y - mu)[..., 0] * (y - mu)[..., 1], 0)
    np.testing.assert_array_equal(result.observed_data["y"], Y)


@pytest.mark.parametrize("model", [LINE, FITTED], ids=["fresh", "fitted"])
@pytest.mark.parametrize("x", [[10], [10, -10]])
def test_new_covariates(idata, model, x):
    result = pk.predict(model.observe(x=x), idata, seed=1)
    y, design = result.posterior_predictive["y"], np.stack([np.ones(len(x)), x], axis=1)
    assert y.shape == (16, 1000, len(x))
    assert_mean(y, design @ MEAN)
    assert_mean((y - design @ MEAN) ** 2, np.diag(design @ COVARIANCE @ design.T) + 4)
    assert not hasattr(result, "observed_data")


def test_the_prior():
    result = pk.predict(FITTED, seed=1, draws=2000, compile=True)
    assert set(result.prior.data_vars) == {"a", "b", "mu"}
    assert_mean(result.prior_predictive["y"] ** 2, 9 + 9 * X**2 + 4)
    unobserved = pk.predict(LINE.observe(x=X), seed=1, draws=2000)
    np.testing.assert_array_equal(unobserved.prior_predictive["y"], result.prior_predictive["y"])


def test_a_seed_gives_the_same_predictions(idata):
    one, two, other = (
        pk.predict(FITTED, idata, seed=seed, threads=threads, keep="y").posterior_predictive
        for seed, threads in [(1, 1), (1, 2), (2, 1)]
    )
    assert list(one.data_vars) == ["y"]
    assert one["y"].equals(two["y"])
    assert not np.any(one["y"] == other["y"])


def test_a_selection_of_draws_keeps_its_labels(idata):
    few = idata.sel(chain=[3, 5], draw=slice(0, None, 250))
    model = pk.Model(a=pk.Normal(0, 3), boxed=lambda a: math.fsum([a, 1]))
    boxed = pk.predict(model, few).posterior_predictive["boxed"]
    assert boxed.equals(few.posterior["a"] + 1)


def test_a_black_box_predicts_the_same_on_an_executor(idata):
    few = idata.sel(draw=slice(0, 49))
    model = pk.Model(a=pk.Normal(0, 3), y=lambda a: pk.Normal(float(f"{a}"), 1)).observe(y=1)
    here = pk.predict(model, few, seed=1).posterior_predictive["y"]
    with ThreadPoolExecutor(2) as pool:
        there = pk.predict(model, few, seed=1, executor=pool).posterior_predictive["y"]
        pointwise = pk.log_likelihood(model, few, executor=pool).log_likelihood["y"]
    assert here.equals(there)
    assert_mean((here - few.posterior["a"]) ** 2, 1)
    np.testing.assert_allclose(pointwise, stats.norm.logpdf(1, few.posterior["a"]))


def test_replicates_take_the_shape_of_the_data():
    model = pk.Model(
        m=pk.Normal(0, 1, shape=(2, 1)),
        rows=lambda m: pk.Normal(m, 1),
        pairs=lambda m: pk.MultivariateNormal(m[:, 0], np.eye(2)),
        counts=pk.Poisson(3),
        most=lambda counts: counts.max(),
    ).observe(rows=np.zeros((2, 3)), pairs=np.zeros((4, 2)), counts=[0, 0])
    result = pk.predict(model, seed=1, compile=True)
    drawn = result.prior_predictive
    assert_mean(drawn["rows"][..., 0] * drawn["rows"][..., 1], 1)
    assert_mean(drawn["pairs"][:, :, 0] * drawn["pairs"][:, :, 1], 1)
    np.testing.assert_array_equal(result.prior["most"], drawn["counts"].max("counts_dim_0"))
    pointwise = pk.log_likelihood(model, pk.sample(model, seed=1)).log_likelihood
    assert [pointwise[n].shape[2:] for n in ("rows", "pairs", "counts")] == [(2, 3), (4,), (2,)]


def test_an_observed_parent_keeps_its_value():
    model = pk.Model(x=pk.Normal(0, 1), y=lambda x: pk.Normal(x, 1)).observe(x=7)
    drawn = pk.predict(model, seed=1).prior_predictive
    assert_mean(drawn["y"], 7)
    assert_mean(drawn["x"], 0)


def test_new_groups_are_drawn_only_when_asked_for():
    idata = pk.sample(GROUPS.observe(n=2, y=[4, 6]), seed=1)
    with pytest.raises(pk.ArgumentError, match="redraw='z'"):
        pk.predict(GROUPS.observe(n=3), idata)
    y = pk.predict(GROUPS.observe(n=3), idata, redraw="z", seed=1).posterior_predictive["y"]
    assert_mean((y - idata.posterior["m"]) ** 2, [2, 2, 2])


def test_a_variable_that_was_not_kept_is_not_replaced_by_its_prior():
    model = GROUPS.observe(n=2, y=[4, 6])
    idata = pk.sample(model, seed=1, keep="m")
    with pytest.raises(pk.ArgumentError, match=r"no draws of \['z'\]"):
        pk.predict(GROUPS.observe(n=2), idata)
    with pytest.raises(pk.ArgumentError, match=r"needs \['z'\]"):
        pk.log_likelihood(model, idata)


def test_loo_agrees_with_exact_cross_validation(idata):
    assert pk.log_likelihood(FITTED, idata, compile=True) is idata
    pointwise = pk.log_likelihood(FITTED, idata).log_likelihood["y"]
    assert pointwise.dims == ("chain", "draw", "row")
    np.testing.assert_allclose(pointwise, stats.norm.logpdf(Y, idata.posterior["mu"], 2))
    precision = np.linalg.inv(9 * DESIGN @ DESIGN.T + 4 * np.eye(6))
    exact = stats.norm.logpdf(precision @ Y / np.diag(precision), 0, np.diag(precision) ** -0.5)
    loo, inverse = az.loo(idata), np.exp(-pointwise.values)
    error = np.sum(inverse.mean(axis=1).std(axis=0, ddof=1) / 4 / inverse.mean(axis=(0, 1)))
    assert abs((loo.elpd_loo if hasattr(loo, "elpd_loo") else loo.elpd) - exact.sum()) < 5 * error


def test_compare_prefers_the_true_model(idata):
    level = pk.Model(a=pk.Normal(0, 3), y=lambda a: pk.Normal(a, 4)).observe(y=Y)
    fits = {
        "level": pk.log_likelihood(level, pk.sample(level, seed=1)),
        "line": pk.log_likelihood(FITTED, idata),
    }
    assert list(az.compare(fits).index) == ["line", "level"]


def test_factors_are_the_likelihood_if_nothing_is_observed(idata):
    model = pk.Model(a=pk.Normal(0, 3), fit=lambda a: pk.Factor(-((Y - a) ** 2)))
    fit = pk.log_likelihood(model, idata.copy()).log_likelihood["fit"]
    np.testing.assert_allclose(fit, -((Y - idata.posterior["a"].values[..., None]) ** 2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda idata: pk.predict(idata, FITTED), "must be a run's result"),
        (lambda idata: pk.predict(pk.Normal(0, 1)), "takes a Model"),
        (lambda idata: pk.predict(FITTED, idata, draws=10), "one prediction for each"),
        (lambda idata: pk.predict(FITTED, idata, keep="nope"), "nope"),
        (lambda idata: pk.predict(FITTED, idata.sel(chain=0)), "at least one chain"),
        (lambda idata: pk.predict(pk.Model(a=pk.Flat())), "no exact draws"),
        (lambda idata: pk.predict(pk.Model(a=pk.Flat()), idata), "nothing to predict"),
        (lambda idata: pk.predict(FITTED, draws=10**12), "of memory"),
        (lambda idata: pk.log_likelihood(LINE.observe(x=X), idata), "no likelihood"),
    ],
)
def test_mistakes_are_refused(idata, call, message):
    with pytest.raises(pk.ProbkitError, match=message):
        call(idata)


def two_faced(a):
    """Differs when traced, but only at the last of the grid's draws."""
    return np.where(a > 0.9, 0.0 if "Tracer" in repr(a.__class__) else 50.0, 0.0)


@pytest.fixture
def grid():
    idata = pk.sample(pk.Model(a=pk.Uniform()), draws=200, chains=1, seed=1)
    idata.posterior["a"].values[:] = np.linspace(0, 1, 200)
    return idata


@pytest.mark.parametrize("keep", ["y", "m"])
def test_predictions_are_compared_with_python(grid, keep):
    model = pk.Model(a=pk.Uniform(), m=two_faced, y=lambda m: pk.Normal(m, 1))
    assert pk.predict(model, grid, keep=keep, seed=1).posterior_predictive[keep][0, -1] > 40
    with pytest.raises(pk.ProbkitError, match="where Python gives"):
        pk.predict(model, grid, keep=keep, compile=True)


def test_log_likelihoods_are_compared_with_python(grid):
    model = pk.Model(a=pk.Uniform(), m=two_faced, y=lambda m: pk.Normal(m, 1)).observe(y=50)
    found = pk.log_likelihood(model, grid).log_likelihood["y"]
    assert found[0, -1] == pytest.approx(stats.norm.logpdf(0))


def test_huge_counts_from_a_vague_prior_stay_compiled():
    model = pk.Model(a=pk.Normal(25, 3), y=lambda a: pk.Poisson(log_rate=a))
    groups = pk.predict(model, seed=1, compile=True)
    assert_mean(groups.prior_predictive["y"] / np.exp(groups.prior["a"]), 1)
