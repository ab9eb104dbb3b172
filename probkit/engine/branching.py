"""Python's ``if`` on a traced value: trace once down each path, then merge the results."""

from __future__ import annotations

import contextlib
import dis
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from probkit.engine.errors import CompileError
from probkit.engine.graph import DATA, LITERAL, Node, literal_value
from probkit.engine.primitives.arithmetic import LESS, LESS_EQUAL, NOT, apply, guard
from probkit.engine.trace import Scope, current, refuse

#: Code with more paths than this runs as Python.
MAX_PATHS = 1024
#: So does code with this many more paths than distinct tests. A guard adds one of each.
MAX_EXTRA_PATHS = 128
#: So does code whose paths times its operations come to more than this.
_MAX_WORK = 4_000_000

TOO_MANY_PATHS = "its branches make too many paths"

_ENGINE = str(Path(__file__).parent)


def decide(condition: Node) -> bool:
    """Return the outcome of a branch on the path being traced."""
    if condition.op is LITERAL:
        return bool(condition.params)
    if condition.op is NOT:
        return not decide(condition.args[0])
    scope = current().scope
    outcome = scope.decisions.get(condition)
    if outcome is None:
        outcome = scope.forced.get(condition)
        if outcome is None:
            if (outcome := _implied(condition, scope.decisions)) is not None:
                return outcome
            outcome = True
            _fork(scope, condition)
        scope.decisions[condition] = outcome
        key = decide, scope.guard, condition, outcome
        if key not in scope.table:
            scope.table[key] = guard(condition if outcome else apply(NOT, condition))
        scope.guard = scope.table[key]
    return outcome


def _threshold(condition: Node) -> tuple[Node, int, tuple[float, bool]] | None:
    """Read a condition as ``sign * x < limit``: a number, and whether it may be met."""
    if condition.op in (LESS, LESS_EQUAL):
        for sign in (1, -1):
            x, other = condition.args[::sign]
            limit = other.params if other.op is DATA else literal_value(other)
            if limit is not None:
                return x, sign, (sign * float(limit), condition.op is LESS_EQUAL)
    return None


def _implied(condition: Node, decisions: dict[Node, bool]) -> bool | None:
    """Return an outcome that follows from testing the same value against another number.

    A loop that compares n data with one parameter then makes n + 1 paths, not 2**n.
    """
    if (new := _threshold(condition)) is None:
        return None
    for earlier, outcome in reversed(decisions.items()):
        old = _threshold(earlier) if new[0] in earlier.args else None
        if old and old[:2] == new[:2] and (new[2] >= old[2] if outcome else new[2] <= old[2]):
            return outcome
    return None


def _fork(scope: Scope, condition: Node) -> None:
    """Put off the path on which a condition is false."""
    scope.pending.append({**scope.decisions, condition: False})
    tests: Any = scope.table.setdefault(_fork, set())  # type: ignore[arg-type]
    tests.add(condition)
    paths = len(scope.pending) + scope.paths
    if paths > min(MAX_PATHS, len(tests) + MAX_EXTRA_PATHS, _MAX_WORK / len(scope.table)):
        refuse(
            f"{TOO_MANY_PATHS}. Use np.where() for if, or move the if into a function of numbers, "
            "and use pk.while_loop() for while"
        )


def throw(error: Exception) -> NoReturn:
    """Raise, on this path only, an error that Python would raise."""
    raise error


def _deliberate(error: Exception) -> bool:
    """Say whether an exception comes from a ``raise`` or ``assert`` outside the engine."""
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    if last is None or isinstance(error, CompileError | TypeError):
        return False
    code = last.tb_frame.f_code
    raised = dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    return raised and (code is throw.__code__ or not code.co_filename.startswith(_ENGINE))


def explore(
    scope: Scope, run: Callable[[], Any], on_raise: Callable[[Exception], None]
) -> list[tuple[Node | None, Any]]:
    """Call ``run`` once for each path. Return the condition and result of those that return."""
    trace, printed = current(), scope.printed
    results = []
    with contextlib.closing(scope.each_path()) as paths:
        for _ in paths:
            scope.printed = printed
            try:
                result = run()
                results.append((scope.guard, result))
                if scope.printed:
                    refuse("it turns a traced value into text. Remove the printing or the f-string")
            except Exception as error:
                last_hope = not (results or scope.pending)
                if trace.refusal is None and (last_hope or not _deliberate(error)):
                    raise
                if trace.refusal is None:
                    on_raise(error)
            if trace.refusal is not None:
                raise trace.refusal
    scope.printed = printed
    return results
