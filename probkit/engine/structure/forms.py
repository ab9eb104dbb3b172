"""Recognising traced results that are affine in some arrays, or multiples of a power of one."""

from collections.abc import Mapping
from typing import Any

from probkit.engine.graph import Node, literal_value
from probkit.engine.primitives import arithmetic as ops
from probkit.engine.primitives import functions as fns
from probkit.engine.primitives.indexing import (
    ASSEMBLE,
    GATHER,
    UPDATE,
    Part,
    scatter_add,
    unpack,
    update,
)
from probkit.engine.primitives.reduction import REDUCE, reduce
from probkit.engine.primitives.triangular import SOLVE, solve
from probkit.engine.primitives.views import RESHAPE, VIEW, broadcast, reshape
from probkit.engine.structure.evaluation import evaluate
from probkit.engine.structure.rewriting import Tangled, dependents, require_no_branch
from probkit.engine.trace import literal
from probkit.engine.tracer import Tracer, node_of

_NOT_AFFINE, _NOT_POWER = "is not linear in it", "is not a multiple of a power of it"


def _widened(part: Part, width: int) -> Part:
    mapping = None if part.mapping is None else (*part.mapping, (len(part.shape), 0, 1))
    return Part((*part.shape, width), mapping, part.indices)


def _slope(node: Node, slopes: Mapping[Node, Node], width: int) -> Node:
    """Return a node's slopes, along a last axis of directions, from those of its arguments."""
    op, args, shape = node.op, node.args, (*node.shape, width)
    moves = [arg in slopes for arg in args]

    def slope(arg: Node) -> Node:
        return slopes.get(arg) or broadcast(literal(0, "f"), (*arg.shape, width))

    def fixed(arg: Node) -> Node:
        return reshape(arg, (*arg.shape, 1)) if arg.shape else arg

    if op in (ops.ADD, ops.SUBTRACT, ops.NEGATE):
        if op is ops.SUBTRACT and not moves[0]:
            return ops.apply(ops.NEGATE, slope(args[1]))
        return ops.apply(op, *map(slope, args))
    if (op is ops.MULTIPLY and not all(moves)) or (op is ops.DIVIDE and not moves[1]):
        return ops.apply(op, *(slope(a) if m else fixed(a) for a, m in zip(args, moves)))
    if op is ops.WHERE and not moves[0]:
        return ops.where(fixed(args[0]), slope(args[1]), slope(args[2]))
    if op is VIEW or (op is GATHER and not any(moves[1:])):
        return _widened(Part(node.shape, node.params, args[1:]), width).of(slope(args[0]))
    if op is RESHAPE:
        return reshape(slope(args[0]), shape)
    if op is REDUCE and node.params[0] is ops.ADD:
        return reduce(ops.ADD, slope(args[0]), node.params[1])
    if op is SOLVE and not moves[0]:
        columns = reshape(slope(args[1]), (shape[0], shape[1] * width))
        return reshape(solve(args[0], columns, node.params), shape)
    if op is ASSEMBLE or op is UPDATE:
        layout = (args[1:], node.params) if op is UPDATE else (args, node.params[1])
        pieces = [(_widened(part, width), slope(value)) for part, value in unpack(*layout)]
        return update(slope(args[0]), *pieces[0]) if op is UPDATE else scatter_add(shape, pieces)
    raise Tangled(_NOT_AFFINE)


def affine(value: Any, directions: Mapping[Node, Any]) -> Tracer | None:
    """Return the slopes of a value that is affine in some nodes, or None if it is free of them.

    Each node's directions have its shape and one more axis, and so do the slopes.
    """
    require_no_branch(directions)
    root = node_of(value)
    slopes = {node: node_of(seed) for node, seed in directions.items()}
    (width,) = {slope.shape[-1] for slope in slopes.values()}
    for node in dependents([root], directions):
        if node.kind != "f":
            raise Tangled(_NOT_AFFINE)
        if node not in directions:
            slopes[node] = broadcast(_slope(node, slopes, width), (*node.shape, width))
    return Tracer(slopes[root]) if root in slopes else None


def _exponent(node: Node, found: Mapping[Node, tuple[float, bool]]) -> tuple[float, bool]:
    op, args = node.op, node.args
    powers = [found[arg][0] if arg in found else 0.0 for arg in args]
    bare = all(found[arg][1] for arg in args if arg in found)
    if op in (VIEW, RESHAPE, GATHER, fns.PARTIALS) and powers[0]:
        return found[args[0]]
    joins = (op is ops.WHERE and not powers[0]) or (op is ASSEMBLE and node.params[0])
    if joins and len(own := set(powers) - {0.0}) == 1:
        return own.pop(), bare
    if op is ops.MULTIPLY:
        return powers[0] + powers[1], False
    if op is ops.DIVIDE:
        return powers[0] - powers[1], False
    if op is fns.SQRT:
        return powers[0] / 2, False
    if op is fns.POWER and not powers[1] and not args[1].shape:
        known = literal_value(args[1])
        return powers[0] * float(evaluate(args[1:], {})[0] if known is None else known), False
    raise Tangled(_NOT_POWER)


def power(value: Any, source: Tracer) -> tuple[float, bool]:
    """Return p, where each element of a value is free of ``source`` or is c * source[i]**p.

    Also say whether every c is 1 and p is 1, so that the value only picks elements out.
    """
    require_no_branch([source.node])
    root, found = node_of(value), {source.node: (1.0, True)}
    #: The nodes with some elements that are free of the source, and some that are not.
    patchy: set[Node] = set()
    for node in dependents([root], [source.node]):
        if node is source.node:
            continue
        found[node] = _exponent(node, found)
        moving = [arg for arg in node.args if arg in found]
        if node.op in (ops.WHERE, ASSEMBLE) or patchy.intersection(moving):
            patchy.add(node)
        mixes = node.op in (ops.MULTIPLY, ops.DIVIDE) and len(set(moving)) > 1
        if node.kind != "f" or not found[node][0] or (mixes and node in patchy):
            raise Tangled(_NOT_POWER)
    return found.get(root, (0.0, False))
