"""Gradients of scalar functions, at traced points and at plain ones."""

from collections.abc import Callable
from typing import Any

import numpy as np

from probkit.engine import tree
from probkit.engine.control import trace_paths
from probkit.engine.errors import CompileError
from probkit.engine.function import Function
from probkit.engine.gradient import pullback
from probkit.engine.graph import DATA, Node, is_infinite, toposort
from probkit.engine.primitives.arithmetic import cast
from probkit.engine.primitives.loops import trace_body
from probkit.engine.primitives.results import call
from probkit.engine.program import Program
from probkit.engine.session import current_session
from probkit.engine.trace import literal, tracing
from probkit.engine.traced import trace_alone
from probkit.engine.tracer import Tracer, nodes_of, with_nodes
from probkit.engine.twins import traceable


def _differentiate(function: Callable[[Any], Any], x: Any, values: bool) -> list[Node]:
    args = [cast(node, "f") for node in nodes_of(x)]

    def body(inputs: list[Node]) -> list[Node]:
        outputs = trace_paths(lambda: traceable(function)(with_nodes(x, inputs)))[1]
        if [node.shape for node in outputs] != [()]:
            raise CompileError("only a function that returns one number has a gradient")
        return [cast(outputs[0], "f")]

    graph, captured = trace_body([node.type for node in args], body)
    infinite = any(node.op is DATA and is_infinite(node) for node in toposort(captured))
    backward = pullback(graph, (0,), tuple(range(len(args))), values, infinite)
    return call(backward, [*args, *captured, literal(1, "f")])


def value_and_grad(function: Callable[[Any], Any]) -> Callable[[Any], tuple[Any, Any]]:
    """Return a function that gives a scalar function's value and gradient at one point.

    The gradient always comes from compiled code, even if the point is plain.
    """
    programs: dict[Any, Program] = {}

    def both(x: Any) -> tuple[Any, Any]:
        if tracing():
            value, *gradients = _differentiate(function, x, values=True)
            return Tracer(value), with_nodes(x, gradients)
        x = np.asarray(x, float)
        with current_session().compiling():
            if x.shape not in programs:
                programs[x.shape] = Program(trace_alone(both, (x,)), mapped=1)
            values, slopes = programs[x.shape](1, [x[None]])
        return values[0], slopes[0]

    return both


def grad(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return a function that gives the gradient alone, which often spares the costliest work."""
    both = value_and_grad(function)

    def gradient(x: Any) -> Any:
        return with_nodes(x, _differentiate(function, x, values=False)) if tracing() else both(x)[1]

    return gradient


def missing_gradient(function: Function, *args: Any) -> str | None:
    """Say why a scalar function cannot be differentiated in its arguments, if it cannot."""
    traced = function.traced(*args)
    if traced is None:
        return f"it does not compile ({function.refusal})"
    try:
        pullback(traced.graph, (0,), tuple(range(len(tree.leaves(args)))))
    except CompileError as error:
        return str(error)
    return None
