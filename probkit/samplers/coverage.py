"""Whether a proposal reaches all of a target's mass. What it misses leaves no trace in the draws."""

import numpy as np

from probkit.core.errors import ArgumentError
from probkit.core.prepared import Prepared, describe
from probkit.engine import Array, Rng, vmap

#: The share of the target's mass that a proposal may miss.
_NEGLIGIBLE = 1e-6
_DRAWS = 20_000


def check_coverage(target: Prepared, proposal: Prepared, rng: Rng) -> None:
    """Refuse a proposal whose support leaves out part of the target.

    This judges by the target's ``cdf``, else by its draws, else by its density just outside.
    """
    low, high = (
        np.broadcast_to(b, proposal.shape).reshape(target.shape) for b in proposal.support.bounds
    )
    own_low, own_high = target.support.bounds
    cuts = np.any((low > own_low) | (high < own_high))
    missed = 0.0
    if cuts and target.provides("cdf"):
        below = low - 1 if target.support.discrete else low
        missed = float(np.max(target.cdf(below) + (1 - target.cdf(high))))
    elif cuts and target.provides("sample"):
        x = vmap(target.sample, _DRAWS)(rng)
        missed = float(np.mean(np.any(((x < low) | (x > high)).reshape(_DRAWS, -1), axis=1)))
    elif cuts:
        _check_density_outside(target, proposal, low, high, rng)
    if missed > _NEGLIGIBLE:
        raise ArgumentError(
            f"The proposal's support misses {missed:.2%} of the target's mass, so the draws would "
            "come from a truncated target. Use a proposal that covers it."
        )


def _check_density_outside(
    target: Prepared, proposal: Prepared, low: Array, high: Array, rng: Rng
) -> None:
    """Move one coordinate of some proposed points past a bound, and compare densities."""
    count = 64
    inside = vmap(proposal.sample, count)(rng).reshape(count, -1)
    ends = [
        (i, side, b) for side, bounds in ((-1, low), (1, high)) for i, b in enumerate(bounds.flat)
    ]
    ends = [end for end in ends if np.isfinite(end[2])]
    outside = inside.copy()
    for point, k, distance in zip(
        outside, rng.permutation(max(count, len(ends))), np.geomspace(1e-2, 3, count)
    ):
        i, side, bound = ends[k % len(ends)]
        step = distance * inside[:, i].std()
        point[i] = bound + side * (np.ceil(step + 1e-9) if target.support.discrete else step)
    within = vmap(target.log_prob)(inside.reshape(count, *target.shape)).max()
    for point in outside.reshape(count, *target.shape):
        try:
            beyond = (
                target.density(target.point(point)) if target.support.contains(point) else -np.inf
            )
        except (ArithmeticError, ValueError):  # the density is not even defined there
            continue
        if beyond > within + np.log(_NEGLIGIBLE):
            raise ArgumentError(
                f"The target has density at {describe(target.support, point)}, outside the "
                "proposal's support, so the draws would miss part of its mass. Use a proposal "
                "that covers it, or give the target a support."
            )
