"""Sufficient statistics: a sum of squares over fixed data, at a cost free of the number of rows.

If the residuals are ``A c``, for a matrix ``A`` of data and a short vector ``c`` that depends on
the inputs, then their sum of squares is that of ``R c``, for the triangle ``R`` with ``R'R = A'A``.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from probkit.engine.graph import DATA, Node, literal_value, toposort
from probkit.engine.primitives import arithmetic as ops
from probkit.engine.primitives.indexing import GATHER
from probkit.engine.primitives.reduction import REDUCE
from probkit.engine.primitives.results import replace_nodes
from probkit.engine.primitives.views import VIEW, repeated
from probkit.engine.structure.evaluation import evaluate
from probkit.engine.tracer import Tracer, lift

#: Fewer rows than this are not worth the trouble.
_MIN_ROWS = 24
#: Past these, finding the triangle would cost more than it saves, or take too much memory.
_MAX_COLUMNS, _MAX_DEPTH = 1000, 60
_BLOCK_ROWS = 4096
_ARITHMETIC = (ops.ADD, ops.SUBTRACT, ops.MULTIPLY, ops.DIVIDE, ops.NEGATE)


@attrs.frozen(eq=False)
class _Term:
    """A part of the residuals: ``factor * weight * (basis @ coefficients)``.

    The basis is a matrix with a row for each residual, or the number of the one coefficient that
    each picks. The weight is one number, or one for each row.
    """

    basis: Any
    coefficients: Any
    weight: Any = 1.0
    factor: Any = 1.0

    @property
    def picks(self) -> bool:
        return bool(self.basis.ndim == 1)

    def rows(self, rows: Any) -> np.ndarray:
        weight = self.weight[rows, None] if np.ndim(self.weight) else self.weight
        return np.asarray(self.basis[rows] * weight)


def _plain(node: Node) -> Any:
    """Return the values of a node that is data or a view of data, and else None."""
    source = node.args[0] if node.op is VIEW else node
    return evaluate([node], {})[0] if source.op is DATA else literal_value(node)


def _per_column(node: Node) -> Node | None:
    """Return the vector of which a matrix repeats one copy in each row, if it does."""
    if node.op is VIEW and len(node.shape) == 2 and all(axis != 0 for axis, _, _ in node.params):
        return Tracer(node)[0].node  # type: ignore[no-any-return]
    return None


def _linear(node: Node, n: int, depth: int = 0) -> list[_Term] | None:
    """Write a vector of ``n`` numbers as a sum of terms, if it is linear in data."""
    op, args, ones = node.op, node.args, np.broadcast_to(1.0, (n, 1))
    if depth > _MAX_DEPTH or node.kind != "f":
        return None
    if (scalar := repeated(node)) is not None:
        return [_Term(ones, Tracer(scalar))]
    if (values := _plain(node)) is not None:
        return [_Term(values[:, None], 1.0)]
    if op is GATHER and len(args) == 2 and len(args[0].shape) == 1 and _plain(args[1]) is not None:
        return [_Term(_plain(args[1]), Tracer(args[0]))]
    if op is REDUCE and node.params == (ops.ADD, (1,)) and args[0].op is ops.MULTIPLY:
        for matrix, other in (args[0].args, args[0].args[::-1]):
            if matrix.shape and _plain(matrix) is not None and (vector := _per_column(other)):
                return [_Term(_plain(matrix), Tracer(vector))]
    if op is ops.NEGATE:
        return _scaled(_linear(args[0], n, depth + 1), -1.0, 1.0)
    if op is ops.ADD or op is ops.SUBTRACT:
        first, second = (_linear(arg, n, depth + 1) for arg in args)
        second = _scaled(second, -1.0, 1.0) if op is ops.SUBTRACT else second
        return first + second if first and second and len(first + second) < _MAX_COLUMNS else None
    if op is ops.MULTIPLY or op is ops.DIVIDE:
        for inner, by in (args, args[::-1])[: 2 if op is ops.MULTIPLY else 1]:
            value = _plain(by) if by.shape else Tracer(by)
            if value is not None:
                value = 1 / value if op is ops.DIVIDE else value
                parts = (value, 1.0) if by.shape else (1.0, value)
                return _scaled(_linear(inner, n, depth + 1), *parts)
    return None


def _scaled(terms: list[_Term] | None, weight: Any, factor: Any) -> list[_Term] | None:
    return terms and [
        _Term(t.basis, t.coefficients, t.weight * weight, t.factor * factor) for t in terms
    ]


def _triangle(terms: Sequence[_Term], n: int, less: Any = None) -> np.ndarray:
    """Return R for the terms' columns less ``less(rows)``, a block of rows at a time."""
    triangle = np.zeros((0, sum(term.basis.shape[1] for term in terms)))
    for start in range(0, n, _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        block = np.concatenate([term.rows(rows) for term in terms], axis=1)
        block = block if less is None else block - less(rows)
        triangle = np.linalg.qr(np.concatenate([triangle, block]), mode="r")
    return triangle


def _sum_of_squares(terms: Sequence[_Term], n: int) -> Any:
    """Return the terms' sum of squares from sufficient statistics, unless that is no faster."""
    dense, groups = [t for t in terms if not t.picks], [t for t in terms if t.picks]
    columns = sum(term.basis.shape[1] for term in dense)
    levels = sum(term.coefficients.size for term in groups)
    if len(groups) > 1 or not 0 < columns <= _MAX_COLUMNS or columns + levels > n / 2:
        return None
    c = np.concatenate([lift(term.coefficients * term.factor).ravel() for term in dense])
    total, less = 0.0, None
    if groups:
        # Each group's column is orthogonal to the others', so they are projected out one by one.
        (group,) = groups
        index, weight = group.basis, np.broadcast_to(group.weight, n)
        norms = np.bincount(index, weight * weight, levels)
        sums = [
            np.bincount(index, weight * x, levels) for t in dense for x in t.rows(slice(None)).T
        ]
        means = np.column_stack(sums) / np.where(norms > 0, norms, 1.0)[:, None]
        if not np.isfinite(means).all():
            return None
        offsets = group.coefficients * group.factor + means @ c
        used = ... if norms.all() else norms > 0  # a level without rows may hold anything
        total = np.sum(np.square(offsets[used]) * norms[used])

        def less(rows: slice) -> Any:
            return weight[rows, None] * means[index[rows]]

    triangle = _triangle(dense, n, less)
    return total + np.sum(np.square(triangle @ c)) if np.isfinite(triangle).all() else None


def _term_sum(x: Node, depth: int = 0) -> Any:
    """Return the sum of a vector if it holds a sum of squares that can be made cheaper."""
    op, (n,) = x.op, x.shape
    if depth > _MAX_DEPTH or op not in _ARITHMETIC:
        return None
    if op is ops.MULTIPLY and x.args[0] is x.args[1]:
        terms = _linear(x.args[0], n)
        return terms and _sum_of_squares(terms, n)
    if op in (ops.MULTIPLY, ops.DIVIDE) and all(arg.shape for arg in x.args):
        return _weighted_sum(x, n)
    if op is ops.DIVIDE and x.args[1].shape:
        return None
    sums = [_term_sum(arg, depth + 1) if arg.shape else None for arg in x.args]
    if all(total is None for total in sums):
        return None

    def plain_sum(arg: Node) -> Any:
        if not arg.shape:
            return Tracer(arg) * (n if op in (ops.ADD, ops.SUBTRACT) else 1)
        return np.sum(Tracer(arg) if _plain(arg) is None else _plain(arg))

    parts = [plain_sum(arg) if total is None else total for arg, total in zip(x.args, sums)]
    return Tracer(ops.apply(op, *(lift(part).node for part in parts)))


def _weighted_sum(x: Node, n: int) -> Any:
    """Handle ``square * weights`` and ``square / variances``, where those are positive data."""
    for square, by in (x.args, x.args[::-1])[: 2 if x.op is ops.MULTIPLY else 1]:
        values = _plain(by)
        if values is None or square.op is not ops.MULTIPLY or square.args[0] is not square.args[1]:
            continue
        if np.all(values > 0):
            root = values ** (0.5 if x.op is ops.MULTIPLY else -0.5)
            terms = _scaled(_linear(square.args[0], n), root, 1.0)
            return terms and _sum_of_squares(terms, n)
    return None


def _cheaper(node: Node) -> Node | None:
    if node.op is not REDUCE or node.params[0] is not ops.ADD or node.shape or node.kind != "f":
        return None
    (x,) = node.args
    if len(x.shape) != 1 or math.prod(x.shape) < _MIN_ROWS:
        return None
    total = _term_sum(x)
    return None if total is None else lift(total).node


def condense(inputs: Sequence[Node], outputs: list[Node]) -> list[Node]:
    """Return equal outputs in which sums of squares over data no longer loop over its rows."""
    with np.errstate(all="ignore"):
        cheaper = {node: new for node in toposort(outputs) if (new := _cheaper(node))}
    return replace_nodes(outputs, cheaper) if cheaper else outputs
