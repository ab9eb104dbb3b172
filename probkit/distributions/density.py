"""A target that is given by a log-density function."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.arguments import as_floats
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError, ArgumentTypeError
from probkit.core.prepared.evaluation import Extras, as_log_density, split_extras
from probkit.core.support import Point, Real, Support, Variables
from probkit.distributions.conditionals import FullConditional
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


def _as_conditionals(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping | None):
        raise ArgumentTypeError(
            f"conditionals must be a dict from variable names to functions, not {value!r}."
        )
    return dict(value or {})


def _signature(function: Callable[..., Any]) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except (TypeError, ValueError):  # some compiled functions have none
        return None


def _positions(function: Any, names: Mapping[str, Any], count: int) -> tuple[str | int, ...]:
    """Say what goes in each positional parameter: a variable's name, or an index into ``args``."""
    signature, unused = _signature(function), list(range(count))
    order: list[str | int] = []
    for p in signature.parameters.values() if signature else ():
        if not unused or p.kind not in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD):
            break
        order.append(p.name if p.name in names else unused.pop(0))
    return *order, *unused


@attrs.frozen(eq=False)
class Density(Distribution):
    """A distribution given by its log-density, which need not be normalised.

    Args:
        fn: The log-density of one point: ``fn(x, *args)``. Named variables go to the parameters
            of their names, and ``args`` fill the others in order. It may return
            ``lp, {"name": value}``, and those values are recorded with the draws.
        variables: A support, or a dict of them by name. By default the start gives the shape.
        args: Further arguments, such as data.
        flat: Pass named variables as one vector, in their order: ``fn(vector, *args)``.
        grad: The gradient of ``fn``, which takes the same arguments. For named variables it
            returns a dict, a tuple or one vector. It is checked against finite differences.
        conditionals: For Gibbs sampling, a dict from a variable's name to its distribution given
            the others, as a function whose parameters name them.
        vectorized: ``fn`` and ``grad`` take and return a leading axis of many points.

    >>> import probkit as pk
    >>> target = pk.Density(lambda rate: 2 * np.log(rate) - rate, {"rate": pk.Positive()})
    >>> round(float(pk.sample(target, seed=1).posterior["rate"].mean()))
    3
    """

    fn: Callable[..., Any] = attrs.field()
    variables: Support | None = attrs.field(default=None, converter=_as_support)
    args: tuple[Any, ...] = attrs.field(default=(), converter=_as_args)
    flat: bool = False
    grad: Callable[..., Any] | None = None
    conditionals: Mapping[str, Any] = attrs.field(default=None, converter=_as_conditionals)
    vectorized: bool = False  # type: ignore[misc]
    _conditionals: dict[str, FullConditional] = attrs.field(init=False, repr=False)
    #: Where ``fn`` and ``grad`` take their arguments, if the variables are passed by name.
    _orders: list[tuple[str | int, ...]] = attrs.field(init=False, repr=False)

    def __attrs_post_init__(self) -> None:
        if not callable(self.fn):
            raise ArgumentTypeError(f"A log-density must be a function, not {self.fn!r}.")
        if not (self.grad is None or callable(self.grad)):
            raise ArgumentTypeError(f"grad must be a function, not {self.grad!r}.")
        names = self.variables.parts if isinstance(self.variables, Variables) else {}
        if self.variables is not None and (unknown := set(self.conditionals) - set(names)):
            raise ArgumentError(
                f"conditionals has {sorted(unknown)}, but the named variables are {list(names)}."
            )
        bound = {n: FullConditional(n, f, names) for n, f in self.conditionals.items() if names}
        functions = (self.fn, self.grad) if names and not self.flat else ()
        object.__setattr__(self, "_conditionals", bound)
        object.__setattr__(
            self,
            "_orders",
            [_positions(f, names, len(self.args)) for f in functions if f is not None],
        )

    @property  # type: ignore[misc]
    def support(self) -> Support:
        """The set that holds all the mass."""
        return self.variables or Real()

    def provides(self, capability: str) -> bool:
        if capability == "conditional" and type(self).conditional is Density.conditional:
            return bool(self.conditionals)
        if capability in ("log_prob_and_extras", "log_prob_gradient"):
            own = type(self).log_prob is Density.log_prob
            return own and (capability == "log_prob_and_extras" or self.grad is not None)
        return super().provides(capability)

    def has_conditional(self, name: str) -> bool:
        """Say whether :meth:`conditional` knows the variable called ``name``."""
        return name in self.conditionals

    def conditional(self, block: Any, x: Point) -> Distribution:
        if block not in self._conditionals:
            raise ArgumentError(
                f"This Density has conditionals for {list(self._conditionals)}, not for {block!r}."
            )
        return self._conditionals[block](x)

    def with_start(self, x: Any) -> "Density":
        if self.variables is None and (x is not None or self.conditionals):
            return attrs.evolve(self, variables=_support_of(x)).with_start(x)
        for which, function in enumerate((self.fn, self.grad)):
            if self._orders and function is not None and (signature := _signature(function)):
                args, keywords = self._by_name(which, self.support.variables)
                try:
                    signature.bind(*args, **keywords)
                except TypeError as error:
                    raise ArgumentTypeError(
                        f"A function with the parameters {signature} cannot take the variables "
                        f"{list(self.support.variables)} and {len(self.args)} args: {error}. If it "
                        "takes the variables as one vector, pass flat=True to Density."
                    ) from None
        return self

    def log_prob(self, x: Point) -> Array:
        return self.log_prob_and_extras(x)[0]

    def log_prob_and_extras(self, x: Point) -> tuple[Array, Extras | None]:
        """Return the log-density, and the named values that ``fn`` returns with it."""
        if not self.vectorized:
            result = self._call(0, x)
            if isinstance(result, float):
                return result, None
            value, extras = split_extras(result)
            return as_log_density(value), extras
        count = self._count(x)
        value, extras = split_extras(self._call(0, x if count else _as_batch(x)))
        values = _column(value, count or 1, "log-density")
        if values.size != (count or 1):
            raise ArgumentError(
                f"A vectorized log-density must return one number for each of its {count or 1} "
                f"points, not an array of shape {values.shape}."
            )
        extras = {n: _column(v, count or 1, repr(n)) for n, v in (extras or {}).items()}
        if count:
            return values.reshape(count), extras
        return values.reshape(())[()], {name: column[0] for name, column in extras.items()}

    def calls(self, points: Point) -> tuple[Callable[[Any], Any], Iterable[Any]]:
        """Return a function and an argument for each point: the cheapest way to call ``fn``."""
        fn, args = self.fn, self.args
        if self._orders:
            names = list(points)

            def by_name(values: tuple[Any, ...]) -> Any:
                positional, keywords = self._by_name(0, dict(zip(names, values)))
                return fn(*positional, **keywords)

            return by_name, zip(*points.values())
        return (lambda x: fn(x, *args)) if args else fn, self._vector(points, many=True)

    def log_prob_gradient(self, x: Point) -> Array:
        """Return what ``grad`` gives, laid out as a packed point is."""
        count = self._count(x) if self.vectorized else 0
        result = self._call(1, _as_batch(x) if self.vectorized and not count else x)
        lead, parts = ((count,) if count else ()), self.support.variables
        if isinstance(result, Mapping):
            zeros = {n: np.zeros((*lead, p.size)) for n, p in parts.items() if p.discrete}
            if set(result) | set(zeros) != set(parts):
                raise ArgumentError(f"grad returned {list(result)}, but needs {list(parts)}.")
            result = [{**zeros, **result}[name] for name in parts]
        pieces = result if isinstance(result, list | tuple) and self._orders else [result]
        pieces = [as_floats(piece, "The result of grad") for piece in pieces]
        size = sum(np.size(piece) for piece in pieces)
        if size != (count or 1) * self.support.size:
            raise ArgumentError(
                f"grad must return {(count or 1) * self.support.size} numbers, one for each that "
                f"it is given, not {size}."
            )
        return np.concatenate([np.reshape(piece, (*lead, -1)) for piece in pieces], axis=-1)

    def _count(self, x: Point) -> int:
        """Return how many points ``x`` holds along a leading axis, or 0 if it has none."""
        name, part = next(iter(self.support.variables.items()))
        first = self.support.named(x)[name]
        return len(first) if np.ndim(first) > len(part.shape) else 0

    def _call(self, which: int, x: Point) -> Any:
        function = engine.traceable(self.grad if which else self.fn)
        if self._orders:
            args, keywords = self._by_name(which, x)
            return function(*args, **keywords)  # type: ignore[misc]
        return function(self._vector(x, self.vectorized), *self.args)  # type: ignore[misc]

    def _vector(self, x: Point, many: bool) -> Array:
        if not isinstance(self.variables, Variables):
            return x
        lead = (self._count(x),) if many else ()
        columns = [x[name] for name in self.variables.parts]
        return np.concatenate([np.reshape(c, (*lead, -1)) for c in columns], axis=-1) * 1.0

    def _by_name(self, which: int, x: Point) -> tuple[list[Any], dict[str, Any]]:
        order = self._orders[which]
        if not order:
            return [], x
        args = [x[key] if isinstance(key, str) else self.args[key] for key in order]
        return args, {name: x[name] for name in x if name not in order}


def _support_of(start: Any) -> Any:
    if start is None:
        raise ArgumentError("A Density with conditionals needs variables, or a dict as init.")
    if isinstance(start, Mapping) and set(start) != {"x"}:
        return {name: Real(as_floats(v, f"init[{name!r}]").shape) for name, v in start.items()}
    return Real(as_floats(start["x"] if isinstance(start, Mapping) else start, "init").shape)


def _as_batch(x: Point) -> Point:
    if isinstance(x, Mapping):
        return {name: _as_batch(value) for name, value in x.items()}
    return np.reshape(x, (1, *np.shape(x)))


def _column(value: Any, count: int, name: str) -> Array:
    array = as_floats(value, f"A vectorized function's {name}")
    if count == 1 and not array.ndim:
        return np.reshape(array, 1)
    if array.shape[:1] != (count,):
        raise ArgumentError(
            f"A vectorized function must return its {name} with a row for each of its {count} "
            f"points, not with shape {array.shape}. Sum over the last axis only."
        )
    return array
