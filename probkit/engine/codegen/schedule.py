"""Loop fusion: which tasks share a loop, in which order, and what must be stored in between.

Every task is the body of a loop nest. At each depth, a task's stage counts the loops that must
finish before it starts, and the tasks of one stage and extent share one loop. The same rule then
applies inside that loop, so a likelihood and its gradient take one pass over the data.
"""

from __future__ import annotations

import math
from collections import ChainMap, defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import attrs

from probkit.engine.codegen.ir import Index
from probkit.engine.graph import Node, Shape

if TYPE_CHECKING:
    from probkit.engine.codegen.lowering import Lowering

#: A loop is unrolled if that makes no more than this many copies of task bodies.
_UNROLL_COST = 48
_UNROLL_EXTENT = 8
#: How many iterations of a long loop run side by side, from what length, and up to what size.
_JAM, _JAM_EXTENT, _JAM_COST = 4, 48, 250
#: LLVM's time grows faster than the length of a block, so long ones are cut.
_BLOCK_TASKS = 100

#: The counters of the enclosing loops, and the values that nodes have there.
Iteration = tuple[Index, ChainMap[Node, Any]]


@attrs.define(eq=False)
class Task:
    """Code to run for each index of ``domain``."""

    #: The node that it computes, or helps to compute.
    node: Node | None
    domain: Shape
    #: The nodes that it reads, each with the number of leading axes indexed as the domain is.
    reads: list[tuple[Node, int]]
    body: Callable[[Index], Any]
    #: The number of leading axes along which each iteration finishes its own part of the node.
    kept: int = 0
    #: Run before the loop at depth ``kept``, to prepare the node's storage.
    setup: Callable[[Index], Any] | None = None
    #: An array that the task overwrites, with its alignment: it must follow all readers of that.
    overwrites: tuple[Node, int] | None = None
    cost: int = 1
    #: The tasks that come first, each with the depth to which the two may share loops.
    after: dict[Task, int] = attrs.Factory(dict)
    #: Those of them whose results it reads.
    producers: set[Task] = attrs.Factory(set)

    def follow(self, other: Task, depth: int) -> None:
        self.after[other] = min(depth, self.after.get(other, depth))


def link(tasks: list[Task]) -> None:
    """Fill in the dependencies of tasks that are listed in a valid order."""
    writers: dict[Node | None, list[Task]] = defaultdict(list)
    readers: dict[Node, list[tuple[Task, int]]] = defaultdict(list)
    for task in tasks:
        for node, aligned in task.reads:
            for producer in writers.get(node, ()):
                task.follow(producer, min(aligned, producer.kept))
                task.producers.add(producer)
        if task.overwrites:
            node, own = task.overwrites
            for reader, aligned in readers[node]:
                task.follow(reader, min(aligned, own))
        for node, aligned in task.reads:
            readers[node].append((task, aligned))
        writers[task.node].append(task)


def _stages(tasks: list[Task], depth: int) -> dict[Task, int]:
    def gap(first: Task, shared: int) -> bool:
        return len(first.domain) > depth and shared <= depth

    stage: dict[Task, int] = {}
    for task in tasks:
        earliest = [stage[t] + gap(t, shared) for t, shared in task.after.items() if t in stage]
        stage[task] = max(earliest, default=0)
    # What is computed row by row waits for its first reader, so that it need not be stored.
    latest: dict[Task, int] = {}
    for task in reversed(tasks):
        if task in latest and task.kept > depth:
            stage[task] = latest[task]
        for first, shared in task.after.items():
            limit = stage[task] - gap(first, shared)
            latest[first] = min(limit, latest.get(first, limit))
    return stage


def emit(tasks: list[Task], iterations: list[Iteration], lowering: Lowering) -> None:
    """Emit linked tasks for some iterations of the loops around them, side by side."""
    depth, outer = len(iterations[0][0]), lowering.values
    stage = _stages(tasks, depth)
    # An extent of -1 marks the tasks with no loop left, which open their stage.
    place = {t: (stage[t], t.domain[depth] if len(t.domain) > depth else -1) for t in tasks}

    def each(action: Callable[[Index], Any]) -> None:
        for prefix, lowering.values in iterations:
            action(prefix)
        lowering.values = outer

    groups: dict[tuple[int, int], list[Task]] = defaultdict(list)
    for task in tasks:
        groups[place[task]].append(task)
        for producer in task.producers:
            if producer.kept > depth and place.get(producer, place[task]) != place[task]:
                each(lambda _, node=producer.node: lowering.reserve(node, depth))  # type: ignore[misc]

    for (_, extent), group in sorted(groups.items()):
        for task in group:
            if task.setup and task.kept == depth:
                each(task.setup)
        if extent >= 0:
            _emit_loop(group, extent, iterations, lowering)
            continue
        for number, task in enumerate(group, 1):
            each(task.body)
            if number % _BLOCK_TASKS == 0:
                lowering.poll()  # a branch that LLVM cannot remove


def _emit_loop(
    tasks: list[Task], extent: int, iterations: list[Iteration], lowering: Lowering
) -> None:
    def emit_at(*counters: Any) -> None:
        inner = [((*prefix, i), env.new_child()) for i in counters for prefix, env in iterations]
        emit(tasks, inner, lowering)

    depth = len(iterations[0][0])
    cost = sum(task.cost * math.prod(task.domain[depth:]) for task in tasks)
    if extent <= 1 or (extent <= _UNROLL_EXTENT and cost <= _UNROLL_COST):
        for i in range(extent):
            emit_at(i)
        return
    # A row of exp and log, or of inner sums, is one long chain of dependent instructions. The
    # processor overlaps such chains only if they stand close together.
    chained = any(task.cost > 1 or len(task.domain) > depth + 1 for task in tasks)
    small = sum(task.cost for task in tasks) <= _JAM_COST
    jam = _JAM if chained and small and extent >= _JAM_EXTENT and len(iterations) == 1 else 1
    whole = extent - extent % jam
    with lowering.ir.count(0, whole, jam) as counter, lowering.repeated(whole // jam):
        emit_at(*(counter + i for i in range(jam)))
    if whole < extent:
        with lowering.ir.count(whole, extent) as counter:
            emit_at(counter)
