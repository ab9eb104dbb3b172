"""Writing LLVM IR as text, through values with Python's operators."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

_SCALARS = {"f": "double", "i": "i64", "u": "i64", "b": "i1"}
_SUFFIXES = {"f": "f64", "i": "i64", "u": "i64", "b": "i1"}


def _arithmetic(floating: str, integer: str, swap: bool = False) -> Callable[[Value, Any], Value]:
    def method(self: Value, other: Any) -> Value:
        if self.kind != "f" and isinstance(other, int) and other == _NEUTRAL.get(integer):
            return self
        a, b = self.ir.unify(self, other)[:: -1 if swap else 1]
        instruction = floating if self.kind == "f" else integer
        result = self.ir.value(f"{instruction} {a}, {b.name}", self.kind, a.varying)
        if instruction == "fmul":
            result.factors = (a, b)
        return result

    return method


_NEUTRAL = {"add": 0, "mul": 1}


def _comparison(floating: str, signed: str, unsigned: str) -> Callable[[Value, Any], Value]:
    def method(self: Value, other: Any) -> Value:
        a, b = self.ir.unify(self, other)
        test = {"f": f"fcmp {floating}", "i": f"icmp {signed}"}.get(self.kind, f"icmp {unsigned}")
        return self.ir.value(f"{test} {a}, {b.name}", "b", a.varying)

    return method


class Value:
    """A number in the generated code: one for each lane if ``varying``, else one for all."""

    __slots__ = ("factors", "ir", "kind", "name", "varying")

    def __init__(self, ir: Function, name: str, kind: str, varying: bool) -> None:
        self.ir = ir
        self.name = name
        self.kind = kind
        self.varying = varying
        #: The two factors, if this is a product of floats.
        self.factors: tuple[Value, Value] | None = None

    @property
    def type(self) -> str:
        return self.ir.type(self.kind, self.varying)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    __add__ = __radd__ = _arithmetic("fadd", "add")
    __mul__ = __rmul__ = _arithmetic("fmul", "mul")
    __sub__ = _arithmetic("fsub", "sub")
    __rsub__ = _arithmetic("fsub", "sub", swap=True)
    __truediv__ = _arithmetic("fdiv", "sdiv")
    __rtruediv__ = _arithmetic("fdiv", "sdiv", swap=True)
    __floordiv__ = _arithmetic("", "udiv")
    __mod__ = _arithmetic("frem", "urem")
    __and__ = _arithmetic("", "and")
    __or__ = _arithmetic("", "or")
    __xor__ = _arithmetic("", "xor")
    __lshift__ = _arithmetic("", "shl")
    __rshift__ = _arithmetic("", "lshr")
    shift_signed = _arithmetic("", "ashr")
    __lt__ = _comparison("olt", "slt", "ult")
    __le__ = _comparison("ole", "sle", "ule")
    __gt__ = _comparison("ogt", "sgt", "ugt")
    __ge__ = _comparison("oge", "sge", "uge")
    equals = _comparison("oeq", "eq", "eq")
    differs = _comparison("une", "ne", "ne")

    def __neg__(self) -> Value:
        if self.kind != "f":
            return 0 - self
        return self.ir.value(f"fneg {self}", "f", self.varying)

    def __invert__(self) -> Value:
        return self ^ (1 if self.kind == "b" else -1)

    def __abs__(self) -> Value:
        return self.intrinsic("fabs") if self.kind == "f" else (self < 0).select(-self, self)

    def cast(self, instruction: str, kind: str) -> Value:
        target = self.ir.type(kind, self.varying)
        return self.ir.value(f"{instruction} {self} to {target}", kind, self.varying)

    def bits(self) -> Value:
        """Reinterpret a float as an unsigned integer."""
        return self.cast("bitcast", "u")

    def from_bits(self) -> Value:
        """Reinterpret an integer as a float."""
        return self.cast("bitcast", "f")

    def select(self, chosen: Any, otherwise: Any) -> Value:
        a, b = self.ir.unify(chosen, otherwise, varying=self.varying)
        return self.ir.value(f"select {self}, {a}, {b}", a.kind, a.varying)

    def intrinsic(self, name: str, *others: Any) -> Value:
        args = self.ir.unify(self, *others)
        varying = args[0].varying
        return self.ir.call(f"llvm.{name}.{self.ir.suffix(self.kind, varying)}", args, args[0])

    def multiply_add(self, factor: Any, term: Any) -> Value:
        """Return ``self * factor + term``, fused where the processor can."""
        return self.intrinsic("fmuladd", factor, term)

    def any(self) -> Value:
        """Say whether a boolean holds in any lane."""
        if not self.varying:
            return self
        name = f"llvm.vector.reduce.or.{self.ir.suffix('b', True)}"
        return self.ir.call(name, [self], self.ir.constant(0, "b"))


#: A position in an array: one integer for each axis, known now or at run time.
Index = tuple[Any, ...]


class Module:
    """The functions of one program, for one number of lanes."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.declarations: dict[str, str] = {}
        self.functions: dict[str, Function] = {}
        #: How many more large operations may be expanded in place rather than called.
        self.inline_budget = 72

    def __str__(self) -> str:
        return "\n".join([*self.declarations.values(), *map(str, self.functions.values())])


class Function:
    """One function under construction."""

    def __init__(self, module: Module, name: str, signature: str) -> None:
        module.functions[name] = self
        self.module = module
        self.width = module.width
        self._signature = signature
        self._prologue: list[str] = []
        self._lines: list[str] = []
        self._count = 0

    def __str__(self) -> str:
        head = f'define {self._signature} nounwind "min-legal-vector-width"="512" {{'
        return "\n".join([head, *self._prologue, *self._lines, "}"])

    def type(self, kind: str, varying: bool) -> str:
        return f"<{self.width} x {_SCALARS[kind]}>" if varying else _SCALARS[kind]

    def suffix(self, kind: str, varying: bool) -> str:
        return f"v{self.width}{_SUFFIXES[kind]}" if varying else _SUFFIXES[kind]

    def write(self, line: str) -> None:
        self._lines.append(line)

    def fresh(self) -> str:
        self._count += 1
        return f"v{self._count}"

    def let(self, expression: str) -> str:
        """Emit an instruction and return the name of its result."""
        name = "%" + self.fresh()
        self._lines.append(f"{name} = {expression}")
        return name

    def value(self, expression: str, kind: str, varying: bool) -> Value:
        return Value(self, self.let(expression), kind, varying)

    def prologue(self, expression: str) -> str:
        """Like :meth:`let`, at the start of the function."""
        name = "%" + self.fresh()
        self._prologue.append(f"{name} = {expression}")
        return name

    def alloca(self, element: str, count: int) -> str:
        return self.prologue(f"alloca [{count} x {element}], align 64")

    def constant(self, number: Any, kind: str) -> Value:
        if kind == "f":
            text = "0x" + struct.pack(">d", number).hex()
        else:
            text = str((int(number) + 2**63) % 2**64 - 2**63)
        return Value(self, text, kind, False)

    def lanes(self) -> Value:
        """Return each lane's own number."""
        return Value(self, f"<{', '.join(f'i64 {i}' for i in range(self.width))}>", "i", True)

    def splat(self, value: Value) -> Value:
        if value.varying:
            return value
        if not value.name.startswith("%"):
            return Value(self, f"splat ({value})", value.kind, True)
        vector = self.type(value.kind, True)
        first = self.let(f"insertelement {vector} poison, {value}, i64 0")
        zeros = f"<{self.width} x i32> zeroinitializer"
        spread = f"shufflevector {vector} {first}, {vector} poison, {zeros}"
        return self.value(spread, value.kind, True)

    def unify(self, *operands: Any, varying: bool = False) -> list[Value]:
        """Return the operands as values of one type. Plain numbers take the others' kind."""
        known = [operand for operand in operands if isinstance(operand, Value)]
        kind = known[0].kind if known else "f"
        values = [x if isinstance(x, Value) else self.constant(x, kind) for x in operands]
        if varying or any(value.varying for value in known):
            return [self.splat(value) for value in values]
        return values

    def declare(self, name: str, result: str, parameters: Sequence[str]) -> None:
        if name not in self.module.functions:
            self.module.declarations[name] = f"declare {result} @{name}({', '.join(parameters)})"

    def call(self, name: str, args: Sequence[Value], like: Value) -> Value:
        """Call a function whose result has the type of ``like``."""
        self.declare(name, like.type, [arg.type for arg in args])
        expression = f"call {like.type} @{name}({', '.join(map(str, args))})"
        return self.value(expression, like.kind, like.varying)

    def label(self, name: str) -> None:
        """Fall through into a new block."""
        self._lines += [f"br label %{name}", f"{name}:"]

    def leave(self, code: int) -> None:
        """Return from the function. What follows in this block is never reached."""
        self._lines += [f"ret i64 {code}", f"{self.fresh()}:"]

    @contextmanager
    def when(self, condition: Value, rarely: bool = False) -> Iterator[None]:
        """Run the enclosed code only if a condition, the same in all lanes, holds."""
        then, after = self.fresh(), self.fresh()
        weights = ', !prof !{!"branch_weights", i32 1, i32 2000}' if rarely else ""
        self._lines += [f"br {condition}, label %{then}, label %{after}{weights}", f"{then}:"]
        yield
        self.label(after)

    @contextmanager
    def repeat(self, condition: Callable[[], Value]) -> Iterator[None]:
        """Run the enclosed code for as long as ``condition`` gives true."""
        head, body, after = self.fresh(), self.fresh(), self.fresh()
        self.label(head)
        test = condition()
        self._lines += [f"br {test}, label %{body}, label %{after}", f"{body}:"]
        yield
        self._lines += [f"br label %{head}", f"{after}:"]

    @contextmanager
    def count(self, start: Any, stop: Any, step: int = 1) -> Iterator[Value]:
        """Run the enclosed code for each integer of a range that is not empty."""
        before, body, latch, after, i, following = (self.fresh() for _ in range(6))
        first, end = (x.name if isinstance(x, Value) else x for x in (start, stop))
        self.label(before)
        self.label(body)
        self.write(f"%{i} = phi i64 [{first}, %{before}], [%{following}, %{latch}]")
        yield Value(self, f"%{i}", "i", False)
        self.label(latch)
        self.write(f"%{following} = add nsw i64 %{i}, {step}")
        more = self.let(f"icmp slt i64 %{following}, {end}")
        self._lines += [f"br i1 {more}, label %{body}, label %{after}", f"{after}:"]

    @contextmanager
    def span(self, start: Any, stop: Value) -> Iterator[Value]:
        """Like :meth:`count`, for a range that may be empty."""
        with self.when(stop > start), self.count(start, stop) as i:
            yield i
