"""Products of arrays, and NumPy's linear algebra."""

import functools
import operator
import string
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from probkit.engine.dispatch import HANDLERS, implements
from probkit.engine.loops import scan
from probkit.engine.numpy_api.shapes import arange, broadcast_to
from probkit.engine.numpy_api.ufuncs import real
from probkit.engine.primitives import triangular
from probkit.engine.primitives.views import view
from probkit.engine.rows import take_rows
from probkit.engine.tracer import Tracer, lift
from probkit.engine.tree import is_traced


def _contract(operands: Sequence[Any], labels: Sequence[Sequence[Any]], kept: Sequence[Any]) -> Any:
    """Multiply arrays whose axes have labels, and sum over the labels that are not kept."""
    sizes: dict[Any, int] = {}
    for x, own in zip(operands, labels):
        for label, n in zip(own, x.shape, strict=True):
            if n != 1 and sizes.get(label, 1) not in (1, n):
                raise ValueError(f"shapes {[x.shape for x in operands]} are not aligned")
            sizes[label] = n if n != 1 else sizes.get(label, 1)
    order = [*kept, *(label for label in sizes if label not in kept)]
    shape = tuple(sizes[label] for label in order)

    def spread(x: Any, own: Sequence[Any]) -> Tracer:
        mapping = [(order.index(k), 0, 1) if n != 1 else (-1, 0, 0) for k, n in zip(own, x.shape)]
        return Tracer(view(x.node, tuple(mapping), shape))

    product = functools.reduce(operator.mul, map(spread, operands, labels))
    total: Any = np.any if product.dtype == bool else np.sum
    return total(product, tuple(range(len(kept), len(order))))


@implements(np.einsum)
def einsum(subscripts: str, *operands: Any, optimize: Any = False) -> Any:
    arrays = [lift(x) for x in operands]
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    spare = "".join(letter for letter in string.ascii_letters if letter not in subscripts)
    terms = inputs.split(",")
    counts = [x.ndim - len(t) + 3 if "..." in t else 0 for x, t in zip(arrays, terms, strict=True)]
    batch = spare[: max(counts)]
    labels = [t.replace("...", batch[len(batch) - n :]) for t, n in zip(terms, counts)]
    once = "".join(sorted(k for k in inputs if k.isalpha() and inputs.count(k) == 1))
    kept = output.replace("...", batch) if arrow else batch + once
    while len(arrays) > 2:  # pair by pair, or the loops would nest as deep as there are labels
        later = kept + "".join(labels[2:])
        shared = "".join(k for k in dict.fromkeys(labels[0] + labels[1]) if k in later)
        arrays[:2], labels[:2] = [_contract(arrays[:2], labels[:2], shared)], [shared]
    result = _contract(arrays, labels, kept)
    if len(operands) == 1 and set(kept) == set(labels[0]):  # with no sum, NumPy gives a view
        return arrays[0].shared(result.node, functools.partial(np.einsum, subscripts))
    return result


def _aligned(a: Any, b: Any) -> None:
    if not (a.ndim and b.ndim) or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError(f"shapes {a.shape} and {b.shape} are not aligned for a matrix product")


@implements(np.matmul)
def matmul(a: Any, b: Any) -> Any:
    a, b = lift(a), lift(b)
    _aligned(a, b)
    rows, columns = "i"[: a.ndim - 1], "j"[: b.ndim - 1]
    first, second = (range(2 - x.ndim, 0) for x in (a, b))
    labels: Any = [[*first, *rows, "k"], [*second, "k", *columns]]
    return _contract([a, b], labels, [*max(first, second, key=len), *rows, *columns])


@implements(np.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = lift(a), lift(b)
    own, other = (range(-axes, 0), range(axes)) if isinstance(axes, int) else map(np.ravel, axes)
    first, second = list(range(a.ndim)), list(range(a.ndim, a.ndim + b.ndim))
    for i, j in zip(own, other, strict=True):
        second[j] = first[i]
    return _contract([a, b], [first, second], sorted(set(first) ^ set(second)))


@implements(np.dot)
def dot(a: Any, b: Any) -> Any:
    a, b = lift(a), lift(b)
    if not (a.ndim and b.ndim):
        return a * b
    _aligned(a, b)
    return tensordot(a, b, (-1, -min(b.ndim, 2)))


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    if ord not in (None, "fro") and (x.ndim if axis is None else np.size(axis)) != 1:
        raise TypeError("of the matrix norms only Frobenius's is supported")
    if ord in (np.inf, -np.inf):
        return (np.max if ord > 0 else np.min)(abs(x), axis, keepdims=keepdims)
    power = 2 if ord in (None, "fro") else ord
    return np.sum(abs(real(x)) ** power, axis, keepdims=keepdims) ** (1 / power)


def _each_matrix(function: Callable[..., Any], *matrices: Any) -> Any:
    """Apply a function of matrices to stacks of them, which broadcast."""
    arrays = [real(x) for x in matrices]
    if arrays[0].ndim < 2 or {x.shape[-2] for x in arrays} != {arrays[0].shape[-1]}:
        raise np.linalg.LinAlgError(f"shapes {[x.shape for x in arrays]} need a square matrix")
    batch = np.broadcast_shapes(*(x.shape[:-2] for x in arrays))
    if not batch:
        return function(*arrays)
    stacks = tuple(broadcast_to(x, batch + x.shape[-2:]) for x in arrays)
    return scan(lambda _, rows: (None, _each_matrix(function, *rows)), None, stacks)[1]


def _for_vectors_too(solver: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    b = lift(b)
    return (
        _each_matrix(solver, a, b[:, None])[..., 0] if b.ndim == 1 else _each_matrix(solver, a, b)
    )


@implements(np.linalg.cholesky)
def cholesky(a: Any) -> Any:
    return _each_matrix(lambda matrix: Tracer(triangular.cholesky(matrix.node)), a)


def solve_lower(factor: Any, b: Any, transposed: bool = False) -> Any:
    """Solve ``factor @ x = b``, or with ``factor.T``, for a lower triangle; plain or traced."""
    if not is_traced(factor, b):
        from scipy.linalg import solve_triangular

        return solve_triangular(factor, b, int(transposed), lower=True, check_finite=False)
    return _for_vectors_too(
        lambda a, b: Tracer(triangular.solve(a.node, b.node, transposed)), factor, b
    )


def _eliminate(matrix: Any) -> tuple[Any, Any]:
    """Run Gauss-Jordan with partial pivoting. Return the result, and pivots signed by swaps."""
    rows = arange(len(matrix))

    def step(m: Any, k: Any) -> tuple[Any, Any]:
        p = np.argmax(np.where(rows >= k, abs(take_rows(m.T, k)), -1.0))
        chosen = take_rows(m, p)
        pivot = take_rows(chosen, k)
        m = np.where((rows == p)[:, None], take_rows(m, k), m)
        unit = np.where(pivot == 0, 0.0, chosen / pivot)
        m = np.where((rows == k)[:, None], unit, m - take_rows(m.T, k)[:, None] * unit)
        return m, np.where(p == k, pivot, -pivot)

    return scan(step, matrix, rows)


@implements(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    def one(a: Any, b: Any) -> Any:
        if a.node.op is triangular.CHOLESKY:
            return solve_lower(a, b)
        reduced, pivots = _eliminate(np.concatenate([a, b], axis=1))
        return np.where(np.all(pivots != 0), reduced[:, len(a) :], np.nan)

    return _for_vectors_too(one, a, b)


def _pivots(a: Any) -> Any:
    return _each_matrix(lambda matrix: _eliminate(matrix)[1], a)


_Slogdet: Any = type(np.linalg.slogdet(np.eye(1)))


@implements(np.linalg.slogdet)
def slogdet(a: Any) -> Any:
    pivots = _pivots(a)
    return _Slogdet(np.prod(np.sign(pivots), -1), np.sum(np.log(abs(pivots)), -1))


HANDLERS.update(
    {
        np.inner: lambda a, b: tensordot(a, b, (-1, -1)) if np.ndim(a) and np.ndim(b) else a * b,
        np.vdot: lambda a, b: matmul(lift(a).ravel(), lift(b).ravel()),
        np.vecdot: lambda a, b: np.sum(lift(a) * b, -1),
        np.outer: lambda a, b: lift(a).reshape(-1, 1) * lift(b).ravel(),
        np.linalg.multi_dot: lambda arrays: functools.reduce(matmul, arrays),
        np.linalg.inv: lambda a: solve(a, np.eye(a.shape[-1])),
        np.linalg.det: lambda a: np.prod(_pivots(a), -1),
    }
)
