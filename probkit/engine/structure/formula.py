"""A graph that was built by reading other graphs, and so has no Python code to fall back on."""

import contextlib
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy import linalg, special

from probkit.engine import tree
from probkit.engine.algebra import condense
from probkit.engine.control import nodes_of
from probkit.engine.errors import CompileError
from probkit.engine.function import trace_checked
from probkit.engine.graph import DATA, DTYPES, LITERAL, Node, literal_value, toposort
from probkit.engine.primitives.arithmetic import ADD, CAST, MULTIPLY, Elementwise
from probkit.engine.primitives.functions import PARTIALS
from probkit.engine.primitives.indexing import ASSEMBLE, GATHER, Part, _pieces
from probkit.engine.primitives.reduction import REDUCE
from probkit.engine.primitives.triangular import SOLVE
from probkit.engine.primitives.views import IOTA, RESHAPE, VIEW, locate
from probkit.engine.program import Program
from probkit.engine.session import current_session
from probkit.engine.structure.rewriting import Tangled, dependents, substitute
from probkit.engine.trace import current, refuse, tracing
from probkit.engine.traced import blank

#: A sum of more products than this is a job for BLAS.
_LARGE = 20_000
_RENAMED = {"negate": "negative", "and": "logical_and", "or": "logical_or", "not": "logical_not"}


def _function(op: Elementwise) -> Any:
    name = _RENAMED.get(op.name, op.name)
    function = getattr(special, name, None) or getattr(np, name, None)
    if function is None:
        raise Tangled(f"{name} has no NumPy form")
    return function


def positions(part: Part, known: Mapping[Node, Any]) -> Any:
    """Return the NumPy index of a part of an array, given the values of its index nodes."""
    if part.mapping is None:
        return tuple(known[index] for index in part.indices)
    places = locate(part.mapping, np.indices(part.shape, sparse=True))
    return tuple(np.broadcast_to(place, part.shape) for place in places)


def _view(source: np.ndarray, node: Node) -> np.ndarray:
    strides = [0] * len(node.shape)
    for (axis, _, step), stride in zip(node.params, source.strides):
        if axis >= 0:
            strides[axis] += step * stride
    corner: Any = (*(slice(start, None) for _, start, _ in node.params), ...)
    return as_strided(source[corner], node.shape, strides, writeable=False)


def apply_plain(node: Node, known: Mapping[Node, Any]) -> Any:
    """Return a node's value in NumPy, given its arguments'."""
    op, args = node.op, [known[arg] for arg in node.args]
    if op is LITERAL or op is DATA:
        return node.params if op is DATA else literal_value(node)
    if op is CAST or op is PARTIALS:
        return args[0]
    if isinstance(op, Elementwise):
        return _function(op)(*args)
    if op is VIEW:
        return _view(args[0], node)
    if op is GATHER:
        return args[0][tuple(args[1:])]
    if op is RESHAPE or op is IOTA:
        return args[0].reshape(node.shape) if args else np.arange(*node.shape)
    if op is REDUCE:
        return _function(node.params[0]).reduce(args[0], node.params[1])
    if op is SOLVE:
        return linalg.solve_triangular(*args, int(node.params), lower=True, check_finite=False)
    if op is ASSEMBLE:
        result = np.zeros(node.shape, DTYPES[node.kind])
        for part, value in _pieces(node.args, node.params[1]):
            np.add.at(result, positions(part, known), known[value])
        return result
    raise Tangled(f"{op.name} has no NumPy form")


def _factors(node: Node) -> tuple[Node, ...] | None:
    """Return the two arrays whose products a large sum adds up, if the node is such a sum."""
    if node.op is not REDUCE or node.params[0] is not ADD or node.kind != "f":
        return None
    (terms,) = node.args
    large = terms.op is MULTIPLY and math.prod(terms.shape) > _LARGE
    return terms.args if large and all(arg.shape for arg in terms.args) else None


def _contract(node: Node, factors: Sequence[np.ndarray]) -> np.ndarray:
    """Return a sum of products as a matrix product, which never stores the products."""
    operands: list[Any] = []
    for factor in factors:
        unrepeated = factor[tuple(slice(None if step else 1) for step in factor.strides)]
        operands += [unrepeated, list(range(factor.ndim))]
    axes, extents = node.params[1], factors[0].shape
    repeats = math.prod(extents[i] for i in axes if all(not f.strides[i] for f in factors))
    kept = [axis for axis in range(len(extents)) if axis not in axes]
    return np.broadcast_to(np.einsum(*operands, kept, optimize=True) * repeats, node.shape)


def evaluate(roots: Sequence[Node], given: Mapping[Node, Any]) -> list[Any]:
    """Return the values of nodes that depend only on data and on the ``given`` nodes."""
    known = dict(given)
    with np.errstate(all="ignore"):
        for node in toposort(roots, lambda n: () if n in given else _factors(n) or n.args):
            if node in given:
                continue
            if factors := _factors(node):
                known[node] = _contract(node, [known[factor] for factor in factors])
            else:
                known[node] = np.asarray(apply_plain(node, known), DTYPES[node.kind])
    return [known[node] for node in roots]


def _simplify(inputs: Sequence[Node], outputs: list[Node]) -> list[Node]:
    """Work out the large matrix products of data once, and condense sums of squares."""
    moving = dependents(outputs, set(inputs))
    fixed = toposort(
        outputs, lambda node: node.args if node in moving or not _factors(node) else ()
    )
    products = [node for node in fixed if node not in moving and _factors(node)]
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
