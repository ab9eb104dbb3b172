"""Copies of users' functions in which calls that bypass NumPy's protocols can be traced."""

from typing import TypeVar

Code = TypeVar("Code")


def traceable(function: Code) -> Code:
    """Return a function or method as it should be called now: itself, unless tracing."""
    return function
