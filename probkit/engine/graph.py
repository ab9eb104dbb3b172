"""What a trace records: nodes, the primitives that they apply, and closed graphs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from probkit.engine.errors import CompileError

if TYPE_CHECKING:
    from probkit.engine.codegen.ir import Index, Value
    from probkit.engine.codegen.lowering import Lowering
    from probkit.engine.codegen.schedule import Task

Shape = tuple[int, ...]
#: A shape and a kind of element: "b" (bool), "i" (int64), "u" (uint64) or "f" (float64).
Type = tuple[Shape, str]
DTYPES = {"b": np.dtype(bool), "i": np.dtype("i8"), "u": np.dtype("u8"), "f": np.dtype("f8")}


class Node:
    """One immutable operation. A node of kind "" has several results, which ``ITEM`` picks out."""

    __slots__ = ("args", "kind", "op", "params", "scope", "shape")

    def __init__(
        self,
        op: Primitive,
        args: tuple[Node, ...],
        params: Any,
        shape: Shape,
        kind: str,
        scope: Any = None,
    ) -> None:
        self.op = op
        self.args = args
        self.params = params
        self.shape = shape
        self.kind = kind
        self.scope = scope

    @property
    def type(self) -> Type:
        return self.shape, self.kind

    def __repr__(self) -> str:
        return f"<{self.op.name} {self.kind}{list(self.shape)}>"


class Primitive:
    """One kind of operation: how it is rebuilt, differentiated and lowered.

    To be lowered, it defines :meth:`element` if each element can be computed alone,
    :meth:`emit` if it needs its arguments whole, or else :meth:`tasks`.
    """

    #: Reading an element is only a matter of addressing, so it is never computed or stored.
    lazy = False
    #: A zero cotangent gives a zero cotangent, whatever the arguments are.
    linear = False

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name

    def pinned(self, params: Any) -> bool:
        """Say whether each application counts, so that none is merged or moved out of a loop.

        Whatever has an effect is guarded, and whatever is guarded is pinned.
        """
        return False

    def effect(self, params: Any) -> bool:
        """Say whether the node must run even if nothing uses its result."""
        return False

    def guarded(self, params: Any) -> bool:
        """Say whether the node must not run on a path not taken. Its first argument then says."""
        return False

    def rebuild(self, node: Node, args: Sequence[Node]) -> Any:
        """Apply the operation to new arguments, simplifying. Several results come as a list."""
        return None  # the same operation, with nothing to simplify

    def viewed(self, node: Node, mapping: Any, shape: Shape) -> Node | None:
        """Return a view of the node in terms of its arguments, where that is simpler."""
        return None

    def pullback(self, node: Node, cotangent: Any, wanted: Sequence[bool]) -> Sequence[Any]:
        """Return the cotangent of each wanted argument, and None for the others."""
        raise CompileError(f"{self.name} has no derivative")

    def varying(self, node: Node, args: Sequence[Any]) -> Any:
        """Say whether the result differs between lanes, given whether each argument does."""
        return any(args)

    def given(self, node: Node, args: Sequence[Any]) -> Primitive:
        """Return the primitive to lower, given whether each argument differs between lanes."""
        return self

    def alignment(self, node: Node) -> Iterable[int]:
        """Count, for each argument, the leading axes that :meth:`element` indexes as its own."""
        return [0] * len(node.args)

    def element(self, node: Node, index: Index, lowering: Lowering) -> Value:
        """Emit code for one element."""
        raise NotImplementedError

    def emit(self, node: Node, lowering: Lowering) -> Any:
        """Emit code for the whole result, and return where it is stored."""
        raise NotImplementedError

    def tasks(self, node: Node, lowering: Lowering) -> list[Task]:
        """Return the loop bodies that compute the result."""
        if type(self).emit is not Primitive.emit:
            return [lowering.whole(node)]
        return [lowering.pointwise(node)]


class _Literal(Primitive):
    lazy = True

    def element(self, node: Node, index: Index, lowering: Lowering) -> Value:
        return lowering.ir.constant(literal_value(node), node.kind)


#: An argument of a graph.
INPUT = Primitive("input")
#: An array or number that traced code captured. It reaches compiled code as an argument.
DATA = Primitive("data")
#: A number that is part of the code.
LITERAL = _Literal("literal")


def literal_value(node: Node) -> Any:
    """Return the number that a literal stands for, or None for any other node."""
    if node.op is not LITERAL:
        return None
    return float.fromhex(node.params) if node.kind == "f" else node.params


def is_infinite(node: Node) -> bool:
    """Say whether a node is known to hold an infinity."""
    value = node.params if node.op is DATA else literal_value(node)
    return node.kind == "f" and value is not None and bool(np.isinf(value).any())


def _arguments(node: Node) -> Sequence[Node]:
    return node.args


def toposort(
    roots: Iterable[Node], children: Callable[[Node], Sequence[Node]] = _arguments
) -> list[Node]:
    """Return the roots and all that they depend on, each after its children."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack: list[tuple[Any, Any]] = [(None, iter(roots))]
    while stack:
        for child in stack[-1][1]:
            if child not in seen:
                seen.add(child)
                stack.append((child, iter(children(child))))
                break
        else:
            order.append(stack.pop()[0])
    return order[:-1]


class Graph:
    """A closed function. It holds no data, and equals any graph of the same structure."""

    __slots__ = ("_hash", "effects", "guarded", "inputs", "outputs", "pinned", "steps")

    def __init__(
        self,
        inputs: Sequence[Node],
        body: Sequence[Node],
        outputs: Sequence[Node],
        effects: Iterable[Node],
    ) -> None:
        number = {node: i for i, node in enumerate((*inputs, *body))}
        self.inputs = tuple([node.type for node in inputs])
        self.steps = tuple(
            [(n.op, tuple([number[a] for a in n.args]), n.params, n.shape, n.kind) for n in body]
        )
        self.outputs = tuple([number[node] for node in outputs])
        self.effects = tuple([number[node] for node in effects])
        pinned = [node for node in body if node.op.pinned(node.params)]
        self.pinned = bool(pinned)
        self.guarded = any(node.op.guarded(node.params) for node in pinned)
        self._hash = hash((self.inputs, self.steps, self.outputs))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Graph)
            and self._hash == other._hash
            and (self.inputs, self.outputs, self.steps)
            == (other.inputs, other.outputs, other.steps)
        )

    def __repr__(self) -> str:
        lines = [f"%{i} = input {kind}{list(shape)}" for i, (shape, kind) in enumerate(self.inputs)]
        for op, args, params, shape, kind in self.steps:
            detail = "" if params is None else f" {params!r}".replace("\n", "\n    ")
            lines.append(f"%{len(lines)} = {op}{list(args)} {kind}{list(shape)}{detail}")
        return "\n".join(["", *lines, f"return {list(self.outputs)}"])

    def nodes(self) -> list[Node]:
        """Return fresh nodes for the inputs and the steps, as ``outputs`` numbers them."""
        nodes = [Node(INPUT, (), None, *type_) for type_ in self.inputs]
        for op, args, params, shape, kind in self.steps:
            nodes.append(Node(op, tuple([nodes[i] for i in args]), params, shape, kind))
        return nodes

    @property
    def output_types(self) -> list[Type]:
        first = len(self.inputs)
        return [self.inputs[i] if i < first else self.steps[i - first][3:] for i in self.outputs]
