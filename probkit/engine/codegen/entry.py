"""The function that Python calls: a graph applied to a range of rows, in groups of lanes."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import attrs

from probkit.engine.codegen import streams
from probkit.engine.codegen.ir import Function, Index, Module, Value
from probkit.engine.codegen.jit import MachineCode, Processor
from probkit.engine.codegen.lowering import Lowering, Site, Slot
from probkit.engine.codegen.memory import Buffer, for_each
from probkit.engine.graph import Graph, Type
from probkit.engine.primitives.results import inline

#: How many compiled programs stay in memory.
CACHE_SIZE = 128

_SIGNATURE = (
    "i64 @run(ptr %table, ptr %workspace, ptr %stop, ptr %callback, i64 %low, i64 %high, i64 %fuel)"
)
_STREAM: Type = ((4,), "u")


@attrs.frozen(eq=False)
class Executable:
    """Machine code, with what its caller must know."""

    code: MachineCode
    width: int
    #: The bytes of workspace that each thread needs.
    workspace: int
    sites: Sequence[Site]
    counters: dict[str, Slot]
    calls_python: bool
    #: A rough count of operations for one group of lanes, if each while loop runs once.
    work: float


def _move(lowering: Lowering, rows: Buffer, lanes: Buffer, load: bool) -> None:
    """Copy between an array with a row for each lane, and a buffer with the lanes last."""
    ir, first, shape = lowering.ir, lowering.first_row, lanes.shape
    if math.prod(shape) == 1:
        origin = (0,) * len(shape)
        if load:
            lanes.store(origin, rows.load_run((first, *origin), lowering.mask))
        else:
            rows.store_run((first, *origin), lanes(origin), lowering.mask)
        return
    with ir.count(0, ir.width if load else lowering.rows) as lane:
        row = first + (lane < lowering.rows).select(lane, 0)  # idle lanes repeat the first

        def copy(index: Index) -> None:
            if load:
                lanes.by_lane().store((*index, lane), rows((row, *index)))
            else:
                rows.store((row, *index), lanes.by_lane()((*index, lane)))

        for_each(ir, shape, copy)


def generate(graph: Graph, mapped: int, own_streams: bool, width: int) -> Lowering:
    """Write a program whose first ``mapped`` inputs, and all outputs, have a row for each lane.

    Its table of addresses holds the inputs, one key from which each row's stream is seeded, and the
    outputs. Rows with their own streams bring them in the key's place, and get them back last.
    """
    ir = Function(Module(width), "run", _SIGNATURE)
    lowering, table = Lowering(ir), iter(range(2**31))

    def argument(type_: Type, by_row: bool) -> Buffer:
        slot = ir.prologue(f"getelementptr ptr, ptr %table, i64 {next(table)}")
        shape = (1, *type_[0]) if by_row else type_[0]
        return Buffer(ir, ir.prologue(f"load ptr, ptr {slot}"), shape, type_[1], False)

    def load(rows: Buffer) -> Buffer:
        lanes = lowering.memory.buffer(rows.shape[1:], rows.kind, True)
        _move(lowering, rows, lanes, load=True)
        return lanes

    graph = inline(graph)
    inputs, outputs, effects = lowering.open(graph, [i < mapped for i in range(len(graph.inputs))])
    sources = [argument(node.type, i < mapped) for i, node in enumerate(inputs)]
    before = argument(_STREAM, own_streams)
    targets = [argument(node.type, True) for node in outputs]

    # What is the same for all rows is computed once, ahead of the loop over them.
    for node, buffer in zip(inputs[mapped:], sources[mapped:]):
        lowering.values[node] = buffer if node.shape else buffer()
    lowering.block(lowering.shared_by_lanes())

    low, high = (Value(ir, name, "i", False) for name in ("%low", "%high"))
    with ir.count(low, high, width) as first:
        lowering.poll()
        lowering.first_row, lowering.rows = first, (high - first).intrinsic("smin", width)
        lowering.mask = ir.lanes() < lowering.rows
        for node, rows in zip(inputs[:mapped], sources):
            lowering.values[node] = load(rows)
        if own_streams:
            words = load(before)
            for i, word in enumerate(lowering.stream):
                word.store((), words((i,)))
        else:
            streams.seed(lowering, [before((i,)) for i in range(4)], ir.lanes() + first)

        results = [lowering.memory.buffer(node.shape, node.kind, True) for node in outputs]
        lowering.block(effects, [lowering.store(n, r.store) for n, r in zip(outputs, results)])

        if own_streams:
            words.fill(lambda index: lowering.stream[index[0]]())
            _move(lowering, argument(_STREAM, True), words, load=False)
        for rows, lanes in zip(targets, results):
            _move(lowering, rows, lanes, load=False)
    ir.write("ret i64 0")
    return lowering


@functools.lru_cache(CACHE_SIZE)
def build(
    graph: Graph, mapped: int, own_streams: bool, width: int, processor: Processor
) -> Executable:
    """Compile a program, or find it among the most recent."""
    lowering = generate(graph, mapped, own_streams, width)
    return Executable(
        MachineCode(str(lowering.ir.module), processor),
        width,
        lowering.memory.size,
        lowering.sites,
        {name: Slot.of(buffer) for name, buffer in lowering.counters.items()},
        lowering.calls_python,
        lowering.work,
    )
