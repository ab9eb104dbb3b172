"""Python's ``if`` on a traced value: trace once down each path, then merge the results."""

from __future__ import annotations

import dis
from collections.abc import Callable
from pathlib import Path
from typing import Any

from probkit.engine.errors import CompileError
from probkit.engine.graph import Node, literal_value
from probkit.engine.primitives.arithmetic import NOT, apply, restrict
from probkit.engine.trace import Scope, current, refuse

#: Code with more paths than this runs as Python.
MAX_PATHS = 512

_ENGINE = str(Path(__file__).parent)


def decide(condition: Node) -> bool:
    """Return the outcome of a branch on the path being traced."""
    known = literal_value(condition)
    if known is not None:
        return bool(known)
    scope = current().scope
    if condition not in scope.decisions:
        outcome = scope.forced.get(condition)
        if outcome is None:
            outcome = True
            scope.pending.append({**scope.decisions, condition: False})
            if len(scope.pending) + scope.paths > MAX_PATHS:
                refuse(
                    f"its branches make more than {MAX_PATHS} paths. Use np.where() for if, "
                    "and while_loop() for while"
                )
        scope.decisions[condition] = outcome
        restrict(condition if outcome else apply(NOT, condition))
    return scope.decisions[condition]


def _deliberate(error: Exception) -> bool:
    """Say whether an exception comes from a ``raise`` or ``assert`` outside the engine."""
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    if last is None or isinstance(error, CompileError | TypeError):
        return False
    code = last.tb_frame.f_code
    raised = dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    return raised and not code.co_filename.startswith(_ENGINE)


def explore(
    scope: Scope, run: Callable[[], Any], on_raise: Callable[[Exception], None]
) -> list[tuple[Node | None, Any]]:
    """Call ``run`` once for each path. Return the condition and result of those that return."""
    trace = current()
    results = []
    scope.pending.append({})
    while scope.pending:
        scope.start_path(scope.pending.pop())
        try:
            result = run()
            results.append((scope.guard, result))
            if scope.printed:
                refuse("it prints or formats a traced value")
        except Exception as error:
            last_hope = not (results or scope.pending)
            if trace.refusal is None and (last_hope or not _deliberate(error)):
                raise
            if trace.refusal is None:
                on_raise(error)
        if trace.refusal is not None:
            raise trace.refusal
    scope.guard = None
    return results
