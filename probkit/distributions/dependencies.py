"""Functions whose parameter names say which variables they depend on."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import attrs

from probkit.core.errors import ArgumentTypeError
from probkit.engine import traceable


@attrs.frozen(eq=False)
class Dependent:
    """A function that is called with the values that its parameters name."""

    function: Callable[..., Any]
    #: The names that it must be given, and those that have defaults.
    required: tuple[str, ...]
    optional: tuple[str, ...]
    #: Whether it takes ``**others``.
    takes_rest: bool

    @classmethod
    def of(cls, function: Callable[..., Any], owner: str) -> "Dependent":
        parameters = inspect.signature(function).parameters.values()
        if any(p.kind in (p.POSITIONAL_ONLY, p.VAR_POSITIONAL) for p in parameters):
            raise ArgumentTypeError(f"The function for {owner!r} must take its arguments by name.")
        named = [p for p in parameters if p.kind is not p.VAR_KEYWORD]
        required = tuple(p.name for p in named if p.default is p.empty)
        optional = tuple(p.name for p in named if p.default is not p.empty)
        return cls(function, required, optional, len(named) < len(parameters))

    def __call__(self, values: Mapping[str, Any]) -> Any:
        names = values if self.takes_rest else (*self.required, *self.optional)
        return traceable(self.function)(**{name: values[name] for name in names if name in values})
