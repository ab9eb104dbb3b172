"""Loops that work alike on plain and on traced values."""

from __future__ import annotations

import contextlib
import functools
from collections import deque
from collections.abc import Callable, Sequence
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from probkit.engine import tree
from probkit.engine.control import Carry, trace_paths, truth
from probkit.engine.errors import ArgumentError
from probkit.engine.graph import Node
from probkit.engine.primitives.arithmetic import (
    cast,
    guard,
    promote,
)
from probkit.engine.primitives.loops import scan_nodes, while_nodes
from probkit.engine.primitives.views import broadcast
from probkit.engine.trace import refuse, tracing
from probkit.engine.tracer import Tracer, node_of, nodes_of, with_nodes


class _Widen(Exception):
    """A loop's body returned wider carries than it was given, so it must be traced again."""

    def __init__(self, types: list[Any]) -> None:
        self.types = types


def _carried(init: Any, inputs: Sequence[Node], result: Any, outputs: Sequence[Node]) -> list[Node]:
    if tree.skeleton(result) != tree.skeleton(init):
        refuse("a loop's body must return the same structure as the carry that it is given")
    types = [
        (np.broadcast_shapes(old.shape, new.shape), promote([old, new]))
        if old.type != new.type
        else old.type
        for old, new in zip(inputs, outputs)
    ]
    if types != [old.type for old in inputs]:
        raise _Widen(types)
    return _conform(outputs, types)


def _conform(nodes: Sequence[Node], types: Sequence[Any]) -> list[Node]:
    return [broadcast(cast(node, kind), shape) for node, (shape, kind) in zip(nodes, types)]


def _is_users(function: Any) -> bool:
    while type(function) is functools.partial:
        function = function.func
    plain = type(function) in (FunctionType, MethodType)
    return plain and str(function.__module__).partition(".")[0] != "probkit"


def _surroundings(function: Any) -> dict[str, Any]:
    """Return the variables that a user's function closes over, or is bound to."""
    if not _is_users(function):
        return {}
    if type(function) is functools.partial:
        bound = {f"argument {i}": arg for i, arg in enumerate(function.args)}
        return {**_surroundings(function.func), **bound, **function.keywords}
    if type(function) is MethodType:
        return {"self": function.__self__}
    found = {}
    if type(function) is FunctionType:
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
            with contextlib.suppress(ValueError):  # it has no value yet
                found[name] = cell.cell_contents
    return found


def _glimpse(value: Any, seen: dict[int, Any]) -> Any:
    """Return something that is unequal once a value, or anything in it, has been changed."""
    if id(value) in seen:
        return id(value)
    seen[id(value)], kind = value, type(value)  # kept, so that no other object gets its id
    if isinstance(value, tree.Symbolic):
        return id(value), node_of(value) if isinstance(value, Tracer | np.ndarray) else None
    if issubclass(kind, np.ndarray):
        return id(value), value.flags.writeable and value.tobytes()
    if issubclass(kind, dict | list | tuple | set | deque):
        parts = value.values() if issubclass(kind, dict) else value
    elif hasattr(kind, "_assigned"):
        parts = kind._assigned(value)
    else:
        parts = [*_surroundings(value).values(), *tree.leaves(value, (tree.Symbolic,))]
    return id(value), [_glimpse(part, seen) for part in parts]


def _record_loop(
    body: Callable[..., Any], init: Any, record: Callable[[list[Node]], list[Node]]
) -> list[Node]:
    def look(seen: dict[int, Any]) -> dict[str, Any]:
        outside = {**{type(x).__name__: x for x in objects}, **_surroundings(body)}
        return {name: _glimpse(value, seen) for name, value in outside.items()}

    kept: dict[int, Any] = {}
    objects = tree.others(init) if _is_users(body) else []
    nodes, before = nodes_of(init), look(kept)
    for _ in range(8):
        try:
            results = record(nodes)
        except _Widen as wider:
            nodes = _conform(nodes, wider.types)
            continue
        for name, glimpse in look({}).items():
            if glimpse != before.get(name):
                refuse(f"a loop's body changes {name!r}, which is outside it. Put it in the carry")
        return results
    refuse("the shape of a loop's carry keeps changing")


def while_loop(cond: Callable[[Carry], Any], body: Callable[[Carry], Carry], init: Carry) -> Carry:
    """Return ``init`` after applying ``body`` to it for as long as ``cond`` of it holds.

    This is a ``while`` loop that compiles. The carry is a number or an array, or tuples, dicts and
    attrs instances of them, and keeps its structure and shapes. ``body`` changes nothing else.

    >>> while_loop(lambda n: n < 100, lambda n: 2 * n, 1)
    128
    """
    if not tracing():
        init = _copy(init) if _is_users(body) else init  # it may update its carry in place
        while cond(init):
            init = body(init)
        return init

    def step(inputs: list[Node]) -> list[Node]:
        def run() -> tuple[Any, Any]:
            carry = body(with_nodes(init, inputs))
            return carry, Tracer(truth(cond(carry)))

        (carry, _), outputs = trace_paths(run)
        return [*_carried(init, inputs, carry, outputs[:-1]), outputs[-1]]

    start = truth(cond(init))
    return with_nodes(init, _record_loop(body, init, lambda nodes: while_nodes(start, nodes, step)))  # type: ignore[no-any-return]


def for_loop(count: Any, body: Callable[[Any, Carry], Carry], init: Carry) -> Carry:
    """Run ``carry = body(i, carry)`` for each ``i`` in ``range(count)``. The count may be traced.

    >>> for_loop(4, lambda i, total: total + i, 0)
    6
    """
    return while_loop(
        lambda loop: loop[0] < count, lambda loop: (loop[0] + 1, body(*loop)), (0, init)
    )[1]


def when(condition: Any, body: Callable[[Carry], Carry], carry: Carry) -> Carry:
    """Return ``body(carry)`` if ``condition`` holds, and else ``carry``.

    Unlike ``np.where``, this skips the work on ``carry`` when no lane needs it.
    """
    start = (condition, carry)
    return while_loop(lambda both: both[0], lambda both: (False, body(both[1])), start)[1]


def scan(
    body: Callable[[Carry, Any], tuple[Carry, Any]],
    init: Carry,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Carry, Any]:
    """Run ``carry, y = body(carry, x)`` for each row ``x`` of ``xs``; return the last carry and ys.

    This is a ``for`` loop that compiles, at any length, and has a gradient. ``xs`` is an array, a
    tuple or dict of arrays, or None if ``length`` is given. Each ``y`` is stacked along a new
    first axis, and may be None.

    >>> scan(lambda level, x: (0.5 * level + x, level), 0.0, [4, 4, 4])[1]
    array([0., 4., 6.])
    """
    xs = _columns(xs)
    lengths = {len(x) for x in tree.leaves(xs)} | ({length} - {None})
    if len(lengths) != 1 or 0 in lengths:
        raise ArgumentError(f"scan needs arrays of one length above zero, not {lengths or None}.")
    count: Any = lengths.pop()
    if not tracing():
        (init, xs), ys = _copy((init, xs)), [None] * count  # the body may update them in place
        for t in reversed(range(count)) if reverse else range(count):
            init, y = body(init, tree.rebuild(xs, [x[t] for x in tree.leaves(xs)]))
            ys[t] = _copy(y)
        return init, tree.map_leaves(lambda *rows: np.stack(rows), *ys)

    carried, rows = len(tree.leaves(init)), []

    def step(inputs: list[Node]) -> list[Node]:
        (carry, y), outputs = trace_paths(
            lambda: body(with_nodes(init, inputs), with_nodes(xs, inputs[carried:]))
        )
        rows.append(y)
        return [*_carried(init, inputs[:carried], carry, outputs), *outputs[carried:]]

    results = _record_loop(
        body, init, lambda nodes: scan_nodes(guard(), nodes, nodes_of(xs), step, count, reverse)
    )
    return with_nodes(init, results), with_nodes(rows[-1], results[carried:])


def _copy(value: Any) -> Any:
    return tree.map_leaves(lambda x: x.copy() if isinstance(x, np.ndarray) else x, value)


def _columns(xs: Any) -> Any:
    if isinstance(xs, tuple):
        return tuple(map(_columns, xs))
    if isinstance(xs, dict):
        return {name: _columns(x) for name, x in xs.items()}
    if xs is None or isinstance(xs, Tracer):
        return xs
    return np.stack(xs) if tree.is_traced(xs) else np.asarray(xs)
