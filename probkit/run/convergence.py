"""Judging whether Markov chains have mixed.

ArviZ's rank statistics cost far more than sampling does. So batch moments screen every element of
every variable, and ArviZ is asked only about a bounded sample of the most suspect.
"""

from collections.abc import Iterator, Mapping

import attrs
import numpy as np
from scipy import special

from probkit.core.errors import ArgumentError
from probkit.engine import Array
from probkit.run.inference_data import rhat_and_ess

#: Fewer draws in a chain than this are too few to judge.
MIN_DRAWS = 20
_BATCHES = 10
#: The most draws of one element that are looked at; a longer run is thinned.
_SAMPLE = 32_000
#: The screen thins further, towards this many numbers of one variable.
_SCREENED = 200_000


@attrs.frozen
class Converged:
    """A reason to stop early: every variable has this bulk ESS, and an R-hat no larger."""

    ess: float = attrs.field(default=400, kw_only=True)
    rhat: float = attrs.field(default=1.01, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if not (self.ess > 0 and self.rhat > 1):
            raise ArgumentError(f"Converged needs ess above 0 and rhat above 1, not {self}.")

    def met(self, variables: Mapping[str, Array]) -> bool:
        """Say whether (chain, draw, ...) arrays meet the criterion."""
        if min(x.shape[1] for x in variables.values()) < MIN_DRAWS or stuck_chains(variables):
            return False
        return next(self.failures(variables, margin=1.5, asked=12), None) is None

    def failures(
        self, variables: Mapping[str, Array], margin: float = 1.25, asked: int = 4
    ) -> Iterator[tuple[str, float, float]]:
        """Yield the name, R-hat and ESS of suspect elements that fall short, the worst first."""
        suspects = []
        for name, array in variables.items():
            x = thinned(array, max(_SAMPLE, int(4 * self.ess)))
            few = max(_SCREENED // x.shape[2], int(8 * self.ess))
            excess, ess = _screen(thinned(x, few))
            score = np.maximum(excess / (self.rhat - 1), self.ess / ess) * margin
            for i in np.argsort(-score)[:asked]:
                if score[i] > 1:
                    index = np.unravel_index(i, array.shape[2:])
                    label = f"{name}[{', '.join(map(str, index))}]" if index else name
                    suspects.append((score[i], label, x[:, :, i]))
        for _, label, draws in sorted(suspects, key=lambda suspect: -suspect[0])[:asked]:
            rhat, ess = rhat_and_ess(draws)
            if not (rhat <= self.rhat and ess >= self.ess):
                yield label, rhat, ess


def thinned(array: Array, most: int = _SAMPLE) -> Array:
    """Return at most about ``most`` evenly spaced draws, as (chain, draw, element)."""
    chains, draws = array.shape[:2]
    step = -(-draws // max(most // chains, 5 * MIN_DRAWS))
    sample = array[:, :: step + (step > 1 and step % 2 == 0)]  # odd, or antithetic draws alias
    return sample.reshape(*sample.shape[:2], -1)


def _screen(x: Array) -> tuple[Array, Array]:
    """Estimate R-hat less one, and ESS, for each element. Constant elements pass."""
    chains, length = len(x), x.shape[1] // _BATCHES
    excess, ess = np.zeros(x.shape[2]), np.full(x.shape[2], np.inf)
    for start in range(0, x.shape[2], 64):  # a slab at a time, to stay in the cache
        part = slice(start, start + 64)
        y = np.subtract(x[:, -length * _BATCHES :, part], x[0, -1, part], dtype=float)
        y = y.reshape(chains * _BATCHES, length, -1)
        ones = np.full(length, 1 / length)
        means = ones @ y
        y -= means.mean(axis=0)
        spreads = ones @ np.abs(y, out=y)
        variance = (ones @ np.square(y, out=y)).mean(axis=0)
        for batches, total in ((means, variance), (spreads, variance - spreads.mean(axis=0) ** 2)):
            halves = batches.reshape(2 * chains, _BATCHES // 2, -1).mean(axis=1)
            between = halves.var(axis=0, ddof=1) / total
            noise = 1 / (length * _BATCHES // 2)  # what independent draws would show
            own = 1 / np.sqrt(np.maximum(1 - between + noise, 1e-12)) - 1
            excess[part] = np.fmax(excess[part], np.where(total > 1e-9 * variance, own, 0))
        halves = means.reshape(2 * chains, _BATCHES // 2, -1).mean(axis=1)
        slowest = np.maximum(means.var(axis=0) / _BATCHES, halves.var(axis=0) / 2)
        ess[part] = np.fmin(chains * variance / slowest, np.inf)
    return excess, ess


def stuck_chains(variables: Mapping[str, Array]) -> list[int]:
    """Return the chains in which no variable ever changed."""
    stuck: Array = True
    for array in variables.values():
        x = thinned(array, 0)
        stuck = stuck & np.all(x == x[:, :1], axis=(1, 2))
        if not np.any(stuck):
            break
    return np.flatnonzero(stuck).tolist()


def _needed(chains: int, draws: int, elements: int) -> Converged:
    """Return what chains must reach to pass without a warning."""
    # Healthy chains show R-hat = 1 + chains / ESS, so both limits ask for an ESS of 25 in each,
    # and R-hat's for what the usual 1.01 asks of four chains (Vehtari et al. 2021).
    counted = min(max(chains, 4), 16)
    # That excess is a chi-square, noisy for few halves. Allow what the worst element shows
    # in one run of a hundred, if a quarter of the draws are effective.
    df, effective = 2 * chains - 1, min(draws, max(_SAMPLE / chains, 100)) / 4
    chance = special.chdtri(df, 0.01 / elements) / df / effective
    return Converged(ess=25 * counted, rhat=1 + max(0.0025 * counted, min(chance, 0.06)))


def mixing_problems(variables: Mapping[str, Array], stats: Mapping[str, Array]) -> list[str]:
    """Return a warning if chains never moved, disagree, or are worth few independent draws."""
    first = next(iter(variables.values()))
    if first.shape[1] < 2:
        return []
    stuck = stuck_chains(variables)
    if "accepted" in stats:
        stuck = [chain for chain in stuck if not stats["accepted"][chain].any()]
    elif all(x.dtype.kind != "f" for x in variables.values()):
        stuck = []  # an integer may rightly stay where it is
    if stuck and (first.shape[1] >= MIN_DRAWS or len(stuck) == len(first) > 3):
        return [
            f"{len(stuck)} of {len(first)} chains never moved in {', '.join(variables)} (the first "
            f"is chain {stuck[0]}), so R-hat cannot judge them. Try smaller steps, another start, "
            "or a sampler that tunes itself."
        ]
    if first.shape[1] < MIN_DRAWS:
        return []
    needed = _needed(len(first), first.shape[1], sum(x[0, 0].size for x in variables.values()))
    for name, rhat, ess in needed.failures(variables):
        return [
            f"The chains have not converged: {name} has R-hat {rhat:.3f} and a bulk ESS of "
            f"{ess:.0f}, where at most {needed.rhat:.3f} and at least {needed.ess} are needed. Try "
            "more draws and warm-up, or another sampler; if chains sit in separate modes, try "
            "ParallelTempering or SMC; if they drift apart without end, the target is improper."
        ]
    return []
