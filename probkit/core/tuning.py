"""What self-tuning kernels and proposals share: pooling chains, and steering a step size."""

import numpy as np
from scipy import special

from probkit.core.kernel import Window
from probkit.engine import Array, tree

#: The most numbers that a :class:`History` holds for positions.
_BUDGET = 4_000_000


def typical_chains(window: Window) -> Array:
    """Say which chains to learn from: those whose log-density is not far below the others'.

    One chain that is stuck far out would spoil an estimate from all. It still runs, so a real
    second mode shows in R-hat.
    """
    level = window.log_prob[:, -1]
    finite = np.isfinite(level)
    if not finite.any():
        return ~finite
    middle = np.sort(level[finite])[finite.sum() // 2]
    return level >= middle - (6 + 4 * np.sqrt(window.x.shape[-1]))


class History(tree.Offstage):
    """The latest windows of warm-up. They never reach compiled code."""

    def __init__(self, windows: tuple[Window, ...] = ()) -> None:
        self._windows = windows

    def add(self, window: Window, share: float = 0.5) -> "History":
        """Return the history with one more window, less all but the last ``share`` of warm-up."""
        kept, size = [window], window.x.size
        for old in reversed(self._windows):
            size += old.x.size
            if old.done <= (1 - share) * window.done or size > _BUDGET:
                break
            kept.append(old)
        return History(tuple(reversed(kept)))

    def pooled(self, field: str) -> Array:
        """Return a field of the typical chains' steps, as (chain, step, ...)."""
        chains = typical_chains(self._windows[-1])
        return np.concatenate([getattr(window, field) for window in self._windows], axis=1)[chains]


def step_factor(rate: float, goal: float, order: int) -> float:
    """Return the factor on a step size that would move an acceptance rate to ``goal``.

    In many dimensions the rate is 2 Phi(-c h**order): order 1 for a random walk (Roberts, Gelman
    and Gilks 1997), and 2 for the leapfrog integrator (Beskos et al. 2013).
    """
    seen = special.ndtri(min(max(rate, 1e-12), 1 - 1e-4) / 2)
    return float(min(max((special.ndtri(goal / 2) / seen) ** (1 / order), 0.1), 10.0))
