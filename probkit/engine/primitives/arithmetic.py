"""Elementwise operations: how they promote, broadcast and simplify, and the basic ones."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from probkit.engine.codegen.ir import Index, Value
from probkit.engine.graph import LITERAL, Node, Primitive, Shape, literal_value
from probkit.engine.primitives.views import broadcast, repeated
from probkit.engine.trace import bind, current, kind_of, literal, refuse

if TYPE_CHECKING:
    from probkit.engine.codegen.lowering import Lowering

_ORDER = "biuf"


class Elementwise(Primitive):
    """A function of numbers. Each argument is a scalar or has the shape of the result.

    Args:
        name: Its name in a printed graph.
        lower: The function on values of the generated code.
        kinds: The kinds that it works on. Arguments are promoted to the first that holds them.
        result: The kind of the result, if not that of the arguments.
        fold: The function on Python numbers, to apply it to literals.
        neutral: The right operand that leaves the left one as it is.
        long: Whether ``lower`` emits enough code to be worth sharing as a function.
    """

    def __init__(
        self,
        name: str,
        lower: Callable[..., Value],
        kinds: str = "f",
        *,
        result: str | None = None,
        fold: Callable[..., Any] | None = None,
        neutral: float | None = None,
        commutes: bool = False,
        long: bool = False,
        linear: bool = False,
    ) -> None:
        super().__init__(name)
        self.lower, self.kinds, self.result = lower, kinds, result
        self.fold, self.neutral, self.commutes = fold, neutral, commutes
        self.cost, self.linear = 24 if long else 1, linear

    def rebuild(self, node: Node, args: Sequence[Node]) -> Node:
        return _build(self, args, node.kind)

    def simplify(self, args: Sequence[Node], known: Sequence[Any], kind: str) -> Node | None:
        """Return something simpler, given the values of the arguments that are literals."""
        if self.fold and None not in known:
            return literal(self.fold(*known), kind)
        if self.neutral is not None:
            if known[1] == self.neutral:
                return args[0]
            if self.commutes and known[0] == self.neutral:
                return args[1]
        return None

    def alignment(self, node: Node) -> Iterable[int]:
        return [len(arg.shape) for arg in node.args]

    def element(self, node: Node, index: Index, lowering: Lowering) -> Value:
        args = [lowering.read(arg, index if arg.shape else ()) for arg in node.args]
        return lowering.expand(self.name, self.lower, args) if self.cost > 1 else self.lower(*args)


class _Cast(Elementwise):
    def simplify(self, args: Sequence[Node], known: Sequence[Any], kind: str) -> Node | None:
        (x,), (value,) = args, known
        if x.op is self and x.kind == "f" and x.args[0].kind == kind:
            return x.args[0]  # integers are exact in a vector of floats
        if value is None or (kind != "b" and not math.isfinite(value)):
            return None
        return literal(value, kind)

    def element(self, node: Node, index: Index, lowering: Lowering) -> Value:
        x, kind = lowering.read(node.args[0], index if node.args[0].shape else ()), node.kind
        if kind == "b":
            return x.differs(0)
        if kind == "f":
            return x.cast("sitofp" if x.kind == "i" else "uitofp", kind)
        if x.kind == "b":
            return x.cast("zext", kind)
        if x.kind == "f":  # out of range it is poison, which must not reach an address
            x = x.cast("fptosi" if kind == "i" else "fptoui", kind)
        return lowering.ir.value(f"freeze {x}", kind, x.varying)


class _Where(Elementwise):
    def simplify(self, args: Sequence[Node], known: Sequence[Any], kind: str) -> Node | None:
        if known[0] is not None or args[1] is args[2]:
            return args[1] if known[0] else args[2]
        return None


class _Multiply(Elementwise):
    def simplify(self, args: Sequence[Node], known: Sequence[Any], kind: str) -> Node | None:
        if kind == "f" and None in known and -1 in known:
            return apply(NEGATE, args[known.index(None)])
        return super().simplify(args, known, kind)


class _Involution(Elementwise):
    def simplify(self, args: Sequence[Node], known: Sequence[Any], kind: str) -> Node | None:
        return args[0].args[0] if args[0].op is self else super().simplify(args, known, kind)


class _Logical(Elementwise):
    def simplify(self, args: Sequence[Node], known: Sequence[Any], kind: str) -> Node | None:
        decisive = not self.neutral
        if decisive in known:
            return literal(decisive, "b")
        return args[0] if args[0] is args[1] else super().simplify(args, known, kind)


def _extreme(prefer: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    def lower(a: Value, b: Value) -> Value:
        first = prefer(a, b)
        return (first | a.differs(a) if a.kind == "f" else first).select(a, b)

    return lower


def _floor_divide(a: Value, b: Value) -> Value:
    unsafe = b.equals(0) | b.equals(-1) if a.kind == "i" else b.equals(0)  # these would trap
    divisor = unsafe.select(b.ir.constant(1, b.kind), b)
    if a.kind == "u":
        return unsafe.select(b, a // divisor)
    quotient = a / divisor
    rounded_up = (quotient * divisor).differs(a) & ((a ^ divisor) < 0)
    return unsafe.select(a * b, rounded_up.select(quotient - 1, quotient))


def _shift_left(a: Value, b: Value) -> Value:
    return (b & 63).equals(b).select(a << (b & 63), 0)


def _shift_right(a: Value, b: Value) -> Value:
    fits = (b & 63).equals(b)
    bits = fits.select(b, 63)
    return a.shift_signed(bits) if a.kind == "i" else fits.select(a >> bits, 0)


def _test(name: str, lower: Callable[..., Value], fold: Callable[..., Any]) -> Elementwise:
    return Elementwise(name, lower, "biuf", result="b", fold=fold)


_sum: Any = {"commutes": True, "linear": True}
ADD = Elementwise("add", operator.add, "iuf", fold=operator.add, neutral=0, **_sum)
SUBTRACT = Elementwise("subtract", operator.sub, "iuf", fold=operator.sub, neutral=0, linear=True)
MULTIPLY = _Multiply("multiply", operator.mul, "iuf", fold=operator.mul, neutral=1, commutes=True)
DIVIDE = Elementwise("divide", operator.truediv, neutral=1)
NEGATE = _Involution("negate", operator.neg, "iuf", fold=operator.neg, linear=True)
ABSOLUTE = Elementwise("absolute", abs, "iuf", fold=abs)
FLOOR_DIVIDE = Elementwise("floor_divide", _floor_divide, "iu", neutral=1)
MAXIMUM = Elementwise("maximum", _extreme(operator.gt), "biuf", linear=True)
MINIMUM = Elementwise("minimum", _extreme(operator.lt), "biuf", linear=True)
LESS = _test("less", operator.lt, operator.lt)
LESS_EQUAL = _test("less_equal", operator.le, operator.le)
EQUAL = _test("equal", Value.equals, operator.eq)
NOT_EQUAL = _test("not_equal", Value.differs, operator.ne)
AND = _Logical("and", operator.and_, "b", neutral=True, commutes=True)
OR = _Logical("or", operator.or_, "b", neutral=False, commutes=True)
NOT = _Involution("not", operator.invert, "b", fold=operator.not_)
BIT_AND = Elementwise("bit_and", operator.and_, "iu")
BIT_OR = Elementwise("bit_or", operator.or_, "iu")
BIT_XOR = Elementwise("bit_xor", operator.xor, "biu")
SHIFT_LEFT = Elementwise("shift_left", _shift_left, "iu")
SHIFT_RIGHT = Elementwise("shift_right", _shift_right, "iu")
WHERE = _Where("where", Value.select, "biuf", linear=True)
CAST = _Cast("cast", Value.cast, linear=True)


def _build(op: Elementwise, args: Sequence[Node], kind: str) -> Node:
    shape: Shape = ()
    for arg in args:
        if arg.shape and arg.shape != shape:
            shape = np.broadcast_shapes(shape, arg.shape) if shape else arg.shape
    own = shape
    if shape:
        args = [repeated(arg) or broadcast(arg, shape) for arg in args]
        own = max([arg.shape for arg in args])
    result = op.simplify(args, [literal_value(arg) for arg in args], kind)
    return broadcast(result or bind(op, tuple(args), None, own, kind), shape)


def cast(x: Any, kind: str) -> Node:
    """Return a node, number or array as a node of a kind."""
    if not isinstance(x, Node):
        return current().constant(x, kind)
    return x if x.kind == kind else _build(CAST, [x], kind)


def _signed(x: Any) -> bool:
    """Say whether a value is a signed integer, unlike Python's own, which adapt to others."""
    plain = isinstance(x, int) or (isinstance(x, Node) and x.op is LITERAL)
    return kind_of(x) == "i" and not plain


def promote(operands: Sequence[Any]) -> str:
    """Return the kind that holds all of some nodes, numbers or arrays."""
    kinds = {*map(kind_of, operands)}
    if "f" in kinds or ("u" in kinds and any(map(_signed, operands))):
        return "f"
    return "u" if "u" in kinds else "i" if "i" in kinds else "b"


def apply(op: Elementwise, *operands: Any) -> Node:
    """Apply an operation to nodes, numbers or arrays, promoting and broadcasting as NumPy does."""
    kind = promote(operands)
    if kind not in op.kinds:
        if _ORDER.index(kind) > _ORDER.index(op.kinds[-1]):
            refuse(f"{op.name} does not apply to these types")
        kind = next(k for k in op.kinds if _ORDER.index(k) > _ORDER.index(kind))
    return _build(op, [cast(x, kind) for x in operands], op.result or kind)


def where(condition: Any, chosen: Any, otherwise: Any) -> Node:
    kind = promote([chosen, otherwise])
    return _build(WHERE, [cast(condition, "b"), cast(chosen, kind), cast(otherwise, kind)], kind)


def guard(condition: Node | None = None) -> Node:
    """Return whether the path being traced is taken, and ``condition`` holds."""
    path = current().scope.guard or literal(True, "b")
    return path if condition is None else apply(AND, path, condition)


def restrict(condition: Node) -> None:
    """Narrow the path being traced to where ``condition`` holds."""
    current().scope.guard = guard(condition)
