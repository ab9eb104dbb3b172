"""Data as people hold it."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import probkit as pk
from tests.distributions.model.helpers import LINE, X, Y, assert_mean

POINT = {"a": 0.3, "b": 1.7}
FORMS = {
    "list": list,
    "tuple of ints": lambda v: tuple(map(int, v)),
    "int8": lambda v: v.astype(np.int8),
    "float32": lambda v: v.astype(np.float32),
    "view": lambda v: np.repeat(v, 2)[::2],
    "series": lambda v: pd.Series(v, index=np.random.default_rng(0).permutation(6)),
    "nullable": lambda v: pd.Series(v).astype("Int64"),
    "objects": lambda v: pd.Series(v, dtype=object),
    "masked": np.ma.array,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_container_gives_the_same_model(form):
    model, clean = LINE.observe(x=form(X), y=form(Y)), LINE.observe(x=X, y=Y)
    assert model.log_prob(POINT) == clean.log_prob(POINT)
    assert type(model.graph.data["x"]) is np.ndarray


def test_columns_of_a_data_frame_index_and_multiply():
    frame = pd.DataFrame({"g": list("abab"), "u": [1, 2, 3, 4], "v": [0.5, 0, 1, 2]})
    model = pk.Model(
        z=lambda groups: pk.Normal(0, 1, shape=groups),
        y=lambda z, g, design: pk.Bernoulli(logits=z[g] + design @ z),
    )
    codes = frame.g.astype("category").cat.codes
    messy = model.observe(groups=2, g=codes, design=frame[["u", "v"]], y=frame.u > 2)
    design = np.array([[1, 0.5], [2, 0], [3, 1], [4, 2]])
    clean = model.observe(groups=2, g=np.array([0, 1, 0, 1]), design=design, y=[0, 0, 1, 1])
    first, second = (pk.sample(m, seed=1, compile=True).posterior["z"] for m in (messy, clean))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(
    "y",
    [
        [1, 2, np.nan, 4, 5, 6],
        [1, 2, None, 4, 5, 6],
        [1, 2, -np.inf, 4, 5, 6],
        pd.Series([1, 2, pd.NA, 4, 5, 6]),
        pd.Series([1, 2, None, 4, 5, 6], dtype="Int64"),
        pd.Series([True, False, None, True, True, True], dtype="boolean"),
        np.ma.masked_equal([1, 2, 3, 4, 5, 6], 3),
    ],
)
def test_a_missing_observation_is_refused_with_its_place(y):
    with pytest.raises(pk.ArgumentError, match=r"'y' has .* at position 2\."):
        LINE.observe(x=X, y=y)


def test_a_missing_covariate_is_refused_with_its_place():
    with pytest.raises(pk.ArgumentError, match=r"'x' .* at position \(1, 0\) \(and at 1 more\)"):
        LINE.observe(x=[[1, 2], [np.nan, np.nan]])


@pytest.mark.parametrize(
    ("y", "message"),
    [(Y[:, None], r"shape \(6, 1\)"), (Y[:5], r"shape \(5,\)"), (list("abcdef"), "real numbers")],
)
def test_observations_that_do_not_fit_are_refused(y, message):
    with pytest.raises(pk.ProbkitError, match=message):
        pk.Run(LINE.observe(x=X, y=y))


@pytest.mark.parametrize("count", [2.5, -1, 11])
def test_an_impossible_observation_is_refused(count):
    model = pk.Model(p=pk.Beta(1, 1), y=lambda p: pk.Binomial(10, p))
    with pytest.raises(pk.ArgumentError, match=f"value {count} at position 1"):
        pk.Run(model.observe(y=[3, count]))


def test_an_observation_may_bound_a_variable():
    model = pk.Model(top=pk.Pareto(3, 1), y=lambda top: pk.Uniform(0, top)).observe(y=[1, 6, 2])
    top = pk.sample(model, "metropolis_hastings", seed=1, draws=4000).posterior["top"]
    assert_mean(np.log(top / 6), 1 / 6)


def test_observed_data_is_a_copy():
    y = Y.copy()
    model = LINE.observe(x=X, y=y)
    y[:] = 0
    assert model.log_prob(POINT) == LINE.observe(x=X, y=Y).log_prob(POINT)


def test_captured_data_is_read_by_each_run():
    bounds = np.array([1.0])
    model = pk.Model(x=lambda: pk.Uniform(0, bounds))
    assert_mean(pk.sample(model, "nuts", seed=1).posterior["x"], 0.5)
    bounds = np.array([4.0, 8.0])
    assert_mean(pk.sample(model, "nuts", seed=1).posterior["x"], [2, 4])
    assert model.support.shape == (2,)


def test_work_on_data_alone_need_not_be_traceable():
    model = pk.Model(
        a=pk.Normal(0, 1),
        _ranks=lambda x: pd.Series(x).rank().to_numpy(),
        y=lambda a, _ranks: pk.Normal(a * _ranks, 1),
    )
    idata = pk.sample(model.observe(x=[30, 10], y=[2, 1]), seed=1, compile=True)
    assert_mean(idata.posterior["a"], 5 / 6)


def test_a_table_of_mixed_columns_is_refused():
    with pytest.raises(pk.ArgumentTypeError, match="columns one by one"):
        LINE.observe(x=pd.DataFrame({"name": ["a", "b"], "size": [1, 2]}))


def test_an_error_in_a_function_says_what_it_was_given():
    model = pk.Model(z=pk.Normal(0, 1, shape=2), y=lambda z, g: pk.Normal(z[g], 1))
    with pytest.raises(IndexError, match=r"'y'.* g: float64 array of shape \(3,\)"):
        pk.Run(model.observe(g=[0.0, 1.0, 1.0], y=[1, 2, 3]))


def test_labelled_data_in_another_order_is_refused():
    table = pd.DataFrame({"x": X, "y": Y}, index=list("uvwxyz"))
    with pytest.raises(ValueError, match=r"'x' and 'y' .* different orders"):
        LINE.observe(x=table.x, y=table.y[::-1])
    with pytest.raises(TypeError, match="by name"):
        LINE.observe(table)
    renamed = LINE.observe(x=table.x, y=table.y.reset_index(drop=True))
    assert renamed.log_prob(POINT) == LINE.observe(**table).log_prob(POINT)


@pytest.mark.parametrize("dims", [("b", "a"), ("a",)])
def test_dimensions_that_numpy_would_cross_are_refused(dims):
    x = xr.DataArray(np.ones((2,) * len(dims)), dims=dims)
    with pytest.raises(ValueError, match="different orders"):
        LINE.observe(x=x, y=xr.DataArray(np.eye(2), dims=("a", "b")))


def test_masks_count_inside_a_list():
    with pytest.raises(ValueError, match=r"missing value .* \(0, 1\)"):
        LINE.observe(y=[np.ma.array([1, 200], mask=[0, 1]), np.ma.array([1, 1])])


def test_decimals_are_numbers():
    model = LINE.observe(x=X, y=[Decimal(y) for y in Y])
    assert model.log_prob(POINT) == LINE.observe(x=X, y=Y).log_prob(POINT)


@pytest.mark.parametrize(
    ("likelihood", "y", "message"),
    [
        (lambda a: pk.Gamma(a, rate=1), [1, 0], "0 at position 1.* zero or infinite"),
        (lambda a: pk.LogNormal(a), [1, 0], "0 at position 1.* zero or infinite"),
        (lambda a: pk.Beta(a, a), [1, 0.5], "1.0 at position 0.* zero or infinite"),
        (lambda a: pk.Dirichlet([a, a]), [[0.5, 0.5], [0, 1]], r"0.0 at position \(1, 0\)"),
        (lambda a: pk.Dirichlet([a, a]), [0.33, 0.66], "sum to 1"),
    ],
)
def test_observations_without_a_finite_density_are_named(likelihood, y, message):
    with pytest.raises(ValueError, match=message):
        pk.sample(pk.Model(a=pk.HalfNormal(), y=likelihood).observe(y=y))


def test_an_edge_with_a_finite_density_may_be_observed():
    model = pk.Model(a=pk.Flat(), y=lambda a: pk.Exponential(rate=a)).observe(y=[0, 1])
    assert model.log_prob({"a": 1}) == -1


def test_the_term_that_rules_a_point_out_is_named():
    model = pk.Model(a=pk.HalfNormal(), y=lambda a, t: pk.Poisson(a * t))
    assert "'y' has the log-density -inf at position 1" in model.observe(y=[1, 1], t=[1, 0]).blame(
        {"a": 1}
    )
