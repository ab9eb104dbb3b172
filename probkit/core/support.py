"""Where a distribution lives, and how its points map to flat and to unconstrained vectors."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any

import attrs
import numpy as np

from probkit.core.arguments import as_floats, as_shape
from probkit.core.errors import ArgumentError, ArgumentTypeError
from probkit.engine import Array

#: An array, or a dict of them where the variables have names.
Point = Any


class Support(ABC):
    """A set of points of one shape.

    Every method takes one point and is plain NumPy, so it compiles with the code around it.
    """

    __slots__ = ()

    #: The shape of a point.
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        """How many numbers a point holds."""
        return math.prod(self.shape)

    @property
    def free_size(self) -> int:
        """How many of those numbers can vary freely."""
        return self.size

    @property
    def discrete(self) -> bool:
        """Whether any of them is an integer."""
        return False

    @property
    def bounds(self) -> tuple[Array, Array]:
        """The corners of a box around the set; each broadcasts to ``shape``."""
        return -np.inf, np.inf

    @property
    def variables(self) -> Mapping[str, "Support"]:
        """The support of each variable. An unnamed variable is called ``x``."""
        return {"x": self}

    @abstractmethod
    def contains(self, x: Point) -> Array:
        """Say, as one boolean, whether ``x`` is in the set or on its boundary."""

    @abstractmethod
    def constrain(self, u: Array) -> tuple[Point, Array]:
        """Map a vector of ``free_size`` reals to a point, and give the log-Jacobian of the map."""

    @abstractmethod
    def unconstrain(self, x: Point) -> Array:
        """Invert :meth:`constrain`."""

    def pack(self, x: Point) -> Array:
        """Lay a point out as one vector of floats."""
        return np.reshape(x, self.size) * 1.0

    def unpack(self, flat: Array) -> Point:
        """Invert :meth:`pack`."""
        x = np.reshape(flat, self.shape)[()]
        return x.astype(np.int64) if self.discrete else x

    def named(self, x: Point) -> dict[str, Array]:
        """Return a point's values by variable name."""
        return {"x": x}

    def origin(self) -> Point:
        """Return zeros in the shapes of a point."""
        return self.unpack(np.zeros(self.size))

    def describe(self, x: Point) -> str:
        """Write a point out for a message."""
        with np.printoptions(threshold=12, precision=6):
            return ", ".join(f"{name} = {np.asarray(v)}" for name, v in self.named(x).items())

    def convert(self, value: Any, name: str) -> Point:
        """Return a user's ``value`` as a point of floats. One number stands for all elements."""
        if isinstance(value, Mapping) and set(value) == {"x"}:
            value = value["x"]
        x = as_floats(value, name)
        if x.shape not in ((), self.shape) and not x.size == self.size == 1:
            raise ArgumentError(f"{name} has shape {x.shape}, but a point has shape {self.shape}.")
        if not np.isfinite(x).all():
            raise ArgumentError(f"{name} must be finite, not {x}.")
        if self.discrete and np.any(x != np.floor(x)):
            raise ArgumentError(f"{name} must hold whole numbers, not {x}.")
        return np.full(self.shape, x.item()) if x.size == 1 else x


@attrs.frozen
class Real(Support):
    """All real arrays of a shape."""

    shape: tuple[int, ...] = attrs.field(default=(), converter=as_shape)

    def contains(self, x: Point) -> Array:
        return np.True_

    def constrain(self, u: Array) -> tuple[Point, Array]:
        return self.unpack(u), 0.0

    def unconstrain(self, x: Point) -> Array:
        return self.pack(x)


def check_names(names: Iterable[Any]) -> None:
    """Refuse variable names that ArviZ or a netCDF file could not hold."""
    for name in names:
        if not isinstance(name, str):
            raise ArgumentTypeError(f"A variable's name must be a string, not {name!r}.")
        if name in ("chain", "draw", "sample"):
            raise ArgumentError(f"ArviZ keeps the name {name!r} for a dimension. Rename it.")
        if "/" in name or name in ("", ".") or name != name.strip() or not name.isprintable():
            raise ArgumentError(
                f"A variable cannot be called {name!r}: a name must be printable, without '/' "
                "or spaces at its ends, to be saved. Rename it."
            )


def _as_dict(parts: Mapping[str, Support]) -> Mapping[str, Support]:
    return dict(parts)


def _split(flat: Array, sizes: Iterable[int]) -> Iterable[Array]:
    start = 0
    for size in sizes:
        yield flat[start : start + size]
        start += size


@attrs.frozen(eq=False)
class Variables(Support):
    """Named variables, each with a support of its own. A point is a dict."""

    parts: Mapping[str, Support] = attrs.field(converter=_as_dict)

    def __attrs_post_init__(self) -> None:
        if not self.parts:
            raise ArgumentError("There must be at least one variable to sample.")
        check_names(self.parts)
        for name, part in self.parts.items():
            if not isinstance(part, Support):
                raise ArgumentTypeError(
                    f"The variable {name!r} needs a support, such as Real(), not {part!r}."
                )

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        """The shape of a packed point."""
        return (sum(part.size for part in self.parts.values()),)

    @property
    def free_size(self) -> int:
        return sum(part.free_size for part in self.parts.values())

    @property
    def discrete(self) -> bool:
        return any(part.discrete for part in self.parts.values())

    @property
    def bounds(self) -> tuple[Array, Array]:
        low, high = (
            self.pack({n: np.broadcast_to(p.bounds[side], p.shape) for n, p in self.parts.items()})
            for side in (0, 1)
        )
        return low, high

    @property
    def variables(self) -> Mapping[str, Support]:
        return self.parts

    def ordered(self, names: Iterable[str]) -> "Variables":
        """Return the same support, packed in another order."""
        return Variables({name: self.parts[name] for name in names})

    def contains(self, x: Point) -> Array:
        inside = np.True_
        for name, part in self.parts.items():
            inside = inside & part.contains(x[name])
        return inside

    def constrain(self, u: Array) -> tuple[Point, Array]:
        x, log_jacobian = {}, 0.0
        pieces = _split(u, (part.free_size for part in self.parts.values()))
        for (name, part), piece in zip(self.parts.items(), pieces):
            x[name], term = part.constrain(piece)
            log_jacobian = log_jacobian + term
        return x, log_jacobian

    def unconstrain(self, x: Point) -> Array:
        return np.concatenate([part.unconstrain(x[name]) for name, part in self.parts.items()])

    def pack(self, x: Point) -> Array:
        return np.concatenate([part.pack(x[name]) for name, part in self.parts.items()])

    def unpack(self, flat: Array) -> Point:
        pieces = _split(flat, (part.size for part in self.parts.values()))
        return {name: part.unpack(piece) for (name, part), piece in zip(self.parts.items(), pieces)}

    def named(self, x: Point) -> dict[str, Array]:
        return dict(x)

    def convert(self, value: Any, name: str) -> Point:
        if not hasattr(value, "keys"):
            flat = Real(self.shape).convert(value, name)
            value = Variables({n: Real(p.shape) for n, p in self.parts.items()}).unpack(flat)
        if set(value.keys()) != set(self.parts):
            raise ArgumentError(
                f"{name} has the variables {list(value.keys())}, but needs {list(self.parts)}."
            )
        return {n: part.convert(value[n], f"{name}[{n!r}]") for n, part in self.parts.items()}


@attrs.frozen(eq=False)
class Packed(Support):
    """Another support's points, each laid out as one vector of floats. This is what kernels see."""

    #: The support as the user sees it.
    layout: Support

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        """The shape of the vector."""
        return (self.layout.size,)

    @property
    def free_size(self) -> int:
        return self.layout.free_size

    @property
    def discrete(self) -> bool:
        return self.layout.discrete

    @property
    def bounds(self) -> tuple[Array, Array]:
        low, high = (np.broadcast_to(b, self.layout.shape).ravel() for b in self.layout.bounds)
        return low, high

    @property
    def variables(self) -> Mapping[str, Support]:
        return self.layout.variables

    @property
    def slices(self) -> dict[str, slice]:
        """Where each variable lies in the vector."""
        ends = [0, *itertools.accumulate(part.size for part in self.variables.values())]
        return dict(zip(self.variables, map(slice, ends, ends[1:])))

    @property
    def integers(self) -> Array:
        """Which entries of the vector are integers."""
        return np.concatenate([np.full(p.size, p.discrete) for p in self.variables.values()])

    @property
    def free_integers(self) -> Array:
        """Which entries of an unconstrained vector are integers."""
        return np.concatenate([np.full(p.free_size, p.discrete) for p in self.variables.values()])

    def contains(self, x: Point) -> Array:
        inside = self.layout.contains(self.layout.unpack(x))
        for name, where in self.slices.items() if self.discrete else ():
            if self.variables[name].discrete:
                inside = inside & np.all(x[where] == np.floor(x[where]))
        return inside

    def constrain(self, u: Array) -> tuple[Point, Array]:
        x, log_jacobian = self.layout.constrain(u)
        return self.layout.pack(x), log_jacobian

    def unconstrain(self, x: Point) -> Array:
        return self.layout.unconstrain(self.layout.unpack(x))

    def unpack(self, flat: Array) -> Point:
        return flat

    def named(self, x: Point) -> dict[str, Array]:
        return self.layout.named(self.layout.unpack(x))

    def columns(self, rows: Array) -> dict[str, Array]:
        """Like :meth:`named`, for many plain points. Real variables are views."""
        columns = {}
        for (name, part), where in zip(self.variables.items(), self.slices.values()):
            column = rows[:, where].reshape(len(rows), *part.shape)
            columns[name] = column.astype(np.int64 if part.discrete else float, copy=False)
        return columns

    def convert(self, value: Any, name: str) -> Point:
        return self.layout.pack(self.layout.convert(value, name))


def packed(support: Support) -> Packed:
    """Return a support as kernels see it."""
    return support if isinstance(support, Packed) else Packed(support)
