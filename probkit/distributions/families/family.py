"""The base class of the built-in distributions."""

from abc import abstractmethod
from collections.abc import Iterable
from functools import cache, partial
from types import FunctionType
from typing import Any, ClassVar

import attrs
import numpy as np

from probkit import engine
from probkit.core.arguments import as_count, as_floats, as_shape
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError, ArgumentTypeError, ParameterError
from probkit.core.support import Real, Support
from probkit.distributions.families.parameters import Domain, Requirement
from probkit.distributions.maths.arrays import always, as_values, ever, spread
from probkit.engine import Array, Rng, is_traced

Shape = tuple[int, ...]


@cache
def _parameters(cls: type) -> list[tuple[str, str, Domain]]:
    """List the attribute, keyword and domain of each of a family's parameters."""
    fields = attrs.fields(cls)
    return [(f.name, f.alias, f.metadata["domain"]) for f in fields if "domain" in f.metadata]


def _optional_shape(value: Any) -> Any:
    return None if value is None else as_shape(value)


@attrs.frozen(eq=False, repr=False)
class Family(Distribution):
    """A normalised distribution with named parameters, which broadcast against each other.

    ``shape=`` is the shape of one whole draw, and defaults to what the parameters imply.
    ``support=`` keeps the density on a smaller set, for a prior in a :class:`Model`.
    ``log_prob`` gives one term for each independent element, vector or matrix; it is ``-inf``
    outside the support and NaN for NaN.

    Plain parameters are checked when the family is built. Where a traced one is out of range,
    ``log_prob`` is NaN or ``-inf``, and ``sample`` and ``quantile`` raise ``ParameterError``.
    """

    vectorized: ClassVar[bool] = True
    elementwise: ClassVar[bool] = True
    #: Keywords that say the same thing in different ways, of which exactly one must be given.
    _alternatives: ClassVar[tuple[str, ...]] = ()

    shape: Shape = attrs.field(default=None, kw_only=True, converter=_optional_shape)
    #: The requirements on traced values, which only the compiled code can check.
    _deferred: tuple[Requirement, ...] = attrs.field(init=False, default=())

    def __new__(cls, *args: Any, support: Support | None = None, **kwargs: Any) -> Any:
        if len(args) > len(cls.__match_args__) and cls._alternatives:
            keywords = " or ".join(f"{name}=" for name in cls._alternatives)
            raise ArgumentTypeError(
                f"Conventions for {cls.__name__} differ, so name its last parameter: {keywords}."
            )
        if support is None:
            return object.__new__(cls)
        from probkit.distributions.families.narrowed import narrow  # which builds on families

        return narrow(cls(*args, **kwargs), support)

    # What a family writes.

    @abstractmethod
    def _log_prob(self, x: Array) -> Array:
        """Return the log-density, which need only be right where ``_outside`` is false."""

    @abstractmethod
    def _sample(self, rng: Rng, shape: Shape) -> Array:
        """Return draws that fill ``shape``."""

    @abstractmethod
    def _moments(self) -> tuple[Array, Array]:
        """Return the mean and the variance of each element."""

    def _outside(self, x: Array) -> Array:
        """Say where the density is zero whatever ``_log_prob`` gives; false for NaN."""
        return np.False_

    def _support(self) -> Support:
        return Real(self.shape)

    def _event_shape(self) -> Shape:
        """Return the shape of the block of elements that depend on each other."""
        return ()

    def _parts(self) -> Iterable["Family"]:
        """Return the families that this one is built from, which broadcast like parameters."""
        return ()

    def _requirements(self) -> Iterable[Requirement]:
        """Yield the requirements that involve several parameters."""
        return ()

    @property
    def _discrete(self) -> bool:
        return False

    # What it gets.

    @property  # type: ignore[misc]
    def support(self) -> Support:
        """The set that holds all the mass."""
        return self._support()

    def log_prob(self, x: Any) -> Array:
        """Return the normalised log-density, or log-probability if the family is discrete."""
        x = self._points(x, "x")
        with np.errstate(all="ignore"):
            value = self._log_prob(x)
            if ever(outside := self._outside(x)):
                value = np.where(outside, -np.inf, value)
        return spread(self._guard(value, everything=False), self._batch_shape())

    def sample(self, rng: Rng, size: Any = None) -> Array:
        """Return one exact draw, or with ``size`` an array of shape ``(*size, *self.shape)``."""
        if not hasattr(rng, "standard_normal"):
            raise ArgumentTypeError(
                f"sample takes a generator first, not {rng!r}. Write "
                "sample(np.random.default_rng(seed), size)."
            )
        lengths = () if size is None else size if isinstance(size, tuple | list) else (size,)
        shape = (*(as_count(length, "size", least=0) for length in lengths), *self.shape)
        self._check()
        with np.errstate(all="ignore"):
            return self._as_draws(self._sample(rng, shape))

    def mean(self) -> Array:
        """Return the mean of each element: infinite if it diverges, NaN if it has no meaning."""
        return self._moment(0, "mean")

    def var(self) -> Array:
        """Return the variance of each element."""
        return self._moment(1, "var")

    def std(self) -> Array:
        """Return the standard deviation of each element."""
        return np.sqrt(self.var())

    def __repr__(self) -> str:
        given = ((f.alias, getattr(self, f.name)) for f in attrs.fields(type(self)) if f.init)
        parts = [f"{key}={value}" for key, value in given if key != "shape" and value is not None]
        parts += [f"shape={self.shape}"] if self.shape else []
        return f"{type(self).__name__}({', '.join(parts)})"

    def __attrs_post_init__(self) -> None:
        given = self._convert_parameters()
        self._settle_shape(given)
        for requirement in given:
            self._require(requirement)
        for requirement in self._requirements():
            self._require(requirement)

    def _convert_parameters(self) -> list[Requirement]:
        given = []
        for attribute, name, domain in _parameters(type(self)):
            value = getattr(self, attribute)
            if value is None and name in self._alternatives:
                continue
            if type(value) in (float, int, np.float64):
                value = np.float64(value)
            elif isinstance(value, str | Distribution | FunctionType):
                raise ArgumentTypeError(
                    f"{type(self).__name__}'s {name} must hold real numbers, not {value!r}. To "
                    "depend on a variable m of a Model, write it as in y=lambda m: Normal(m, 1)."
                )
            else:
                value = as_floats(value, f"{type(self).__name__}'s {name}")
            core = value.shape[value.ndim - domain.rank :]
            if domain.rank and (value.ndim < domain.rank or len(set(core)) > 1 or 0 in core):
                raise ParameterError(
                    f"{type(self).__name__}'s {name} must be {domain.text}, "
                    f"but has shape {value.shape}."
                )
            object.__setattr__(self, attribute, value)
            given.append(Requirement(name, value, domain))
        if self._alternatives and sum(r.name in self._alternatives for r in given) != 1:
            keywords = " or ".join(f"{name}=" for name in self._alternatives)
            raise ArgumentTypeError(f"{type(self).__name__} takes exactly one of {keywords}.")
        return given

    def _settle_shape(self, given: list[Requirement]) -> None:
        batches = {name: v.shape[: v.ndim - domain.rank] for name, v, domain in given}
        batches.update({f"part {i}": part._batch_shape() for i, part in enumerate(self._parts())})
        distinct = set(batches.values()) - {()}
        try:
            batch = np.broadcast_shapes(*distinct) if len(distinct) > 1 else max(distinct or [()])
        except ValueError:
            raise ParameterError(
                f"{type(self).__name__}'s parameters do not broadcast together: {batches}."
            ) from None
        event = self._event_shape()
        implied, asked = batch + event, self.shape
        if asked is None:
            object.__setattr__(self, "shape", implied)
        elif (
            len(asked) < len(implied)
            or asked[len(asked) - len(event) :] != event
            or any(have not in (1, want) for have, want in zip(implied[::-1], asked[::-1]))
        ):
            raise ParameterError(
                f"{type(self).__name__}'s parameters give draws of shape {implied}, which does not "
                f"broadcast to shape={asked}. Give the shape of one whole draw, or leave it out."
            )

    def _require(self, requirement: Requirement) -> None:
        if is_traced(requirement.value):
            object.__setattr__(self, "_deferred", (*self._deferred, requirement))
        elif not always(requirement.domain.test(requirement.value)):
            requirement.refuse(type(self).__name__, requirement.value)

    def _batch_shape(self) -> Shape:
        return self.shape[: len(self.shape) - len(self._event_shape())]

    def _points(self, x: Any, name: str) -> Array:
        x = as_values(x, name)
        event = self._event_shape()
        if event and x.shape[-len(event) :] != event:
            raise ArgumentError(
                f"{name} has shape {x.shape}, but {type(self).__name__} needs it to end in {event}."
            )
        return x

    def _probabilities(self, u: Any) -> Array:
        """Check the parameters, and return the argument of ``quantile`` as floats."""
        u = self._points(u, "u")
        if not is_traced(u) and not always((u >= 0) & (u <= 1)):
            raise ArgumentError(f"quantile takes probabilities from 0 to 1, not {u}.")
        self._check()
        return u

    def _guard(self, value: Array, everything: bool) -> Array:
        """Put NaN in ``value`` wherever a traced parameter is out of range."""
        for _, parameter, domain in self._deferred:
            if everything or domain.guard:
                value = np.where(domain.test(parameter), value, np.nan)
        return value

    def _check(self) -> None:
        """Raise, when the compiled code runs, if a traced parameter is out of range."""
        for requirement in self._deferred:
            ok = np.all(requirement.domain.test(requirement.value))
            engine.check(ok, partial(requirement.refuse, type(self).__name__), requirement.value)
        for part in self._parts():
            part._check()

    def _as_draws(self, x: Array) -> Array:
        if self._discrete and x.dtype != np.int64:
            x = np.minimum(x * 1.0, 2.0**62).astype(np.int64)
        return spread(x, self.shape)

    def _moment(self, order: int, name: str) -> Array:
        if type(self).log_prob is not Family.log_prob:  # the formulas describe the parent
            raise self._lacks(name)
        with np.errstate(all="ignore"):
            return spread(as_floats(self._moments()[order], name), self.shape)
