"""What one tracing knows about the twins that it has made."""

from __future__ import annotations

import functools
import sys
import types
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np

from probkit.engine.trace import tracing
from probkit.engine.tree import Symbolic

_ATOMS = frozenset({bool, int, float, str, type(None), np.float64, np.int64, slice, range})
_LIBRARIES = frozenset(
    {*sys.stdlib_module_names, "attr", "attrs", "numpy", "pandas", "scipy", "xarray"}
)


@functools.lru_cache(4096)
def origin(module: Any) -> str:
    """Say whether a module, given by name, is "probkit", a "library" or the "user"'s."""
    package = str(module).partition(".")[0]
    return "probkit" if package == "probkit" else "library" if package in _LIBRARIES else "user"


def is_users(function: Any) -> bool:
    """Say whether something is a Python function of the user's, or of a package that they use."""
    return type(function) is types.FunctionType and (
        origin(function.__globals__.get("__name__")) == "user"
    )


class Twin:
    """The base of what stands in for an object of the user's or a library's while tracing."""

    __slots__ = ()

    def _original(self) -> Any:
        raise NotImplementedError


class Twins:
    """The twins of one tracing."""

    def __init__(self, make: Callable[[Any, Twins], Any], merges: bool) -> None:
        self.make = make
        #: Whether each helper's paths are joined where it returns.
        self.merges = merges
        #: Each original and its twin, by the original's id.
        self.made: dict[int, tuple[Any, Any]] = {}
        #: The twin of each module's globals, by their id.
        self.globals: dict[int, dict[str, Any]] = {}
        #: The arrays that traced code holds, by id.
        self.arrays: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        #: Each says, once tracing is over, why the code cannot be compiled, if it cannot.
        self.audits: list[Callable[[], str | None]] = []


TWINS: ContextVar[Twins | None] = ContextVar("twins", default=None)


def twin(value: Any) -> Any:
    """Return what traced code sees in place of a value that outlives the call."""
    if type(value) in _ATOMS or (twins := TWINS.get()) is None:
        return value
    if id(value) not in twins.made:
        if issubclass(type(value), (Symbolic, Twin)) or id(value) in twins.arrays or not tracing():
            return value
        twins.made[id(value)] = value, twins.make(value, twins)
    return twins.made[id(value)][1]


def side_effect(what: str) -> str:
    """Return the reason why code that does something lasting does not compile."""
    return f"it {what}, which compiled code would do only once. Remove that, or keep it local"
