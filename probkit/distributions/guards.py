"""The bounds that guards put on variables: a function's early returns, or a model's conditions.

Gradient-based samplers cannot see a wall coming, so a wall becomes a bound of the support where it
can, and else calls for another sampler.
"""

from collections.abc import Sequence

import attrs
import numpy as np

from probkit.core.prepared import Prepared
from probkit.core.support import Packed, Point, Real, Support, Variables
from probkit.distributions.density import Density
from probkit.distributions.model import Model
from probkit.distributions.model.support import DependentVariables
from probkit.distributions.supports import Interval, Positive
from probkit.engine import Array, Function, is_traced, tree
from probkit.engine.primitives.arithmetic import LESS, LESS_EQUAL
from probkit.engine.structure import REJECTION, Bounds, find_bounds
from probkit.engine.traced import Traced

#: A bound this many times further from the start than the start is from 0, or than 1, is left
#: out: no chain will meet it, and its transform would lose digits.
_FAR = 1e6
#: How many of the bounds are confirmed by the user's own function.
_PROBES = 4
#: Up to this many variables, a sampler without gradients does better at a wall, and at a jump.
_FEW_FOR_WALL, _FEW_FOR_JUMP = 60, 12
#: The gradient of more operations than this takes longer to compile than few variables repay.
_LONG = 400


def _guarded(target: Prepared, point: Point) -> Traced | None:
    """Return a graph that is minus infinity wherever the target's guards reject a point."""
    source = target.source
    if isinstance(source, Density):
        return target.density.traced(point)
    if not (isinstance(source, Model) and type(source).log_prob is Model.log_prob):
        return None
    nodes = source.graph.nodes
    terms = [name for name in source.terms if nodes[name].reads]
    names = [name for name in terms if nodes[name].restricts]
    factors = [name for name in terms if nodes[name].kind == "factor" and name not in names]

    def walls(x: Point) -> Array:
        values = source.graph.at(x)
        own = [np.where(values.allows(name), 0.0, -np.inf) for name in names]
        return sum([*own, *map(values.term, factors)])

    if not (names or factors) or target.density.traced(point) is None:
        return None
    return Function(walls, "the model's bounds").traced(point)


def read_guards(target: Prepared, x: Array) -> Bounds | None:
    """Return what the guards of a compiled density or model say, in the order of ``x``."""
    traced = _guarded(target, point := target.point(x))
    if traced is None:
        return None
    bounds, leaves = find_bounds(traced), tree.leaves(point)
    edges = np.cumsum([np.size(leaf) for leaf in leaves])[:-1]
    low, high = (
        target.layout.pack(tree.rebuild(point, np.split(side, edges)))
        for side in (bounds.low, bounds.high)
    )
    return attrs.evolve(bounds, low=low, high=high)


def _splits_data(traced: Traced) -> bool:
    """Say whether a graph compares something that varies with an array of data, as in ``t < k``."""
    nodes = traced.graph.nodes()
    varying = set(nodes[: len(traced.graph.inputs) - len(traced.data)])
    data = {node for node in nodes if not node.args and node.shape} - varying
    for node in nodes:
        if varying.intersection(node.args):
            if node.op in (LESS, LESS_EQUAL) and data.intersection(node.args):
                return True
            varying.add(node)
        elif data.intersection(node.args):
            data.add(node)
    return False


def _has_change_point(target: Prepared, point: Point) -> bool:
    """Say whether the parameters of a model's observations jump as a variable passes a datum."""
    source = target.source
    if not isinstance(source, Model) or (whole := target.density.traced(point)) is None:
        return False

    def parameters(x: Point) -> Array:
        families = map(source.graph.at(x).result, source.graph.names("observed"))
        given = [
            getattr(family, field.name)
            for family in families
            for field in getattr(family, "__attrs_attrs__", ())
            if field.init
        ]
        return sum(np.sum(value) for value in given if is_traced(value))

    traced = Function(parameters, "the parameters").traced(point) if _splits_data(whole) else None
    return traced is not None and _splits_data(traced) and find_bounds(traced).steps


def hinders_gradients(target: Prepared, x: Array, starts: Sequence[Array] | None) -> bool:
    """Say whether a wall, a jump or a long unrolled loop favours a sampler without gradients."""
    if target.support.size <= _FEW_FOR_JUMP and _has_change_point(target, target.point(x)):
        return True
    bounds = read_guards(target, x)
    if bounds is None:
        return False
    stuck = _cuts(target.layout, bounds.low, bounds.high).keys() - _boxes(target.layout)
    if bounds.wall or stuck or not _holds(bounds, starts or ()):
        return target.support.size <= _FEW_FOR_WALL
    if isinstance(target.source, Model):
        return False
    traced = target.density.traced(target.point(x))
    slow = traced is not None and len(traced.graph.steps) > _LONG
    return (bounds.steps or slow) and target.support.size <= _FEW_FOR_JUMP


def has_many_walls(target: Prepared, x: Array) -> bool:
    """Say whether a model has a wall, and too many variables for a sampler of all at once."""
    if not isinstance(target.source, Model) or target.support.size <= _FEW_FOR_WALL:
        return False
    bounds = read_guards(target, x)
    return bounds is not None and bounds.wall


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
    layout, cuts = target.layout, _cuts(target.layout, low, high)
    parts = dict(layout.variables)
    for name in _boxes(layout) & cuts.keys():
        if np.all(np.less(*cuts[name])):  # else no start will be found, which is reported
            parts[name] = Interval(*cuts[name], parts[name].shape)
    target.layout = (
        attrs.evolve(layout, parts=parts) if isinstance(layout, Variables) else parts["x"]
    )
    target.support = Packed(target.layout)


def _boxes(layout: Support) -> set[str]:
    """Return the variables whose supports can take further bounds."""
    nodes = layout.graph.nodes if isinstance(layout, DependentVariables) else {}
    moving = {name for name, node in nodes.items() if node.moving}
    return {
        n for n, p in layout.variables.items() if type(p) in (Real, Positive, Interval)
    } - moving


def _cuts(layout: Support, low: Array, high: Array) -> dict[str, tuple[Array, Array]]:
    """Return the new bounds of each variable from whose support some bounds cut anything."""
    packed, cuts = Packed(layout), {}
    own_low, own_high = packed.bounds
    for name, where in packed.slices.items():
        if np.any((low > own_low)[where] | (high < own_high)[where]):
            ends = np.maximum(low, own_low), np.minimum(high, own_high)
            least, most = (end[where].reshape(layout.variables[name].shape) for end in ends)
            cuts[name] = least, most
    return cuts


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
