"""Operations that touch the world: random draws, Python calls, counters and stored draws."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from probkit.engine.codegen import streams
from probkit.engine.codegen.ir import Index, Value
from probkit.engine.codegen.lowering import Site, Slot
from probkit.engine.codegen.memory import Buffer, for_each
from probkit.engine.graph import DTYPES, Node, Primitive

if TYPE_CHECKING:
    from probkit.engine.codegen.lowering import Lowering

#: How far ahead of its stores each lane asks for memory, in bytes.
_PREFETCH = 256


class _Random(Primitive):
    """Independent draws from the lane's stream. Any order of drawing will do, so none is kept."""

    cost = 24

    def pinned(self, params: Any) -> bool:
        return True

    def varying(self, node: Node, args: Sequence[Any]) -> bool:
        return True

    def element(self, node: Node, index: Index, lowering: Lowering) -> Value:
        return streams.VARIATES[node.params](lowering)


class _Effect(Primitive):
    def effect(self, params: Any) -> bool:
        return True

    guarded = pinned = effect

    def varying(self, node: Node, args: Sequence[Any]) -> Any:
        return True


def _publish(node: Node, lowering: Lowering, mask: Value, results: Sequence[Buffer] = ()) -> int:
    """Copy a node's handle and arguments to where Python finds them. Return the site's number."""
    slots: list[Slot] = []
    for arg in node.args:
        buffer = lowering.memory.visible(arg.shape, arg.kind)
        buffer.fill(lowering.reader(arg) if slots else lambda _: mask)
        slots.append(Slot.of(buffer))
    lowering.sites.append(Site(slots[1], slots[0], slots[2:], [*map(Slot.of, results)]))
    return len(lowering.sites) - 1


class Fail(_Effect):
    """Ends the program, for the calling thread to raise an error about one lane's values."""

    def emit(self, node: Node, lowering: Lowering) -> list[Buffer]:
        mask = lowering.mask & lowering.read(node.args[0])
        with lowering.ir.when(mask.any(), rarely=True):
            lowering.ir.leave(1 + _publish(node, lowering, mask))
        return []


class _Callback(_Effect):
    """Calls Python once, with the values of all the lanes that are active."""

    def varying(self, node: Node, args: Sequence[Any]) -> Any:
        return [True] * len(node.params)

    def emit(self, node: Node, lowering: Lowering) -> list[Buffer]:
        lowering.calls_python = True
        results = [lowering.memory.visible(*type_) for type_ in node.params]
        mask = lowering.mask & lowering.read(node.args[0])
        with lowering.ir.when(mask.any()):
            lowering.ir.write(f"call void %callback(i64 {_publish(node, lowering, mask, results)})")
            lowering.poll()
        return results


class _Tally(_Effect):
    """Counts the lanes in which its guard and its condition hold."""

    def emit(self, node: Node, lowering: Lowering) -> list[Buffer]:
        path, condition = map(lowering.read, node.args)
        counter, mask = lowering.counter(node.params), lowering.mask & path & condition
        counter.store((), mask.select(counter() + 1, counter()))
        return []


class _Record(_Effect):
    """Writes values to C-ordered arrays of shape (row, capacity, ...), at one position.

    Its arguments are a guard, the position, the capacity, then an address and a value for each.
    It writes all lanes or none, so it must not stand on a path that only some of them take.
    """

    def emit(self, node: Node, lowering: Lowering) -> list[Buffer]:
        ir = lowering.ir
        condition, position, capacity = (lowering.read(arg) for arg in node.args[:3])
        copies = []
        with ir.when(condition):
            for address, value in zip(node.args[3::2], node.args[4::2]):
                staged = lowering.memory.buffer(value.shape, value.kind, True)
                staged.fill(lowering.reader(value))
                pointer = ir.let(f"inttoptr {lowering.read(address)} to ptr")
                target = Buffer(ir, pointer, (1, *value.shape), value.kind, False)
                copies.append((staged.by_lane(), target))
            with ir.count(0, lowering.rows) as lane:
                row = (lowering.first_row + lane) * capacity + position
                for source, target in copies:
                    _copy_lane(source, lane, target, row)
        return []


def _copy_lane(source: Buffer, lane: Value, target: Buffer, row: Value) -> None:
    shape = source.shape[:-1]
    if not shape:  # there are more rows than the processor's own prefetcher follows
        target.prefetch((row + _PREFETCH // DTYPES[target.kind].itemsize,))
    for_each(source.ir, shape, lambda index: target.store((row, *index), source((*index, lane))))


RANDOM, FAIL, CALLBACK = _Random("random"), Fail("fail"), _Callback("callback")
TALLY, RECORD = _Tally("tally"), _Record("record")
