"""The support of a model's latent variables, where one's bounds may be set by others."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.errors import ArgumentError, CompileError
from probkit.core.support import Point, Real, Support, Variables
from probkit.distributions.model.data import as_numbers
from probkit.distributions.model.graph import Graph, Node, Values
from probkit.distributions.supports import Integer, Interval, Ordered, Positive
from probkit.engine import Array, is_traced
from probkit.engine.traced import trace_checked


def support_at(values: Values, name: str) -> Support:
    """Return a latent variable's support, given the variables before it."""
    node = values.graph.nodes[name]
    assert node.support is not None
    if node.moving:
        try:
            return values.distribution(name).support
        except ArgumentError:  # its log-density rejects the point
            pass
    return node.support


@attrs.frozen(eq=False)
class DependentVariables(Variables):
    """Variables that are transformed in order, each onto the support that earlier ones leave it.

    The map is triangular, so its log-Jacobian is still the sum of the parts'. ``parts`` holds sets
    that are large enough for any values of the others.
    """

    graph: Graph

    def _part(self, values: Values, name: str) -> Support:
        return support_at(values, name) if self.graph.nodes[name].moving else self.parts[name]

    def contains(self, x: Point) -> Array:
        values, inside = self.graph.at(x), Variables.contains(self, x)
        for name in (name for name in self.parts if self.graph.nodes[name].moving):
            within = lambda name=name: 1.0 * support_at(values, name).contains(x[name])  # noqa: E731
            inside = engine.only_if(inside, within, 0.0) > 0
        return inside

    def constrain(self, u: Array) -> tuple[Point, Array]:
        values, x, log_jacobian, start = self.graph.at({}), {}, 0.0, 0
        for name, part in self.parts.items():
            support = part if part.discrete else self._part(values, name)
            x[name], term = support.constrain(u[start : start + part.free_size])
            values[name] = x[name].astype(np.int64) if part.discrete else x[name]
            log_jacobian, start = log_jacobian + term, start + part.free_size
        return x, log_jacobian

    def unconstrain(self, x: Point) -> Array:
        values = self.graph.at(x)
        return np.concatenate([self._part(values, n).unconstrain(x[n]) for n in self.parts])


def joint_support(graph: Graph) -> Variables:
    """Return the support of all the latent variables."""
    nodes = [graph.nodes[name] for name in graph.names("latent")]
    parts: dict[str, Any] = {node.name: node.support for node in nodes}
    return DependentVariables(parts, graph) if any(n.moving for n in nodes) else Variables(parts)


def enclosing(node: Node, support: Support, values: Values) -> tuple[Support, bool]:
    """Return a set that holds a variable whatever its parents are, and whether its own one moves.

    ``support`` is its own at ``values``. A bound is fixed if tracing shows that no latent variable
    reaches it.
    """
    if not node.reads or not isinstance(support, Positive | Interval | Integer | Ordered):
        return support, False
    seen = _traced_bounds(node, values)
    low, high = (
        own if seen and all(_same(bounds[side], own) for bounds in seen) else None
        for side, own in enumerate(support.bounds)
    )
    if low is not None and high is not None:
        return support, False
    if isinstance(support, Ordered):
        return Ordered(support.n, low), True
    if support.discrete:
        return Integer(low, high, support.shape), True
    unbounded = low is None and high is None
    return Real(support.shape) if unbounded else Interval(low, high, support.shape), True


def _same(bound: Array, own: Array) -> bool:
    return not is_traced(bound) and np.array_equal(bound, own)


def _traced_bounds(node: Node, values: Values) -> list[tuple[Array, Array]]:
    """Return the bounds on each path through a node's function; none if it cannot be traced."""
    nodes, arguments, seen = values.graph.nodes, values.arguments(node), []
    varying = {
        name: value
        for name, value in arguments.items()
        if name in node.reads or (name not in values.graph.data and nodes[name].reads)
    }
    if any(as_numbers(leaf) is None for leaf in varying.values()):
        return []

    def record(traced: Mapping[str, Any]) -> float:
        seen.append(node.evaluate({**arguments, **traced}).support.bounds)
        return 0.0

    try:
        trace_checked(record, (varying,), node.definition)
    except CompileError:
        return []
    return seen
