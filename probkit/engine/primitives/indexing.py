"""Reading and writing parts of arrays. Indices that reach these operations are in range."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from probkit.engine.codegen.ir import Index, Value
from probkit.engine.codegen.memory import Buffer
from probkit.engine.codegen.schedule import Task
from probkit.engine.graph import Node, Primitive, Shape
from probkit.engine.primitives.arithmetic import EQUAL, apply, cast, promote, where
from probkit.engine.primitives.reduction import accumulate
from probkit.engine.primitives.views import (
    Mapping,
    broadcast,
    identity,
    iota,
    locate,
    reshape,
    view,
)
from probkit.engine.trace import bind, literal

if TYPE_CHECKING:
    from probkit.engine.codegen.lowering import Lowering

#: Up to this many rows, choosing among them is faster than a gather instruction.
_FEW_ROWS = 4
#: A row of this many elements is not worth copying.
_LONG_ROW = 256


@attrs.frozen
class Part:
    """Some of an array's elements: a view, or else rows picked by index arrays of one shape."""

    shape: Shape
    mapping: Mapping | None = None
    indices: tuple[Node, ...] = ()

    def of(self, x: Node) -> Node:
        """Return these elements of ``x``."""
        if self.mapping is not None:
            return view(x, self.mapping, self.shape)
        return bind(GATHER, (x, *self.indices), None, self.shape, x.kind)

    def locate(self, index: Index, lowering: Lowering) -> Index:
        if self.mapping is not None:
            return locate(self.mapping, index)
        lead = len(self.indices[0].shape)
        return (*(lowering.read(i, index[:lead]) for i in self.indices), *index[lead:])

    def reads(self, value: Node, lowering: Lowering) -> list[tuple[Node, int]]:
        return lowering.sources((node, len(node.shape)) for node in (value, *self.indices))


#: Values for a part of an array.
Piece = tuple[Part, Node]


def _pack(pieces: Sequence[Piece]) -> tuple[tuple[Node, ...], Any]:
    args = tuple(node for part, value in pieces for node in (value, *part.indices))
    return args, tuple((part.mapping, len(part.indices)) for part, _ in pieces)


def unpack(args: Iterable[Node], layout: Any) -> Iterator[Piece]:
    """Yield the pieces that a node keeps as its arguments and a layout."""
    rest = iter(args)
    for mapping, count in layout:
        value = next(rest)
        yield Part(value.shape, mapping, tuple(next(rest) for _ in range(count))), value


class _Gather(Primitive):
    linear = True

    def pullback(self, node: Node, cotangent: Node, wanted: Sequence[bool]) -> Sequence[Any]:
        return [(Part(node.shape, None, node.args[1:]), cotangent)]

    def given(self, node: Node, args: Sequence[Any]) -> Primitive:
        one_row = not (node.args[1].shape or any(args[1:]))
        return _ROW if one_row and math.prod(node.shape) >= _LONG_ROW else self

    def alignment(self, node: Node) -> Iterable[int]:
        return [0, *(len(index.shape) for index in node.args[1:])]

    def element(self, node: Node, index: Index, lowering: Lowering) -> Value:
        x = node.args[0]
        first, *rest = Part(node.shape, None, node.args[1:]).locate(index, lowering)
        if not first.varying or x.shape[0] > _FEW_ROWS:
            return lowering.read(x, (first, *rest))
        result = lowering.read(x, (0, *rest))
        for row in range(1, x.shape[0]):
            result = first.equals(row).select(lowering.read(x, (row, *rest)), result)
        return result


class _Row(_Gather):
    """A row that all lanes pick alike, which is read where it lies."""

    lazy = True


class _Assemble(Primitive):
    """Zeros with pieces added in; or, if ``exact``, pieces that cover each element once."""

    linear = True

    def viewed(self, node: Node, mapping: Mapping, shape: Shape) -> Node | None:
        exact, layout = node.params
        for part, value in unpack(node.args, layout) if exact else ():
            assert part.mapping is not None
            moved = tuple(
                (axis, start - own[1], step)
                for (axis, start, step), own in zip(mapping, part.mapping)
            )
            if all(
                0 <= start < n and 0 <= start + step * (shape[axis] - 1 if axis >= 0 else 0) < n
                for (axis, start, step), n in zip(moved, value.shape)
            ):
                return view(value, moved, shape)
        return None

    def pullback(self, node: Node, cotangent: Node, wanted: Sequence[bool]) -> Sequence[Any]:
        parts = [part for part, _ in unpack(node.args, node.params[1])]
        return [x for part in parts for x in (part.of(cotangent), *[None] * len(part.indices))]

    def tasks(self, node: Node, lowering: Lowering) -> list[Task]:
        exact, layout = node.params

        def setup(prefix: Index) -> None:
            if node not in lowering.values and not exact:
                lowering.reserve(node).fill(lambda _: lowering.ir.constant(0, node.kind))
            lowering.reserve(node)

        def task(part: Part, value: Node) -> Task:
            def body(index: Index) -> None:
                buffer, place = lowering.values[node], part.locate(index, lowering)
                term = lowering.read(value, index)
                buffer.store(place, term if exact else accumulate(buffer(place), term))

            return Task(node, value.shape, part.reads(value, lowering), body, 0, setup)

        return [task(*piece) for piece in unpack(node.args, layout)]


class _Update(Primitive):
    """A copy of an array with one piece overwritten."""

    linear = True

    def viewed(self, node: Node, mapping: Mapping, shape: Shape) -> Node | None:
        # Code that fills an array an element or a row at a time, and reads it back, needs no array.
        while node.op is self:
            value, own = node.args[1], node.params[0][0]
            lead = len(node.shape) - len(value.shape)
            whole = (
                own
                and value.shape == node.shape[lead:]
                and own[lead:] == identity(len(value.shape))
            )
            if not whole or any(axis >= 0 for axis, _, _ in (*own[:lead], *mapping[:lead])):
                return None
            if all(a[1] == b[1] for a, b in zip(own[:lead], mapping)):
                return view(value, mapping[lead:], shape)
            node = node.args[0]
        return view(node, mapping, shape)

    def pullback(self, node: Node, cotangent: Node, wanted: Sequence[bool]) -> Sequence[Any]:
        part, _ = written(node)
        own = part.of(cotangent)
        if part.indices and math.prod(lead := part.indices[0].shape) > 1:
            # Of several writes to one place, only the last counts.
            places, order = Part(lead, None, part.indices), reshape(iota(math.prod(lead)), lead)
            last = update(
                broadcast(literal(0, "i"), node.shape[: len(part.indices)]), places, order
            )
            counts = apply(EQUAL, places.of(last), order)
            own = where(reshape(counts, lead + (1,) * (len(own.shape) - len(lead))), own, 0.0)
        return [update(cotangent, part, literal(0, "f")), own]

    def tasks(self, node: Node, lowering: Lowering) -> list[Task]:
        base, tasks = node.args[0], []
        spare = lowering.uses[base] == 1 and not base.op.lazy and base not in lowering.values
        if not (spare and lowering.varying[base] == lowering.varying[node]):
            base = lowering.copy(base, lowering.varying[node])
            tasks.append(lowering.pointwise(base))

        def setup(prefix: Index) -> None:
            lowering.values[node] = lowering.values[base]

        part, value = written(node)

        def body(index: Index) -> None:
            buffer: Buffer = lowering.values[node]
            buffer.store(part.locate(index, lowering), lowering.read(value, index))

        reads = [(base, 0), *part.reads(value, lowering)]
        return [*tasks, Task(node, value.shape, reads, body, 0, setup)]


GATHER, ASSEMBLE, UPDATE = _Gather("gather"), _Assemble("assemble"), _Update("update")
_ROW = _Row("row")


def written(node: Node) -> Piece:
    """Return what an update writes, and where."""
    return next(unpack(node.args[1:], node.params))


def update(x: Node, part: Part, value: Node) -> Node:
    """Return ``x`` with a part set to ``value``."""
    value = broadcast(cast(value, x.kind), part.shape)
    if part.shape == x.shape and part.mapping == identity(len(x.shape)):
        return value
    args, layout = _pack([(part, value)])
    return bind(UPDATE, (x, *args), layout, x.shape, x.kind) if math.prod(part.shape) else x


def scatter_add(shape: Shape, pieces: Sequence[Piece]) -> Node:
    """Return zeros with some pieces added in."""
    args, layout = _pack(pieces)
    return bind(ASSEMBLE, args, (False, layout), shape, args[0].kind)


def concatenate(arrays: Sequence[Node], axis: int) -> Node:
    kind, first = promote(arrays), arrays[0].shape
    pieces, end = [], 0
    for x in arrays:
        if (*x.shape[:axis], *x.shape[axis + 1 :]) != (*first[:axis], *first[axis + 1 :]):
            raise ValueError(f"cannot join shapes {first} and {x.shape} along axis {axis}")
        mapping = tuple((i, end * (i == axis), 1) for i in range(len(first)))
        end += x.shape[axis]
        if x.shape[axis]:
            pieces.append((Part(x.shape, mapping), cast(x, kind)))
    if len(pieces) < 2:
        return pieces[0][1] if pieces else arrays[0]
    args, layout = _pack(pieces)
    return bind(ASSEMBLE, args, (True, layout), (*first[:axis], end, *first[axis + 1 :]), kind)
