"""A target that is given by a log-density function."""

from collections.abc import Callable, Mapping
from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.arguments import as_floats
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError, ArgumentTypeError
from probkit.core.prepared import as_log_density
from probkit.core.support import Point, Real, Support, Variables
from probkit.engine import Array


def _as_support(variables: Any) -> Support | None:
    if variables is None or isinstance(variables, Support):
        return variables
    if not isinstance(variables, Mapping):
        raise ArgumentTypeError(
            f'variables must be a support, or a dict such as {{"mu": Real()}}, not {variables!r}.'
        )
    return Variables(variables)


def _as_args(args: Any) -> tuple[Any, ...]:
    if not isinstance(args, tuple | list):
        raise ArgumentTypeError(f"args must be a tuple, as in args=(data,), not {type(args)}.")
    return tuple(args)


@attrs.frozen(eq=False)
class Density(Distribution):
    """A distribution given by its log-density, which need not be normalised.

    Args:
        fn: The log-density of one point: ``fn(x, *args)``, or with named variables
            ``fn(*args, **variables)``. Its variables come first if it takes them first.
        variables: A support, or a dict of them by name. By default the start gives the shape.
        args: Further arguments, such as data.
        flat: Pass named variables as one vector, in their order: ``fn(vector, *args)``.

    >>> import probkit as pk
    >>> target = pk.Density(lambda rate: 2 * np.log(rate) - rate, {"rate": pk.Positive()})
    >>> round(float(pk.sample(target, seed=1).posterior["rate"].mean()))
    3
    """

    fn: Callable[..., Any] = attrs.field()
    variables: Support | None = attrs.field(default=None, converter=_as_support)
    args: tuple[Any, ...] = attrs.field(default=(), converter=_as_args)
    flat: bool = False

    @fn.validator
    def _callable(self, _: Any, fn: Any) -> None:
        if not callable(fn):
            raise ArgumentTypeError(f"A log-density must be a function, not {fn!r}.")

    @property  # type: ignore[misc]
    def support(self) -> Support:
        """The set that holds all the mass."""
        return self.variables or Real()

    def with_start(self, x: Any) -> "Density":
        if self.variables is not None or x is None:
            return self
        if isinstance(x, Mapping) and set(x) != {"x"}:
            shapes = {name: Real(as_floats(v, f"init[{name!r}]").shape) for name, v in x.items()}
            return attrs.evolve(self, variables=shapes)
        shape = as_floats(x["x"] if isinstance(x, Mapping) else x, "init").shape
        return attrs.evolve(self, variables=Real(shape))

    def log_prob(self, x: Point) -> Array:
        return as_log_density(self._call(self.fn, x))

    def _call(self, function: Callable[..., Any], x: Point) -> Any:
        function = engine.traceable(function)
        if not isinstance(self.variables, Variables):
            return function(x, *self.args)
        if self.flat:
            return function(self.variables.pack(x), *self.args)
        return function(*self.args, **x)
