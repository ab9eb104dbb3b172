"""The state of one tracing: its scopes, its interned nodes and the data that it captured."""

from __future__ import annotations

import math
import sys
import sysconfig
import traceback
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

import numpy as np

from probkit.engine.errors import CompileError
from probkit.engine.graph import (
    DATA,
    DTYPES,
    INPUT,
    LITERAL,
    Graph,
    Node,
    Primitive,
    Shape,
    Type,
    toposort,
)

#: Code that makes more distinct operations than this runs as Python.
MAX_NODES = 30_000
#: So does code that takes more steps than this to trace, over all its paths.
MAX_STEPS = 1_000_000

# These floats are compiled in, so that x * 1 and x ** 2 simplify. All others are data.
_LITERALS = frozenset({0.0, 0.5, -0.5, 1.0, -1.0, 2.0, -2.0, math.inf, -math.inf})

_KINDS = {"b": "b", "i": "i", "u": "i", "f": "f"}

_PACKAGE = str(Path(__file__).parents[1])
_LIBRARIES = (_PACKAGE, *(sysconfig.get_path(name) for name in ("stdlib", "purelib")), "<attrs")

ACTIVE: ContextVar[Trace | None] = ContextVar("trace", default=None)


class Scope:
    """A function or loop body that is being traced.

    A node belongs to the innermost scope of its arguments, so what does not depend on a loop's
    variables lies outside that loop from the start.
    """

    def __init__(self, trace: Trace, depth: int) -> None:
        self.trace: Trace | None = trace  # None once the scope has closed
        self.depth = depth
        self.table: dict[Any, Node] = {}
        self.effects: dict[Node, None] = {}
        self.pins = 0
        #: The condition under which the current path runs; None for always.
        self.guard: Node | None = None
        #: What each branch on the current path is taken to be, and the paths still to trace.
        self.decisions: dict[Node, bool] = {}
        self.forced: dict[Node, bool] = {}
        self.pending: list[dict[Node, bool]] = []
        self.paths = 0
        #: Whether the current path has turned a traced value into text.
        self.printed = False

    def each_path(self) -> Generator[None, None, None]:
        """Yield at the start of each path of the code that follows. Close it to rejoin them.

        Every path begins from the same state, so their common start makes the same nodes.
        """
        outer = self.decisions, self.guard, self.forced, self.pending, self.paths
        self.pending, self.paths = [{}], 0
        first = most = self.pins
        try:
            while self.pending:
                self.decisions, self.guard = dict(outer[0]), outer[1]
                self.forced, self.pins, self.paths = self.pending.pop(), first, self.paths + 1
                yield
                most = max(most, self.pins)
        finally:
            self.decisions, self.guard, self.forced, self.pending, self.paths = outer
            self.pins = max(most, self.pins)

    def input(self, type_: Type) -> Node:
        return Node(INPUT, (), None, *type_, self)

    def close(self, inputs: Sequence[Node], outputs: Sequence[Node]) -> tuple[Graph, list[Node]]:
        """Return the scope as a graph, and the outer nodes that it takes after ``inputs``."""

        captured: list[Node] = []

        def own_arguments(node: Node) -> Sequence[Node]:
            # A literal, or a view of one, is cheaper to repeat than to pass.
            if (node.scope is self and node.op is not DATA) or (
                node.op.lazy and all(arg.op.lazy and not arg.args for arg in node.args)
            ):
                return node.args
            captured.append(node)
            return ()

        order = toposort([*self.effects, *outputs], own_arguments)
        given = {*inputs, *captured}
        body = [node for node in order if node not in given]
        self.trace = None
        self.table.clear()
        return Graph([*inputs, *captured], body, outputs, self.effects), captured


class Trace:
    """Records operations while it is the active trace of its thread.

    One that is ``rewriting`` a graph has no budget, and compiles in every number that it meets.
    """

    def __init__(self, rewriting: bool = False, final: bool = False) -> None:
        self.root = self.scope = Scope(self, 0)
        #: Python functions that nodes refer to by handle.
        self.objects: dict[int, Any] = {}
        self.calls_python = False
        #: Why the code cannot be compiled. It stays set even if the code swallows the error.
        self.refusal: CompileError | None = None
        #: Whether hand-written derivatives may be dropped, all gradients having been taken.
        self.final = final
        self.rewriting = rewriting
        self._nodes_left = math.inf if rewriting else MAX_NODES
        self._steps_left = math.inf if rewriting else MAX_STEPS
        self._data: dict[Any, list[Node]] = {}

    @contextmanager
    def active(self) -> Iterator[Trace]:
        token = ACTIVE.set(self)
        try:
            yield self
        finally:
            ACTIVE.reset(token)
            self._data.clear()

    @contextmanager
    def nested(self) -> Iterator[Scope]:
        outer = self.scope
        self.scope = Scope(self, outer.depth + 1)
        try:
            yield self.scope
        finally:
            self.scope = outer

    def lift_limits(self) -> None:
        """Stop counting operations, since those that follow only simplify the graph."""
        self._nodes_left = self._steps_left = math.inf

    def bind(
        self, op: Primitive, args: tuple[Node, ...], params: Any, shape: Shape, kind: str
    ) -> Node:
        """Return the one node that applies ``op`` to ``args``."""
        scope = self.root
        for arg in args:
            if arg.scope.trace is not self:
                refuse("a traced value was used outside the function or loop that made it")
            if arg.scope.depth > scope.depth:
                scope = arg.scope
        pin = 0
        if op.pinned(params):
            scope = self.scope
            pin = scope.pins = scope.pins + 1
        key = (op, args, params, shape, kind, pin)
        node = scope.table.get(key)
        self._steps_left -= 1
        if node is None:
            node = scope.table[key] = Node(op, args, params, shape, kind, scope)
            self._nodes_left -= 1
            if pin and op.effect(params):
                scope.effects[node] = None
        if self._nodes_left < 0 or self._steps_left < 0:
            refuse(
                f"it takes more than {MAX_NODES:,} operations. Replace Python loops over data "
                "with array operations, or with scan"
            )
        return node

    def literal(self, value: Any, kind: str) -> Node:
        params = float(value).hex() if kind == "f" else int(bool(value) if kind == "b" else value)
        return self.bind(LITERAL, (), params, (), kind)

    def constant(self, value: Any, kind: str) -> Node:
        """Return a node for a number or an array, as it is now, with elements of ``kind``."""
        if isinstance(value, np.ndarray) and value.ndim:
            return self.data(value.astype(DTYPES[kind], copy=False))
        if kind == "f":
            value = float(value)
            if value in _LITERALS or value != value or self.rewriting:
                return self.literal(value, kind)
        elif kind == "b" or isinstance(value, int) or self.rewriting:
            return self.literal(value, kind)
        return self.data(np.array(value, DTYPES[kind]), copy=False)

    def data(self, array: np.ndarray, copy: bool = True) -> Node:
        """Return the one data node that holds a snapshot of ``array``."""
        assert not self.rewriting, "a rewritten graph has no way to receive new data"
        glimpse = array.flat[:: array.size // 16 + 1] if array.ndim else array
        kind = array.dtype.kind
        alike = self._data.setdefault((array.shape, kind, glimpse.tobytes()), [])
        for node in alike:
            if array.size < 16 or node.params is array or _same_bits(node.params, array):
                return node
        snapshot = np.array(array, order="C") if copy else array
        alike.append(Node(DATA, (), snapshot, array.shape, kind, self.root))
        return alike[-1]

    def handle(self, function: Any) -> Node:
        """Return a node that stands for a Python function, which graphs cannot hold."""
        self.objects[id(function)] = function
        return self.data(np.array(id(function), np.uint64), copy=False)


def _same_bits(a: np.ndarray, b: np.ndarray) -> bool:
    return np.array_equal(a.view(f"u{a.itemsize}"), b.view(f"u{a.itemsize}"))


def current() -> Trace:
    """Return this thread's active trace."""
    trace = ACTIVE.get()
    if trace is None:
        raise CompileError("a traced value was used after its trace had ended")
    return trace


def tracing() -> bool:
    """Say whether this thread is tracing."""
    return ACTIVE.get() is not None


def users_line(frames: Sequence[tuple[FrameType, int]]) -> str:
    """Name the innermost line that is not a library's, given frames from the inside out."""
    for skipped in (_LIBRARIES, (str(Path(__file__).parent),)):
        for frame, line in frames:
            if not frame.f_code.co_filename.startswith(skipped):
                return f"{frame.f_code.co_filename}, line {line}, in {frame.f_code.co_name}"
    return "the traced code"


def refuse(reason: str) -> NoReturn:
    """Give up on compiling the code being traced, and say at which of the user's lines."""
    frames = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_name != "trace_alone":
        frames.append((frame, frame.f_lineno))
        frame = frame.f_back
    error = CompileError(f"{users_line(frames)}: {reason}")
    trace = ACTIVE.get()
    if trace is not None and trace.refusal is None:
        trace.refusal = error
    raise error


def bind(op: Primitive, args: tuple[Node, ...], params: Any, shape: Shape, kind: str) -> Node:
    """Record an operation in the active trace."""
    return current().bind(op, args, params, shape, kind)


def literal(value: Any, kind: str) -> Node:
    """Return a literal of the active trace."""
    return current().literal(value, kind)


def kind_of(value: Any) -> str:
    """Return the kind of element of a node, a number or an array."""
    if isinstance(value, Node):
        return value.kind
    if isinstance(value, (float, int)):
        return "f" if isinstance(value, float) else "b" if isinstance(value, bool) else "i"
    if value.dtype.kind not in _KINDS:
        refuse(f"values of type {value.dtype} cannot be compiled")
    return "u" if value.dtype == np.uint64 else _KINDS[value.dtype.kind]


def user_stacklevel() -> int:
    """Return the ``stacklevel`` at which the caller's warning names a line outside the package."""
    frames = enumerate(traceback.walk_stack(sys._getframe(1)), 1)
    return next((i for i, (f, _) in frames if not f.f_code.co_filename.startswith(_PACKAGE)), 1)
