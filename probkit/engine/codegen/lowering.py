"""Turning the nodes of a graph into tasks, and keeping track of where each value is."""

from __future__ import annotations

from collections import ChainMap, Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import attrs

from probkit.engine.codegen import schedule
from probkit.engine.codegen.ir import Function, Index, Value
from probkit.engine.codegen.memory import Allocator, Buffer
from probkit.engine.codegen.schedule import Task
from probkit.engine.graph import Graph, Node, Primitive, Type, toposort

#: The return codes of a program that found its stop flag set, or that used up its fuel.
STOPPED, EXHAUSTED = -1, -2


class _Copy(Primitive):
    def alignment(self, node: Node) -> Iterable[int]:
        return [len(node.shape)]

    def element(self, node: Node, index: Index, lowering: Lowering) -> Value:
        return lowering.read(node.args[0], index)


_COPY = _Copy("copy")


@attrs.frozen
class Slot:
    """An array in the workspace through which compiled code and Python exchange lanes' values."""

    start: int
    type: Type

    @classmethod
    def of(cls, buffer: Buffer) -> Slot:
        assert buffer.start is not None
        return cls(buffer.start, (buffer.shape, buffer.kind))


@attrs.frozen
class Site:
    """A place at which compiled code needs a Python function."""

    handle: Slot
    mask: Slot
    args: list[Slot]
    results: list[Slot]


def find_varying(graph: Graph, inputs: Sequence[bool]) -> tuple[list[Node], dict[Node, Any]]:
    """Return fresh nodes for a graph, and whether each differs between lanes."""
    nodes = graph.nodes()
    varying: dict[Node, Any] = dict(zip(nodes, inputs))
    for node in nodes[len(inputs) :]:
        varying[node] = node.op.varying(node, [varying[arg] for arg in node.args])
    return nodes, varying


class Lowering:
    """The state of generating one program."""

    def __init__(self, ir: Function) -> None:
        self.ir = ir
        self.memory = Allocator(ir, "%workspace")
        #: A node's value: a number in registers, a function from an index to one, or a list.
        self.values: ChainMap[Node, Any] = ChainMap()
        self.varying: dict[Node, Any] = {}
        self.uses: Counter[Node] = Counter()
        self.users: dict[Node, list[Node]] = defaultdict(list)
        #: The lanes that effects apply to, and the first row and number of rows in these lanes.
        self.mask = self.first_row = self.rows = ir.constant(1, "b")
        #: The lanes whose random streams may advance; None for all.
        self.stream_mask: Value | None = None
        self.stream = [self.memory.buffer((), "u", True) for _ in range(4)]
        self._fuel = self.memory.variable(Value(ir, "%fuel", "i", False), varying=False)
        self.sites: list[Site] = []
        self.counters: dict[str, Buffer] = {}
        self.calls_python = False
        #: How many times the code being emitted runs for each row, and the total work so far.
        self.trips = 1.0
        self.work = 0.0
        #: Whether this is inside a long loop over an array.
        self.hot = False

    def open(self, graph: Graph, inputs: Sequence[bool]) -> tuple[list[Node], ...]:
        """Return the inputs, outputs and effects of a graph that is about to be emitted."""
        nodes, varying = find_varying(graph, inputs)
        self.varying.update(varying)
        outputs = [nodes[i] for i in graph.outputs]
        self.uses.update(outputs)
        for node in nodes:
            node.op = node.op.given(node, [varying[arg] for arg in node.args])
            self.uses.update(node.args)
            for arg in node.args:
                self.users[arg].append(node)
        return nodes[: len(inputs)], outputs, [nodes[i] for i in graph.effects]

    def shared_by_lanes(self) -> list[Node]:
        """Return the nodes, of those opened so far, that no lane affects but some lanes read."""
        shared: dict[Node, bool] = {}
        for node, varying in self.varying.items():
            own = any(varying) if isinstance(varying, list) else varying
            shared[node] = not (own or node.op.pinned(node.params)) and all(
                shared[arg] for arg in node.args
            )
        return [n for n in shared if shared[n] and not all(shared[user] for user in self.users[n])]

    def read(self, node: Node, index: Index = ()) -> Value:
        """Return one element of a node that is lazy or has been computed."""
        value = self.values.get(node)
        if value is None:
            return node.op.element(node, index, self)
        return value if isinstance(value, Value) else value(index if node.shape else ())

    def reader(self, node: Node) -> Callable[[Index], Value]:
        return lambda index: self.read(node, index)

    def sources(self, reads: Iterable[tuple[Node, int]]) -> list[tuple[Node, int]]:
        """Follow reads through lazy nodes to the nodes that hold values."""
        found = []
        for node, aligned in reads:
            if node.op.lazy:
                inner = [min(aligned, own) for own in node.op.alignment(node)]
                found += self.sources(zip(node.args, inner))
            else:
                found.append((node, aligned))
        return found

    def reserve(self, node: Node | None, depth: int = 0) -> Buffer:
        """Give a node storage for its axes from ``depth`` on, unless it has some."""
        assert node is not None
        if node not in self.values:
            shape = node.shape[depth:]
            self.values[node] = self.memory.buffer(shape, node.kind, self.varying[node], depth)
        return self.values[node]  # type: ignore[no-any-return]

    def copy(self, node: Node, varying: bool) -> Node:
        """Return a node that holds the same values in storage of its own."""
        copy = Node(_COPY, (node,), None, node.shape, node.kind)
        self.varying[copy] = varying
        return copy

    def pointwise(self, node: Node, rule: Node | None = None) -> Task:
        """Return the task that computes a node element by element, by another's rule if given."""
        source = rule or node

        def body(index: Index) -> None:
            value = source.op.element(source, index, self)
            self.work += self.trips
            if node in self.values:
                self.values[node].store(index, value)
            self.values[node] = value

        reads = self.sources(zip(source.args, source.op.alignment(source)))
        cost = getattr(source.op, "cost", 1)
        return Task(node, node.shape, reads, body, kept=len(node.shape), cost=cost)

    def whole(self, node: Node) -> Task:
        """Return the task for a node that emits its own loops."""

        def body(index: Index) -> None:
            self.values[node] = node.op.emit(node, self)

        return Task(node, (), self.sources((arg, 0) for arg in node.args), body)

    def store(self, node: Node, write: Callable[[Index, Value], Any]) -> Task:
        """Return a task that hands each element of a node to ``write``."""
        reads = self.sources([(node, len(node.shape))])
        return Task(None, node.shape, reads, lambda index: write(index, self.read(node, index)))

    def block(self, roots: Sequence[Node], last: Sequence[Task] = ()) -> None:
        """Emit the code that leaves ``roots`` readable, and runs the tasks ``last``."""
        own: dict[Node, list[Task]] = {}

        def needs(node: Node) -> list[Node]:
            own[node] = [] if node in self.values else node.op.tasks(node, self)
            inner = {task.node for task in own[node]}
            return [read for task in own[node] for read, _ in task.reads if read not in inner]

        kept = [node for node, _ in self.sources((root, 0) for root in roots)]
        order = toposort([*kept, *(node for task in last for node, _ in task.reads)], needs)
        tasks = [task for node in order for task in own[node]] + list(last)
        for node in kept:
            if own[node] and own[node][-1].kept:
                self.reserve(node)
        schedule.link(tasks)
        schedule.emit(tasks, [((), self.values)], self)

    @contextmanager
    def repeated(self, trips: int) -> Iterator[None]:
        """Enclose the body of a loop of a known length."""
        outer = self.trips, self.hot
        self.trips, self.hot = self.trips * trips, self.hot or trips > 8
        yield
        self.trips, self.hot = outer

    @contextmanager
    def masked(self, mask: Value, streams: bool) -> Iterator[None]:
        """Enclose code whose effects, and perhaps random draws, apply to some lanes only."""
        before = self.mask, self.stream_mask
        self.mask = mask
        if streams:
            self.stream_mask = mask
        yield
        self.mask, self.stream_mask = before

    @contextmanager
    def open_ended(self) -> Iterator[None]:
        """Enclose the body of a loop of unknown length, which can be stopped and burns fuel."""
        outer = self.work, self.trips, self.hot
        self.work, self.trips, self.hot = 1.0, 1.0, False
        self.poll()
        yield
        self._fuel.store((), self._fuel() - int(self.work))
        with self.ir.when(self._fuel() < 0, rarely=True):
            self.ir.leave(EXHAUSTED)
        self.work, self.trips, self.hot = outer[0] + self.work * outer[1], *outer[1:]

    def poll(self) -> None:
        """Emit a return for when another thread, or a failed callback, has asked to stop."""
        flag = self.ir.value("load volatile i64, ptr %stop, align 8", "i", False)
        with self.ir.when(flag.differs(0), rarely=True):
            self.ir.leave(STOPPED)

    def counter(self, name: str) -> Buffer:
        """Return an integer for each lane that starts at zero, and that Python reads afterwards."""
        if name not in self.counters:
            self.counters[name] = self.memory.visible((), "i")
        return self.counters[name]

    def expand(self, name: str, function: Callable[..., Value], args: Sequence[Value]) -> Value:
        """Apply a long function: in place while that is cheap to compile, then through a call."""
        module = self.ir.module
        self.work += 20 * self.trips
        if module.inline_budget > 0 and (self.hot or module.inline_budget > 52):
            module.inline_budget -= 1
            return function(*args)
        args = self.ir.unify(*args)
        like = args[0]
        name = f"{name}.{self.ir.suffix(like.kind, like.varying)}"
        if name not in module.functions:
            parameters = ", ".join(f"{like.type} %a{i}" for i in range(len(args)))
            ir = Function(module, name, f"internal {like.type} @{name}({parameters})")
            inputs = [Value(ir, f"%a{i}", like.kind, like.varying) for i in range(len(args))]
            ir.write(f"ret {function(*inputs)}")
        return self.ir.call(name, args, like)
