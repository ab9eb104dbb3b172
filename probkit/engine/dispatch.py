"""Finding the traced version of one of NumPy's functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from probkit.engine.trace import refuse
from probkit.engine.tree import Symbolic

if TYPE_CHECKING:
    from probkit.engine.tracer import Tracer

#: The traced version of each supported function or ufunc, filled in by ``numpy_api``.
HANDLERS: dict[Any, Callable[..., Any]] = {}


def implements(*functions: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Return a decorator that makes a function the traced version of others."""

    def decorate(handler: Callable[..., Any]) -> Callable[..., Any]:
        HANDLERS.update(dict.fromkeys(functions, handler))
        return handler

    return decorate


class Wrapper(Symbolic):
    """A traced array with rules of its own, which take precedence over a plain tracer's."""

    __slots__ = ()

    def unwrapped(self) -> Tracer:
        """Return it as a plain tracer, or refuse."""
        raise NotImplementedError


def is_series(value: Any) -> bool:
    """Say whether a value is a pandas column, without importing pandas."""
    return getattr(value, "__pandas_priority__", None) == 3000


def dispatch(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Call the traced version of one of NumPy's functions, or refuse."""
    for arg in (*args, *kwargs.values()):
        if isinstance(arg, Wrapper) or is_series(arg):
            return HANDLERS[Wrapper](function, args, kwargs)
    return dispatch_unwrapped(function, args, kwargs)


def dispatch_unwrapped(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Like :func:`dispatch`, but treat wrappers and columns as plain arrays."""
    handler = HANDLERS.get(function)
    if handler is None and isinstance(function, np.ufunc):
        handler, args = HANDLERS[np.ufunc], (function, *args)
    if handler is None:
        refuse(f"{function.__name__}() does not compile. Write it with simpler functions")
    try:
        return handler(*args, **kwargs)
    except (TypeError, AttributeError) as error:  # the handler lacks an option; none may catch this
        refuse(f"{function.__name__}() does not compile with these arguments ({error})")


def array_ufunc(self: Any, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
    """NumPy's protocol for ufuncs, on behalf of any traced array."""
    if method != "__call__":
        return dispatch(getattr(np.ufunc, method), (ufunc, *args), kwargs)
    (out,), where = kwargs.pop("out", (None,)), kwargs.pop("where", None)
    result = dispatch(ufunc, args, kwargs)
    if out is None and where is None:
        return result
    if not hasattr(out, "assign"):
        refuse("a traced value is written into a plain array. Write a = a + b for a += b")
    if result.dtype.kind == "f" and out.dtype.kind != "f":
        raise TypeError(f"cannot write the floats from {ufunc.__name__} into {out.dtype}")
    out.assign(result if where is None else np.where(where, result, out))
    return out


def array_function(self: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    """NumPy's protocol for other functions, on behalf of any traced array."""
    return dispatch(function, args, kwargs)
