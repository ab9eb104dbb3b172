"""Draws from the conditionals that a target itself gives."""

import functools
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError
from probkit.core.kernel import Stats
from probkit.core.support import Variables, packed
from probkit.distributions.convert import as_distribution
from probkit.engine import Array, Rng
from probkit.samplers.sweep.block import replace
from probkit.samplers.sweep.updates import Update

#: More coordinates than this are visited by a loop, with a traced index, and not one by one.
_FEW = 8


class Blocks:
    """Each named variable is a block, or else each coordinate: all, or those in ``keys``."""

    def __init__(self, target: Distribution, keys: Sequence[Any] | None = None) -> None:
        self.target = target
        support = packed(target.support)
        named = isinstance(support.layout, Variables)
        self.slices: dict[Any, slice] = (
            support.slices if named else {i: slice(i, i + 1) for i in range(support.size)}
        )
        self.keys = list(self.slices if keys is None else keys)
        #: Whether the blocks are so many that only a loop over them is quick to compile.
        self.many = keys is None and not named and support.size > _FEW

    def __len__(self) -> int:
        return len(self.keys)

    def conditional(self, i: Array, x: Array) -> Distribution:
        """Return the distribution of block number ``i``."""
        key = i if engine.is_traced(i) else self.keys[i]
        return as_distribution(self.target.conditional(key, x), "A conditional")

    def get(self, i: int, x: Array) -> Array:
        return x[self.slices[self.keys[i]]]

    def put(self, i: Array, x: Array, value: Array) -> Array:
        """Return ``x`` with another value for block number ``i``."""
        if self.many:
            return np.where(np.arange(len(self)) == i, value, x)
        if np.size(value) != np.size(self.get(i, x)):
            raise ArgumentError(
                f"The conditional of {self.keys[i]!r} drew shape {np.shape(value)}, but that block "
                f"has {np.size(self.get(i, x))} elements."
            )
        return replace(x, self.slices.values(), self.slices[self.keys[i]], np.ravel(value))

    def redraw(self, i: Array, x: Array, rng: Rng) -> Array:
        """Return ``x`` with a new draw of block number ``i``, which may differ between chains."""
        if self.many or not engine.is_traced(i):
            return self.put(i, x, self.conditional(i, x).sample(rng))
        for j in range(len(self)):
            x = engine.when(i == j, functools.partial(self.redraw, j, rng=rng), x)
        return x


@attrs.frozen(eq=False)
class Exact(Update):
    """Draws blocks from the conditionals that the target gives."""

    keys: tuple[Any, ...] | None = None
    scan: str = "systematic"

    def apply(self, target: Distribution, x: Array, rng: Rng) -> tuple[Array, Stats]:
        blocks = Blocks(target, self.keys)

        def visit(x: Array, i: Array) -> tuple[Array, None]:
            return blocks.redraw(i, x, rng), None

        count = len(blocks)
        if self.scan == "random":
            return engine.scan(visit, x, rng.integers(count, size=count))[0], {}
        if blocks.many:
            return engine.scan(visit, x, np.arange(count))[0], {}
        for i in range(count):
            x = blocks.redraw(i, x, rng)
        return x, {}

    def describe(self) -> list[tuple[str, str]]:
        names = "each variable" if self.keys is None else ", ".join(map(str, self.keys))
        return [(names, "exact, from the target's own conditional")]
