"""Estimating expectations from draws, and saying when two estimates differ by more than chance.

Every comparison raises a false alarm with a probability of about 1e-7, and one call of a check
makes a few hundred at most.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import attrs
import numpy as np
from scipy import special

from probkit.engine import Array

FALSE_ALARM = 1e-7
#: The most elements of a point that are looked at.
_ELEMENTS = 6
#: Deviations are cut off here, so that heavy tails leave every statistic a variance.
_CLIP = 4.0


def columns(arrays: Mapping[str, Any], names: Iterable[str]) -> dict[str, Array]:
    """Return some evenly spread elements of (chain, draw, ...) variables, by label."""
    found = {}
    for name in names:
        x = np.asarray(arrays[name])
        for index in np.ndindex(x.shape[2:]):
            found[f"{name}{list(index) if index else ''}"] = x[:, :, *index]
    chosen = np.linspace(0, len(found) - 1, min(len(found), _ELEMENTS)).astype(int)
    return {label: x for i, (label, x) in enumerate(found.items()) if i in chosen}


@attrs.frozen(eq=False)
class Estimate:
    """The means of some statistics in each of many independent groups of draws."""

    labels: list[str]
    #: Of shape (group, statistic).
    groups: Array
    #: The standard deviation of each statistic in one draw, and the number of draws.
    spread: Array
    draws: int

    @property
    def mean(self) -> Array:
        return self.groups.mean(axis=0)

    @property
    def error(self) -> Array:
        return self.groups.std(axis=0, ddof=1) / np.sqrt(len(self.groups))

    @property
    def effective_size(self) -> float:
        """The number of independent draws that the least precise mean is worth."""
        return float(np.min(((self.spread + 1e-9) / (self.error + 1e-12)) ** 2))

    @property
    def _third_cumulant(self) -> Array:
        return np.mean((self.groups - self.mean) ** 3, axis=0) / len(self.groups) ** 2

    def scores(self, exact: "Estimate") -> Array:
        """Return each mean's distance from another estimate's, as a standard normal deviate."""
        # An event that few groups saw has an unreliable error, so allow for some more or fewer.
        rare = _CLIP**2 * (1 / self.draws + 1 / exact.draws)
        error = np.sqrt(self.error**2 + exact.error**2 + rare**2)
        t = (self.mean - exact.mean) / error
        # Hall (1992), "On the removal of skewness by transformation".
        skew = (self._third_cumulant - exact._third_cumulant) / error**3
        t = np.minimum(abs(t), abs(t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6))
        freedom = error**4 / sum((e.error + 1e-6) ** 4 / (len(e.groups) - 1) for e in (self, exact))
        return np.minimum(-special.ndtri(special.stdtr(freedom, -t)), t)

    def difference(self, exact: "Estimate") -> str | None:
        """Describe the statistic that is furthest off, if that is too far for chance."""
        scores = self.scores(exact)
        if np.all(scores < -special.ndtri(FALSE_ALARM / 2)):
            return None
        i = int(np.argmax(scores))
        return f"{self.describe(i, exact)} ({scores[i]:.0f} standard errors apart)"

    def describe(self, i: int, exact: "Estimate") -> str:
        return f"{self.labels[i]} is {self.mean[i]:.4g} where it should be {exact.mean[i]:.4g}"


class Statistics:
    """Bounded functions of a point that show its location, spread, shape and dependence.

    They are in units that make a normal standard, judged by the quartiles of some exact draws.
    """

    def __init__(self, exact: Mapping[str, Array]) -> None:
        self._units = {}
        for label, x in exact.items():
            low, middle, high = np.quantile(x * 1.0, [0.25, 0.5, 0.75])
            self._units[label] = middle, (high - low) / 1.349 or x.std() or 1.0

    def standardised(self, draws: Mapping[str, Array]) -> dict[str, Array]:
        return {
            label: np.clip((draws[label] - middle) / scale, -_CLIP, _CLIP).astype(np.float32)
            for label, (middle, scale) in self._units.items()
        }

    def of(self, draws: Mapping[str, Array]) -> Iterable[tuple[str, Array]]:
        """Yield each statistic's name, and its values as (group, draw)."""
        before = None
        for label, z in self.standardised(draws).items():
            yield f"the standardised mean of {label}", z
            yield f"the standardised variance of {label}", z * z
            yield f"the share of {label} in its lower tail", z < -1.2345
            if before:
                yield f"the standardised covariance of {before[0]} and {label}", before[1] * z
            before = label, z


def estimate(values: Iterable[tuple[str, Array]], log_weight: Array | None = None) -> Estimate:
    """Average each named array of (group, draw). Weights count across groups too."""
    labels, means, spreads, size = [], [], [], 0
    weights = None if log_weight is None else np.exp(log_weight - log_weight.max())
    for label, x in values:
        if weights is None:
            own = x.mean(axis=1, dtype=float)
        else:  # the ratio's linear approximation, which has the same mean and error
            overall = np.average(x, weights=weights)
            own = overall + np.mean(weights * (x - overall), axis=1) / weights.mean()
        labels.append(label)
        means.append(own)
        spreads.append(x[:, :512].std(dtype=float))
        size = x.size
    return Estimate(labels, np.transpose(means), np.array(spreads), size)
