"""The stand-in for an array that records what NumPy code does to it."""

from __future__ import annotations

import math
import operator
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from probkit.engine import tree
from probkit.engine.branching import decide
from probkit.engine.dispatch import HANDLERS, Wrapper, array_function, array_ufunc, dispatch
from probkit.engine.graph import DTYPES, Node, Shape
from probkit.engine.integers import decide_value
from probkit.engine.primitives.arithmetic import cast
from probkit.engine.primitives.views import broadcast
from probkit.engine.trace import current, kind_of, refuse


def operand(value: Any) -> Any:
    """Return a value as a node, a Python number, or a NumPy array or scalar."""
    if isinstance(value, Tracer):
        return value.node
    if isinstance(value, Node | float | int | np.generic) or type(value) is np.ndarray:
        return value
    if isinstance(value, Wrapper):
        return value.unwrapped().node
    if isinstance(value, list | tuple) and tree.is_traced(value):
        return HANDLERS[np.stack](value).node
    if isinstance(value, np.ma.MaskedArray | np.matrix) or hasattr(value, "unit"):
        refuse(f"a {type(value).__name__} has arithmetic of its own. Use a plain array")
    return np.asarray(value)


def node_of(value: Any) -> Node:
    """Return the node for a tracer, or for anything that NumPy would take as an array."""
    value = operand(value)
    return value if isinstance(value, Node) else current().constant(value, kind_of(value))


def lift(value: Any) -> Any:
    """Return any array-like value as a tracer."""
    return value if isinstance(value, Tracer) else Tracer(node_of(value))


def nodes_of(value: Any) -> list[Node]:
    """Return a node for each leaf of a tree."""
    return [node_of(leaf) for leaf in tree.leaves(value)]


def with_nodes(template: Any, nodes: Sequence[Node]) -> Any:
    """Return a tree like ``template`` whose leaves are fresh tracers."""
    return tree.rebuild(template, map(Tracer, nodes))


def _operator(function: Any, reflected: bool) -> Callable[[Tracer, Any], Any]:
    def apply(self: Tracer, other: Any) -> Any:
        args, kind = (other, self) if reflected else (self, other), type(other)
        if kind is Tracer:
            key = function, reflected, self.node, other.node
        elif kind is float or kind is int or kind is np.float64:
            key = function, reflected, self.node, (kind, other or repr(other))
        else:
            return dispatch(function, args, {})
        # Each path repeats the work of those before it, so results are remembered.
        table = current().scope.table
        if key not in table:
            table[key] = HANDLERS[function](*args).node
        return Tracer(table[key])

    return apply


def _binary(function: Any) -> tuple[Callable[[Tracer, Any], Any], ...]:
    forward, reflected = _operator(function, False), _operator(function, True)

    def in_place(self: Tracer, other: Any) -> Any:
        result = forward(self, other)
        if not self.shape and type(self) is not ZeroDimensional:
            return result
        if result.dtype.kind == "f" and self.node.kind != "f":
            raise TypeError(f"cannot add or multiply floats in place into an array of {self.dtype}")
        self.assign(result)
        return self

    return forward, reflected, in_place


def _method(function: Any) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: dispatch(function, (self, *args), kwargs)


def _needs_value(what: str, advice: str) -> Callable[..., NoReturn]:
    return lambda *args, **kwargs: refuse(f"{what} needs the value of a traced array. {advice}")


class Tracer(tree.Symbolic):
    """An array with a shape and a dtype, whose values are not known yet.

    Like an ndarray it can be written to, and slices of it are views that share those writes.
    """

    __slots__ = ("__weakref__", "_base", "_select", "_views", "node")
    __pandas_priority__ = 5000  # a Series defers to us, where it would otherwise wrap us

    def __init__(self, node: Node) -> None:
        self.node = node
        self._base: Tracer | None = None
        self._select: Any = None
        self._views: Any = ()

    def shared(self, node: Node, select: Callable[[Any], Any]) -> Tracer:
        """Return ``node`` as the view that ``select`` takes of this array, or of a plain one."""
        view = Tracer(node)
        if node.shape:
            view._base, view._select = self, select
            self._views = self._views or weakref.WeakValueDictionary()
            self._views[id(view)] = view
        return view

    def layout(self) -> np.ndarray:
        """Return a plain array with the strides that NumPy would have given this one."""
        plain = None if self._base is None else self._select(self._base.layout())
        return plain if isinstance(plain, np.ndarray) else np.zeros(self.shape, bool)

    def assign(self, value: Any) -> None:
        """Overwrite all elements, here and in every array that shares them."""
        value = Tracer(cast(broadcast(node_of(value), self.shape), self.node.kind))
        base = self._base
        if base is None:
            self._refresh(value.node)
        else:
            changed = base.flatten()
            changed[self._select(np.arange(base.size).reshape(base.shape))] = value
            base.assign(changed.reshape(base.shape))

    def _refresh(self, node: Node) -> None:
        self.node = node
        for view in list(self._views.values()) if self._views else ():
            view._refresh(view._select(Tracer(node)).node)

    @property
    def shape(self) -> Shape:
        return self.node.shape

    @property
    def ndim(self) -> int:
        return len(self.node.shape)

    @property
    def size(self) -> int:
        return math.prod(self.node.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return DTYPES[self.node.kind]

    @property
    def T(self) -> Any:
        return self.transpose()

    @property
    def real(self) -> Tracer:
        return self

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return iter([self[i] for i in range(len(self))])

    def __bool__(self) -> bool:
        if self.node.kind == "b" and not self.node.shape:
            return decide(self.node)
        if self.size != 1:
            raise ValueError("The truth value of an array with more than one element is ambiguous.")
        return decide(self.reshape(()).astype(bool).node)

    def __repr__(self) -> str:
        current().scope.printed = True
        return f"traced {self.dtype}{list(self.shape)}"

    def __format__(self, spec: str) -> str:
        return repr(self)

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and (hasattr(np.ndarray, name) or hasattr(np.float64, name)):
            refuse(f"the array attribute .{name} does not compile")
        raise AttributeError(name)

    __array_ufunc__, __array_function__ = array_ufunc, array_function

    def __index__(self) -> int:
        return decide_value(self.node)

    __array__ = __float__ = __int__ = _needs_value(
        "A library's function", "Write that step with NumPy's functions"
    )
    __hash__ = _needs_value("A dict key, a set or a cache", "Index an array instead")

    __add__, __radd__, __iadd__ = _binary(np.add)
    __sub__, __rsub__, __isub__ = _binary(np.subtract)
    __mul__, __rmul__, __imul__ = _binary(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _binary(np.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _binary(np.floor_divide)
    __mod__, __rmod__, __imod__ = _binary(np.remainder)
    __pow__, __rpow__, __ipow__ = _binary(np.power)
    __matmul__, __rmatmul__, __imatmul__ = _binary(np.matmul)
    __and__, __rand__, __iand__ = _binary(np.bitwise_and)
    __or__, __ror__, __ior__ = _binary(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _binary(np.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _binary(np.left_shift)
    __rshift__, __rrshift__, __irshift__ = _binary(np.right_shift)
    __lt__, __le__ = _operator(np.less, False), _operator(np.less_equal, False)
    __gt__, __ge__ = _operator(np.less, True), _operator(np.less_equal, True)
    __eq__, __ne__ = _operator(np.equal, False), _operator(np.not_equal, False)
    __neg__, __pos__ = map(_method, (np.negative, np.positive))
    __abs__, __invert__ = map(_method, (np.absolute, np.invert))
    round, nonzero, searchsorted = map(_method, (np.round, np.nonzero, np.searchsorted))
    __copy__ = copy = conj = _method(np.copy)
    __divmod__ = _method(np.divmod)

    def __deepcopy__(self, memo: Any) -> Tracer:
        return Tracer(self.node)

    def __round__(self, digits: int | None = None) -> Any:
        return self.round().astype(int).item() if digits is None else self.round(digits)

    def __contains__(self, value: Any) -> bool:
        return bool(np.any(self == value))

    def __getitem__(self, key: Any) -> Any:
        if type(key) is not int or len(self.node.shape) != 1:
            return HANDLERS[operator.getitem](self, key)
        table, entry = current().scope.table, (operator.getitem, self.node, key)
        if entry not in table:
            table[entry] = HANDLERS[operator.getitem](self, key).node
        return Tracer(table[entry])

    def __setitem__(self, key: Any, value: Any) -> None:
        self.assign(HANDLERS[operator.setitem](self, key, value))

    all, any = map(_method, (np.all, np.any))
    sum, prod, mean = map(_method, (np.sum, np.prod, np.mean))
    max, min, var, std = map(_method, (np.max, np.min, np.var, np.std))
    argmax, argmin, argsort = map(_method, (np.argmax, np.argmin, np.argsort))
    cumsum, cumprod = map(_method, (np.cumsum, np.cumprod))
    dot, clip, take, repeat = map(_method, (np.dot, np.clip, np.take, np.repeat))
    ravel, squeeze, swapaxes = map(_method, (np.ravel, np.squeeze, np.swapaxes))
    diagonal, trace, astype = map(_method, (np.diagonal, np.trace, np.astype))

    def reshape(self, *shape: Any) -> Any:
        return HANDLERS[np.reshape](self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Any:
        return HANDLERS[np.transpose](self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self) -> Any:
        return self.ravel().copy()

    def fill(self, value: Any) -> None:
        self.assign(value)

    def sort(self, axis: int = -1) -> None:
        self.assign(np.sort(self, axis))

    def item(self) -> Any:
        return HANDLERS[np.ndarray.item](self)

    def tolist(self) -> Any:
        return [row.tolist() for row in self] if self.shape else self.item()


class ZeroDimensional(Tracer):
    """What ``np.where`` and ``np.array`` make of numbers: an array, which ``+=`` changes."""

    __slots__ = ()
