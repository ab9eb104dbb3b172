"""Running one job on each engine, and judging its draws in Monte Carlo standard errors."""

import warnings
from typing import NamedTuple

import numpy as np

import probkit as pk


def opaque(x):
    """Return a copy of ``x``, by a way that no tracer can follow."""
    return np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape).copy()[()]


class BlackBox(pk.Distribution):
    """Another distribution's density, which must be called as Python."""

    def __init__(self, inner):
        self.inner, self.support = inner, inner.support

    def log_prob(self, x):
        return np.sum(self.inner.log_prob(opaque(x)))


class Engine(NamedTuple):
    name: str
    #: As many chains and draws as it can afford.
    chains: int
    draws: int

    def sample(self, target, sampler=None, **options):
        """Sample, and make sure that this engine did the work. Short chains may mix poorly."""
        if self.name == "callback":
            target = BlackBox(target) if isinstance(target, pk.Distribution) else _hidden(target)
        setting = {"compiled": True, "callback": None, "python": False}[self.name]
        options = {"chains": self.chains, "draws": self.draws, "seed": 1, **options}
        with warnings.catch_warnings():
            if self.name != "compiled":
                warnings.filterwarnings("ignore", "The chains have not converged")
            idata = pk.sample(target, sampler, compile=setting, **options)
        if "accepted" in getattr(idata, "sample_stats", ()):
            assert idata.posterior.attrs["engine"] == self.name
        return idata


def _hidden(function):
    return lambda x, *args: function(opaque(x), *args)


ENGINES = [Engine("compiled", 16, 20_000), Engine("callback", 8, 400), Engine("python", 2, 1000)]


def values(idata, name="x"):
    return idata.posterior[name].values


def assert_mean(draws, expected, known_to=1e-6):
    """Judge (chain, draw, ...) values by the spread of 48 batch means, at five sigma."""
    draws = np.asarray(draws, float)
    batches = -(-48 // len(draws))
    length = draws.shape[1] // batches
    means = draws[:, : batches * length].reshape(-1, length, *draws.shape[2:]).mean(axis=1)
    error = means.std(axis=0, ddof=1) / np.sqrt(len(means))
    miss = abs(means.mean(axis=0) - expected)
    assert np.all(miss <= 5.8 * error + known_to), (  # 5.8 is five sigma for Student's t
        f"{means.mean(axis=0)} is not {expected}, given a standard error of {error}"
    )


def assert_moments(draws, mean, sd):
    assert_mean(draws, mean)
    assert_mean((draws - mean) ** 2, np.square(sd))


def assert_covariance(draws, mean, cov):
    centred = draws - mean
    assert_mean(draws, mean)
    assert_mean(centred[..., :, None] * centred[..., None, :], cov)
