"""Calls to NumPy, SciPy and the standard library from traced code."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from probkit.engine.dispatch import HANDLERS, dispatch
from probkit.engine.errors import CompileError, ProbkitError
from probkit.engine.trace import refuse, tracing
from probkit.engine.tracer import Tracer, ZeroDimensional, lift
from probkit.engine.tree import is_traced
from probkit.engine.twins.arrays import Data, Written, make_traced
from probkit.engine.twins.state import Twin, origin, side_effect

#: What to call instead of a function or class if an argument is traced, by public name.
#: Names, unlike the objects, need no import.
TRACED: dict[str, Callable[..., Any]] = {}
#: What to call instead whatever the arguments are. It takes the original first.
ALWAYS: dict[str, Callable[..., Any]] = {}
#: What to call instead of a library object's method if an argument is traced, by the public name
#: of a base class. It takes the object, the method's name and the arguments.
METHODS: dict[str, Callable[..., Any]] = {}

#: Functions whose lists of arrays must not be stacked.
_OF_SEQUENCES = {
    np.concatenate, np.stack, np.hstack, np.vstack, np.column_stack, np.select, np.polyval,
    np.linalg.multi_dot, np.reshape, np.broadcast_to, np.piecewise,
}  # fmt: skip
_ADVICE = {
    "integrate": "Use np.trapezoid() on a grid, or take fixed steps with pk.scan()",
    "optimize": "Take a fixed number of Newton steps in a loop",
    "interpolate": "Use np.interp()",
}
_BOXING = {"numpy.where", "numpy.array", "numpy.asarray", "numpy.zeros_like", "numpy.ones_like"}
_RANDOM = ("numpy.random", "random", "_random", "secrets", "uuid")
_WORLDLY = ("time", "posix", "nt", "subprocess", "_thread", "threading", "_warnings")


def instead_of(*names: str, table: dict[str, Any] = TRACED) -> Callable[[Any], Any]:
    """Return a decorator that enters a function in a table of twins."""

    def decorate(function: Any) -> Any:
        table.update(dict.fromkeys(names, function))
        return function

    return decorate


def public_name(thing: Any) -> str:
    """Return a function's or class's name with its package's, as in ``scipy.linalg.solve``."""
    parts = str(getattr(thing, "__module__", "")).split(".")[:2]
    package = [parts[0], *(part for part in parts[1:] if not part.startswith("_"))]
    return ".".join([*package, getattr(thing, "__name__", "")])


def original(value: Any, arrays: bool = False) -> Any:
    """Return a value with the twins in it replaced by what they stand for."""
    kind = type(value)
    if issubclass(kind, Twin):
        return kind._original(value)
    if kind is Written:
        return value.unwrapped()
    if kind is Data and arrays:
        return np.asarray(value)
    if kind is ZeroDimensional and arrays:
        return Tracer(value.node)
    if kind is dict:
        parts: Any = {key: original(item, arrays) for key, item in value.items()}
        return value if all(a is b for a, b in zip(parts.values(), value.values())) else parts
    if kind is tuple or kind is list:
        parts = [original(item, arrays) for item in value]
        return value if all(a is b for a, b in zip(parts, value)) else kind(parts)
    return value


def adopt(result: Any) -> Any:
    """Return what a library has just made, with its arrays ready for traced values."""
    kind = type(result)
    if kind is np.ndarray:
        return result.view(Data)
    return kind(map(adopt, result)) if kind is tuple else result


def refuse_randomness() -> None:
    refuse("it draws random numbers of its own. A step or a proposal should use its rng argument")


def refuse_extension(name: str) -> None:
    """Refuse before the call, because user code often catches whatever such a call raises."""
    refuse(f"{name} is compiled code, which needs true values. Write that step with NumPy")


def call_or_refuse(function: Callable[..., Any], name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Call with traced values. If they or a twin are what fails, user code must not catch that."""
    try:
        return function(*args, **kwargs)
    except CompileError:
        raise
    except (TypeError, AttributeError, ProbkitError) as error:
        refuse(f"{name}() does not compile with these arguments ({error})")


class Call(Twin):
    """A library's function or class."""

    __slots__ = ("_function", "_name")

    def __init__(self, function: Any) -> None:
        self._function, self._name = function, public_name(function)

    def _original(self) -> Any:
        return self._function if isinstance(self._function, type) else self

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        function, name = self._function, self._name
        if tracing() and name in ALWAYS:
            return ALWAYS[name](function, *args, **kwargs)
        if tracing() and (is_traced(args, kwargs) or function is np.piecewise):
            result = self._traced(args, kwargs)
            boxed = name in _BOXING and type(result) is Tracer and not result.shape
            return ZeroDimensional(result.node) if boxed else result
        if tracing() and name.rpartition(".")[0] in _RANDOM:
            refuse_randomness()
        if tracing() and name.rpartition(".")[0] in _WORLDLY:
            refuse(side_effect(f"calls {function.__name__}()"))
        return adopt(function(*original(args), **original(kwargs)))

    def _traced(self, args: Any, kwargs: dict[str, Any]) -> Any:
        function, args, kwargs = self._function, original(args), original(kwargs)
        if self._name in TRACED:
            return call_or_refuse(TRACED[self._name], function.__name__, *args, **kwargs)
        if isinstance(function, np.ufunc) or function in HANDLERS:
            if function not in _OF_SEQUENCES:
                args = [
                    lift(x) if isinstance(x, list | tuple) and is_traced(x) else x for x in args
                ]
            if function is np.fill_diagonal and isinstance(args[0], Data):
                args = [make_traced(args[0]), *args[1:]]
            if not (isinstance(function, np.ufunc) and kwargs):
                return dispatch(function, args, kwargs)
        elif self._name.startswith("scipy."):
            advice = _ADVICE.get(self._name.split(".")[1], "Write it with NumPy's functions")
            refuse(f"{self._name}() does not compile. {advice}")
        elif origin(getattr(function, "__module__", None)) == "user":
            refuse_extension(function.__name__)
        return call_or_refuse(function, function.__name__, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._function, name)
        if name in ("reduce", "accumulate", "outer", "at"):
            return _ufunc_method(value)
        return value

    @property
    def dtype(self) -> Any:
        """What NumPy reads when the twin of ``float`` is given as a dtype."""
        return np.dtype(self._function)

    def __instancecheck__(self, value: Any) -> bool:
        return isinstance(value, self._function)

    def __eq__(self, other: object) -> bool:
        return bool(self._function == (other._function if isinstance(other, Call) else other))

    def __hash__(self) -> int:
        return hash(self._function)

    def __or__(self, other: Any) -> Any:
        return self._function | original(other)

    def __ror__(self, other: Any) -> Any:
        return original(other) | self._function


def _ufunc_method(method: Any) -> Callable[..., Any]:
    def call(first: Any, *args: Any, **kwargs: Any) -> Any:
        if method.__name__ == "at" and isinstance(first, Data) and is_traced(args):
            first = make_traced(first)
        first = lift(first) if isinstance(first, list | tuple) and is_traced(first) else first
        return adopt(method(original(first), *original(args), **original(kwargs)))

    return call
