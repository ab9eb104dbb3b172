"""The base class of everything that can be sampled."""

from abc import ABC
from collections.abc import Mapping
from typing import Any, ClassVar

import attrs

from probkit.core.errors import ArgumentTypeError
from probkit.core.support import Point, Real, Support
from probkit.engine import Array, Rng

CAPABILITIES = ("log_prob", "sample", "quantile", "cdf", "conditional")


class MissingCapabilityError(ArgumentTypeError, NotImplementedError):
    """A distribution was asked for something that it does not define."""


@attrs.frozen(eq=False)
class Annotations:
    """What a target adds to a result besides draws."""

    #: The names of each variable's dimensions, where it has any.
    dims: Mapping[str, tuple[str, ...]] = attrs.field(factory=dict)
    #: The labels along each named dimension.
    coords: Mapping[str, Any] = attrs.field(factory=dict)
    #: Groups of fixed arrays, such as ``observed_data``.
    groups: Mapping[str, Mapping[str, Array]] = attrs.field(factory=dict)


class Distribution(ABC):  # noqa: B024 - which methods must exist depends on the sampler
    """A probability distribution, perhaps unnormalised.

    A subclass writes what it can of :meth:`log_prob`, :meth:`sample`, :meth:`quantile`,
    :meth:`cdf` and :meth:`conditional`, in plain NumPy for one point, and sets :attr:`support`
    unless a point is one real number. A sampler names what it requires, and a target that lacks
    it is refused before the run.

    A subclass that overrides ``log_prob`` is a new distribution, so it does not inherit the other
    four, which would describe its parent.
    """

    __slots__ = ()

    #: True if the methods also accept a leading axis of many points. Code that cannot be
    #: compiled is then called once for a batch.
    vectorized: ClassVar[bool] = False
    #: True if ``log_prob`` returns a term for each independent part, for samplers to sum.
    elementwise: ClassVar[bool] = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        owners = [base for base in cls.__mro__[:-1] if "log_prob" in vars(base)]
        if len(owners) > 2:  # the newest log_prob, one that it overrides, and the stub below
            newer = cls.__mro__[: cls.__mro__.index(owners[0]) + 1]
            for name in (*CAPABILITIES, "vectorized"):
                if not any(name in vars(base) for base in newer):
                    setattr(cls, name, getattr(Distribution, name))

    @property
    def support(self) -> Support:
        """The set that holds all the mass."""
        return getattr(self, "__dict__", {}).get("support") or Real()

    @support.setter
    def support(self, support: Support) -> None:
        vars(self)["support"] = support

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one point."""
        return self.support.shape

    def provides(self, capability: str) -> bool:
        """Say whether this distribution defines the method called ``capability``."""
        method = getattr(self, capability, None)
        stub = vars(Distribution).get(capability)
        return method is not None and getattr(method, "__func__", method) is not stub

    def log_prob(self, x: Point) -> Array:
        """Return the log-density at one point, up to a constant; ``-inf`` where it is zero."""
        raise self._lacks("log_prob")

    def sample(self, rng: Rng, size: Any = None) -> Point:
        """Return one exact draw, or with ``size`` an array of shape ``(*size, *self.shape)``."""
        raise self._lacks("sample")

    def quantile(self, u: Array) -> Point:
        """Map a point of the unit cube, of shape ``self.shape``, to a point.

        Uniform ``u`` must give this distribution, dependence between elements included.
        """
        raise self._lacks("quantile")

    def cdf(self, x: Point) -> Array:
        """Return, for each element, the probability of a value no greater than ``x``."""
        raise self._lacks("cdf")

    def conditional(self, block: Any, x: Point) -> "Distribution":
        """Return the distribution of one block, given the values of all others in ``x``.

        ``block`` is a name where variables have names, and else an index into the flattened point.
        """
        raise self._lacks("conditional")

    def derived(self, x: Point) -> dict[str, Array]:
        """Return further named values to record with the draw ``x``."""
        return {}

    def with_start(self, x: Any) -> "Distribution":
        """Return this distribution with unknown shapes taken from a start, which may be None."""
        return self

    def start(self, rng: Rng) -> Point | None:
        """Return a point to start a chain from, or None to leave that to the sampler."""
        return self.sample(rng) if self.provides("sample") else None

    def annotations(self) -> Annotations:
        """Return the labels and fixed data that a result should carry."""
        return Annotations()

    def _lacks(self, capability: str) -> MissingCapabilityError:
        return MissingCapabilityError(f"{type(self).__name__} does not define {capability}().")
