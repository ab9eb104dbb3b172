"""Arrays in the generated code. One that differs between lanes is stored with the lanes last."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import attrs
import numpy as np

from probkit.engine.codegen.ir import Function, Index, Value
from probkit.engine.graph import DTYPES, Shape

_STORED = {"f": "double", "i": "i64", "u": "i64", "b": "i8"}
_SUFFIXES = {"f": "f64", "i": "i64", "u": "i64", "b": "i8"}
#: Arrays up to this many elements go on the stack, where LLVM can turn them into registers.
_SMALL = 16
_STACK_ELEMENTS = 1024
_UNROLLED = 8


def ravel(index: Index, shape: Shape) -> Any:
    """Return the row-major position of an index."""
    offset: Any = 0
    for i, extent in zip(index, shape):
        offset = offset * extent + i
    return offset


@contextmanager
def _loops(ir: Function, shape: Shape) -> Iterator[Index]:
    with ExitStack() as stack:
        yield tuple(0 if n == 1 else stack.enter_context(ir.count(0, n)) for n in shape)


def for_each(ir: Function, shape: Shape, body: Callable[[Index], Any]) -> None:
    """Emit a short ``body`` for every index of a shape."""
    if math.prod(shape) <= _UNROLLED:
        for index in np.ndindex(shape):
            body(index)
    else:
        with _loops(ir, shape) as index:
            body(index)


@attrs.frozen(eq=False)
class Buffer:
    """An array in memory. It ignores the first ``skip`` entries of an index, being only a row."""

    ir: Function
    pointer: str
    shape: Shape
    kind: str
    varying: bool
    skip: int = 0
    #: Where it starts in the workspace, if it is there.
    start: int | None = None

    def __call__(self, index: Index = ()) -> Value:
        """Load one element. An index that differs between lanes gathers."""
        address, spread = self._address(index)
        if spread:
            return self._masked_load("gather", address, self.ir.constant(1, "b"))
        loaded = self.ir.let(f"load {self._type(self.varying)}, {address}, align {self._align}")
        return self._widen(loaded, self.varying)

    def store(self, index: Index, value: Value) -> None:
        address, spread = self._address(index)
        if spread:
            self._masked_store("scatter", address, value, self.ir.constant(1, "b"))
        else:
            value = self.ir.splat(value) if self.varying else value
            self.ir.write(f"store {self._narrow(value)}, {address}, align {self._align}")

    def fill(self, read: Callable[[Index], Value], prefix: Index = ()) -> None:
        """Store ``read(rest)`` at every index that is ``prefix`` followed by some ``rest``."""
        rest = self.shape[len(prefix) - self.skip :]
        for_each(self.ir, rest, lambda index: self.store(prefix + index, read(index)))

    def by_lane(self) -> Buffer:
        """Return a view of a varying buffer in which the lane is one more index."""
        return attrs.evolve(self, shape=(*self.shape, self.ir.width), varying=False)

    def load_run(self, index: Index, mask: Value) -> Value:
        """Load consecutive elements, one into each lane of ``mask``."""
        return self._masked_load("load", self._address(index)[0], mask)

    def store_run(self, index: Index, value: Value, mask: Value) -> None:
        """Store the lanes of ``mask`` as consecutive elements."""
        self._masked_store("store", self._address(index)[0], value, mask)

    def prefetch(self, index: Index) -> None:
        """Announce a store. The index may be out of range."""
        self.ir.declare("llvm.prefetch.p0", "void", ["ptr", "i32", "i32", "i32"])
        self.ir.write(
            f"call void @llvm.prefetch.p0({self._address(index)[0]}, i32 1, i32 3, i32 1)"
        )

    @property
    def _align(self) -> int:
        return min(64, DTYPES[self.kind].itemsize * (self.ir.width if self.varying else 1))

    def _type(self, varying: bool) -> str:
        return f"<{self.ir.width} x {_STORED[self.kind]}>" if varying else _STORED[self.kind]

    def _address(self, index: Index) -> tuple[str, bool]:
        ir = self.ir
        offset = ravel(index[self.skip :], self.shape)
        if isinstance(offset, Value) and offset.varying:
            offset = offset * ir.width + ir.lanes() if self.varying else offset
            pointers = ir.let(f"getelementptr {self._type(False)}, ptr {self.pointer}, {offset}")
            return f"<{ir.width} x ptr> {pointers}", True
        position = offset if isinstance(offset, Value) else f"i64 {offset}"
        element = self._type(self.varying)
        return "ptr " + ir.let(f"getelementptr {element}, ptr {self.pointer}, {position}"), False

    def _widen(self, name: str, varying: bool) -> Value:
        if self.kind != "b":
            return Value(self.ir, name, self.kind, varying)
        return self.ir.value(f"icmp ne {self._type(varying)} {name}, zeroinitializer", "b", varying)

    def _narrow(self, value: Value) -> str:
        stored = self._type(value.varying)
        if self.kind != "b":
            return str(value)
        return f"{stored} {self.ir.let(f'zext {value} to {stored}')}"

    def _masked(self, verb: str, result: str, args: list[str]) -> str:
        pointers = f"v{self.ir.width}p0" if verb in ("gather", "scatter") else "p0"
        name = f"llvm.masked.{verb}.v{self.ir.width}{_SUFFIXES[self.kind]}.{pointers}"
        types = [arg[: arg.index(">") + 1] if arg[0] == "<" else arg.split()[0] for arg in args]
        self.ir.declare(name, result, types)
        return f"call {result} @{name}({', '.join(args)})"

    def _masked_load(self, verb: str, address: str, mask: Value) -> Value:
        vector = self._type(True)
        args = [address, "i32 1", str(self.ir.splat(mask)), f"{vector} zeroinitializer"]
        return self._widen(self.ir.let(self._masked(verb, vector, args)), True)

    def _masked_store(self, verb: str, address: str, value: Value, mask: Value) -> None:
        args = [self._narrow(self.ir.splat(value)), address, "i32 1", str(self.ir.splat(mask))]
        self.ir.write(self._masked(verb, "void", args))


class Allocator:
    """Hands out memory on the stack, or in the workspace that each thread brings."""

    def __init__(self, ir: Function, workspace: str | None) -> None:
        self.ir = ir
        self.size = 0
        self._workspace = workspace
        self._stack = _STACK_ELEMENTS

    def buffer(self, shape: Shape, kind: str, varying: bool, skip: int = 0) -> Buffer:
        count = math.prod(shape)
        if count > 1 and (count > _SMALL or count > self._stack):
            return attrs.evolve(self.visible(shape, kind, varying), skip=skip)
        self._stack -= count
        element = f"<{self.ir.width} x {_STORED[kind]}>" if varying else _STORED[kind]
        return Buffer(self.ir, self.ir.alloca(element, count), shape, kind, varying, skip)

    def visible(self, shape: Shape, kind: str, varying: bool = True) -> Buffer:
        """Return a buffer in the workspace, where Python can read and write it."""
        start = self.size
        size = math.prod(shape) * DTYPES[kind].itemsize * (self.ir.width if varying else 1)
        self.size += -(-size // 64) * 64
        pointer = self.ir.prologue(f"getelementptr i8, ptr {self._workspace}, i64 {start}")
        return Buffer(self.ir, pointer, shape, kind, varying, start=start)

    def variable(self, initial: Value, varying: bool) -> Buffer:
        """Return a mutable number."""
        cell = self.buffer((), initial.kind, varying)
        cell.store((), initial)
        return cell
