"""Operations that only change how an array is addressed."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from probkit.engine.codegen.ir import Index, Value
from probkit.engine.codegen.memory import ravel
from probkit.engine.graph import Node, Primitive, Shape
from probkit.engine.trace import bind

if TYPE_CHECKING:
    from probkit.engine.codegen.lowering import Lowering

#: For each axis of a source: the view's axis that moves along it (-1 for none), a start and a step.
Mapping = tuple[tuple[int, int, int], ...]


def identity(ndim: int) -> Mapping:
    return tuple((axis, 0, 1) for axis in range(ndim))


def locate(mapping: Mapping, index: Index) -> Index:
    """Return the source's index for an index of the view."""
    return tuple(start if axis < 0 else index[axis] * step + start for axis, start, step in mapping)


class _View(Primitive):
    """Slices, transposes, diagonals and broadcasts."""

    lazy = linear = True

    def rebuild(self, node: Node, args: Sequence[Node]) -> Node:
        return view(args[0], node.params, node.shape)

    def alignment(self, node: Node) -> Iterable[int]:
        count = 0
        for entry, own, source in zip(node.params, node.shape, node.args[0].shape):
            if entry != (count, 0, 1) or own != source:
                break
            count += 1
        return [count]

    def element(self, node: Node, index: Index, lowering: Lowering) -> Value:
        return lowering.read(node.args[0], locate(node.params, index))


class _Reshape(Primitive):
    lazy = linear = True

    def rebuild(self, node: Node, args: Sequence[Node]) -> Node:
        return reshape(args[0], node.shape)

    def pullback(self, node: Node, cotangent: Node, wanted: Sequence[bool]) -> Sequence[Any]:
        return [reshape(cotangent, node.args[0].shape)]

    def element(self, node: Node, index: Index, lowering: Lowering) -> Value:
        offset, source = ravel(index, node.shape), []
        for extent in node.args[0].shape[:0:-1]:
            source.append(offset % extent)
            offset = offset // extent
        return lowering.read(node.args[0], (offset, *reversed(source)))


class _Iota(Primitive):
    lazy = True

    def element(self, node: Node, index: Index, lowering: Lowering) -> Value:
        (i,) = index
        return i if isinstance(i, Value) else lowering.ir.constant(i, "i")


class _Unset(Primitive):
    """A number that nobody will read."""

    lazy = True

    def element(self, node: Node, index: Index, lowering: Lowering) -> Value:
        return lowering.ir.constant(0, node.kind)


UNSET = _Unset("unset")
VIEW, RESHAPE, IOTA = _View("view"), _Reshape("reshape"), _Iota("iota")


def view(x: Node, mapping: Mapping, shape: Shape) -> Node:
    """Return the view of ``x`` that a mapping gives. Axes that it leaves out broadcast."""
    if shape == x.shape and mapping == identity(len(shape)):
        return x
    if x.op is VIEW:
        joined = []
        for axis, start, step in x.params:
            outer, offset, stride = (-1, 0, 0) if axis < 0 else mapping[axis]
            joined.append((outer, start + step * offset, step * stride))
        return view(x.args[0], tuple(joined), shape)
    return x.op.viewed(x, mapping, shape) or bind(VIEW, (x,), mapping, shape, x.kind)


def broadcast(x: Node, shape: Shape) -> Node:
    if x.shape == shape:
        return x
    lead = len(shape) - len(x.shape)
    if lead < 0 or any(n not in (1, shape[lead + i]) for i, n in enumerate(x.shape)):
        raise ValueError(f"cannot broadcast shape {x.shape} to shape {shape}")
    mapping = [
        (lead + i, 0, 1) if n == shape[lead + i] else (-1, 0, 0) for i, n in enumerate(x.shape)
    ]
    return view(x, tuple(mapping), shape)


def transpose(x: Node, axes: Sequence[int]) -> Node:
    mapping = tuple((list(axes).index(i), 0, 1) for i in range(len(axes)))
    return view(x, mapping, tuple(x.shape[axis] for axis in axes))


def reshape(x: Node, shape: Shape) -> Node:
    if x.op is RESHAPE:
        x = x.args[0]
    if x.shape == shape:
        return x
    if math.prod(shape) != math.prod(x.shape):
        raise ValueError(f"cannot reshape array of size {math.prod(x.shape)} into shape {shape}")
    if [n for n in shape if n != 1] != [n for n in x.shape if n != 1]:
        return bind(RESHAPE, (x,), None, shape, x.kind)
    long_axes = (axis for axis, n in enumerate(shape) if n != 1)
    return view(x, tuple((-1, 0, 0) if n == 1 else (next(long_axes), 0, 1) for n in x.shape), shape)


def iota(length: int) -> Node:
    """Return the integers from 0 up to ``length``."""
    return bind(IOTA, (), None, (length,), "i")


def repeated(x: Node) -> Node | None:
    """Return the scalar of which an array is a broadcast, if it is one."""
    if not x.shape:
        return x
    if x.op is VIEW and all(axis < 0 for axis, _, _ in x.params):
        return view(x.args[0], x.params, ())
    return None
