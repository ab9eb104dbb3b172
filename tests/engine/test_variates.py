"""The traced generator's looping algorithms draw from the right distributions, at any size."""

import numpy as np
import pytest
from scipy import stats

from probkit import engine

N = 200_000
LEVELS = np.array([1e-3, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 0.999])


def compiled(draw, *columns, size=None):
    with engine.Session(compile=True, threads=1):
        return engine.vmap(draw, size)(np.random.default_rng(0), *columns)


def assert_follows(x, exact):
    """Compare frequencies below nine quantiles, within five standard errors and one count."""
    cuts = exact.ppf(LEVELS)
    p = exact.cdf(cuts)
    error = np.abs(np.mean(x[:, None] <= cuts, axis=0) - p)
    assert np.all(error <= 5 * np.sqrt(p * (1 - p) / len(x)) + 1 / len(x))


def rounded_normal(mean, var):
    """Stand in for a count so large that its skewness is far below the Monte Carlo error."""
    return stats.norm(mean, np.sqrt(var))


@pytest.mark.parametrize(
    ("method", "table"),
    [
        (
            "poisson",
            {(m,): stats.poisson(m) for m in (0.01, 3.0, 9.99, 10.0, 37.5, 1e4)}
            | {(1e15,): rounded_normal(1e15, 1e15)},
        ),
        (
            "binomial",
            {
                key: stats.binom(*key)
                for key in [(1, 0.3), (19, 0.5), (20, 0.5), (50, 0.97), (300, 0.8), (10**12, 2e-11)]
            }
            | {(10**15, 0.25): rounded_normal(0.25e15, 0.1875e15)},
        ),
        ("negative_binomial", {key: stats.nbinom(*key) for key in [(0.2, 0.01), (30.0, 0.5)]}),
        ("geometric", {(p,): stats.geom(p) for p in (1e-9, 0.4)}),
        (
            "standard_gamma",
            {(a,): stats.gamma(a) for a in (0.05, 1.0, 7.0)}
            | {(1e18,): rounded_normal(1e18, 1e18)},
        ),
        ("f", {(3.0, 7.0): stats.f(3, 7)}),
        (
            "vonmises",
            {(0.0, k): stats.vonmises(k) for k in (0.3, 4.0)}
            | {
                (2.0, 0.0): stats.uniform(-np.pi, 2 * np.pi),
                (7.0, 1e20): stats.norm(7 - 2 * np.pi, 1e-10),
            },
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_draws_with_different_parameters_in_neighbouring_lanes(method, table):
    columns = [np.tile(column, N) for column in zip(*table)]
    x = compiled(lambda rng, *parameters: getattr(rng, method)(*parameters), *columns)
    assert (
        x.dtype == np.asarray(getattr(np.random.default_rng(0), method)(*next(iter(table)))).dtype
    )
    for i, exact in enumerate(table.values()):
        assert_follows(x[i :: len(table)], exact)


def test_degenerate_counts():
    def draw(rng):
        return rng.poisson(0), rng.binomial([0, 7, 7], [0.5, 0, 1]), rng.geometric(1.0)

    none, counts, first = compiled(draw, size=50)
    assert np.all(none == 0)
    assert np.all(counts == [0, 0, 7])
    assert np.all(first == 1)


def test_multinomial():
    p = [0.2, 0.0, 0.5, 0.3, 0.0]
    x = compiled(lambda rng: rng.multinomial([5, 1000], p), size=20_000)
    assert np.all(x.sum(axis=-1) == [5, 1000])
    assert not x[..., [1, 4]].any()
    for i in (0, 2, 3):
        assert_follows(x[:, 0, i], stats.binom(5, p[i]))
        assert_follows(x[:, 1, i], stats.binom(1000, p[i]))


@pytest.mark.parametrize(
    ("draw", "bad"),
    [
        (lambda rng, lam: rng.poisson(lam), np.nan),
        (lambda rng, lam: rng.poisson(lam), np.inf),
        (lambda rng, p: rng.binomial(100, p), 1.5),
        (lambda rng, kappa: rng.vonmises(0, kappa), -1.0),
    ],
)
def test_a_parameter_out_of_range_raises_as_in_numpy(draw, bad):
    with pytest.raises(ValueError, match="must be"):
        compiled(draw, np.array([0.5, bad]))
