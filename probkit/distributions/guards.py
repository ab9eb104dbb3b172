"""The support that a log-density function's own guards give to variables declared without one."""

from collections.abc import Sequence

import attrs
import numpy as np

from probkit.core.prepared import Prepared
from probkit.core.support import Packed, Real, Variables
from probkit.distributions.density import Density
from probkit.distributions.supports import Interval
from probkit.engine import Array, tree
from probkit.engine.bounds import REJECTION, Bounds, find_bounds

#: A bound this many times further from the start than the start is from 0, or than 1, is left
#: out: no chain will meet it, and its transform would lose digits.
_FAR = 1e6
#: How many of the bounds are confirmed by the user's own function.
_PROBES = 4
#: Up to this many variables, a sampler without gradients does better at a wall, and at a jump.
_FEW_FOR_WALL, _FEW_FOR_JUMP = 60, 12
#: The gradient of more operations than this takes longer to compile than few variables repay.
_LONG = 400


def read_guards(target: Prepared, x: Array) -> Bounds | None:
    """Return what the guards of a compiled :class:`Density` say, in the order of ``x``."""
    if not isinstance(target.source, Density):
        return None
    traced = target.density.traced(point := target.point(x))
    if traced is None:
        return None
    bounds, leaves = find_bounds(traced), tree.leaves(point)
    edges = np.cumsum([np.size(leaf) for leaf in leaves])[:-1]
    low, high = (
        target.layout.pack(tree.rebuild(point, np.split(side, edges)))
        for side in (bounds.low, bounds.high)
    )
    return attrs.evolve(bounds, low=low, high=high)


def hinders_gradients(target: Prepared, x: Array, starts: Sequence[Array] | None) -> bool:
    """Say whether a wall, a jump or a long unrolled loop favours a sampler without gradients."""
    bounds = read_guards(target, x)
    if bounds is None:
        return False
    if bounds.wall or not _holds(bounds, starts or ()):
        return target.support.size <= _FEW_FOR_WALL
    traced = target.density.traced(target.point(x))
    slow = traced is not None and len(traced.graph.steps) > _LONG
    return (bounds.steps or slow) and target.support.size <= _FEW_FOR_JUMP


def adopt_bounds(target: Prepared, x: Array, starts: Sequence[Array] | None) -> None:
    """Narrow the target's real variables to the bounds of its guards, if the starts are inside."""
    bounds = read_guards(target, x)
    if bounds is None or not _holds(bounds, starts or ()):
        return
    centre = starts[0] if starts else np.clip(0.0, bounds.low, bounds.high)
    reach = _FAR * np.maximum(abs(centre), 1)
    low = np.where(centre - bounds.low < reach, bounds.low, -np.inf)
    high = np.where(bounds.high - centre < reach, bounds.high, np.inf)
    if starts and not _confirmed(target, centre, low, high):
        return
    parts = dict(target.layout.variables)
    for name, where in Packed(target.layout).slices.items():
        if type(parts[name]) is Real and (np.isfinite(low) | np.isfinite(high))[where].any():
            shape = parts[name].shape
            parts[name] = Interval(low[where].reshape(shape), high[where].reshape(shape), shape)
    target.layout = Variables(parts) if isinstance(target.layout, Variables) else parts["x"]
    target.support = Packed(target.layout)


def _holds(bounds: Bounds, starts: Sequence[Array]) -> bool:
    inside = all(np.all((bounds.low <= x) & (x <= bounds.high)) for x in starts)
    return inside and bool(np.all(bounds.low < bounds.high))


def _confirmed(target: Prepared, start: Array, low: Array, high: Array) -> bool:
    """Say whether Python too rejects points just outside some of the bounds."""
    for side, sign in ((low, -1), (high, 1)):
        for i in np.flatnonzero(np.isfinite(side))[:_PROBES]:
            x = start.copy()
            x[i] = side[i] + sign * 1e-6 * max(abs(side[i]), abs(start[i] - side[i]), 1e-6)
            try:
                if target.density(target.point(x)) > REJECTION:
                    return False
            except Exception:  # a guard that raises
                continue
    return True
