"""Every rule in the table, by Geweke's joint-distribution test; and what must not match one."""

import attrs
import numpy as np
import pytest
from scipy import special

import probkit as pk
from probkit.distributions import conjugacy
from probkit.distributions.conjugacy import Prior, Residual, Rule
from tests.samplers.gibbs.judging import assert_mean, mean_and_error, plan, run

GROUP, C = np.array([0, 1, 1]), np.array([0.5, 1.0, 2.0])
COV = np.array([[1.0, 0.4], [0.4, 2.0]])

#: Children, as functions of something that a gamma prior suits.
SCALED = {
    pk.Normal: lambda g: pk.Normal(1, C / np.sqrt(g)),
    pk.LogNormal: lambda g: pk.LogNormal(1, (C * g) ** -0.5),
    pk.HalfNormal: lambda g: pk.HalfNormal(np.sqrt(C / g)),
    pk.Laplace: lambda g: pk.Laplace(1, C / g),
    pk.Poisson: lambda g: pk.Poisson(C * g),
    pk.Exponential: lambda g: pk.Exponential(scale=C / g),
    pk.Gamma: lambda g: pk.Gamma(3, rate=C * g),
    pk.InverseGamma: lambda g: pk.InverseGamma(3, C * g),
    pk.Pareto: lambda g: pk.Pareto(C * g, 2),
}
PAIRS = [
    *((pk.Gamma(6, rate=2, shape=2), lambda v, f=f: f(v[GROUP])) for f in SCALED.values()),
    *((pk.InverseGamma(6, 2, shape=2), lambda v, f=f: f(1 / v[GROUP])) for f in SCALED.values()),
    (pk.Exponential(rate=2), lambda v: pk.Poisson(v, shape=3)),
    (pk.ChiSquared(5), lambda v: pk.Poisson(np.where(C > 0.7, v * C, 1.0))),
    (pk.Beta(4, 3, shape=2), lambda v: pk.Bernoulli(v[GROUP])),
    (pk.Uniform(0, 1), lambda v: pk.Binomial([3, 5], v)),
    (pk.Beta(4, 3), lambda v: pk.Geometric(v, shape=2)),
    (pk.Beta(4, 3), lambda v: pk.NegativeBinomial(C, v)),
    (pk.Dirichlet(C + 1, shape=(2, 3)), lambda v: pk.Categorical(v[GROUP])),
    (pk.Dirichlet(C + 1), lambda v: pk.Multinomial([4, 2], v)),
    (pk.InverseWishart(7, COV), lambda v: pk.MultivariateNormal([1, 2], v, shape=(3, 2))),
    (
        pk.InverseWishart(7, COV, shape=(2, 2, 2)),
        lambda v: pk.MultivariateNormal([1, 2], v[GROUP]),
    ),
    (pk.Wishart(5, COV), lambda v: pk.MultivariateNormal([1, 2], np.linalg.inv(v), shape=(3, 2))),
    (pk.Normal(1, 2, shape=2), lambda v: pk.Normal(1 - v[GROUP] / C, C)),
    (pk.Normal(1, 2), lambda v: pk.LogNormal(C * v, 2)),
    (pk.Normal(1, 2, shape=2), lambda v: pk.MultivariateNormal(v, COV, shape=(2, 2))),
    (pk.MultivariateNormal([1, 2], COV), lambda v: pk.Normal(np.outer(C, [1, 2])[::-1] @ v, 3)),
    (
        pk.MultivariateNormal([1, 2], COV, shape=(2, 2)),
        lambda v: pk.Normal(v[GROUP, 0] + v[GROUP, 1] * C, 3),
    ),
]


def test_the_pairs_cover_the_table():
    seen = [(type(prior), type(child(prior.mean()))) for prior, child in PAIRS]
    families = {e.prior: e.family for e in conjugacy.TABLE if isinstance(e, Prior)}
    assert set(families) <= {prior for prior, _ in seen}
    rules = {(e.family, e.child) for e in conjugacy.TABLE if isinstance(e, Rule)}
    assert rules <= {(families.get(prior), child) for prior, child in seen}
    normal = {e.family for e in conjugacy.TABLE if isinstance(e, Residual)}
    assert normal - {pk.Flat} <= {child for _, child in seen}


@pytest.mark.parametrize("first", range(0, len(PAIRS), 3))
def test_geweke(first):
    """Drawing v given y, then y given v, must keep the joint distribution (Geweke 2004)."""
    pairs = dict(enumerate(PAIRS[first : first + 3]))
    nodes = {f"v{i}": prior for i, (prior, _) in pairs.items()}
    takers = [lambda f: lambda v0: f(v0), lambda f: lambda v1: f(v1), lambda f: lambda v2: f(v2)]
    nodes.update({f"y{i}": takers[i](child) for i, (_, child) in pairs.items()})
    model = pk.Model(**nodes)
    how = plan(model)
    assert all("conjugate" in how[f"v{i}"] and "prior" in how[f"y{i}"] for i in pairs), how
    draws, _ = run(model, draws=600, warmup=60)
    rng = np.random.default_rng(first)
    for i, (prior, _) in pairs.items():
        exact = prior.sample(rng, (32, 2000))
        for statistic in (np.arcsinh, lambda v: np.arcsinh(v) ** 2):
            assert_mean(statistic(draws[f"v{i}"]), *mean_and_error(statistic(exact)))


@pytest.mark.parametrize(
    ("prior", "child"),
    [
        (pk.Normal(0, 1), lambda v: pk.Normal(v * v, 1)),
        (pk.Normal(0, 1), lambda v: pk.Normal(np.maximum(v, -30), 1)),
        (pk.Normal(0, 1), lambda v: pk.Normal(v if v < 30 else 0.0, 1)),
        (pk.Normal(0, 1), lambda v: pk.Normal(np.where(v < 30, v, 0), 1)),
        (pk.Normal(0, 1), lambda v: pk.Normal(1 if v < 30 else 0, 1)),
        (pk.Gamma(2, rate=1), lambda v: pk.Poisson(v if v < 30 else 2 * v)),
        (pk.Normal(0, 1), lambda v: pk.Normal(v, np.exp(v))),
        (pk.Normal(0, 1), lambda v: pk.StudentT(4, v)),
        (pk.Normal(0, 1, support=pk.Positive()), lambda v: pk.Normal(v, 1)),
        (pk.Gamma(2, rate=1), lambda v: pk.Normal(0, v)),
        (pk.Gamma(2, rate=1), lambda v: pk.Normal(v, v**-0.5)),
        (pk.Gamma(2, rate=1), lambda v: pk.Poisson(v + 1e-9)),
        (pk.Gamma(2, rate=1), lambda v: pk.Gamma(v, rate=v)),
        (pk.Gamma(2, rate=1, shape=2), lambda v: pk.Poisson(np.sqrt(v[0] * v[1]))),
        (pk.Beta(2, 2), lambda v: pk.Bernoulli(0.999 * v)),
        (pk.Uniform(0, 0.9), lambda v: pk.Bernoulli(v)),
    ],
)
def test_near_misses_get_a_generic_kernel(prior, child):
    assert plan(pk.Model(v=prior, y=child).observe(y=1))["v"].startswith("Slice")


def test_a_subclass_with_another_density_is_not_conjugate():
    class Tilted(pk.Normal):
        def log_prob(self, x):
            return super().log_prob(x) - np.abs(x)

    model = pk.Model(v=Tilted(0, 1), y=lambda v: pk.Normal(v, 1)).observe(y=1)
    assert plan(model)["v"].startswith("Slice")


def test_intercept_slope_and_effects_are_drawn_jointly():
    rng, group = np.random.default_rng(0), np.arange(80) % 20
    x, y = 100 + rng.standard_normal(80), rng.standard_normal(80)
    model = pk.Model(
        a=pk.Flat(),
        b=pk.Normal(0, 10),
        u=pk.Normal(0, 2, shape=20),
        y=lambda a, b, u: pk.Normal(a + b * x + u[group], 0.5),
    ).observe(y=y)
    assert list(plan(model)) == ["u, a, b"]
    draws, _ = run(model, warmup=1, draws=200)
    design = np.column_stack([np.ones(80), x, np.eye(20)[group]])
    cov = np.linalg.inv(4 * design.T @ design + np.diag([0, 0.01, *[0.25] * 20]))
    offsets = np.dstack([draws["a"], draws["b"], draws["u"]]) - cov @ design.T @ y * 4
    assert_mean(offsets, 0)
    assert_mean(offsets[..., :3, None] * offsets[..., None, :3], cov[:3, :3])


def test_a_large_regression():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((3000, 8)) + 1, rng.standard_normal(3000)
    model = pk.Model(b=pk.Normal(0, 1, shape=8), y=lambda b: pk.Normal(X[:, ::-1] @ b[::-1], 2))
    cov = np.linalg.inv(X.T @ X / 4 + np.eye(8))
    offsets = run(model.observe(y=y), warmup=1, draws=200)[0]["b"] - cov @ X.T @ y / 4
    assert_mean(offsets, 0)
    assert_mean(offsets**2, np.diag(cov))


@pytest.mark.slow
def test_links_through_latent_labels():
    """With nothing observed, the chain must keep the prior."""
    model = pk.Model(
        w=pk.Dirichlet([2, 3]),
        mu=pk.MultivariateNormal([[0, 0], [1, 1]], COV),
        cov=pk.InverseWishart(9, 6 * COV, shape=(2, 2, 2)),
        z=lambda w: pk.Categorical(w, shape=3),
        y=lambda mu, cov, z: pk.MultivariateNormal(mu[z], cov[z]),
    )
    how = plan(model)
    assert all(line.startswith("exact") for line in how.values())
    assert "each row" in how["mu"]
    assert "one pass" in how["z"]
    draws, _ = run(model, draws=1500)
    assert_mean(draws["z"], 0.6)
    assert_mean((draws["mu"] - [[0, 0], [1, 1]]) ** 2, np.diag(COV))
    assert_mean(draws["cov"], COV)


def test_a_product_of_normals_is_drawn_one_factor_at_a_time():
    model = pk.Model(a=pk.Normal(0, 1), b=pk.Normal(0, 1), y=lambda a, b: pk.Normal(a * b, 1))
    assert plan(model.observe(y=1)) == dict.fromkeys("ab", "exact, conjugate Normal")


def test_a_model_gives_its_conditionals():
    model = pk.Model(
        mu=pk.Normal(0, 1), tau=pk.Gamma(2, rate=1), y=lambda mu, tau: pk.Normal(mu, tau**-0.5)
    ).observe(y=[1.0, 2.0])
    mu, tau = (model.conditional(name, {"mu": 1.0, "tau": 2.0}) for name in ("mu", "tau"))
    np.testing.assert_allclose([mu.loc, mu.scale**2, tau.a, tau.rate], [1.2, 0.2, 3, 1.5])
    with pytest.raises(pk.ProbkitError, match="none of the latent"):
        model.conditional("y", {"mu": 1.0, "tau": 2.0})


@attrs.frozen
class Rayleigh(pk.Distribution):
    scale: float
    elementwise = True

    def log_prob(self, x):
        return np.log(x) - 2 * np.log(self.scale) - 0.5 * (x / self.scale) ** 2


@pytest.mark.parametrize("shape", [1.0, 0.5])
def test_a_plugin_rule_is_used_if_right_and_refused_if_wrong(shape):
    model = pk.Model(v=pk.InverseGamma(3, 2), y=lambda v: Rayleigh(np.sqrt(v))).observe(y=3.0)
    assert plan(model)["v"].startswith("Slice")
    rule = Rule(pk.InverseGamma, Rayleigh, "scale", lambda d, y, c: (shape, (y / c) ** 2 / 2), 0.5)
    conjugacy.register(rule)
    try:
        if shape == 1:
            assert plan(model)["v"] == "exact, conjugate InverseGamma"
            assert_mean(np.log(run(model)[0]["v"]), np.log(6.5) - special.digamma(4))
        else:
            with pytest.raises(pk.ProbkitError, match="disagrees with the joint density"):
                run(model)
    finally:
        conjugacy.TABLE.remove(rule)


def test_vague_priors_on_an_empty_group_stay_in_range():
    model = pk.Model(
        tau=pk.Gamma(0.001, rate=0.001, shape=2),
        p=pk.Beta(0.001, 0.001, shape=2),
        y=lambda tau: pk.Normal(0, tau[0] ** -0.5),
        n=lambda p: pk.Binomial(5, p[0]),
    ).observe(y=[1.0, -2.0], n=5)
    draws, stats = run(model)
    assert np.isfinite(stats["lp"]).all()
    assert_mean(draws["tau"][..., 0], 1.001 / 2.501)
