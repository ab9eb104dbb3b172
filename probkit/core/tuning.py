"""What self-tuning kernels and proposals share: pooling chains, and steering a step size."""

import math

import numpy as np
from scipy import special

from probkit.core.kernel import Window
from probkit.engine import Array


def typical_margin(size: int) -> float:
    """Return how far below the others' a log-density may lie, and still be typical."""
    return 6 + 4 * math.sqrt(size)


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
    return level >= middle - typical_margin(window.x.shape[-1])


def step_factor(rate: float, goal: float, order: int) -> float:
    """Return the factor on a step size that would move an acceptance rate to ``goal``.

    In many dimensions the rate is 2 Phi(-c h**order): order 1 for a random walk (Roberts, Gelman
    and Gilks 1997), and 2 for the leapfrog integrator (Beskos et al. 2013).
    """
    seen = special.ndtri(min(max(rate, 1e-12), 1 - 1e-4) / 2)
    return float(min(max((special.ndtri(goal / 2) / seen) ** (1 / order), 0.1), 10.0))
