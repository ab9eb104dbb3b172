"""A thinned record of the latter half of warm-up."""

import functools

import attrs
import numpy as np

from probkit.core.kernel import Window
from probkit.core.tuning import typical_margin
from probkit.engine import Array, tree


@attrs.frozen(eq=False)
class _Stretch:
    """One window's kept steps, as (chain, step, ...), and the sum of all its squared jumps."""

    done: int
    x: Array
    log_prob: Array
    jumps: Array
    count: int


class Trail(tree.Offstage):
    """Where the chains have been lately. Its size does not grow with the length of warm-up."""

    def __init__(self, integers: Array, stretches: tuple[_Stretch, ...] = ()) -> None:
        self._integers, self._stretches = integers, stretches
        self._rows = 1500 + 10 * min(len(integers), 100)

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

    @functools.cached_property
    def _log_prob(self) -> Array:
        return np.concatenate([s.log_prob for s in self._stretches], axis=1)

    def _positions(self) -> Array:
        return np.concatenate([s.x for s in self._stretches], axis=1)

    @functools.cached_property
    def climb(self) -> float:
        """How much the typical log-density rose from the first half of the record to the second."""
        early, late = _halves(self._log_prob)
        return _quantiles(late, 0.5)[0] - _quantiles(early, 0.5)[0] if late.size else 0.0

    def growth(self) -> float:
        """Return the log of how much wider the second half is than the first."""
        early, late = (half.reshape(-1, half.shape[-1]) for half in _halves(self._positions()))
        if not late.size:
            return 0.0
        before, after = (
            np.ptp(np.quantile(x, [0.1, 0.9], axis=0), axis=0) + 1e-300 for x in (early, late)
        )
        return float(np.mean(np.log(after / before)))

    def typical(self) -> tuple[Array, Array]:
        """Return the points, chain by chain, and their log-densities, but for those far below.

        Those are left over from the way in, or belong to a chain that is stuck far out.
        """
        middle, high = _quantiles(self._stretches[-1].log_prob, 0.5, 0.9)
        log_prob, x = self._log_prob.ravel(), self._positions().reshape(-1, len(self._integers))
        kept = log_prob > middle - typical_margin(len(self._integers)) - 3 * (high - middle)
        rows = np.flatnonzero(kept)[:: np.count_nonzero(kept) // (3 * self._rows) + 1]
        return (x, log_prob) if len(rows) == len(x) else (x[rows], log_prob[rows])

    def worth(self, variance: Array) -> float:
        """Estimate the effective sample size of the slowest coordinate, as if it were AR(1)."""
        count = sum(s.count for s in self._stretches)
        jump = min((sum(s.jumps for s in self._stretches) / variance).min() / count, 2.0)
        return float(count * jump / (4 - jump))


def _halves(steps: Array) -> tuple[Array, Array]:
    middle = (steps.shape[1] + 1) // 2
    return steps[:, :middle], steps[:, middle:]


def _quantiles(values: Array, *levels: float) -> list[float]:
    finite = np.sort(values[np.isfinite(values)])
    return [float(finite[int(level * len(finite))]) if len(finite) else -np.inf for level in levels]
