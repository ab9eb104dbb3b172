"""Exact draws of a finite discrete variable, from its log-density at each of its values.

Where the terms can be read, :class:`Enumerate` gets every element's log-density at every value from
one table. Else :class:`EnumerateInTurn` evaluates the density for each element and each value.
"""

import contextlib
import functools
import itertools
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.kernel import Stats
from probkit.core.support import Point, Support
from probkit.engine import Array, Rng
from probkit.engine.structure import Tangled, depends, substitute, totals_by_threshold
from probkit.engine.tracer import lift
from probkit.samplers.sweep.block import Block
from probkit.samplers.sweep.elements import passes, separate, total_of
from probkit.samplers.sweep.updates import Update

#: Up to this many values are written out, so that their passes over the data share one loop.
_UNROLLED = 8
#: The most values of a scalar, and of each element of an array, that cost one evaluation each.
_SCALAR_LIMIT, _ARRAY_LIMIT = 1000, 100
#: The most values of a change point, all of which cost one evaluation together.
_THRESHOLD_LIMIT = 1_000_000


def _range(support: Support) -> tuple[Array, Array]:
    low, high = (np.broadcast_to(bound, support.shape).ravel() for bound in support.bounds)
    return np.ceil(low), np.floor(high)


def _pick(table: Array | list[Array], rng: Rng) -> tuple[Array, Array]:
    """Draw a row for each column of log-weights, by inversion. Also say if it had any mass."""
    with np.errstate(all="ignore"):
        if isinstance(table, list):
            return _pick_unrolled(table, rng)
        sums = np.cumsum(np.exp(table - np.max(table, axis=0)), axis=0)
        level = rng.random(sums.shape[1:]) * sums[-1]
        return np.sum(1.0 * (sums[:-1] <= level), axis=0), sums[-1] > 0


def _pick_unrolled(rows: list[Array], rng: Rng) -> tuple[Array, Array]:
    """Do the same for a few separate rows, which compiles to one loop and stores no table."""
    top = functools.reduce(np.maximum, rows)
    *sums, total = itertools.accumulate(np.exp(row - top) for row in rows)
    level = rng.random(top.shape) * total
    return sum(1.0 * (below <= level) for below in sums), total > 0


class Tables:
    """For each class of independent elements, each one's log-density at each value."""

    def __init__(self, block: Block, values: Array) -> None:
        ((self._name, support),) = block.variables.parts.items()
        self._low, self._high = _range(support)
        self.values = values
        self.masks: list[Array] = []
        self.running = False
        self._tables = block.derive(self._scalar if not support.shape else self._array)

    def __call__(self, target: Distribution, x: Array) -> list[Any]:
        return self._tables(target, x)  # type: ignore[no-any-return]

    def _scalar(self, terms: Callable[[Point], list[Array]], point: Point) -> list[Any]:
        source, values, columns = point[self._name], self.values, []
        separate(source * 1.0, source, self.masks)
        for i, term in enumerate(map(lift, terms(point))):
            try:
                columns.append(totals_by_threshold(term, source, values))
                self.running = True
            except Tangled:
                # A model's first term is the variable's own prior, which is cheap at any length.
                if len(values) > _SCALAR_LIMIT and (i or len(terms(point)) == 1):
                    raise
                if depends(term, source):
                    row = lambda _, k: (None, substitute(term, {source.node: k}))  # noqa: B023, E731
                    columns.append(engine.scan(row, None, values)[1])
        separate(source * 1.0, source, self.masks)  # the terms may have branched on it
        table = total_of(columns or [np.zeros(len(values))])
        return [np.where(np.isnan(table), -np.inf, table)[:, None]]

    def _array(self, terms: Callable[[Point], list[Array]], point: Point) -> list[Any]:
        source = point[self._name]

        def row(shares: Array, mask: Array, k: Array) -> Array:
            trial = k if mask.all() else np.where(mask.reshape(source.shape), k, source)
            logits: Array = substitute(shares, {source.node: trial})
            if np.ptp(self._low) or np.ptp(self._high):
                logits = np.where((k >= self._low) & (k <= self._high), logits, -np.inf)
            return np.where(np.isnan(logits), -np.inf, logits)

        def table(shares: Array, mask: Array) -> Any:
            if len(self.values) <= _UNROLLED:
                return [row(shares, mask, k) for k in self.values.tolist()]
            return engine.scan(lambda _, k: (None, row(shares, mask, k)), None, self.values)[1]

        return list(map(table, separate(total_of(terms(point)), source, self.masks), self.masks))


@attrs.frozen(eq=False)
class Enumerate(Update):
    """Draws all the independent elements of a variable together."""

    block: Block
    tables: Tables

    def apply(self, target: Distribution, x: Array, rng: Rng) -> tuple[Array, Stats]:
        for colour, mask in enumerate(self.tables.masks):
            index, possible = _pick(self.tables(target, x)[colour], rng)
            moves = possible if mask.all() else possible & mask
            new = index + float(self.tables.values[0])
            x = self.block.put(x, np.where(moves, new, self.block.get(x)))
        return x, {}

    def verify(self, target: Distribution, x: Array, rng: Rng) -> Array:
        first = self.tables.values[0]
        for colour, mask in enumerate(self.tables.masks):
            table = np.asarray(self.tables(target, x)[colour])
            old = (self.block.get(x) - first).astype(int)
            if np.any((old < 0) | (old >= len(table))):  # a start outside the support
                break
            others = np.isfinite(table) & (np.arange(len(table))[:, None] != old)
            index, possible = _pick(np.where(others, 0.0, -np.inf), rng)
            new, columns = np.where(possible & mask, index, old).astype(int), np.arange(len(old))
            claimed = [np.sum(table[new, columns][mask]), -np.sum(table[old, columns][mask])]
            self.block.confirm(target, x, self.block.put(x, new + first), claimed, "conditional")
        return x

    def describe(self) -> list[tuple[str, str]]:
        tables = self.tables
        how = f"exact, by enumerating {len(tables.values)} values"
        if tables.running:
            how += " with running sums"
        elif self.block.variables.size > 1:
            how += f" of each element, {passes(tables.masks)}"
        return [(self.block.text, how)]


@attrs.frozen(eq=False)
class EnumerateInTurn(Update):
    """Draws one element after another. It needs nothing but the log-density."""

    block: Block
    count: int

    def apply(self, target: Distribution, x: Array, rng: Rng) -> tuple[Array, Stats]:
        block = self.block
        low, high = _range(*block.variables.parts.values())
        elements = np.arange(len(low))

        def visit(carry: tuple[Array, Array], element: tuple[Array, ...]) -> tuple[Any, None]:
            (value, log_prob), (i, first, count) = carry, element
            here = elements == i
            old = np.sum(np.where(here, value, 0.0))

            def weigh(best: tuple[Array, ...], shift: Array) -> tuple[Any, None]:
                # The largest of the log-densities plus Gumbel noise is an exact draw.
                k = np.where(old + shift < first + count, old + shift, old + shift - count)
                trial = block.log_prob(target, block.put(x, np.where(here, k, value)))
                score = trial - np.log(rng.standard_exponential())
                return engine.select(
                    (shift < count) & (score > best[0]), (score, k, trial), best
                ), None

            start = log_prob - np.log(rng.standard_exponential()), old, log_prob
            (_, k, log_prob), _ = engine.scan(weigh, start, np.arange(1.0, max(self.count, 2)))
            return (np.where(here, k, value), log_prob), None

        start = block.get(x), block.log_prob(target, x)
        return block.put(x, engine.scan(visit, start, (elements, low, high - low + 1))[0][0]), {}

    def describe(self) -> list[tuple[str, str]]:
        turn = " of one element at a time" if self.block.variables.size > 1 else ""
        return [(self.block.text, f"exact, by enumerating {self.count} values{turn}")]


def enumeration(block: Block) -> Update | None:
    """Return the update of a discrete variable, or None if it has too many values."""
    (support,) = block.variables.parts.values()
    low, high = _range(support)
    if high.max() - low.min() < (_ARRAY_LIMIT if support.shape else _THRESHOLD_LIMIT):
        with contextlib.suppress(Tangled):
            return Enumerate(block, Tables(block, np.arange(low.min(), high.max() + 1, dtype=int)))
    count, limit = np.max(high - low) + 1, _ARRAY_LIMIT if support.shape else _SCALAR_LIMIT
    return EnumerateInTurn(block, int(count)) if count <= limit else None
