"""A target that is known only through its full conditionals."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from probkit.core.arguments import as_floats
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError, ArgumentTypeError
from probkit.core.support import Point, Real, Variables, check_names
from probkit.distributions.convert import as_distribution
from probkit.distributions.dependencies import Dependent
from probkit.distributions.supports import Integer
from probkit.engine import Rng


class FullConditional:
    """One variable's distribution as a function of the others, which its parameters name."""

    def __init__(self, name: str, function: Any, variables: Mapping[str, Any]) -> None:
        self._name = name
        if isinstance(function, Distribution) or hasattr(function, "rvs") or not callable(function):
            fixed = as_distribution(function, f"The conditional of {name!r}, if not a function,")
            function = lambda: fixed  # noqa: E731
        self._function = Dependent.of(function, name)
        for parameter in self._function.required:
            if parameter == name or parameter not in variables:
                others = [other for other in variables if other != name]
                raise ArgumentError(
                    f"The conditional of {name!r} takes {parameter!r}, but can depend only on "
                    f"the other variables, {others}."
                )

    def __call__(self, x: Point) -> Distribution:
        result = self._function({name: x[name] for name in x if name != self._name})
        return as_distribution(result, f"What the conditional of {self._name!r} returns")


class Conditionals(Distribution):
    """A joint distribution given by each variable's distribution given all the others.

    Each keyword is a variable. Its function's parameters name the variables that it depends on,
    and it returns a distribution. Shapes come from ``init``, or from the conditionals themselves.

    >>> import probkit as pk
    >>> target = pk.Conditionals(
    ...     a=lambda b: pk.Normal(0.6 * b, 0.8), b=lambda a: pk.Normal(0.6 * a, 0.8)
    ... )
    >>> pk.Gibbs().sample(target, seed=1).posterior["a"].shape
    (16, 1000)
    """

    def __init__(self, /, **conditionals: Callable[..., Any] | Any) -> None:
        check_names(conditionals)
        self._conditionals = {
            n: FullConditional(n, f, conditionals) for n, f in conditionals.items()
        }
        self._start: dict[str, Any] = {}
        self.support = Variables(dict.fromkeys(conditionals, Real()))

    def __repr__(self) -> str:
        return f"Conditionals({', '.join(self._conditionals)})"

    def conditional(self, block: Any, x: Point) -> Distribution:
        return self._conditionals[block](x)

    def with_start(self, x: Any) -> "Conditionals":
        start = self._find_start() if x is None else self._given_start(x)
        supports = {name: self.conditional(name, start).support for name in self._conditionals}
        for name, support in supports.items():
            if np.size(start[name]) not in (1, support.size):
                raise ArgumentError(
                    f"{name!r} starts with shape {np.shape(start[name])}, but its conditional has "
                    f"shape {support.shape}. Give the distribution shape=, or array parameters."
                )
        result = copy.copy(self)
        result._start = start
        # Any bounds may move with the other variables, so only the shapes and types are kept.
        result.support = Variables(
            {
                n: Integer(None, None, s.shape) if s.discrete else Real(s.shape)
                for n, s in supports.items()
            }
        )
        return result

    def start(self, rng: Rng) -> Point | None:
        return self._start or None

    def _given_start(self, x: Any) -> dict[str, Any]:
        names = list(self._conditionals)
        if not hasattr(x, "keys") and np.shape(x) in ((), (len(names),)):
            x = dict(zip(names, np.broadcast_to(x, len(names))))
        if not hasattr(x, "keys") or set(x.keys()) != set(names):
            raise ArgumentError(f"init must be a dict with the variables {names}, not {x!r}.")
        start = {name: as_floats(x[name], f"init[{name!r}]") for name in names}
        # A variable that is used as an index must arrive as an integer.
        whole = {name: np.asarray(x[name]).dtype.kind in "iub" for name in names}
        return {name: v.astype(np.int64) if whole[name] else v for name, v in start.items()}

    def _find_start(self) -> dict[str, Any]:
        """Sweep from a guess. A conditional that fails on the guess may work on real draws."""
        rng, failure = np.random.default_rng(0), None
        x: dict[str, Any] = dict.fromkeys(self._conditionals, np.float64(0.5))
        for sweep in range(len(x) + 1):
            failure = None
            for name in x:
                try:
                    x[name] = self.conditional(name, x).sample(rng)
                except ArgumentTypeError:
                    raise
                except (ValueError, TypeError, IndexError) as error:
                    failure = error
            if sweep and failure is None:
                return x
        raise ArgumentError(
            f"No start could be found for these conditionals ({failure}). Give init."
        ) from failure
