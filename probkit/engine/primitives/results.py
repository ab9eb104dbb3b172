"""Operations with several results, and running a graph again inside the active trace."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from probkit.engine.codegen.ir import Index, Value
from probkit.engine.graph import Graph, Node, Primitive, Type, toposort
from probkit.engine.primitives.arithmetic import guard, restrict
from probkit.engine.trace import Trace, bind, current, literal

if TYPE_CHECKING:
    from probkit.engine.codegen.lowering import Lowering


class _Item(Primitive):
    lazy = linear = True

    def rebuild(self, node: Node, args: Sequence[Any]) -> Node | None:
        return args[0][node.params] if isinstance(args[0], list) else None

    def varying(self, node: Node, args: Sequence[Any]) -> Any:
        return args[0][node.params]

    def element(self, node: Node, index: Index, lowering: Lowering) -> Value:
        return lowering.values[node.args[0]][node.params](index)  # type: ignore[no-any-return]


ITEM = _Item("item")


def bind_many(
    op: Primitive, args: Sequence[Node], params: Any, types: Sequence[Type]
) -> list[Node]:
    """Record an operation with several results. Its first argument becomes its guard."""
    condition = guard(args[0]) if op.guarded(params) else literal(True, "b")
    node = bind(op, (condition, *args[1:]), params, (), "")
    return items(node, types)


def items(node: Node, types: Sequence[Type]) -> list[Node]:
    return [bind(ITEM, (node,), i, *type_) for i, type_ in enumerate(types)]


def replay(graph: Graph, args: Sequence[Node]) -> list[Node]:
    """Apply a graph's operations to new arguments. Calls are inlined."""
    nodes = graph.nodes()
    new: dict[Node, Any] = dict(zip(nodes, args))
    for node in nodes[len(args) :]:
        op, inputs = node.op, [new[arg] for arg in node.args]
        result = op.rebuild(node, inputs)
        if result is None:
            if op.guarded(node.params):
                inputs[0] = guard(inputs[0])
            result = bind(op, tuple(inputs), node.params, node.shape, node.kind)
        new[node] = result
    return [new[nodes[i]] for i in graph.outputs]


def rebuilt(node: Node, args: Sequence[Node]) -> Node:
    """Apply a node's operation, which has one result, to other arguments."""
    return node.op.rebuild(node, args) or bind(node.op, tuple(args), node.params, *node.type)


def replace_nodes(outputs: Sequence[Node], new: dict[Node, Node]) -> list[Node]:
    """Return outputs with some nodes replaced. Whatever is pinned keeps its old arguments."""
    for node in toposort(outputs, lambda n: () if n in new or n.op.pinned(n.params) else n.args):
        if node not in new and not node.op.pinned(node.params) and any(a in new for a in node.args):
            args = tuple(new.get(arg, arg) for arg in node.args)
            new[node] = bind(node.op, args, node.params, node.shape, node.kind)
    return [new.get(node, node) for node in outputs]


def inline(graph: Graph) -> Graph:
    """Return a graph that is ready to lower: without calls or hand-written derivatives."""
    with Trace(rewriting=True, final=True).active() as trace:
        inputs = [trace.root.input(type_) for type_ in graph.inputs]
        return trace.root.close(inputs, replay(graph, inputs))[0]


class HigherOrder(Primitive):
    """An operation whose first parameter is a graph."""

    def pinned(self, params: Any) -> bool:
        return bool(params[0].pinned) or self.guarded(params)

    def effect(self, params: Any) -> bool:
        return bool(params[0].effects)

    def guarded(self, params: Any) -> bool:
        return bool(params[0].guarded)


class _Call(HigherOrder):
    """A graph that was traced before. Using it costs one node, until the program is compiled."""

    def rebuild(self, node: Node, args: Sequence[Node]) -> list[Node]:
        scope = current().scope
        outer = scope.guard
        restrict(args[0])
        results = replay(node.params[0], args[1:])
        scope.guard = outer
        return results


CALL = _Call("call")


def call(graph: Graph, args: Sequence[Node]) -> list[Node]:
    return bind_many(CALL, [guard(), *args], (graph,), graph.output_types)
