"""What one tracing knows about the twins that it has made."""

from __future__ import annotations

import functools
import sys
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

_LIBRARIES = frozenset(
    {*sys.stdlib_module_names, "attr", "attrs", "numpy", "pandas", "scipy", "xarray"}
)


@functools.lru_cache(4096)
def origin(module: Any) -> str:
    """Say whether a module, given by name, is "probkit", a "library" or the "user"'s."""
    package = str(module).partition(".")[0]
    return "probkit" if package == "probkit" else "library" if package in _LIBRARIES else "user"


class Twin:
    """The base of what stands in for an object of the user's or a library's while tracing."""

    __slots__ = ()

    def _original(self) -> Any:
        raise NotImplementedError


class Twins:
    """The twins of one tracing."""

    def __init__(self) -> None:
        #: Each original and its twin, by the original's id.
        self.made: dict[int, tuple[Any, Any]] = {}
        #: The arrays that traced code holds, by id.
        self.arrays: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        #: Each says, once tracing is over, why the code cannot be compiled, if it cannot.
        self.audits: list[Callable[[], str | None]] = []


TWINS: ContextVar[Twins | None] = ContextVar("twins", default=None)


def side_effect(what: str) -> str:
    """Return the reason why code that does something lasting does not compile."""
    return f"it {what}, which compiled code would do only once. Remove that, or keep it local"
