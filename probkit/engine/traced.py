"""Tracing a whole function, by itself, into a graph and the data that it captured."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from probkit.engine import tree
from probkit.engine.control import check, trace_paths, with_nodes
from probkit.engine.errors import CompileError
from probkit.engine.graph import DTYPES, Graph, Node, Type
from probkit.engine.primitives.results import call
from probkit.engine.trace import Trace, current, kind_of, locate
from probkit.engine.tracer import Tracer


def type_of(leaf: Any) -> Type:
    """Return the shape and kind of a number, an array or a tracer."""
    return leaf.node.type if isinstance(leaf, Tracer) else (np.shape(leaf), kind_of(leaf))


def blank(type_: Type) -> Any:
    """Return an array of a type that takes no memory, to stand in a template."""
    return np.broadcast_to(DTYPES[type_[1]].type(0), type_[0])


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


def trace_alone(
    function: Callable[..., Any],
    args: Any,
    kinds: tree.Leaves = tree.NUMBERS,
    rewrite: Callable[[Sequence[Node], list[Node]], list[Node]] | None = None,
) -> Traced:
    """Trace ``function(*args)``, with an input for each leaf, or raise :class:`CompileError`."""
    with Trace().active() as trace:
        inputs = [trace.root.input(type_of(leaf)) for leaf in tree.leaves(args, kinds)]

        def run_plain(*values: Any) -> None:
            function(*tree.rebuild(args, values, kinds))

        def run() -> Any:
            return function(*tree.rebuild(args, map(Tracer, inputs), kinds))

        try:
            # A path that raises is left to Python, which raises its own error with true values.
            result, outputs = trace_paths(
                run, lambda _: check(False, run_plain, *map(Tracer, inputs))
            )
        except CompileError:
            raise
        except Exception as error:
            frames = list(traceback.walk_tb(error.__traceback__))[::-1]
            raise CompileError(f"{locate(frames)}: tracing raised {error!r}") from error
        graph, data = trace.root.close(inputs, rewrite(inputs, outputs) if rewrite else outputs)
    template = tree.rebuild(result, map(blank, graph.output_types))
    return Traced(graph, [n.params for n in data], trace.objects, trace.calls_python, template)
