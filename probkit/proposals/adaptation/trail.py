"""A thinned record of the latter half of warm-up."""

import attrs
import numpy as np

from probkit.core.kernel import Window
from probkit.engine import Array


@attrs.frozen(eq=False)
class _Stretch:
    """One window's kept steps, as (chain, step, ...), and the sum of all its squared jumps."""

    done: int
    x: Array
    log_prob: Array
    jumps: Array
    count: int


class Trail:
    """Where the chains have been lately. Its size does not grow with the length of warm-up."""

    def __init__(self, integers: Array, stretches: tuple[_Stretch, ...] = ()) -> None:
        self._integers, self._stretches = integers, stretches
        self._rows = 1500 + 30 * min(len(integers), 100)
        #: How much the typical log-density rose from the first half of the record to the second.
        self.climb = 0.0
        if stretches:
            self._log_prob = np.concatenate([s.log_prob for s in stretches], axis=1)
            early, late = np.array_split(self._log_prob, 2, axis=1)
            self.climb = _quantile(late, 0.5) - _quantile(early, 0.5) if late.size else 0.0

    def add(self, window: Window, jumps: Array) -> "Trail":
        """Return the record with one more window, given its typical chains' squared jumps."""
        chains, steps, _ = window.x.shape
        thin = max(chains * window.done // (2 * self._rows), 1)
        kept = slice((steps - 1) % thin, None, thin)
        x, count = window.x[:, kept].copy(), chains * max(steps - 1, 1)
        if self._integers.any():  # the proposal sees an integer as a uniform point in its cell
            x += self._integers * np.random.default_rng(window.done).uniform(-0.5, 0.5, x.shape)
            jumps = jumps + self._integers * count / 6
        new = _Stretch(window.done, x, window.log_prob[:, kept].copy(), jumps, count)
        old = [
            s
            for s in self._stretches
            if window.done / 2 < s.done < window.done and len(s.x) == chains
        ]
        return Trail(self._integers, (new,) if chains >= self._rows / 8 else (*old, new))

    def typical(self) -> tuple[Array, Array]:
        """Return the points, chain by chain, and their log-densities, but for those far below.

        Those are left over from the way in, or belong to a chain that is stuck far out.
        """
        latest = self._stretches[-1].log_prob
        middle, high = _quantile(latest, 0.5), _quantile(latest, 0.9)
        kept = self._log_prob > middle - 6 - 4 * np.sqrt(len(self._integers)) - 3 * (high - middle)
        x = np.concatenate([s.x for s in self._stretches], axis=1)[kept]
        rows = slice(None, None, len(x) // (3 * self._rows) + 1)
        return x[rows], self._log_prob[kept][rows]

    def worth(self, variance: Array) -> float:
        """Estimate the effective sample size of the slowest coordinate, as if it were AR(1)."""
        count = sum(s.count for s in self._stretches)
        jump = min(np.min(sum(s.jumps for s in self._stretches) / variance) / count, 2.0)
        return float(count * jump / (4 - jump))


def _quantile(values: Array, level: float) -> float:
    finite = np.sort(values[np.isfinite(values)])
    return float(finite[int(level * len(finite))]) if len(finite) else -np.inf
