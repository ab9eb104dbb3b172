"""The steps that a sweep is made of. Each leaves the target invariant by itself."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError
from probkit.core.kernel import Stats, Window
from probkit.engine import Array, Rng
from probkit.engine.structure import blank_result


class Update(ABC):
    """One step of a sweep. Its float and array fields are tuning, as a kernel's are."""

    __slots__ = ()

    #: Whether :meth:`adapt` changes anything.
    tunes = False

    @abstractmethod
    def apply(self, target: Distribution, x: Array, rng: Rng) -> tuple[Array, Stats]:
        """Return the next position and statistics. Those named ``_...`` are only for warm-up."""

    @abstractmethod
    def describe(self) -> list[tuple[str, str]]:
        """Return rows of variables, and how they are updated."""

    def adapt(self, target: Distribution, window: Window) -> "Update":
        return self

    def verify(self, target: Distribution, x: Array, rng: Rng) -> Array:
        """Raise if what was derived is wrong near ``x``. Return a point to go on from."""
        return x

    def leaves(self) -> Iterator["Update"]:
        yield self


@attrs.frozen(eq=False)
class Sweep(Update):
    """Applies updates in order, or in a random order."""

    updates: tuple[Update, ...]
    scan: str

    @property
    def tunes(self) -> bool:  # type: ignore[override]
        return any(update.tunes for update in self.updates)

    def apply(self, target: Distribution, x: Array, rng: Rng) -> tuple[Array, Stats]:
        def visit(update: Update, carry: tuple[Array, Stats]) -> tuple[Array, Stats]:
            y, stats = update.apply(target, carry[0], rng)
            if clash := set(stats) & set(carry[1]) if self.scan == "systematic" else None:
                raise ArgumentError(f"Two blocks report {min(clash)!r}. Rename a variable.")
            return y, {**carry[1], **stats}

        def in_order() -> tuple[Array, Stats]:
            carry: tuple[Array, Stats] = x, {}
            for update in self.updates:
                carry = visit(update, carry)
            return carry

        def visit_any(carry: tuple[Array, Stats], i: Array) -> tuple[Any, None]:
            for j, update in enumerate(self.updates):
                carry = engine.when(i == j, functools.partial(visit, update), carry)
            return carry, None

        if self.scan == "systematic":
            return in_order()
        stats = blank_result(in_order)[1] if engine.tracing() else {}
        return engine.scan(visit_any, (x, stats), np.argsort(rng.random(len(self.updates))))[0]

    def adapt(self, target: Distribution, window: Window) -> "Sweep":
        updates = tuple(u.adapt(target, window) if u.tunes else u for u in self.updates)
        return attrs.evolve(self, updates=updates)

    def describe(self) -> list[tuple[str, str]]:
        return [row for update in self.updates for row in update.describe()]

    def leaves(self) -> Iterator[Update]:
        for update in self.updates:
            yield from update.leaves()
