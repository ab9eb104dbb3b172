"""Estimates of the evidence from tempering, each with the standard error of its logarithm."""

import math

import numpy as np
from scipy import special

from probkit.engine import Array

#: Chains are cut into at least this many batches in all, to estimate an error from.
_BATCHES = 32
#: A larger error than this on the log scale comes with a skew that makes it unreliable itself.
_LARGEST_ERROR = 0.5


def stepping_stones(log_ratios: Array) -> tuple[float, float]:
    """Multiply the mean ratios between neighbouring temperatures (Xie et al. 2011).

    ``log_ratios`` is (chain, draw, pair). The error comes from batch means of the linearised
    estimate, so it allows for correlation along chains and between temperatures.
    """
    chains, draws, _ = log_ratios.shape
    parts = np.array_split(log_ratios, min(-(-_BATCHES // chains), draws), axis=1)
    sums = np.array([special.logsumexp(chain, axis=0) for part in parts for chain in part])
    sizes = np.repeat([part.shape[1] for part in parts], chains) / (chains * draws)
    totals = special.logsumexp(sums, axis=0)
    log_evidence = float(np.sum(totals - math.log(chains * draws)))
    if len(sums) < 2 or not math.isfinite(log_evidence):
        return log_evidence, math.inf
    errors = np.sum(np.exp(sums - totals) - sizes[:, None], axis=1)
    return log_evidence, math.sqrt(errors @ errors * len(sums) / (len(sums) - 1))


class Lineages:
    """The error of one replicate's log evidence, from the descendants of each prior draw.

    To first order it is the sum of all normalised weights' departures from their mean. Relatives'
    departures are correlated and others' are not, so they are summed by ancestor and then squared,
    after Chan and Lai (2013, "A general theory of particle filters in hidden Markov models").
    """

    def __init__(self, drawn: int, alive: int) -> None:
        self._ancestors = np.arange(alive)
        self._shares = np.full(drawn, 1 / drawn)
        self._sums = np.zeros(drawn)
        #: The variance that perfect moves would leave, which still counts when few lineages do.
        self._least = 0.0
        self._count = drawn

    def add(self, weights: Array, parents: Array) -> None:
        """Take in the weights at one temperature, and the parents that resampling chose."""
        weights, drawn = weights / weights.sum(), len(self._sums)
        self._least += weights @ weights - 1 / self._count
        departures = np.bincount(self._ancestors, weights, drawn) - self._shares
        # Departures from an estimated mean are too small, the more so for a large family.
        self._sums += departures / np.sqrt(np.maximum(1 - self._shares, 0.25))
        self._ancestors, self._count = self._ancestors[parents], len(parents)
        self._shares = np.bincount(self._ancestors, minlength=drawn) / len(parents)

    @property
    def error(self) -> float:
        return math.sqrt(max(float(self._sums @ self._sums), self._least))


def pool_replicates(log_evidence: Array, errors: Array) -> tuple[float, float]:
    """Average independent unbiased estimates of the evidence, of which some may be zero.

    A few replicates say little about their own scatter, so the error comes from each one's
    estimate of its own. Scatter takes over if it is more than those can explain at the 1% level.
    """
    count, total = len(log_evidence), special.logsumexp(log_evidence)
    if not np.isfinite(total):
        return float(total), math.inf
    shares = np.exp(log_evidence - total)
    variance = np.sum(np.square(shares * np.where(shares > 0, errors, 0.0)))
    if count > 1:
        scatter = count * shares.var(ddof=1)
        alive = log_evidence[shares > 0]
        scatter = max(scatter, alive.var(ddof=1) / count if len(alive) > 1 else 0.0)
        if scatter * (count - 1) > variance * special.chdtri(count - 1, 0.01):
            variance = scatter
    return float(total - math.log(count)), math.sqrt(variance)


def evidence_problems(log_evidence: float, error: float, advice: str) -> list[str]:
    """Return a warning if an estimate is too rough for its error to be trusted."""
    if error <= _LARGEST_ERROR:
        return []
    return [
        f"The log evidence, {log_evidence:.2f}, has a standard error of {error:.2f}, and one so "
        f"large is often too small. {advice}"
    ]
