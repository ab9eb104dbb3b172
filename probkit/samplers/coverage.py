"""Whether a proposal reaches all of a target's mass. What it misses leaves no trace in draws."""

from collections.abc import Iterable

import numpy as np

from probkit.core.errors import ArgumentError
from probkit.core.prepared import Prepared
from probkit.core.support import Real, packed
from probkit.distributions.model.support import DependentVariables
from probkit.distributions.supports import Box, Positive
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
    _check_beyond_the_box(target, proposal, rng)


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
    _refuse_density_at(target, outside.reshape(count, *target.shape), within)


def _check_beyond_the_box(target: Prepared, proposal: Prepared, rng: Rng) -> None:
    """Jostle proposed points within the target's support, to see if a slanted edge cuts it."""
    own, support, count = proposal.source.support, target.support, 128
    boxes = all(isinstance(part, Real | Positive | Box) for part in own.variables.values())
    if boxes and not isinstance(own, DependentVariables):
        return
    inside = vmap(proposal.sample, count)(rng).reshape(count, *target.shape)
    u = np.array([support.unconstrain(x) for x in inside if support.contains(x)])
    if not len(u):
        return
    u += rng.standard_normal(u.shape) * np.geomspace(0.1, 3, len(u))[:, None] * u.std(axis=0)
    whole = packed(support).free_integers
    points = (support.constrain(v)[0] for v in np.where(whole, np.round(u), u))
    outside = [x for x in points if not own.contains(proposal.point(np.reshape(x, proposal.shape)))]
    _refuse_density_at(target, outside, vmap(target.log_prob)(inside).max())


def _refuse_density_at(target: Prepared, outside: Iterable[Array], within: float) -> None:
    for point in outside:
        try:
            beyond = (
                target.density(target.point(point)) if target.support.contains(point) else -np.inf
            )
        except (ArithmeticError, ValueError):  # the density is not even defined there
            continue
        if beyond > within + np.log(_NEGLIGIBLE):
            raise ArgumentError(
                f"The target has density at {target.support.describe(point)}, outside the "
                "proposal's support, so the draws would miss part of its mass. Use a proposal "
                "that covers it, or give the target a support."
            )
