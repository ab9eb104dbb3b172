"""Judging draws in Monte Carlo standard errors, which the spread between chains gives."""

import warnings

import numpy as np

import probkit as pk

#: Student's t with 31 degrees of freedom exceeds this once in 200,000 tries.
LIMIT, CHAINS = 5.5, 32


def run(target, sampler=None, draws=500, **options):
    """Return the draws by name, and the statistics. Short chains may fall short of 400 in ESS."""
    options = {"chains": CHAINS, "warmup": 300, "seed": 1, **options}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pk.SamplingWarning)
        result = pk.Run(target, sampler or pk.Gibbs(), **options).advance(draws).result()
    return [{k: v.values for k, v in g.items()} for g in (result.posterior, result.sample_stats)]


def mean_and_error(draws):
    means = np.mean(draws, axis=1)
    return means.mean(axis=0), means.std(axis=0, ddof=1) / np.sqrt(len(means))


def assert_mean(draws, expected, expected_error=0.0):
    mean, error = mean_and_error(draws)
    z = np.abs(mean - expected) / (np.hypot(error, expected_error) + 1e-12)
    assert np.all(z < LIMIT), f"mean {mean}, expected {expected}, {np.max(z):.1f} errors off"


def weights(log_density):
    w = np.exp(log_density - np.max(log_density))
    return w / w.sum()


def plan(target, sampler=None):
    """Return how each block is updated, by its variables."""
    lines = (sampler or pk.Gibbs()).describe(target).splitlines()
    return {line.split("  ")[0]: line.split("  ", 1)[1].strip() for line in lines}
