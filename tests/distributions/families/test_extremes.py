"""Edges, far tails and extreme parameters, against exact values and mpmath."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from probkit import distributions as d
from tests.distributions.cases import UNIVARIATE, assert_mean, over

INF = np.inf
lg, log = mp.loggamma, mp.log


@pytest.mark.parametrize(
    ("family", "x", "expected"),
    [
        (d.Beta(1, 3), 0, np.log(3)),
        (d.Beta(3, 1), 1, np.log(3)),
        (d.Beta(0.5, 3), 0, INF),
        (d.Beta(1, 1e9), 0, np.log(1e9)),
        (d.Gamma(1, rate=4), 0, np.log(4)),
        (d.Gamma(2, rate=4), 0, -INF),
        (d.Gamma(1e9, rate=4), 0, -INF),
        (d.Weibull(1, 0.5), 0, np.log(2)),
        (d.Weibull(5, 0.5), 0, -INF),
        (d.Weibull(5, 0.5), INF, -INF),
        (d.LogNormal(), 0, -INF),
        (d.InverseGamma(2), 0, -INF),
        (d.Triangular(0, 0, 1), 0, np.log(2)),
        (d.Triangular(0, 1, 1), 1, np.log(2)),
        (d.Dirichlet([1, 1, 1]), [0, 0.5, 0.5], np.log(2)),
        (d.Poisson(0), [0, 1], [0, -INF]),
        (d.Binomial(5, 1), [5, 4], [0, -INF]),
        (d.Binomial(0, 0.3), 0, 0),
        (d.Binomial(5, logits=-INF), [0, 1], [0, -INF]),
        (d.Bernoulli(logits=800), [0, 1], [-800, 0]),
        (d.Geometric(1), [1, 2], [0, -INF]),
        (d.NegativeBinomial(2, mean=0), [0, 1], [0, -INF]),
        (d.Categorical(logits=[0, -INF, -2000]), [0, 1, 2], [0, -INF, -2000]),
        (
            d.Multinomial(2, [0.5, 0.5, 0]),
            [[1, 1, 0], [1, 0, 1], [1, 0, 0]],
            [-np.log(2), -INF, -INF],
        ),
        (d.Mixture([d.Normal(), d.Normal(100)], [1, 0]), 100, d.Normal().log_prob(100)),
    ],
    ids=str,
)
def test_density_on_an_edge(family, x, expected):
    assert_allclose(family.log_prob(x), expected, rtol=1e-13, atol=1e-14)


def gamma(a, x):
    return (a - 1) * log(x) - x - lg(a)


def beta(a, b, x):
    return (a - 1) * log(x) + (b - 1) * log(1 - x) + lg(a + b) - lg(a) - lg(b)


def student(df, x):
    return lg((df + 1) / 2) - lg(df / 2) - log(df * mp.pi) / 2 - (df + 1) / 2 * log(1 + x * x / df)


def binomial(n, p, k):
    return lg(n + 1) - lg(k + 1) - lg(n - k + 1) + k * log(p) + (n - k) * log(1 - p)


def negative_binomial(n, m, k):
    return lg(n + k) - lg(n) - lg(k + 1) + n * log(n / (n + m)) + k * log(m / (n + m))


@pytest.mark.parametrize(
    ("make", "exact", "arguments"),
    [
        (lambda a: d.Gamma(a, rate=1), gamma, (1e12, 1e12 + 2e6)),
        (lambda a: d.Gamma(a, rate=1), gamma, (1e-20, 1e-200)),
        (d.InverseGamma, lambda a, x: gamma(a, 1 / x) - 2 * log(x), (1e12, 1.000001e-12)),
        (d.Beta, beta, (1e12, 3e12, 0.2500002)),
        (d.Beta, beta, (2.5, 1e14, 1e-14)),
        (d.Beta, beta, (1e-12, 1e-12, 0.5)),
        (d.StudentT, student, (1e15, 3.0)),
        (d.StudentT, student, (3e4, 3.0)),
        (d.StudentT, student, (3.0, 1e200)),
        (d.Cauchy, lambda x: student(mp.mpf(1), x), (-1e300,)),
        (d.Logistic, lambda x: x, (-1e4,)),
        (d.Poisson, lambda m, k: gamma(k + 1, m), (1e13, 1e13 + 4e6)),
        (d.Poisson, lambda m, k: gamma(k + 1, m), (1e13, 2.0)),
        (d.Binomial, binomial, (1e13, 0.3, 3e12 + 1e6)),
        (d.Binomial, binomial, (1e13, 1e-13, 2.0)),
        (lambda n, m: d.NegativeBinomial(n, mean=m), negative_binomial, (1e15, 4.0, 6.0)),
        (lambda n, m: d.NegativeBinomial(n, mean=m), negative_binomial, (0.5, 1e12, 2e12)),
        (
            lambda k: d.VonMises(0, k),
            lambda k, x: k * mp.cos(x) - log(2 * mp.pi * mp.besseli(0, k)),
            (1e12, 2e-6),
        ),
    ],
)
def test_density_at_extreme_parameters(make, exact, arguments):
    with mp.workdps(60):
        expected = float(exact(*map(mp.mpf, arguments)))
    # One rounding of a log moves a density of width 1e-6 by about 1e-8.
    assert_allclose(make(*arguments[:-1]).log_prob(arguments[-1]), expected, rtol=1e-12, atol=3e-8)


def test_vector_densities_at_large_counts():
    expected = d.Beta(1e12, 3e12).log_prob(0.25)
    assert_allclose(d.Dirichlet([1e12, 3e12]).log_prob([0.25, 0.75]), expected, atol=3e-8)
    expected = d.Binomial(4e12, 0.25).log_prob(1e12)
    assert_allclose(d.Multinomial(4e12, [0.25, 0.75]).log_prob([1e12, 3e12]), expected, atol=3e-8)


@over(UNIVARIATE)
@pytest.mark.parametrize("upper", [False, True])
def test_far_tails_invert(case, upper):
    family, p = case.build(), np.float64(1e-100)
    tail = family.sf if upper else family.cdf
    with np.errstate(all="ignore"):
        x = family._inverse(p, upper)
    step = 1 if family.support.discrete else 1e-9 * abs(x) + 1e-15 * (abs(x) < 1e-15)
    around = tail([x - step, x if family.support.discrete else x + step])
    assert around.min() <= p <= around.max()


@pytest.mark.parametrize(
    ("value", "exact"),
    [
        (d.Normal().log_sf(100), lambda: log(mp.ncdf(-100))),
        (d.Gamma(2.5, rate=1).log_sf(800), lambda: log(mp.gammainc(2.5, 800, regularized=True))),
        (d.Poisson(1e4).log_sf(14000), lambda: log(mp.gammainc(14001, 0, 1e4, regularized=True))),
        (d.Poisson(1e4).log_cdf(6400), lambda: log(mp.gammainc(6401, 1e4, regularized=True))),
        (d.Beta(3, 2000).log_sf(0.5), lambda: log(mp.betainc(2000, 3, 0, 0.5, regularized=True))),
        (
            d.Binomial(4000, 0.5).log_cdf(800),
            lambda: log(mp.fsum(mp.binomial(4000, k) for k in range(801))) - 4000 * log(2),
        ),
        (d.NegativeBinomial(1, 0.5).log_sf(2999), lambda: -3000 * log(2)),
        (d.StudentT(2).log_sf(1e200), lambda: -log(2) - 400 * log(10)),
        (d.Gumbel().log_sf(1000), lambda: -1000),
        (d.Cauchy().cdf(-1e200), lambda: 1e-200 / mp.pi),
        (d.StudentT(2).quantile(1e-300), lambda: -mp.sqrt(0.5e300)),
        (d.Weibull(5, 0.5).cdf(1e-20), lambda: 32e-100),
        (
            d.Weibull(1e8).var(),
            lambda: mp.gamma(1 + mp.mpf(2e-8)) - mp.gamma(1 + mp.mpf(1e-8)) ** 2,
        ),
        (d.Poisson(2).sf(100), lambda: mp.gammainc(101, 0, 2, regularized=True)),
        (d.Binomial(3, logits=100).cdf(0), lambda: mp.exp(-300)),
        (d.Geometric(1e-20).cdf(3), lambda: 3e-20),
        (d.LogUniform(1, 1 + 2**-30).var(), lambda: 2.0**-60 / 12),
        (
            d.VonMises(0, 50).sf(2),
            lambda: (
                mp.quad(lambda t: mp.exp(50 * mp.cos(t)), mp.linspace(2, mp.pi, 9))
                / (2 * mp.pi * mp.besseli(0, 50))
            ),
        ),
    ],
)
def test_far_tail_values(value, exact):
    with mp.workdps(50):
        assert_allclose(value, float(exact()), rtol=1e-10)


@pytest.mark.parametrize("sign", [1, -1])
def test_normal_cut_fifty_deviations_out(sign):
    family = d.Truncated(d.Normal(), *sorted([50 * sign, INF * sign]))
    assert_allclose(family.mean() * sign, 50.019984, atol=1e-6, rtol=0)
    assert_allclose(family.quantile(0.5) * sign, 50.013855, atol=1e-6, rtol=0)
    assert_mean(family.sample(np.random.default_rng(0), 10_000) * sign, 50.019984)


def test_truncation_beyond_the_smallest_float():
    # Gamma(2) beyond c is c plus a mixture of Gamma(1) and Gamma(2) with weights c and 1.
    assert_allclose(d.Truncated(d.Gamma(2, rate=1), low=999).mean(), 1000.001, rtol=1e-12)
    counts = d.Truncated(d.NegativeBinomial(1, 0.5), low=3000)
    assert_allclose(counts.log_prob([3000, 3001]), np.log([0.5, 0.25]), rtol=1e-10)
    assert_mean(counts.sample(np.random.default_rng(0), 2000), 3001)


def test_truncation_keeps_or_cuts_a_heavy_tail():
    assert d.Truncated(d.Cauchy(), low=0).mean() == INF
    assert d.Truncated(d.StudentT(2), low=0).var() == INF
    assert_allclose(d.Truncated(d.StudentT(2), low=0).mean(), np.sqrt(2))
    assert_allclose(d.Truncated(d.Cauchy(), 0, 1).mean(), 2 * np.log(2) / np.pi)
    assert_allclose(d.Truncated(d.Exponential(rate=1), low=5000).mean(), 5001)


def test_dirichlet_draws_survive_a_tiny_concentration():
    x = d.Dirichlet([1e-5, 3e-5]).sample(np.random.default_rng(0), 5000)
    assert_allclose(x.sum(axis=1), 1)
    assert_mean(x, [0.25, 0.75])
