"""The values of nodes, worked out by NumPy."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy import linalg, special

from probkit.engine.graph import DATA, DTYPES, LITERAL, Node, literal_value, toposort
from probkit.engine.primitives.arithmetic import ADD, CAST, MULTIPLY, Elementwise
from probkit.engine.primitives.functions import PARTIALS
from probkit.engine.primitives.indexing import ASSEMBLE, GATHER, Part, unpack
from probkit.engine.primitives.reduction import REDUCE
from probkit.engine.primitives.triangular import SOLVE
from probkit.engine.primitives.views import IOTA, RESHAPE, VIEW, locate
from probkit.engine.structure.rewriting import Tangled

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
        return _view(np.asarray(args[0]), node)
    if op is GATHER:
        return args[0][tuple(args[1:])]
    if op is RESHAPE or op is IOTA:
        return np.reshape(args[0], node.shape) if args else np.arange(*node.shape)
    if op is REDUCE:
        return _function(node.params[0]).reduce(args[0], node.params[1])
    if op is SOLVE:
        return linalg.solve_triangular(*args, int(node.params), lower=True, check_finite=False)
    if op is ASSEMBLE:
        result = np.zeros(node.shape, DTYPES[node.kind])
        for part, value in unpack(node.args, node.params[1]):
            np.add.at(result, positions(part, known), known[value])
        return result
    raise Tangled(f"{op.name} has no NumPy form")


def large_factors(node: Node) -> tuple[Node, ...] | None:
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
        for node in toposort(roots, lambda n: () if n in given else large_factors(n) or n.args):
            if node in given:
                continue
            if factors := large_factors(node):
                known[node] = _contract(node, [known[factor] for factor in factors])
            else:
                known[node] = np.asarray(apply_plain(node, known), DTYPES[node.kind])
    return [known[node] for node in roots]
