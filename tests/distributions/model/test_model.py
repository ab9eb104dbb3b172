"""What a model means: its density, its draws and its results."""

import math

import arviz as az
import numpy as np
import pytest
from scipy import stats

import probkit as pk
from tests.distributions.model.helpers import COVARIANCE, LINE, MEAN, X, Y, assert_mean


def test_density_is_the_prior_times_the_likelihood():
    model, point = LINE.observe(x=X, y=Y), {"a": 0.5, "b": 2}
    prior = stats.norm.logpdf([0.5, 2], 0, 3).sum()
    likelihood = stats.norm.logpdf(Y, 0.5 + 2 * X, 2).sum()
    assert model.prior().log_prob(point) == pytest.approx(prior)
    assert model.log_likelihood(point) == pytest.approx(likelihood)
    assert model.log_prob(point) == pytest.approx(prior + likelihood)
    assert model.prior().provides("sample")
    assert not model.provides("sample")
    assert not model.provides("quantile")


def test_posterior_and_its_groups():
    rows = list("uvwxyz")
    model = LINE.label({"row": rows}, mu="row", y="row", x="row").observe(x=X, y=Y)
    idata = pk.sample(model, seed=1, compile=True)
    a, b, mu = (idata.posterior[name] for name in ("a", "b", "mu"))
    assert_mean(np.stack([a, b], axis=-1), MEAN)
    assert_mean((a - MEAN[0]) * (b - MEAN[1]), COVARIANCE[0, 1])
    np.testing.assert_allclose(mu.sel(row="z"), a + 3 * b)
    assert idata.observed_data["y"].sel(row="x") == 4
    assert idata.constant_data["x"].dims == ("row",)


def test_a_conjugate_conditional():
    model = pk.Model(rate=pk.Gamma(2, rate=1), y=lambda rate: pk.Poisson(rate)).observe(y=[3, 4])
    assert model.conditional("rate", {"rate": 1}).mean() == pytest.approx(9 / 3)


def test_graph_is_in_dependency_order():
    model = pk.Model(
        y=lambda mu, s: pk.Normal(mu, s),
        mu=lambda a, shift: a + shift,
        penalty=lambda s: pk.Factor(-s),
        a=pk.Normal(0, 1),
        s=pk.HalfNormal(1),
        shift=2,
    ).observe(y=[1, 2])
    graph = model.graph
    order = list(graph.nodes)
    assert order.index("a") < order.index("mu") < order.index("y")
    assert set(graph.names("latent")) == {"a", "s"}
    assert set(graph.touched(["a"])) == {"a", "y"}
    assert set(graph.touched(["s"])) == {"s", "y", "penalty"}
    assert graph.at({"a": 1.0})["mu"] == 3


def test_only_the_nodes_that_a_term_needs_are_evaluated():
    calls = []
    model = pk.Model(
        a=pk.Normal(0, 1),
        shared=lambda a: calls.append("shared") or 2 * a,
        unused=lambda a: calls.append("unused") or a,
        y=lambda shared: pk.Normal(shared, 1),
        z=lambda shared: pk.Normal(shared, 1),
    ).observe(y=1, z=2)
    graph = model.graph
    calls.clear()
    graph.at({"a": 0.0}).log_density(graph.terms)
    assert calls == ["shared"]


def test_a_long_chain_of_nodes_needs_no_recursion():
    nodes = {f"v{i + 1}": eval(f"lambda v{i}: v{i} + 1") for i in range(1200)}
    model = pk.Model(v0=pk.Normal(0, 1), **nodes)
    assert model.graph.at({"v0": 0.0})["v1200"] == 1200


def test_a_scipy_prior_that_has_no_family():
    model = pk.Model(a=stats.skewnorm(4), y=lambda a: stats.skewnorm(2, a)).observe(y=[1, 2])
    expected = stats.skewnorm.logpdf(0.5, 4) + stats.skewnorm.logpdf([1, 2], 2, 0.5).sum()
    assert model.log_prob({"a": 0.5}) == pytest.approx(expected)
    prior = pk.sample(model.prior(), seed=1, draws=200).posterior
    assert_mean(prior["a"], stats.skewnorm(4).mean())


def test_scipy_distributions_inside_functions_compile():
    model = pk.Model(rate=stats.gamma(2, scale=0.5), y=lambda rate: stats.poisson(rate))
    assert_mean(pk.sample(model.observe(y=[3, 1, 4]), seed=1, compile=True).posterior["rate"], 2)


class Wedge(pk.Distribution):
    """Laplace's distribution, written for one point only."""

    def __init__(self, loc):
        self.loc = loc

    def log_prob(self, x):
        return (self.loc - x if x > self.loc else x - self.loc) - np.log(2)

    def sample(self, rng):
        return self.loc + rng.exponential() - rng.exponential()


def test_a_distribution_for_one_point_takes_many_observations():
    model = pk.Model(m=pk.Normal(0, 1), y=lambda m: Wedge(m)).observe(y=Y)
    assert model.log_likelihood({"m": 0.5}) == pytest.approx(stats.laplace.logpdf(Y, 0.5).sum())
    prior = pk.predict(model, seed=1, compile=True)
    noise = prior.prior_predictive["y"] - prior.prior["m"]
    assert_mean(noise**2, 2)
    assert_mean(noise[..., 0] * noise[..., 1], 0)


def test_a_function_that_changes_its_argument_harms_no_other():
    def doubled(z):
        z *= 2
        return z

    model = pk.Model(z=pk.Normal(0, 1, shape=2), twice=doubled, again=lambda z, twice: twice - z)
    for compile in (True, False):
        posterior = pk.sample(model, draws=10, seed=1, compile=compile).posterior
        np.testing.assert_allclose(posterior["again"], posterior["z"])


def test_which_derived_values_are_recorded():
    model = pk.Model(
        a=pk.Normal(0, 1),
        _hidden=lambda a: 2 * a,
        parts=lambda _hidden: {"sum": _hidden + 1},
        pair=lambda parts, a: [parts["sum"], a],
        positive=lambda a: a > 0,
        centred=lambda x: x - x.mean(),
    )
    idata = pk.sample(model.observe(x=[1, 3]), draws=10, seed=1, compile=True)
    posterior = idata.posterior
    assert set(posterior.data_vars) == {"a", "pair", "positive"}
    np.testing.assert_allclose(posterior["pair"][..., 0], 2 * posterior["a"] + 1)
    assert posterior["positive"].dtype == bool
    assert idata.constant_data["centred"].values.tolist() == [-1, 1]


def test_a_black_box_that_returns_ints_and_floats_is_not_rounded():
    model = pk.Model(a=pk.Normal(0, 1), excess=lambda a: max(0, float(f"{a - 1}")))
    posterior = pk.sample(model, "nuts", seed=1, init={"a": 0}).posterior
    np.testing.assert_allclose(posterior["excess"], np.maximum(0, posterior["a"] - 1))


def test_a_discrete_variable_indexes_data():
    model = pk.Model(k=pk.Categorical([0.2, 0.3, 0.5]), y=lambda k, m: pk.Normal(m[k], 1))
    k = pk.sample(model.observe(m=[0, 1, 2], y=0.5), seed=1, compile=True).posterior["k"]
    weights = [0.2, 0.3, 0.5] * stats.norm.pdf(0.5, [0, 1, 2])
    assert k.dtype == np.int64
    assert_mean(k.values[..., None] == np.arange(3), weights / weights.sum())


@pytest.mark.parametrize("compile", [None, False])
def test_an_index_out_of_range_raises(compile):
    in_data = pk.Model(z=pk.Normal(0, 1, shape=3), y=lambda z, group: pk.Normal(z[group], 1))
    with pytest.raises(IndexError):
        pk.sample(in_data.observe(group=[0, 1, 3], y=[1, 2, 3]), compile=compile)
    drawn = pk.Model(k=pk.Poisson(0.5), value=lambda k, table: table[k]).observe(table=[1, 2, 3])
    with pytest.raises(IndexError):
        pk.sample(drawn, seed=1, compile=compile)
    computed = pk.Model(
        x=pk.Normal(0, 1),
        z=pk.Normal(0, 1, shape=2),
        y=lambda x, z: pk.Normal(z[(abs(x) // 1.2).astype(int)], 1),
    )
    with pytest.raises(IndexError):
        pk.sample(computed.observe(y=0), "metropolis_hastings", seed=1, compile=compile)


@pytest.mark.parametrize("scale", [lambda s: s, lambda s: math.fsum([s])], ids=["traced", "python"])
def test_a_parameter_out_of_range_rejects_the_point(scale):
    model = pk.Model(s=pk.Normal(0.5, 1), y=lambda s: pk.Normal(0, scale(s))).observe(y=1)
    assert np.isnan(model.log_prob({"s": -1.0}))
    with pytest.warns(pk.SamplingWarning, match="NaN"):
        s = pk.sample(model, "metropolis_hastings", seed=1, draws=2000).posterior["s"]
    grid = np.linspace(1e-3, 8, 8000)
    assert_mean(s, np.average(grid, weights=stats.norm.pdf(grid, 0.5) * stats.norm.pdf(1, 0, grid)))


def test_vague_and_distant_priors_start_well():
    y = 1000 + np.random.default_rng(0).normal(0, 2, 50)
    model = pk.Model(
        mu=pk.Normal(1000, 30),
        offset=pk.Normal(0, 1e6),
        precision=pk.Gamma(0.001, rate=0.001),
        y=lambda mu, precision: pk.Normal(mu, precision**-0.5),
        zero=lambda offset: pk.Normal(offset, 1),
    ).observe(y=y, zero=0)
    start = model.start(np.random.default_rng(1))
    assert 850 < start["mu"] < 1150
    assert abs(start["offset"]) <= 2
    assert abs(np.log(start["precision"])) <= 2
    assert_mean(pk.sample(model, seed=1).posterior["mu"], y.mean())


def test_a_simulator_is_not_started_where_its_prior_has_no_mass():
    def simulator(rate):
        if not 0 < float(f"{rate}") < 8:
            raise RuntimeError("out of range")
        return rate

    model = pk.Model(rate=pk.Normal(3, 0.7), y=lambda rate: pk.Normal(simulator(rate), 1))
    model, rng = model.observe(y=3), np.random.default_rng(1)
    assert all(np.isfinite(model.log_prob(model.start(rng))) for _ in range(50))


def test_odd_names_and_a_huge_seed_survive_a_file(tmp_path):
    nodes = {"β 1": pk.Normal(0, 1, shape=2), "self": pk.Bernoulli(0.5)}
    model = pk.Model(**nodes, flag=lambda self: self > 0, y=lambda n, on: pk.Poisson(n * on))
    model = model.observe(n=3, on=np.array([True, True]), y=[1, 2]).prior()
    labels = np.array(["a", "b"], dtype=object)
    idata = pk.sample(model.label({"side": labels}, **{"β 1": "side"}), draws=20, seed=2**100)
    idata.to_netcdf(tmp_path / "run.nc")
    loaded = az.from_netcdf(tmp_path / "run.nc")
    assert int(loaded.posterior.attrs["seed"]) == 2**100
    for group in ("posterior", "observed_data", "constant_data"):
        for name, array in idata[group].data_vars.items():
            assert loaded[group][name].equals(array)


NORMAL = pk.Normal(0, 1)
ORDERED = pk.Model(z=pk.Normal(0, 1, shape=2))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: pk.Model(chain=NORMAL), "'chain'"),
        (lambda: pk.Model(draw=NORMAL), "'draw'"),
        (lambda: pk.Model(**{"a/b": NORMAL}), "'a/b'"),
        (lambda: pk.Model(), "needs a variable"),
        (lambda: pk.Model(a=pk.Normal), "Call it"),
        (lambda: pk.Model(a=pk.Positive()), "needs a prior"),
        (lambda: pk.Model(a=[NORMAL, NORMAL]), "shape="),
        (lambda: pk.Model(a=lambda b: b, b=lambda a: a), "circle"),
        (lambda: pk.Model(a=NORMAL, b=lambda a: None), "must return"),
        (lambda: pk.Model(a=NORMAL, f=pk.Factor(lambda a: a)), "not a function"),
        (lambda: pk.Model(a=NORMAL, f=lambda a: pk.Factor(a), g=lambda f: f), "has no value"),
        (lambda: pk.Model(a=NORMAL, b=lambda a: pk.Normal(a, -1)), "scale must be positive"),
        (lambda: pk.Model(a=ORDERED), "named variables"),
        (lambda: pk.Model(a=NORMAL).observe(a=1), "at least one variable"),
        (lambda: LINE.observe(y=Y), r"\.observe\(x=\.\.\.\)"),
        (lambda: LINE.observe(x=X, yy=Y), "'yy'"),
        (lambda: LINE.observe(x=X, mu=Y), "cannot be observed"),
        (lambda: ORDERED.label(zz="side"), "'zz'"),
        (lambda: ORDERED.label({"side": [1, 2, 3]}, z="side"), "length 2 in 'z', but 3"),
        (lambda: ORDERED.label(z=("row", "column")), r"shape \(2,\)"),
        (lambda: ORDERED.label(z="z"), "a variable and a dimension"),
        (lambda: ORDERED.label(z="draw"), "'draw'"),
    ],
)
def test_mistakes_are_refused_before_sampling(build, message):
    with pytest.raises(pk.ProbkitError, match=message):
        pk.Run(build())
