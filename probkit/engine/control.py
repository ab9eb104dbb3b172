"""Choices, checks and counters that work alike on plain and on traced values."""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from probkit.engine import tree
from probkit.engine.branching import explore
from probkit.engine.graph import Node, literal_value
from probkit.engine.primitives.arithmetic import (
    NOT,
    OR,
    apply,
    cast,
    guard,
    restrict,
    where,
)
from probkit.engine.primitives.effects import FAIL, TALLY
from probkit.engine.primitives.functions import attach
from probkit.engine.primitives.results import bind_many
from probkit.engine.primitives.views import reshape
from probkit.engine.session import current_session
from probkit.engine.trace import current, refuse, tracing
from probkit.engine.tracer import Tracer, node_of, nodes_of, with_nodes

Carry = TypeVar("Carry")


def truth(value: Any) -> Node:
    """Return a number, or an array of one, as a condition."""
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


def joined(function: Callable[..., Carry], *args: Any) -> Carry:
    """Trace a call, and join its paths, so that what follows it is traced once for all lanes."""

    def run() -> Any:  # a path may write to its arguments
        return function(*tree.map_leaves(copy.copy, args))

    return with_nodes(*trace_paths(run))  # type: ignore[no-any-return]


def _differ(a: Node, b: Node) -> bool:
    return a.shape != b.shape and bool(a.shape and b.shape)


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
    outer, decided = scope.guard, len(scope.decisions)
    restrict(truth(condition))
    value = compute()
    scope.guard = outer
    for test, outcome in [*scope.decisions.items()][decided:]:  # the path lasts beyond this call
        restrict(test if outcome else apply(NOT, test))
    return with_partials(np.where(condition, value, otherwise), (value, 1.0))


def check(ok: Any, fail: Callable[..., Any], *values: Any) -> None:
    """Call ``fail(*values)``, which raises, unless ``ok`` holds."""
    if not tracing():
        if not ok:
            fail(*values)
        return
    failed = apply(NOT, truth(ok))
    if literal_value(failed) != 0:
        bind_many(FAIL, [failed, current().handle(fail), *map(node_of, values)], None, [])


def tally(name: str, condition: Any = True) -> None:
    """Add one to the session's counter ``name``, if ``condition`` holds. Plain arrays add up."""
    if tracing():
        bind_many(TALLY, [guard(), truth(condition)], name, [])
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
