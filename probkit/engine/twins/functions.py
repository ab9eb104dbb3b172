"""Copies of users' functions, whose globals, closures and defaults are twins."""

from __future__ import annotations

import builtins
import dis
import functools
import types
from typing import Any

import numpy as np

from probkit.engine.twins.merging import merging
from probkit.engine.twins.proxies import is_proxy, is_read_only
from probkit.engine.twins.state import Twins, side_effect, twin

_EMPTY = types.CellType()


class Globals(dict[str, Any]):
    """A module's globals as twins. It holds only what the traced code has assigned."""

    def __init__(self, real: dict[str, Any]) -> None:
        super().__init__(__name__=real.get("__name__") or "")
        self["__builtins__"] = {**vars(builtins), "__import__": self._import}
        self._real = real

    def __missing__(self, name: str) -> Any:
        value = self._real[name] if name in self._real else vars(builtins)[name]
        return twin(value) if name.isidentifier() else value  # else a tool has put it in the code

    def _import(self, name: str, _: Any = None, *args: Any, **kwargs: Any) -> Any:
        return twin(__import__(name, self._real, *args, **kwargs))


def _constant(value: Any) -> bool:
    """Say whether a function cannot change an argument."""
    if isinstance(value, tuple) and not is_proxy(value):
        return all(map(_constant, value))
    if isinstance(value, np.ndarray):
        return not hasattr(value, "unwrapped") and not value.flags.writeable
    return isinstance(value, int | float | str | np.generic | None) or is_read_only(value)


def copy_function(function: types.FunctionType, twins: Twins) -> Any:
    """Return a function with the same code, which sees twins."""
    real, code = function.__globals__, function.__code__
    if id(real) not in twins.globals:
        twins.globals[id(real)] = Globals(real)
    names, cells = twins.globals[id(real)], tuple(types.CellType() for _ in code.co_freevars)
    copy = types.FunctionType(code, names, function.__name__, None, cells)
    result = merging(copy, _constant) if twins.merges else copy
    twins.made[id(function)] = function, result  # first, since a function may refer to itself
    copy.__defaults__ = tuple(map(twin, function.__defaults__ or ()))
    copy.__kwdefaults__ = {k: twin(v) for k, v in (function.__kwdefaults__ or {}).items()}
    vars(copy).update({name: twin(item) for name, item in vars(function).items()})
    for name, cell, source in zip(code.co_freevars, cells, function.__closure__ or ()):
        if source != _EMPTY:
            held = source.cell_contents
            cell.cell_contents = held if name == "__class__" else twin(held)

    def state() -> dict[str, Any]:
        filled = {n: c.cell_contents for n, c in zip(code.co_freevars, cells) if c != _EMPTY}
        return {**vars(copy), **filled}

    before = state()

    def audit() -> str | None:
        if line := _identity_test(code):
            return (
                f"{code.co_filename}, line {line}, in {code.co_name}: 'is' does not see compiled "
                "values. Test the condition itself, or the statistic 'accepted'"
            )
        changed = {name for name, item in state().items() if before.get(name, before) is not item}
        assigned = {name for name in names if not name.startswith("__")}
        if assigned and (reason := _assignment(code, assigned, "STORE_GLOBAL")):
            return reason
        if not changed:
            return None
        reason = _assignment(code, changed, "STORE_DEREF", "STORE_ATTR")
        return reason or side_effect(f"assigns to {min(changed)!r} of {function.__name__}")

    twins.audits.append(audit)
    return result


@functools.lru_cache(1024)
def _identity_test(code: types.CodeType) -> int | None:
    """Find a line like ``new is state`` or ``accepted is True``, in code that makes moves."""
    accepts = {"metropolis_accept", "step"} & {*code.co_names}
    steps = [*dis.get_instructions(code)] if accepts or "rng" in code.co_varnames else []
    for left, right, step in zip(steps, steps[1:], steps[2:]):
        local = right.opname.startswith(("LOAD_FAST", "LOAD_DEREF")) or right.argval == "x"
        truth = type(right.argval) is bool and left.opname not in ("LOAD_ATTR", "LOAD_GLOBAL")
        if step.opname == "IS_OP" and (truth or (local and accepts)):
            return step.positions and step.positions.lineno
    return None


def _assignment(code: types.CodeType, names: set[str], *stores: str) -> str | None:
    """Find the line at which code, or code inside it, assigns to one of some names."""
    for step in dis.get_instructions(code):
        if step.opname in stores and step.argval in names:
            line = step.positions and step.positions.lineno
            place = f"{code.co_filename}, line {line}, in {code.co_name}"
            return f"{place}: {side_effect(f'assigns to {step.argval!r}')}"
    inner = (c for c in code.co_consts if isinstance(c, types.CodeType))
    return next(filter(None, (_assignment(c, names, *stores) for c in inner)), None)
