"""Cholesky factors and triangular solves, whose loops are not rectangles."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from probkit.engine.codegen.ir import Value
from probkit.engine.codegen.memory import Buffer
from probkit.engine.graph import Node, Primitive
from probkit.engine.primitives import arithmetic as ops
from probkit.engine.primitives.arithmetic import apply, where
from probkit.engine.primitives.reduction import reduce
from probkit.engine.primitives.views import iota, reshape, view
from probkit.engine.trace import bind

if TYPE_CHECKING:
    from probkit.engine.codegen.lowering import Lowering


def _less_products(
    lowering: Lowering, first: Value, stop: Value, factors: Callable[[Value], tuple[Value, Value]]
) -> Value:
    """Return ``first`` less the products of ``factors(k)``, for each k below ``stop``."""
    total = lowering.memory.variable(first, first.varying)
    with lowering.ir.span(0, stop) as k:
        a, b = factors(k)
        total.store((), (-a).multiply_add(b, total()))
    return total()


def _working_copy(node: Node, source: Node, lowering: Lowering, lower: bool) -> Buffer:
    result = lowering.memory.buffer(node.shape, "f", lowering.varying[node])
    zero = lowering.ir.constant(0, "i")

    def read(index: Any) -> Value:
        value = lowering.read(source, index)
        return (zero + index[0] >= index[1]).select(value, 0.0) if lower else value

    result.fill(read)
    lowering.work += lowering.trips * node.shape[0] * math.prod(node.shape)
    return result


class _Cholesky(Primitive):
    """Reads the lower triangle, and gives NaN for a matrix that is not positive definite.

    If its parameter is true, a column that depends on those before it is zero instead.
    """

    def pullback(self, node: Node, cotangent: Node, wanted: Sequence[bool]) -> Sequence[Any]:
        return [bind(_CHOLESKY_PULLBACK, (node, cotangent), None, node.shape, "f")]

    def emit(self, node: Node, lowering: Lowering) -> Buffer:
        ir, n = lowering.ir, node.shape[0]
        factor = _working_copy(node, node.args[0], lowering, lower=True)
        with ir.count(0, n) as j:

            def remainder(i: Value) -> Value:
                first = factor((i, j))
                return _less_products(
                    lowering, first, j, lambda k: (factor((i, k)), factor((j, k)))
                )

            square = remainder(j)
            pivot = (square > 0.0).select(square, math.nan).intrinsic("sqrt")
            inverse = 1.0 / pivot
            if node.params:
                flat = (square <= factor((j, j)) * 1e-14) & (square >= factor((j, j)) * -1e-6)
                pivot, inverse = (flat.select(ir.constant(0, "f"), x) for x in (pivot, inverse))
            factor.store((j, j), pivot)
            with ir.span(j + 1, ir.constant(n, "i")) as i:
                factor.store((i, j), remainder(i) * inverse)
        return factor


class _CholeskyPullback(Primitive):
    """The loops above, run backwards (Murray, "Differentiation of the Cholesky decomposition")."""

    def emit(self, node: Node, lowering: Lowering) -> Buffer:
        ir, n, factor = lowering.ir, node.shape[0], lowering.reader(node.args[0])
        bar = _working_copy(node, node.args[1], lowering, lower=True)

        def take(place: tuple[Value, Value], a: Value, b: Value) -> None:
            bar.store(place, (-a).multiply_add(b, bar(place)))

        with ir.count(0, n) as step:
            j = n - 1 - step
            inverse = 1.0 / factor((j, j))
            with ir.span(j + 1, ir.constant(n, "i")) as i:
                entry = bar((i, j)) * inverse
                bar.store((i, j), entry)
                take((j, j), entry, factor((i, j)))
                with ir.span(0, j) as k:
                    take((i, k), entry, factor((j, k)))
                    take((j, k), entry, factor((i, k)))
            diagonal = bar((j, j)) * inverse
            bar.store((j, j), diagonal * 0.5)
            with ir.span(0, j) as k:
                take((j, k), diagonal, factor((j, k)))
        return bar


class _Solve(Primitive):
    """Solves L X = B for a lower triangle L or, if its parameter is true, L' X = B."""

    def pullback(self, node: Node, cotangent: Node, wanted: Sequence[bool]) -> Sequence[Any]:
        factor, (n, columns) = node.args[0], node.shape
        right = solve(factor, cotangent, not node.params)
        a, b = (node, right) if node.params else (right, node)
        cube = (n, n, columns)
        rows, others = view(a, ((0, 0, 1), (2, 0, 1)), cube), view(b, ((1, 0, 1), (2, 0, 1)), cube)
        outer = reduce(ops.ADD, apply(ops.MULTIPLY, rows, others), [2])
        lower = apply(ops.LESS_EQUAL, iota(n), reshape(iota(n), (n, 1)))
        return [where(lower, apply(ops.NEGATE, outer), 0.0), right]

    def emit(self, node: Node, lowering: Lowering) -> Buffer:
        ir, (n, columns), read = lowering.ir, node.shape, lowering.reader(node.args[0])
        x = _working_copy(node, node.args[1], lowering, lower=False)

        def row(step: Value) -> Value:
            return n - 1 - step if node.params else step

        with ir.count(0, n) as step, ir.count(0, columns) as column:
            i = row(step)

            def factors(k: Value) -> tuple[Value, Value]:
                return read((row(k), i) if node.params else (i, k)), x((row(k), column))

            rest = _less_products(lowering, x((i, column)), step, factors)
            x.store((i, column), rest * (1.0 / read((i, i))))
        return x


CHOLESKY, _CHOLESKY_PULLBACK = _Cholesky("cholesky"), _CholeskyPullback("cholesky_pullback")
SOLVE = _Solve("solve_triangular")


def cholesky(matrix: Node, singular: bool = False) -> Node:
    return bind(CHOLESKY, (matrix,), singular, matrix.shape, "f")


def solve(factor: Node, right: Node, transposed: bool) -> Node:
    return bind(SOLVE, (factor, right), transposed, right.shape, "f")
