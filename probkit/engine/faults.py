"""Errors that Python raises for some values: a math domain error, a singular matrix."""

from __future__ import annotations

import dis
import functools
import itertools
import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from types import CodeType, FrameType
from typing import Any

from probkit.engine.branching import throw
from probkit.engine.graph import Node, literal_value
from probkit.engine.primitives.arithmetic import NOT, apply, guard
from probkit.engine.primitives.effects import Fail
from probkit.engine.primitives.results import bind_many
from probkit.engine.trace import current
from probkit.engine.tracer import node_of

#: The conditions under which the function being traced raises, outside its loops.
FAULTS: ContextVar[dict[Node, Exception]] = ContextVar("faults")


class _Fault(Fail):
    """A check that is dropped from gradients, where the value is NaN or infinite instead.

    A gradient sampler's trajectories reach absurd points, which it must be able to reject.
    """

    def rebuild(self, node: Node, args: Sequence[Node]) -> list[Node] | None:
        trace = current()
        return [] if trace.rewriting and not trace.final else None


FAULT = _Fault("fault")


@functools.lru_cache(1024)
def _catches(code: CodeType) -> bool:
    """Say whether code has an ``except`` clause, or names ``contextlib.suppress``."""
    if not code.co_exceptiontable:
        return False
    steps = itertools.pairwise(step.opname for step in dis.get_instructions(code))
    return "suppress" in code.co_names or any(
        name == "PUSH_EXC_INFO" and following != "WITH_EXCEPT_START" for name, following in steps
    )


def may_be_caught(named: str = "") -> bool:
    """Say whether users' code around this call catches errors, and names this one if given."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_name != "trace_alone":
        code, module = frame.f_code, frame.f_globals.get("__name__", "")
        if (
            named in ("", *code.co_names)
            and module.partition(".")[0] != "probkit"
            and _catches(code)
        ):
            return True
        frame = frame.f_back
    return False


def fault(condition: Node, fail: Callable[..., Any], *values: Node) -> None:
    """Record that compiled code calls ``fail(*values)``, which raises, if a condition holds."""
    bind_many(FAULT, [condition, current().handle(fail), *values], None, [])


def fail_unless(ok: Any, error: Exception) -> None:
    """Raise ``error`` for the values at which the traced scalar ``ok`` is false.

    Only inside a ``try`` does that cost another path.
    """
    trace, failed = current(), apply(NOT, node_of(ok))
    if literal_value(failed) == 0:
        return
    if may_be_caught():
        if not ok:
            throw(error)
    elif trace.scope is trace.root:
        FAULTS.get().setdefault(guard(failed), error)
    else:
        fault(failed, functools.partial(throw, error))
