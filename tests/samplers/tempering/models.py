"""Models whose evidence is known, and ways to judge a run against them."""

import itertools
import math

import numpy as np
from scipy import special, stats

import probkit as pk
from tests.engines import assert_mean, opaque

#: Prior N(0, 1) and one datum 3 with sd 0.5: the posterior is N(2.4, variance 0.2).
ONE_DATUM = pk.Model(x=pk.Normal(0, 1), y=lambda x: pk.Normal(x, 0.5)).observe(y=3.0)
ONE_DATUM_EVIDENCE = -4.630510

TAIL = pk.Model(x=pk.Normal(0, 1), f=lambda x: pk.Factor(np.where(x > 3, 0.0, -np.inf)))
TAIL_EVIDENCE, TAIL_MEAN = stats.norm.logsf(3), stats.norm.pdf(3) / stats.norm.sf(3)


def two_modes(x):
    """Unit normals at -5 and 5 in each of ten coordinates, with weights 0.3 and 0.7."""
    low, high = -np.sum((x + 5) ** 2) / 2, -np.sum((x - 5) ** 2) / 2
    return np.logaddexp(np.log(0.3) + low, np.log(0.7) + high) - 5 * np.log(2 * np.pi)


TWO_MODES = pk.Model(x=pk.Normal(0, 10, shape=10), f=lambda x: pk.Factor(two_modes(x)))
TWO_MODES_EVIDENCE = 10 * stats.norm.logpdf(5, 0, math.sqrt(101))


def hidden_likelihood(x):
    return pk.Factor(-2 * (opaque(x) - 3) ** 2 - math.log(0.5 * math.sqrt(2 * math.pi)))


BLACK_BOX = pk.Model(x=pk.Normal(0, 1), f=hidden_likelihood)


def gamma_poisson(a, b):
    """Return a model of counts with a Gamma prior, its log evidence and its posterior mean."""
    y = np.array([3, 5, 4, 7, 2])
    model = pk.Model(x=pk.Gamma(a, rate=b), y=lambda x: pk.Poisson(x)).observe(y=y)
    shape, rate = a + y.sum(), b + len(y)
    evidence = special.gammaln(shape) - shape * np.log(rate) - special.gammaln(y + 1).sum()
    return model, evidence + a * np.log(b) - special.gammaln(a), shape / rate


def regression(size, rows):
    """Return a linear regression on correlated predictors, and its log evidence."""
    rng = np.random.default_rng(0)
    design = rng.normal(size=(rows, size)) + 0.7 * rng.normal(size=(rows, 1))
    y = design @ rng.normal(size=size) + rng.normal(size=rows)
    model = pk.Model(x=pk.Normal(0, 10, shape=size), y=lambda x: pk.Normal(design @ x, 1))
    cov = 100 * design @ design.T + np.eye(rows)
    return model.observe(y=y), stats.multivariate_normal.logpdf(y, cov=cov)


def labelled_mixture():
    """Return a mixture with latent labels, and its log evidence summed over all labellings."""
    y = np.array([-2.1, -1.5, 2.2, 1.7, 2.9])
    model = pk.Model(
        p=pk.Beta(1, 1),
        mu=pk.Normal(0, 5, shape=2),
        z=lambda p: pk.Bernoulli(p, shape=5),
        y=lambda mu, z: pk.Normal(mu[z], 1),
    )
    terms = [
        stats.multivariate_normal.logpdf(y, cov=np.eye(5) + 25 * (z[:, None] == z))
        + special.betaln(1 + z.sum(), 6 - z.sum())
        for z in map(np.array, itertools.product([0, 1], repeat=5))
    ]
    return model.observe(y=y), special.logsumexp(terms)


def run(target, sampler, **options):
    """Sample; SMC gets many small replicates, so that their scatter can judge it."""
    if isinstance(sampler, pk.SMC):
        options = {"chains": 48, "draws": 400, **options}
    return pk.sample(target, sampler, **{"seed": 1, **options})


def assert_evidence(idata, expected, largest_error=0.1):
    attributes = idata.posterior.attrs
    assert 0 < attributes["log_evidence_se"] < largest_error
    assert abs(attributes["log_evidence"] - expected) < 5 * attributes["log_evidence_se"]


def assert_posterior(idata, mean, variance=None, name="x"):
    draws = idata.posterior[name].values
    assert_mean(draws, mean)
    if variance is not None:
        assert_mean((draws - mean) ** 2, variance)
