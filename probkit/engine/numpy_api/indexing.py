"""Subscripts, and NumPy's functions that look values up."""

import math
import operator
from typing import Any

import numpy as np

from probkit.engine.branching import throw
from probkit.engine.control import check
from probkit.engine.dispatch import implements
from probkit.engine.faults import may_be_caught
from probkit.engine.graph import Node, Shape
from probkit.engine.loops import scan
from probkit.engine.numpy_api import masked
from probkit.engine.numpy_api.shapes import arange, broadcast_to, moveaxis
from probkit.engine.primitives import views
from probkit.engine.primitives.arithmetic import cast
from probkit.engine.primitives.indexing import Part, scatter_add, update
from probkit.engine.rows import take_rows
from probkit.engine.trace import refuse
from probkit.engine.tracer import Tracer, ZeroDimensional, lift, node_of, operand
from probkit.engine.tree import is_traced

#: A sorted array up to this long is searched by counting, and a longer one by bisection.
_SHORT = 24


def _out_of_range(index: Any, size: Any) -> None:
    bad = np.extract((index < -size) | (index >= size), index)
    raise IndexError(f"index {bad[0]} is out of bounds for an axis with size {size}")


def _positions(index: Any, size: int) -> Any:
    """Return indices checked and counted from the start. Even in idle lanes they are in range."""
    if index.dtype.kind not in "iu":
        raise IndexError("arrays used as indices must be of integer (or boolean) type")
    index = index.astype(np.int64)
    inside = np.all((index >= -size) & (index < size))
    if is_traced(inside):
        if may_be_caught("IndexError") and not inside:
            throw(IndexError(f"an index is out of bounds for an axis with size {size}"))
        check(inside, _out_of_range, index, size)
    elif not inside:
        _out_of_range(index, size)
    return np.clip(np.where(index < 0, index + size, index), 0, size - 1)


def _entries(key: Any, shape: Shape) -> list[Any]:
    """Return a key with one entry for each axis, besides any None and an empty ellipsis."""
    entries: list[Any] = []
    for entry in key if isinstance(key, tuple) else (key,):
        if entry is None or entry is ... or isinstance(entry, slice) or type(entry) is int:
            entries.append(entry)
            continue
        entry = operand(entry)
        entry = Tracer(entry) if isinstance(entry, Node) else np.asarray(entry)
        if entry.dtype != bool:
            plain_integer = not is_traced(entry) and not entry.ndim and entry.dtype.kind in "iu"
            entries.append(
                int(entry) if plain_integer else entry if entry.size else entry.astype(int)
            )
        elif is_traced(entry) or not entry.ndim:
            refuse("a mask that depends on the parameters must be the first index. Use np.where()")
        else:
            axis = sum(e is not None for e in entries)
            if not any(e is ... for e in entries) and shape[axis:][: entry.ndim] != entry.shape:
                raise IndexError(f"a mask of shape {entry.shape} does not fit the shape {shape}")
            entries += np.nonzero(entry)
    missing = len(shape) - sum(entry is not None and entry is not ... for entry in entries)
    if missing < 0:
        raise IndexError(f"too many indices for an array of shape {shape}")
    at = next((i for i, entry in enumerate(entries) if entry is ...), len(entries))
    return [*entries[:at], *((slice(None),) * missing or (...,)), *entries[at + 1 :]]


def _parse(key: Any, source: Shape) -> tuple[Part, dict[int, Any], int]:
    """Return the view that a key takes, the arrays that index its axes, and where theirs go."""
    entries = _entries(key, source)
    mapping: list[tuple[int, int, int]] = []
    shape: list[int] = []
    arrays: dict[int, Any] = {}
    for entry in entries:
        if entry is None or entry is ...:
            shape += [1] if entry is None else []
            continue
        size = source[len(mapping)]
        if isinstance(entry, int):
            if not -size <= entry < size:
                _out_of_range(entry, size)
            mapping.append((-1, entry % size, 0))
            continue
        if not isinstance(entry, slice):
            arrays[len(shape)], entry = _positions(entry, size), slice(None)
        steps = range(size)[entry]
        mapping.append((len(shape), steps.start, steps.step))
        shape.append(len(steps))
    # NumPy leaves the arrays' axes in place if no slice stands between them, and else first.
    fancy = [i for i, e in enumerate(entries) if isinstance(e, int | np.ndarray | Tracer)]
    together = arrays and fancy[-1] - fancy[0] == len(fancy) - 1
    return Part(tuple(shape), tuple(mapping)), arrays, min(arrays) if together else 0


def _rows(source: Shape, indices: Any) -> Part:
    lead = np.broadcast_shapes(*(index.shape for index in indices))
    nodes = tuple(views.broadcast(node_of(index), lead) for index in indices)
    return Part((*lead, *source[len(nodes) :]), None, nodes)


@implements(operator.getitem)
def getitem(x: Tracer, key: Any) -> Any:
    if masked.selects(key):
        return masked.getitem(x, key)
    part, arrays, place = _parse(key, x.shape)
    if not arrays:
        return x.shared(part.of(x.node), lambda array: array[key])

    def pick(array: Any) -> Any:
        source = moveaxis(Tracer(part.of(node_of(array))), list(arrays), range(len(arrays)))
        rows = _rows(source.shape, arrays.values())
        lead = len(rows.indices[0].shape)
        return moveaxis(Tracer(rows.of(source.node)), range(lead), range(place, place + lead))

    node = pick(x).node
    # Integers take a view, traced or not. Only arrays of them take a copy.
    boxed = ZeroDimensional in map(type, key if isinstance(key, tuple) else (key,))
    return Tracer(node) if boxed or any(i.ndim for i in arrays.values()) else x.shared(node, pick)


def _fitted(value: Any, part: Part, kind: str) -> Node:
    node = cast(operand(value), kind)
    extra = max(len(node.shape) - len(part.shape), 0)
    return views.broadcast(views.reshape(node, node.shape[extra:]), part.shape)


def _flat_part(x: Tracer, key: Any) -> Part:
    return _rows((x.size,), [arange(x.size).reshape(x.shape)[key]])


@implements(operator.setitem)
def with_item(x: Tracer, key: Any, value: Any) -> Any:
    """Return the array that ``x[key] = value`` leaves."""
    if masked.selects(key):
        return masked.with_item(x, key, value)
    part, arrays, _ = _parse(key, x.shape)
    node = x.node
    if arrays:
        whole = part.shape == x.shape and part.mapping == views.identity(x.ndim)
        if whole and list(arrays) == list(range(len(arrays))):
            part = _rows(x.shape, arrays.values())
        else:
            part, node = _flat_part(x, key), views.reshape(node, (x.size,))
    return Tracer(views.reshape(update(node, part, _fitted(value, part, node.kind)), x.shape))


@implements(np.ufunc.at)
def add_at(ufunc: np.ufunc, x: Any, key: Any, value: Any) -> None:
    if ufunc is not np.add or not isinstance(x, Tracer):
        refuse("only np.add.at() into a traced array compiles. Use np.bincount()")
    part = _flat_part(x, key)
    added = scatter_add((x.size,), [(part, _fitted(value, part, x.node.kind))])
    x.assign(x + Tracer(added).reshape(x.shape))


def _beyond_bins(x: Any, bins: Any) -> None:
    raise ValueError(f"Compiled, np.bincount() needs values from 0 to below minlength={bins}: {x}")


@implements(np.bincount)
def bincount(x: Any, weights: Any = None, minlength: int = 0) -> Any:
    if not is_traced(x):
        x = np.asarray(x)
        minlength = len(np.bincount(x, minlength=minlength))
    elif not minlength:
        refuse("np.bincount() of traced values needs a minlength that holds them all")
    else:
        check(np.all((x >= 0) & (x < minlength)), _beyond_bins, x, minlength)
    part = _rows((minlength,), [_positions(x, minlength)])
    terms = broadcast_to(1 if weights is None else lift(weights) * 1.0, part.shape)
    return Tracer(scatter_add((minlength,), [(part, terms.node)]))


@implements(np.take)
def take(a: Any, indices: Any, axis: int | None = None) -> Any:
    """``np.take``, which by itself does not notice traced indices into a plain array."""
    if not is_traced(a, indices):
        return np.take(a, indices, axis)
    if axis is None:
        return lift(a).ravel()[indices]
    return lift(a)[(*[slice(None)] * (axis % lift(a).ndim), indices)]


@implements(np.take_along_axis)
def take_along_axis(a: Any, indices: Any, axis: int = -1) -> Any:
    key = list(np.indices(lift(a).shape, sparse=True))
    key[axis] = indices
    return lift(a)[tuple(key)]


@implements(np.searchsorted)
def searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    a, v = lift(a), lift(v)

    def passed(entry: Any, value: Any) -> Any:  # NaN sorts last
        if side == "left":
            return ~(entry >= value) & (entry == entry)
        return (entry <= value) | (value != value)

    if len(a) <= _SHORT:
        return np.sum(passed(a, v[..., None]), axis=-1)

    def bisect(count: Any, step: Any) -> tuple[Any, None]:
        probe = np.minimum(count + step, len(a))
        return np.where(passed(take_rows(a, probe - 1), v), probe, count), None

    steps = 2 ** np.arange(math.ceil(math.log2(len(a))), -1, -1)
    return scan(bisect, broadcast_to(0, v.shape), steps)[0]


@implements(np.interp)
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    x, xp, fp = (v if is_traced(v) else np.asarray(v, float) for v in (x, xp, fp))
    xp, fp = (lift(v) if is_traced(v) else v for v in (xp, fp))
    i = np.clip(np.searchsorted(xp, x, "right") - 1, 0, max(len(xp) - 2, 0))
    slopes = np.diff(fp) / np.diff(xp) if len(xp) > 1 else np.zeros(1)
    inside = take_rows(fp, i) + take_rows(slopes, i) * (x - take_rows(xp, i))
    if not is_traced(fp) and np.isinf(fp).any():  # such as a table of log-densities
        low, high = take_rows(fp, i), take_rows(fp, np.minimum(i + 1, len(fp) - 1))
        inside = np.where(x == take_rows(xp, i), low, np.where(np.isinf(low), low + high, inside))
    ends = [fp[0] if left is None else left, fp[-1] if right is None else right, fp[-1]]
    return np.select([x < xp[0], x > xp[-1], x == xp[-1]], ends, inside)
