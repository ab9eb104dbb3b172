"""Tracing a whole function, by itself, into a graph and the data that it captured."""

from __future__ import annotations

import functools
import traceback
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import attrs
import numpy as np

from probkit.engine import tree
from probkit.engine.branching import TOO_MANY_PATHS
from probkit.engine.control import check, trace_paths
from probkit.engine.errors import CompileError
from probkit.engine.faults import FAULTS, fault
from probkit.engine.graph import DTYPES, Graph, Node, Type
from probkit.engine.primitives.arithmetic import OR, apply, guard
from probkit.engine.primitives.results import call
from probkit.engine.purity import Watch
from probkit.engine.rolling import roll
from probkit.engine.trace import Trace, current, kind_of, users_line
from probkit.engine.tracer import Tracer, node_of, with_nodes
from probkit.engine.twins import traceable, twinning
from probkit.engine.twins.arrays import SHARED_ARRAY


def type_of(leaf: Any) -> Type:
    """Return the shape and kind of a number, an array or a tracer."""
    if isinstance(leaf, tree.Symbolic):
        return node_of(leaf).type
    return getattr(leaf, "shape", ()), kind_of(leaf)


def blank(type_: Type) -> Any:
    """Return an array of a type that takes no memory, to stand in a template."""
    shape, kind = type_
    return np.ndarray(shape, DTYPES[kind], bytes(8), strides=(0,) * len(shape))


@attrs.frozen(eq=False)
class Traced:
    """A graph whose inputs are a function's arguments, and then ``data``."""

    graph: Graph
    data: Sequence[np.ndarray]
    #: The Python functions that it calls, or raises errors with, by handle.
    objects: dict[int, Any]
    calls_python: bool
    #: What the function returned, with blank leaves.
    result: Any

    def __call__(self, args: Sequence[Node]) -> Any:
        """Apply the graph inside the active trace."""
        trace = current()
        trace.objects.update(self.objects)
        trace.calls_python |= self.calls_python
        data = [trace.data(array, copy=False) for array in self.data]
        return with_nodes(self.result, call(self.graph, [*args, *data]))


def _any(conditions: Iterable[Node]) -> Node:
    return functools.reduce(functools.partial(apply, OR), conditions)


def _record(
    function: Callable[..., Any], args: Any, kinds: tree.Leaves, inputs: list[Node], merges: bool
) -> tuple[Any, list[Node]]:
    """Trace every path. Those that raise are left to Python, which has the true values."""
    returns: list[Node] = []
    errors: list[Exception] = []
    faults: dict[Node, Exception] = {}

    def run() -> Any:
        result = traceable(function)(*tree.rebuild(args, map(Tracer, inputs), kinds))
        returns.append(guard())
        return result

    def run_plain(*values: Any) -> None:
        try:
            function(*tree.rebuild(args, values, kinds))
        except CompileError:  # it draws random numbers, which cannot be had again
            raise [*errors, *faults.values()][0] from None

    token = FAULTS.set(faults)
    try:
        with twinning(merges):
            result, outputs = trace_paths(run, errors.append)
    finally:
        FAULTS.reset(token)
    if errors:
        check(Tracer(_any(returns)), run_plain, *map(Tracer, inputs))
    current().lift_limits()
    if not faults:
        return result, roll(outputs)
    failed, *outputs = roll([_any(faults), *outputs])
    fault(failed, run_plain, *inputs)
    return result, outputs


def trace_alone(
    function: Callable[..., Any],
    args: Any,
    kinds: tree.Leaves = tree.NUMBERS,
    rewrite: Callable[[Sequence[Node], list[Node]], list[Node]] | None = None,
) -> Traced:
    """Trace ``function(*args)``, with an input for each leaf, or raise :class:`CompileError`."""
    try:
        return _trace(function, args, kinds, rewrite, merges=False)
    except CompileError as error:
        if TOO_MANY_PATHS not in str(error):
            raise
    return _trace(function, args, kinds, rewrite, merges=True)


def trace_checked(function: Callable[..., Any], args: Any, watched: Any, **options: Any) -> Traced:
    """Like :func:`trace_alone`, but refuse if tracing changes state that ``watched`` reaches."""
    watch = Watch(watched)
    try:
        traced = trace_alone(function, args, **options)
    finally:
        changed = watch.changed()
    if changed:
        raise CompileError(
            f"it draws from or changes {changed}, which compiled code would do only once"
        )
    return traced


def _trace(
    function: Callable[..., Any], args: Any, kinds: tree.Leaves, rewrite: Any, merges: bool
) -> Traced:
    with Trace().active() as trace:
        inputs = [trace.root.input(type_of(leaf)) for leaf in tree.leaves(args, kinds)]
        try:
            result, outputs = _record(function, args, kinds, inputs, merges)
        except CompileError:
            raise
        except Exception as error:
            frames = list(traceback.walk_tb(error.__traceback__))[::-1]
            reason = SHARED_ARRAY if "read-only" in str(error) else f"tracing raised {error!r}"
            raise CompileError(f"{users_line(frames)}: {reason}") from error
        graph, data = trace.root.close(inputs, rewrite(inputs, outputs) if rewrite else outputs)
    template = tree.rebuild(result, map(blank, graph.output_types))
    return Traced(graph, [n.params for n in data], trace.objects, trace.calls_python, template)
