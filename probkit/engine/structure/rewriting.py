"""The part of a trace that depends on some nodes, and that part with other values for them."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from probkit.engine import tree
from probkit.engine.graph import Node, toposort
from probkit.engine.primitives.indexing import GATHER, Part
from probkit.engine.primitives.results import rebuilt
from probkit.engine.primitives.views import broadcast, repeated
from probkit.engine.trace import current
from probkit.engine.tracer import Tracer, node_of


class Tangled(Exception):
    """Traced code lacks the structure that was asked for. The message says how."""


def dependents(roots: Iterable[Node], sources: Collection[Node]) -> dict[Node, None]:
    """Return the nodes between the sources and the roots, both included, arguments first."""
    found: dict[Node, None] = {}
    for node in toposort(roots, lambda node: () if node in sources else node.args):
        if node in sources or any(arg in found for arg in node.args):
            found[node] = None
    return found


def traced_nodes(value: Any) -> list[Node]:
    """Return the nodes of a tree's traced leaves."""
    return [leaf.node for leaf in tree.leaves(value, (Tracer,))]


def depends(value: Any, sources: Any) -> bool:
    """Say whether any traced leaf of one tree is computed from one of another."""
    return bool(dependents(traced_nodes(value), set(traced_nodes(sources))))


def require_no_branch(sources: Collection[Node]) -> None:
    """Raise if the path being traced was chosen by the sources, which its nodes do not show."""
    if dependents(current().scope.decisions, sources):
        raise Tangled("a Python if tests it")


def _rebuild(node: Node, args: Sequence[Any]) -> Any:
    if node.op is GATHER and all(map(repeated, args[1:])):  # one row, read once
        row = node.shape[len(args[1].shape) :]
        return broadcast(Part(row, None, tuple(map(repeated, args[1:]))).of(args[0]), node.shape)  # type: ignore[arg-type]
    return rebuilt(node, args)


def substitute(value: Any, replacements: Mapping[Node, Any]) -> Tracer:
    """Return a value as it would be if some nodes held other values, which broadcast."""
    root = node_of(value)
    new = {old: broadcast(node_of(other), old.shape) for old, other in replacements.items()}
    for node in dependents([root], replacements):
        if node not in replacements:
            new[node] = _rebuild(node, [new.get(arg, arg) for arg in node.args])
    return Tracer(new.get(root, root))


def before_picking(function: Callable[[Tracer], Any], array: Tracer, rank: int) -> Any:
    """Apply a function that maps each block of the last ``rank`` axes to one of the same shape.

    If the array is ``table[index]``, that is done to the table, and the rows are picked after.
    """
    node = array.node
    if node.op is GATHER and len(node.shape) - len(node.args[1].shape) >= rank:
        table = Tracer(node.args[0])
        if table.size <= array.size:
            return Tracer(Part(node.shape, None, node.args[1:]).of(function(table).node))
    return function(array)
