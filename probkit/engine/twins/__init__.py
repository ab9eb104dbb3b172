"""Copies of users' functions in which calls that bypass NumPy's protocols can be traced.

A copy has the same code, but its globals, closure, defaults, ``self`` and arguments are twins:
``math.log`` takes a traced value, an array takes a traced index, a helper is such a copy too.
No module and no object of the user's is changed, and a twin refuses what would change one.
"""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any, TypeVar

from probkit.engine.errors import CompileError
from probkit.engine.trace import tracing
from probkit.engine.tree import is_traced
from probkit.engine.twins import python, scientific
from probkit.engine.twins.library import METHODS, original
from probkit.engine.twins.objects import make
from probkit.engine.twins.state import TWINS, Twin, Twins, origin, twin

__all__ = ["METHODS", "Twin", "python", "scientific", "traceable", "twinning"]

Code = TypeVar("Code")


@contextlib.contextmanager
def twinning(merges: bool) -> Iterator[None]:
    """Enclose one tracing. Refuse it if a copy has assigned to a global or a closure's variable."""
    twins = Twins(make, merges)
    token = TWINS.set(twins)
    try:
        yield
        for audit in twins.audits:
            if reason := audit():
                raise CompileError(reason)
    finally:
        TWINS.reset(token)
        twins.made.clear()
        twins.audits.clear()


def _argument(value: Any) -> Any:
    """Return an argument's twin, unless it holds traced values and so belongs to this call."""
    twins = TWINS.get()
    return value if twins and id(value) not in twins.made and is_traced(value) else twin(value)


def _is_ours(function: Any) -> bool:
    while isinstance(function, functools.partial):
        function = function.func
    names = getattr(function, "__globals__", None)
    return (
        origin(type(function).__module__ if names is None else names.get("__name__")) == "probkit"
    )


def traceable(function: Code) -> Code:
    """Return a function or method as it should be called now: itself, unless tracing."""
    if not tracing() or _is_ours(function):
        return function

    def call(*args: Any, **kwargs: Any) -> Any:
        keywords = {name: _argument(value) for name, value in kwargs.items()}
        return original(twin(function)(*map(_argument, args), **keywords), arrays=True)

    return call  # type: ignore[return-value]
