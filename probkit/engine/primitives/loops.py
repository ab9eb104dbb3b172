"""Loops. Where lanes disagree on when to stop, those that have finished wait under a mask."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from probkit.engine.codegen.ir import Index, Value
from probkit.engine.codegen.lowering import find_varying
from probkit.engine.codegen.memory import Buffer
from probkit.engine.codegen.schedule import Task
from probkit.engine.graph import Graph, Node, Type, literal_value
from probkit.engine.primitives.indexing import UPDATE, Part, written
from probkit.engine.primitives.results import HigherOrder, bind_many, replay
from probkit.engine.primitives.views import UNSET, VIEW, identity
from probkit.engine.trace import current

if TYPE_CHECKING:
    from probkit.engine.codegen.lowering import Lowering


def _settle(body: Graph, inputs: Sequence[bool], carried: int) -> tuple[list[bool], list[bool]]:
    """Find which inputs and outputs of a body differ between lanes, in any iteration."""
    inputs = list(inputs)
    while True:
        nodes, varying = find_varying(body, inputs)
        outputs = [varying[nodes[i]] for i in body.outputs]
        widened = [old or new for old, new in zip(inputs[:carried], outputs)]
        if widened == inputs[:carried]:
            return inputs, outputs
        inputs[:carried] = widened


def trace_body(
    types: Sequence[Type], body: Callable[[list[Node]], list[Node]]
) -> tuple[Graph, list[Node]]:
    """Trace a function of nodes in a scope of its own. Return it, and the nodes it captured."""
    with current().nested() as scope:
        inputs = [scope.input(type_) for type_ in types]
        return scope.close(inputs, body(inputs))


class _Body:
    """A loop's body being lowered, with a buffer for each carried value."""

    def __init__(self, node: Node, varying: list[bool], lowering: Lowering) -> None:
        graph, carried = node.params[:2]
        self.lowering = lowering
        self.inputs, self.outputs, self.effects = lowering.open(graph, varying)
        self.carries: dict[Node, Buffer] = {}
        for i, (inner, outer) in enumerate(zip(self.inputs, node.args[1:])):
            lowering.values[inner] = lowering.reader(outer)
            if i < carried:
                self.carries[inner] = lowering.memory.buffer(inner.shape, inner.kind, varying[i])
                if (outer.args[0] if outer.op is VIEW else outer).op is not UNSET:
                    self.carries[inner].fill(lowering.values[inner])

    def emit(self, masks: Sequence[Value | None], others: Sequence[Task]) -> None:
        """Emit one iteration. Each carry is overwritten in place, in the lanes of its mask."""
        lowering = self.lowering
        for inner, buffer in self.carries.items():
            lowering.values[inner] = buffer if inner.shape else buffer()
        last = [
            self._overwrite(old, new, mask)
            for old, new, mask in zip(self.carries, self.outputs, masks)
            if new is not old
        ]
        lowering.block(self.effects, [*others, *last])

    def _detached(self, node: Node) -> Node:
        """Return a node, or a copy if it is a view of a carry that may be overwritten first."""
        sources = self.lowering.sources([(node, 0)])
        if any(source in self.carries and source.shape for source, _ in sources):
            return self.lowering.copy(node, self.lowering.varying[node])
        return node

    def _overwrite(self, old: Node, new: Node, mask: Value | None) -> Task:
        lowering, buffer = self.lowering, self.carries[old]
        part, aligned = Part(old.shape, identity(len(old.shape))), len(old.shape)
        if new.op is UPDATE and new.args[0] is old and lowering.uses[new] == 1:
            (part, new), aligned = written(new), 0
            part = Part(part.shape, part.mapping, tuple(map(self._detached, part.indices)))
        new = self._detached(new)

        def body(index: Index) -> None:
            place, value = part.locate(index, lowering), lowering.read(new, index)
            buffer.store(place, value if mask is None else mask.select(value, buffer(place)))

        overwrites = (old, aligned) if old.shape else None
        return Task(None, new.shape, part.reads(new, lowering), body, overwrites=overwrites)


def _used(node: Node, lowering: Lowering) -> set[int]:
    return {item.params for item in lowering.users[node]}


class _While(HigherOrder):
    """Runs while its guard holds. The body returns the carries, and whether to go on."""

    def guarded(self, params: Any) -> bool:
        return True

    def rebuild(self, node: Node, args: Sequence[Node]) -> list[Node]:
        graph, carried = node.params
        init, captured = args[1 : 1 + carried], args[1 + carried :]
        return while_nodes(args[0], init, lambda carry: replay(graph, [*carry, *captured]))

    def varying(self, node: Node, args: Sequence[Any]) -> Any:
        graph, carried = node.params
        inputs, outputs = _settle(graph, args[1:], carried)
        return [flag or args[0] or outputs[-1] for flag in inputs[:carried]]

    def emit(self, node: Node, lowering: Lowering) -> list[Buffer]:
        graph, carried = node.params
        ir, used = lowering.ir, _used(node, lowering)
        start, *flags = (lowering.varying[arg] for arg in node.args)
        flags, outputs = _settle(graph, flags, carried)
        masked = start or outputs[-1]
        # A value that is not read after the loop needs no mask, so a counter stays a scalar.
        flags, _ = _settle(
            graph, [f or (masked and i in used) for i, f in enumerate(flags)], carried
        )
        body = _Body(node, flags, lowering)
        first = lowering.read(node.args[0])
        going = lowering.memory.variable(first & lowering.mask if masked else first, masked)
        with ir.repeat(lambda: going().any()), lowering.open_ended():
            mask = going() if masked else None

            def go_on(index: Index, value: Value) -> None:
                going.store((), value if mask is None else value & mask)

            with lowering.masked(mask or lowering.mask, streams=masked):
                masks = [mask if i in used else None for i in range(carried)]
                body.emit(masks, [lowering.store(body.outputs[-1], go_on)])
        return list(body.carries.values())


class _Scan(HigherOrder):
    """Runs once for each row of some arrays, and stacks what the body returns beyond the carries.

    Its last results are the carries as each iteration found them, which its gradient needs. A
    result that nothing reads is never stored.
    """

    def rebuild(self, node: Node, args: Sequence[Node]) -> list[Node]:
        graph, carried, scanned, length, reverse = node.params
        init, rest = args[1 : 1 + carried], args[1 + carried :]

        def body(inputs: list[Node]) -> list[Node]:
            return replay(graph, [*inputs, *rest[scanned:]])

        return scan_nodes(args[0], init, rest[:scanned], body, length, reverse)

    def varying(self, node: Node, args: Sequence[Any]) -> Any:
        graph, carried = node.params[:2]
        inputs, outputs = _settle(graph, args[1:], carried)
        return [*inputs[:carried], *outputs[carried:], *inputs[:carried]]

    def emit(self, node: Node, lowering: Lowering) -> list[Any]:
        graph, carried, scanned, length, reverse = node.params
        flags, _ = _settle(graph, [lowering.varying[arg] for arg in node.args[1:]], carried)
        body = _Body(node, flags, lowering)
        rows = [*body.outputs[carried:], *body.carries]
        stacks = {
            i: lowering.memory.buffer((length, *row.shape), row.kind, lowering.varying[node][i])
            for i, row in enumerate(rows, carried)
            if i in _used(node, lowering)
        }
        mask = lowering.mask & lowering.read(node.args[0])
        with lowering.ir.count(0, length) as counter, lowering.repeated(length):
            t = length - 1 - counter if reverse else counter

            def read_row(array: Node, index: Index) -> Value:
                return lowering.read(array, (t, *index))

            def write_row(stack: Buffer, index: Index, value: Value) -> None:
                stack.store((t, *index), value)

            for inner, outer in zip(body.inputs[carried:][:scanned], node.args[1 + carried :]):
                lowering.values[inner] = functools.partial(read_row, outer)
            stores = [
                lowering.store(rows[i - carried], functools.partial(write_row, stack))
                for i, stack in stacks.items()
            ]
            with lowering.masked(mask, streams=False):
                body.emit([None] * carried, stores)
        return [*body.carries.values(), *(stacks.get(carried + i) for i in range(len(rows)))]


WHILE, SCAN = _While("while"), _Scan("scan")


def while_nodes(
    start: Node, init: Sequence[Node], body: Callable[[list[Node]], list[Node]]
) -> list[Node]:
    """Record a loop that is entered if ``start`` holds."""
    if literal_value(start) == 0:
        return list(init)
    types = [node.type for node in init]
    graph, captured = trace_body(types, body)
    return bind_many(WHILE, [start, *init, *captured], (graph, len(init)), types)


def scan_types(params: Any) -> list[Type]:
    graph, carried, _, length, _ = params
    types = graph.output_types
    rows = [*types[carried:], *types[:carried]]
    return [*types[:carried], *(((length, *shape), kind) for shape, kind in rows)]


def scan_nodes(
    condition: Node,
    init: Sequence[Node],
    arrays: Sequence[Node],
    body: Callable[[list[Node]], list[Node]],
    length: int,
    reverse: bool = False,
) -> list[Node]:
    """Record a loop over the rows of ``arrays``. The body takes the carries, then the rows."""
    types = [*(node.type for node in init), *((x.shape[1:], x.kind) for x in arrays)]
    graph, captured = trace_body(types, body)
    params = (graph, len(init), len(arrays), length, reverse)
    return bind_many(SCAN, [condition, *init, *arrays, *captured], params, scan_types(params))
