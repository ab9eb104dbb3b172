"""Kernels inside Gibbs, discrete variables, and elements that move together."""

import itertools

import attrs
import numpy as np
import pytest
from scipy import special, stats

import probkit as pk
from tests.samplers.gibbs.judging import assert_mean, plan, run, weights


def chain_density(a, b):
    return -0.5 * a**2 - 0.5 * (b - a) ** 2


CHAIN = pk.Density(
    chain_density,
    {"a": pk.Real(), "b": pk.Real()},
    conditionals={"a": lambda b: pk.Normal(b / 2, 0.5**0.5)},
)


@attrs.frozen
class Barker(pk.Kernel):
    scale: float = 0.01
    uses_gradient = True

    def step(self, target, state, rng):
        z = self.scale * rng.standard_normal(state.x.shape)
        z = np.where(rng.random(z.shape) < special.expit(z * state.grad), z, -z)
        new = self.init(target, state.x + z)
        log_hastings = np.sum(np.logaddexp(0, -z * state.grad) - np.logaddexp(0, z * new.grad))
        return pk.metropolis_accept(state, new, log_hastings, rng)

    def adapt(self, target, window):
        assert window.x.shape == window.grad.shape == (*window.log_prob.shape, 1)
        rate = window.stats["acceptance_rate"].mean()
        return attrs.evolve(self, scale=self.scale * np.exp(2 * (rate - 0.57)))


def assert_chain(draws, statistics):
    a, b = draws["a"], draws["b"]
    assert_mean(np.dstack([a, b, a * a, b * b, a * b]), [0, 0, 1, 2, 1])
    np.testing.assert_allclose(statistics["lp"], chain_density(a, b), atol=1e-9)


@pytest.mark.parametrize(
    "kernel",
    [
        pk.MetropolisHastings(),
        pk.MetropolisHastings(pk.RandomWalk(2.0)),
        "slice",
        pk.EllipticalSlice(),
        pk.HMC(),
        pk.NUTS(),
        pk.Gibbs({"b": pk.Slice()}),
        None,
    ],
    ids=lambda kernel: type(kernel).__name__,
)
def test_an_exact_block_beside_each_kernel(kernel):
    assert_chain(*run(CHAIN, pk.Gibbs({"b": kernel}), compile=True))


@pytest.mark.parametrize("scan", ["systematic", "random"])
def test_a_users_kernel_adapts_and_reports(scan):
    sampler = pk.Gibbs({"b": Barker()}, scan)
    draws, statistics = run(CHAIN, sampler, compile=True)
    assert_chain(draws, statistics)
    assert set(statistics) == {"lp", "b_accepted", "b_acceptance_rate"}
    assert 0.45 < statistics["b_acceptance_rate"].mean() < 0.7
    np.testing.assert_array_equal(run(CHAIN, sampler, threads=1)[0]["b"], draws["b"])


def test_a_black_box_and_plain_python():
    def opaque(a, b):
        return chain_density(float(str(a)), b)

    target = attrs.evolve(CHAIN, fn=opaque)
    assert_chain(*run(target, draws=60, warmup=20))
    assert_chain(*run(CHAIN, pk.Gibbs(scan="random"), draws=25, warmup=10, compile=False))
    with pytest.raises(pk.ProbkitError, match="needs the gradient"):
        run(target, pk.Gibbs({"b": pk.NUTS()}))


def test_a_kernel_runs_on_a_conditional_where_there_is_no_joint():
    target = pk.Conditionals(a=lambda b: pk.Normal(b / 2, 0.5**0.5), b=lambda a: pk.Normal(a, 1))
    assert_mean(run(target, pk.Gibbs({"b": pk.Slice()}))[0]["b"] ** 2, 2)


def test_blocks_of_an_unnamed_vector():
    cov = np.array([[1, 0.5, 0.3], [0.5, 1, 0.4], [0.3, 0.4, 1]])
    x = run(pk.MultivariateNormal(0, cov), pk.Gibbs({(2, 0): pk.Slice()}))[0]["x"]
    assert_mean(x[..., None] * x[..., None, :], cov)


def test_constrained_blocks_and_bounds_that_move():
    model = pk.Model(
        top=pk.Gamma(3, rate=1), below=lambda top: pk.Uniform(0, top), w=pk.Dirichlet([1, 1, 2])
    )
    draws, statistics = run(model, pk.Gibbs({("below", "w"): pk.NUTS(), "top": pk.Slice()}))
    assert_mean(np.dstack([draws["top"], draws["below"], draws["w"]]), [3, 1.5, 0.25, 0.25, 0.5])
    np.testing.assert_array_equal(statistics["diverging"], statistics["below_w_diverging"])


def test_only_touched_terms_are_evaluated():
    calls = []

    def expensive(b):
        calls.append(b)
        return pk.Factor(-0.5 * b**2)

    model = pk.Model(a=pk.Normal(0, 1), b=pk.Flat(), cost=expensive)
    sampler = pk.Gibbs({"a": pk.Slice(), "b": pk.MetropolisHastings(pk.RandomWalk(1.0))})
    chain = pk.Run(model, sampler, chains=1, warmup=0, seed=1).advance(5)
    calls.clear()
    chain.advance(50)
    assert len(calls) < 4 * 50  # b's start, its proposal and lp; none of the slice's several


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ({"a": pk.Ensemble()}, "cannot run inside Gibbs"),
        ({"a": pk.ParallelTempering()}, "cannot run inside Gibbs"),
        ({"a": pk.RandomWalk(1)}, "takes a kernel"),
        ({"a": None, ("a", "b"): None}, "two blocks"),
        ({(): None}, "must be a variable's name"),
        (pk.Slice(), "must be a dict"),
    ],
)
def test_wrong_nestings_are_refused_when_built(blocks, message):
    with pytest.raises(pk.ProbkitError, match=message):
        pk.Gibbs(blocks)


def test_blocks_that_do_not_suit_the_target_are_refused():
    with pytest.raises(pk.ProbkitError, match="'c'"):
        run(CHAIN, pk.Gibbs({"c": pk.Slice()}))
    with pytest.raises(pk.ProbkitError, match="discrete"):
        run(pk.Model(k=pk.Poisson(3)), pk.Gibbs({"k": pk.NUTS()}))
    wrong = attrs.evolve(CHAIN, conditionals={"a": lambda b: pk.Normal(b / 2, 0.5)})
    with pytest.raises(pk.ProbkitError, match="disagree"):
        run(wrong)


def test_a_mixed_model_needs_no_options():
    model = pk.Model(
        n=pk.Poisson(20),
        logit=pk.Normal(0, 1, shape=3),
        y=lambda n, logit: pk.Binomial(n, logits=np.mean(logit)),
    ).observe(y=12)
    result = pk.sample(model, seed=1, chains=32)
    assert result.posterior.attrs["sampler"].lower().startswith("gibbs")
    assert result.posterior["n"].dtype == np.int64
    n, mean = np.arange(12, 80)[:, None], np.linspace(-4, 4, 200)
    log = stats.poisson.logpmf(n, 20) + stats.binom.logpmf(12, n, special.expit(mean))
    assert_mean(result.posterior["n"].values, np.sum(weights(log - 1.5 * mean**2) * n))


@pytest.mark.parametrize("kernel", [None, pk.Slice(), pk.MetropolisHastings()], ids=str)
@pytest.mark.parametrize("whole", [False, True])
def test_independent_elements_move_together_at_their_own_scales(kernel, whole):
    size = np.geomspace(1, 1000, 12)
    y = np.round(size)
    if whole:
        model = pk.Model(v=pk.Poisson(2 * size), y=lambda v: pk.Binomial(v, 0.5)).observe(y=y)
        expected = y + size
    else:
        model = pk.Model(
            v=pk.Gamma(2, rate=1, shape=12), y=lambda v: pk.Factor(np.sum(y * np.log(v) - v))
        )
        expected = (2 + y) / 2
    assert "for each element, in one pass" in plan(model, pk.Gibbs({"v": kernel}))["v"]
    assert_mean(run(model, pk.Gibbs({"v": kernel}), init={"v": 2 * y})[0]["v"], expected)


@pytest.mark.parametrize("compile", [True, False])
def test_hidden_states_take_two_passes(compile):
    y, stay = np.array([-1.0, 0.3, 2, 0.1, -0.5, 1]), np.log([[0.8, 0.2], [0.3, 0.7]])

    def log_prob(z):
        return np.sum(stay[z[:-1], z[1:]]) - 0.5 * np.sum((y - z) ** 2)

    target = pk.Density(log_prob, {"z": pk.Integer(0, 1, 6)})
    assert "2 passes" in plan(target)["z"]
    paths = np.array(list(itertools.product([0, 1], repeat=6)))
    z = run(target, compile=compile, draws=500 if compile else 20, warmup=10)[0]["z"]
    w = weights(np.array([log_prob(path) for path in paths]))
    assert_mean(z, w @ paths)
    assert_mean(z[..., 1:] * z[..., :-1], w @ (paths[:, 1:] * paths[:, :-1]))


@pytest.mark.parametrize("coupled", [False, True])
def test_enumeration_respects_each_elements_range(coupled):
    n = np.array([2, 11, 5])
    model = pk.Model(
        k=pk.Binomial(n, 0.4), y=lambda k: pk.Normal(np.sum(k) if coupled else k, 2)
    ).observe(y=np.full(3, 6.0))
    assert ("at a time" in plan(model)["k"]) == coupled
    ks = np.array(list(itertools.product(*map(range, n + 1))))
    w = weights(np.array([model.log_prob({"k": k}) for k in ks]))
    assert_mean(run(model)[0]["k"], w @ ks)


def test_labels_that_start_impossible_reach_the_support():
    y = np.repeat([0, 3], 20)
    model = pk.Model(
        present=pk.Bernoulli(0.5, shape=40),
        log_rate=pk.Normal(0, 1, shape=3),
        y=lambda present, log_rate: pk.Poisson(present * np.exp(np.mean(log_rate))),
    ).observe(y=y)
    draws, _ = run(model, init={"present": 0, "log_rate": 0})
    mean = np.linspace(-1, 3, 200)
    rate = np.exp(mean)
    w = weights(20 * (np.log1p(np.exp(-rate)) + 3 * mean - rate) - 1.5 * mean**2)
    assert_mean(draws["log_rate"].mean(axis=-1), w @ mean)
    assert_mean(draws["present"][..., :20].mean(axis=-1), w @ special.expit(-rate))


def test_a_python_branch_on_a_discrete_variable():
    model = pk.Model(k=pk.Bernoulli(0.3), y=lambda k: pk.Normal(1 if k else -1, 1)).observe(y=0.5)
    assert_mean(run(model)[0]["k"], special.expit(np.log(3 / 7) + 1))


def test_normal_effects_are_integrated_out_of_their_scale():
    y, sigma = np.array([28.0, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])
    model = pk.Model(
        mu=pk.Normal(0, 5),
        tau=pk.HalfCauchy(5),
        theta=lambda mu, tau: pk.Normal(mu, tau, shape=8),
        y=lambda theta: pk.Normal(theta, sigma),
    ).observe(y=y)
    assert "theta, mu integrated out" in plan(model)["tau"]
    draws, _ = run(model)
    mu, log_tau = np.meshgrid(np.linspace(-20, 30, 100), np.linspace(-16, 6, 300))
    tau = np.exp(log_tau)
    log = stats.norm.logpdf(y, mu[..., None], np.hypot(tau[..., None], sigma)).sum(axis=-1)
    w = weights(log - mu**2 / 50 - np.log1p(tau**2 / 25) + log_tau)
    assert_mean(np.log(draws["tau"]), np.sum(w * log_tau))
    assert_mean(draws["mu"], np.sum(w * mu))


def test_a_precision_that_was_integrated_out_is_drawn_afresh():
    model = pk.Model(
        shape=pk.Uniform(2, 8),
        tau=lambda shape: pk.Gamma(shape, rate=1),
        u=lambda tau: pk.Normal(0, tau**-0.5, shape=20),
        y=lambda u: pk.Normal(u, 0.5),
    )
    assert plan(model)["tau"] == "exact, conjugate Gamma"
    assert plan(model, pk.Gibbs({"shape": pk.Slice()}))["tau"].endswith("overrelaxed")
    for sampler in (pk.Gibbs(), pk.Gibbs({"shape": pk.Slice()})):
        draws, _ = run(model, sampler, draws=2000)
        assert_mean(np.dstack([draws["shape"], draws["tau"], draws["tau"] ** 2]), [5, 5, 33])


def test_a_run_keeps_the_data_that_it_started_with():
    centre = np.array([3.0])
    model = pk.Model(v=pk.Flat(), pull=lambda v: pk.Factor(-((v - centre) ** 2)))
    chain = pk.Run(model, pk.Gibbs(), chains=32, warmup=100, seed=1).advance(5)
    centre[0] = -3
    assert_mean(chain.advance(200).result().posterior["v"].values, 3)


def test_tempering_never_uses_the_untempered_conditionals():
    model = pk.Model(
        z=pk.Bernoulli(0.5, shape=3), mu=pk.Normal(0, 1), y=lambda z, mu: pk.Normal(mu + z, 0.5)
    ).observe(y=np.array([2.0, 1.0, 3.0]))
    zs = np.array(list(itertools.product([0, 1], repeat=3)))
    residuals = np.array([2.0, 1.0, 3.0]) - zs
    w = weights(stats.multivariate_normal(cov=0.25 * np.eye(3) + 1).logpdf(residuals))
    draws, _ = run(model, pk.ParallelTempering(pk.Gibbs()), draws=300)
    assert_mean(draws["mu"], w @ residuals.sum(axis=1) * 4 / 13)
