"""A graph that was built by reading other graphs, and so has no Python code to fall back on."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from probkit.engine import tree
from probkit.engine.errors import CompileError
from probkit.engine.graph import Node, toposort
from probkit.engine.program import Program
from probkit.engine.session import current_session
from probkit.engine.structure.evaluation import evaluate, large_factors
from probkit.engine.structure.rewriting import Tangled, dependents, substitute
from probkit.engine.structure.squares import condense
from probkit.engine.trace import current, refuse, tracing
from probkit.engine.traced import blank, trace_checked
from probkit.engine.tracer import nodes_of


def _simplify(inputs: Sequence[Node], outputs: list[Node]) -> list[Node]:
    """Work out the large matrix products of data once, and condense sums of squares."""
    moving = dependents(outputs, set(inputs))
    fixed = toposort(
        outputs, lambda node: node.args if node in moving or not large_factors(node) else ()
    )
    products = [node for node in fixed if node not in moving and large_factors(node)]
    with contextlib.suppress(Tangled):
        if values := dict(zip(products, evaluate(products, {}))):
            outputs = [substitute(output, values).node for output in outputs]
    return condense(inputs, outputs)


class Formula:
    """A function that only works on traced values, traced once, for plain and traced callers.

    Its checks are dropped, so it must be used beside the code that it was derived from.

    Args:
        function: The code. It raises :class:`Tangled` to give up.
        args: Arguments of the right shapes and types.
        watched: The foreign code that it runs, which must have no side effects.

    Raises:
        Tangled: If it gives up or cannot be traced.
    """

    def __init__(self, function: Callable[..., Any], args: Any, watched: Any) -> None:
        reasons: list[Tangled] = []

        def without_effects(*inputs: Any) -> Any:
            try:
                result = function(*inputs)
            except Tangled as error:  # on any one path; a plain exception would only end that path
                reasons.append(error)
                refuse(str(error))
            current().root.effects.clear()
            return result

        try:
            self._traced = trace_checked(without_effects, args, watched, rewrite=_simplify)
        except CompileError:
            raise reasons[0] if reasons else Tangled("it does not compile") from None
        if self._traced.calls_python:
            raise Tangled("it does not compile")
        self._program: Program | None = None

    def __call__(self, *args: Any) -> Any:
        traced = self._traced
        if tracing():
            return traced(nodes_of(args))
        leaves = [np.asarray(leaf) for leaf in tree.leaves(args)]
        if self._program is None:
            nodes = traced.graph.nodes()
            given = dict(zip(nodes, [*leaves, *traced.data]))
            try:
                outputs = evaluate([nodes[i] for i in traced.graph.outputs], given)
                return tree.rebuild(traced.result, outputs)
            except Tangled:
                self._program = Program(traced, len(leaves))
        with current_session().compiling():
            rows = self._program(1, [leaf[None] for leaf in leaves])
        return tree.rebuild(traced.result, [row[0] for row in rows])


def blank_result(function: Callable[[], Any]) -> Any:
    """Return zeros like what a function would return in the active trace, recording nothing."""
    with current().nested():
        result = function()
        return tree.rebuild(result, [blank(node.type)[()] for node in nodes_of(result)])
