"""Loops, checks and counters that work alike on plain and on traced values."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from probkit.engine import tree
from probkit.engine.branching import explore
from probkit.engine.errors import ArgumentError
from probkit.engine.graph import Node, literal_value
from probkit.engine.primitives.arithmetic import (
    NOT,
    OR,
    apply,
    cast,
    guard,
    promote,
    restrict,
    where,
)
from probkit.engine.primitives.effects import FAIL, TALLY
from probkit.engine.primitives.functions import attach
from probkit.engine.primitives.loops import scan_nodes, while_nodes
from probkit.engine.primitives.results import bind_many
from probkit.engine.primitives.views import broadcast, reshape
from probkit.engine.session import current_session
from probkit.engine.trace import current, refuse, tracing
from probkit.engine.tracer import Tracer, node_of, nodes_of, with_nodes

Carry = TypeVar("Carry")


def _truth(value: Any) -> Node:
    return reshape(cast(node_of(value), "b"), ())


def _reraise(error: Exception) -> None:
    def fail() -> None:
        raise error

    check(False, fail)


def trace_paths(
    run: Callable[[], Any], on_raise: Callable[[Exception], None] = _reraise
) -> tuple[Any, list[Node]]:
    """Trace every path of ``run`` in the current scope. Return a result and its merged leaves."""

    def finished() -> tuple[Any, tuple[Node, ...]]:
        result = run()
        return result, tuple(nodes_of(result))

    paths = explore(current().scope, finished, on_raise)
    template, first = paths[0][1]
    outcomes: dict[tuple[Node, ...], list[Any]] = {}
    for condition, (result, nodes) in paths:
        if len(paths) > 1 and (
            tree.skeleton(result) != tree.skeleton(template)
            or any(_differ(a, b) for a, b in zip(first, nodes))
        ):
            refuse("its branches return different kinds or shapes of result")
        outcomes.setdefault(nodes, []).append(condition)
    # The commonest outcome, usually a rejection, needs no test.
    merged, *others = sorted(outcomes, key=lambda nodes: -len(outcomes[nodes]))
    for nodes in others:
        taken = functools.reduce(functools.partial(apply, OR), outcomes[nodes])
        merged = tuple(where(taken, new, old) for new, old in zip(nodes, merged))
    return template, list(merged)


def _differ(a: Node, b: Node) -> bool:
    return a.shape != b.shape and bool(a.shape and b.shape)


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


def _record_loop(init: Any, record: Callable[[list[Node]], list[Node]]) -> list[Node]:
    nodes = nodes_of(init)
    for _ in range(8):
        try:
            return record(nodes)
        except _Widen as wider:
            nodes = _conform(nodes, wider.types)
    refuse("the shape of a loop's carry keeps changing")


def while_loop(cond: Callable[[Carry], Any], body: Callable[[Carry], Carry], init: Carry) -> Carry:
    """Return ``init`` after applying ``body`` to it for as long as ``cond`` of it holds.

    This is a ``while`` loop that compiles. The carry is a number or an array, or tuples, dicts and
    attrs instances of them, and keeps its structure and shapes.

    >>> while_loop(lambda n: n < 100, lambda n: 2 * n, 1)
    128
    """
    if not tracing():
        while cond(init):
            init = body(init)
        return init

    def step(inputs: list[Node]) -> list[Node]:
        def run() -> tuple[Any, Any]:
            carry = body(with_nodes(init, inputs))
            return carry, Tracer(_truth(cond(carry)))

        (carry, _), outputs = trace_paths(run)
        return [*_carried(init, inputs, carry, outputs[:-1]), outputs[-1]]

    start = _truth(cond(init))
    return with_nodes(init, _record_loop(init, lambda nodes: while_nodes(start, nodes, step)))  # type: ignore[no-any-return]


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
        ys = [None] * count
        for t in reversed(range(count)) if reverse else range(count):
            init, ys[t] = body(init, tree.rebuild(xs, [x[t] for x in tree.leaves(xs)]))
        return init, tree.map_leaves(lambda *rows: np.stack(rows), *ys)

    carried, rows = len(tree.leaves(init)), []

    def step(inputs: list[Node]) -> list[Node]:
        (carry, y), outputs = trace_paths(
            lambda: body(with_nodes(init, inputs), with_nodes(xs, inputs[carried:]))
        )
        rows.append(y)
        return [*_carried(init, inputs[:carried], carry, outputs), *outputs[carried:]]

    results = _record_loop(
        init, lambda nodes: scan_nodes(guard(), nodes, nodes_of(xs), step, count, reverse)
    )
    return with_nodes(init, results), with_nodes(rows[-1], results[carried:])


def _columns(xs: Any) -> Any:
    if isinstance(xs, tuple):
        return tuple(map(_columns, xs))
    if isinstance(xs, dict):
        return {name: _columns(x) for name, x in xs.items()}
    if xs is None or isinstance(xs, Tracer):
        return xs
    return np.stack(xs) if tree.is_traced(xs) else np.asarray(xs)


def select(condition: Any, chosen: Carry, otherwise: Carry) -> Carry:
    """Choose between two trees of one structure, as ``np.where`` does between numbers."""
    if not tree.is_traced(condition):
        return chosen if condition else otherwise
    return tree.map_leaves(functools.partial(np.where, condition), chosen, otherwise)  # type: ignore[no-any-return]


def only_if(condition: Any, compute: Callable[[], Any], otherwise: float) -> Any:
    """Return the number ``compute()`` if ``condition`` holds, and else ``otherwise``.

    Where it does not hold, nothing is raised or called back, and the gradient is unspecified.
    """
    if not tree.is_traced(condition):
        return compute() if condition else np.float64(otherwise)
    scope = current().scope
    outer = scope.guard
    restrict(_truth(condition))
    value = compute()
    scope.guard = outer
    return with_partials(np.where(condition, value, otherwise), (value, 1.0))


def check(ok: Any, fail: Callable[..., Any], *values: Any) -> None:
    """Call ``fail(*values)``, which raises, unless ``ok`` holds."""
    if not tracing():
        if not ok:
            fail(*values)
        return
    failed = apply(NOT, _truth(ok))
    if literal_value(failed) != 0:
        bind_many(FAIL, [failed, current().handle(fail), *map(node_of, values)], None, [])


def tally(name: str, condition: Any = True) -> None:
    """Add one to the session's counter ``name``, if ``condition`` holds. Plain arrays add up."""
    if tracing():
        bind_many(TALLY, [guard(), _truth(condition)], name, [])
    else:
        current_session().counts[name] += int(np.count_nonzero(condition))


def with_partials(value: Any, *pairs: tuple[Any, Any]) -> Any:
    """Return ``value`` with hand-written derivatives, as pairs of an input and the derivative.

    ``value`` is either elementwise in each input, or one number.
    """
    traced = [x for pair in pairs if tree.is_traced(pair[0]) for x in pair]
    if not traced or not math.prod(np.shape(value)):
        return value
    return Tracer(attach(*map(node_of, [value, *traced])))
