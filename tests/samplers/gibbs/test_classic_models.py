"""Five classic models, each against an exact answer or another sampler."""

import itertools

import numpy as np
import pytest
from scipy import special

import probkit as pk
from tests.samplers.gibbs import models
from tests.samplers.gibbs.judging import assert_mean, mean_and_error, plan, run, weights


def test_rats_match_quadrature_over_the_precisions():
    data = models.rats_data()
    model = models.rats(**data)
    assert all(how.startswith("exact") for how in plan(model).values())
    draws, _ = run(model, draws=1000)
    # Each rat's least-squares line is sufficient, and its two coefficients are independent.
    rat, x, y = data["rat"], data["x"], data["y"]
    sxx = np.sum(x[rat == 0] ** 2)
    a, b = np.bincount(rat, y) / 5, np.bincount(rat, x * y) / sxx
    residual = np.sum((y - a[rat] - b[rat] * x) ** 2)
    ty, tg = np.exp(np.linspace(-5, -2.5, 150))[:, None], np.exp(np.linspace(-9, 10, 600))

    def group(estimates, information):
        variance, n = 1 / tg + 1 / (information * ty), len(estimates)
        of_mean = variance / n + 1e6
        squares = np.var(estimates) * n / variance + np.mean(estimates) ** 2 / of_mean
        log = -0.5 * ((n - 1) * np.log(variance) + np.log(of_mean) + squares)
        return weights(log + 0.001 * (np.log(tg) - tg))

    wa, wb = group(a, 5), group(b, sxx)
    own = weights((45 + 0.001) * np.log(ty) - (residual / 2 + 0.001) * ty)[:, 0]
    w = own * wa.sum(axis=1) * wb.sum(axis=1)
    w /= w.sum()
    assert_mean(draws["ty"], w @ ty[:, 0])
    assert_mean(np.log(draws["ta"]), w @ (wa @ np.log(tg) / wa.sum(axis=1)))
    assert_mean(np.log(draws["tb"]), w @ (wb @ np.log(tg) / wb.sum(axis=1)))
    assert_mean(draws["ma"], a.mean(), 0.003)  # the prior shrinks it by less than this
    assert_mean(draws["mb"], b.mean())


def test_gamma_poisson_matches_quadrature():
    data = models.exposure_data()
    t, y = data["t"], data["y"]
    draws, stats = run(models.gamma_poisson(t, y), draws=1000)
    a, b = np.exp(np.meshgrid(np.linspace(-6, 3, 200), np.linspace(-14, 4, 300)))[..., None]
    terms = a * np.log(b) - special.gammaln(a) + special.gammaln(a + y) - (a + y) * np.log(b + t)
    w = weights(np.log(a) - a + 0.1 * np.log(b) - b + terms.sum(axis=-1, keepdims=True))
    assert_mean(draws["alpha"], np.sum(w * a))
    assert_mean(draws["beta"], np.sum(w * b))
    assert_mean(draws["alpha"] * draws["beta"], np.sum(w * a * b))
    assert_mean(draws["theta"], np.sum(w * (a + y) / (b + t), axis=(0, 1)))
    assert "alpha_n_steps" in stats


def change_point_answer(y):
    k, before = np.arange(1, len(y)), np.cumsum(y)[:-1]
    sides = [(1 + before, 1 + k), (1 + y.sum() - before, 1 + len(y) - k)]
    w = weights(sum(special.gammaln(a) - a * np.log(b) for a, b in sides))
    return w @ k, w @ k**2, *(w @ (a / b) for a, b in sides)


def test_change_point_matches_the_exact_answer():
    y = models.change_data()["y"]
    model = models.change_point(y)
    assert "running sums" in plan(model)["k"]
    draws, _ = run(model)
    assert draws["k"].dtype == np.int64
    for seen, exact in zip(
        (draws["k"], draws["k"] ** 2, draws["early"], draws["late"]), change_point_answer(y)
    ):
        assert_mean(seen, exact)


@pytest.mark.parametrize(
    "rate",
    [
        lambda rates, k, t: rates[(t >= k).astype(int)],
        lambda rates, k, t: np.where(t + 1850 <= k + 1849, rates[0], rates[1]),
        lambda rates, k, t: np.where(t - k > -1, rates[1], rates[0]),
    ],
)
def test_change_point_in_other_words(rate):
    y = models.change_data(30)["y"]
    model = pk.Model(
        rates=pk.Exponential(rate=1, shape=2),
        k=pk.DiscreteUniform(1, 29),
        _rate=rate,
        y=lambda _rate: pk.Poisson(_rate),
    ).observe(t=np.arange(30), y=y)
    assert all(how.startswith("exact") for how in plan(model).values())
    draws, _ = run(model)
    k, _, *rates = change_point_answer(y)
    assert_mean(draws["k"], k)
    assert_mean(draws["rates"], rates)


def test_mixture_matches_nuts_with_the_labels_summed_out():
    y = models.mixture_data(60)["y"]
    draws, _ = run(models.mixture(y), draws=1000, keep=["w", "mu", "tau"])
    assert "z" not in draws

    def likelihood(w, mu, tau):
        each = np.log(w) + pk.Normal(mu, 1 / np.sqrt(tau)).log_prob(y[:, None])
        return pk.Factor(special.logsumexp(each, axis=1))

    summed = pk.Model(
        w=pk.Dirichlet(np.ones(3)),
        mu=pk.Normal([-4, 0, 4], 1),
        tau=pk.Gamma(2, rate=2, shape=3),
        y=likelihood,
    )
    start = {"w": np.ones(3) / 3, "mu": [-4, 0, 4], "tau": 1}
    other, _ = run(summed, pk.NUTS(), init=start)
    order = [np.argsort(d["mu"], axis=-1) for d in (draws, other)]
    for name in draws:
        ours, theirs = (np.take_along_axis(d[name], o, -1) for d, o in zip((draws, other), order))
        assert_mean(ours, *mean_and_error(theirs))


@pytest.mark.parametrize("exact_zeros", [False, True])
def test_spike_and_slab_matches_a_sum_over_all_subsets(exact_zeros):
    X, y = models.sparse_data(40, 4).values()
    model = models.spike_and_slab(X, y)
    if exact_zeros:
        model = pk.Model(
            share=pk.Beta(1, 1),
            tau=pk.Gamma(1, rate=1),
            used=lambda share: pk.Bernoulli(share, shape=4),
            beta=pk.Normal(0, 1, shape=4),
            y=lambda used, beta, tau: pk.Normal(X @ (used * beta), tau**-0.5),
        ).observe(y=y)
    assert all(how.startswith("exact") for how in plan(model).values())
    draws, _ = run(model, draws=1000)
    subsets, tau = np.array(list(itertools.product([0, 1], repeat=4))), np.linspace(0.01, 4, 300)
    log = []
    for used in subsets:
        values, vectors = np.linalg.eigh(X * np.where(used, 1, 0 if exact_zeros else 0.01) @ X.T)
        variance = values + 1 / tau[:, None]
        evidence = -0.5 * np.sum(np.log(variance) + (y @ vectors) ** 2 / variance, axis=1)
        log.append(evidence - tau + special.betaln(1 + used.sum(), 5 - used.sum()))
    w = weights(np.array(log))
    assert_mean(draws["used"], w.sum(axis=1) @ subsets, 1e-4)
    assert_mean(draws["tau"], w.sum(axis=0) @ tau)
