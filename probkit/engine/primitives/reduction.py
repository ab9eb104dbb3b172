"""Sums, products and extremes over axes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from probkit.engine.codegen.ir import Index, Value
from probkit.engine.codegen.schedule import Task
from probkit.engine.graph import Node, Primitive, is_infinite
from probkit.engine.primitives import arithmetic as ops
from probkit.engine.primitives.arithmetic import Elementwise, apply, cast, where
from probkit.engine.primitives.views import broadcast, repeated, reshape, view
from probkit.engine.trace import bind, literal

if TYPE_CHECKING:
    from probkit.engine.codegen.lowering import Lowering


def _neutral(op: Elementwise, kind: str) -> Any:
    if op.neutral is not None:
        return op.neutral
    low, high = {"f": (-math.inf, math.inf), "i": (-(2**63), 2**63 - 1)}.get(kind, (0, -1))
    return low if op is ops.MAXIMUM else high


def accumulate(total: Value, term: Value) -> Value:
    """Add a term to a running sum, in one instruction if it is a product."""
    return term.factors[0].multiply_add(term.factors[1], total) if term.factors else total + term


class _Reduce(Primitive):
    linear = True

    def rebuild(self, node: Node, args: Sequence[Node]) -> Node:
        return reduce(node.params[0], args[0], node.params[1])

    def pullback(self, node: Node, cotangent: Node, wanted: Sequence[bool]) -> Sequence[Any]:
        (x,), (op, axes) = node.args, node.params
        mapping = tuple((axis, 0, 1) for axis in range(len(x.shape)) if axis not in axes)

        def spread(reduced: Node) -> Node:
            return view(reduced, mapping, x.shape)

        if op is ops.ADD:
            return [spread(cotangent)]
        if op is ops.MULTIPLY:  # the product of the others, without dividing by zero
            zero = apply(ops.EQUAL, x, 0)
            rest = where(zero, 1.0, x)
            others = apply(ops.DIVIDE, spread(reduce(op, rest, axes)), rest)
            alone = apply(ops.EQUAL, spread(reduce(ops.ADD, zero, axes)), zero)
            return [where(alone, apply(op, others, spread(cotangent)), 0.0)]
        winner = apply(ops.EQUAL, x, spread(node))
        return [
            where(winner, spread(apply(ops.DIVIDE, cotangent, reduce(ops.ADD, winner, axes))), 0)
        ]

    def tasks(self, node: Node, lowering: Lowering) -> list[Task]:
        (x,), (op, axes) = node.args, node.params
        kept = axes[0]
        # A total for each row stays in a register, and is copied out only if it is needed later.
        total = lowering.copy(node, lowering.varying[node]) if kept == len(node.shape) else node

        # A long sum waits on each addition, and a plain one is quicker than a fused one.
        fused = op is ops.ADD and (len(x.shape) - 1 not in axes or x.shape[-1] <= 16)

        def setup(prefix: Index) -> None:
            neutral = lowering.ir.constant(_neutral(op, node.kind), node.kind)
            lowering.reserve(total, kept).fill(lambda _: neutral, prefix)

        def body(index: Index) -> None:
            place = tuple(i for axis, i in enumerate(index) if axis not in axes)
            buffer, combine = lowering.values[total], accumulate if fused else op.lower
            buffer.store(place, combine(buffer(place), lowering.read(x, index)))

        tasks = [Task(total, x.shape, lowering.sources([(x, len(x.shape))]), body, kept, setup)]
        if total is not node:
            tasks.append(lowering.pointwise(node, lowering.copy(total, True)))
        return tasks


REDUCE = _Reduce("reduce")


def _factor_out(x: Node, axes: tuple[int, ...], count: int) -> Node | None:
    """Take out of a sum what is the same in each term."""
    if (term := repeated(x)) is not None:
        return apply(ops.MULTIPLY, term, count)
    if x.op is ops.NEGATE:
        return apply(ops.NEGATE, reduce(ops.ADD, x.args[0], axes))
    if all(arg.shape for arg in x.args) or any(map(is_infinite, x.args)):
        return None
    if x.op is ops.ADD or x.op is ops.SUBTRACT:
        return apply(x.op, *(reduce(ops.ADD, broadcast(arg, x.shape), axes) for arg in x.args))
    if x.op is ops.MULTIPLY or (x.op is ops.DIVIDE and x.args[0].shape):
        return apply(x.op, *(reduce(ops.ADD, arg, axes) if arg.shape else arg for arg in x.args))
    return None


def reduce(op: Elementwise, x: Node, axes: Sequence[int] | None = None) -> Node:
    """Combine the elements along some axes, by default all, which the result then lacks."""
    axes = tuple(range(len(x.shape)) if axes is None else sorted(axes))
    if x.kind not in op.kinds:
        x = cast(x, op.kinds[0])
    shape = tuple(n for axis, n in enumerate(x.shape) if axis not in axes)
    count = math.prod(x.shape[axis] for axis in axes)
    if count == 1:
        return reshape(x, shape)
    if count == 0:
        if op.neutral is None:
            raise ValueError(f"the {op.name} of no elements does not exist")
        return broadcast(literal(op.neutral, x.kind), shape)
    if op is not ops.MULTIPLY:
        simpler = _factor_out(x, axes, count) if op is ops.ADD else repeated(x)
        if simpler is not None:
            return broadcast(simpler, shape)
    return bind(REDUCE, (x,), (op, axes), shape, x.kind)
