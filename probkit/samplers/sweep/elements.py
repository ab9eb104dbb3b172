"""Updating all the conditionally independent elements of a variable in one pass."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import ClassVar

import attrs
import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.kernel import Stats, Window
from probkit.core.support import Point, Real, Support
from probkit.distributions.supports import Integer, Interval, Positive
from probkit.engine import Array, Rng
from probkit.engine.structure import Owners, Tangled
from probkit.engine.tracer import lift
from probkit.samplers.sweep.block import Block
from probkit.samplers.sweep.nested import off_bounds
from probkit.samplers.sweep.updates import Update

#: The supports that constrain each element by itself.
BOXES = Real, Positive, Interval, Integer
#: Metropolis steps in one visit. Each costs one pass, and a visit one more.
_ROUNDS = 3
#: The best acceptance rate of a random walk in one dimension (Gelman, Roberts and Gilks 1996).
_GOAL = 0.44
#: An element whose interval has shrunk this often stays where it is.
_SHRINKS = 100

#: Takes all the elements, and returns each one's terms of the log-density.
Density = Callable[[Array], Array]


def _colourings(shape: tuple[int, ...]) -> Iterator[Array]:
    """Yield ways to colour elements: all alike, as a chessboard, by column, and for longer lags."""
    index = np.indices(shape)
    yield np.zeros(shape, int)
    yield index.sum(axis=0) % 2
    if len(shape) > 1 and shape[-1] <= 4:
        yield index[-1]
    yield index.sum(axis=0) % 3


def separate(total: Array, source: Array, masks: list[Array]) -> list[Array]:
    """Return each element's share of a traced sum, for each class of independent elements.

    The classes are left in ``masks``. No term depends on two elements of one class.
    """
    units = np.arange(source.size).reshape(source.shape)
    for colours in _colourings(source.shape):
        classes = [colours == colour for colour in range(colours.max() + 1)]
        if len(classes) > 1 and 2 * len(classes) > source.size:
            continue
        try:
            shares = [
                Owners([total], {source.node: np.where(mask, units, -1)}, source.size).shares(total)
                for mask in classes
            ]
        except Tangled:
            continue
        found = [mask.ravel() for mask in classes]
        if masks and not np.array_equal(masks, found):  # another path through a Python if
            break
        masks[:] = found
        return shares
    raise Tangled("its elements depend on each other")


def total_of(terms: list[Array]) -> Array:
    """Return the traced sum of some terms."""
    return lift(functools.reduce(np.add, terms))


class Shares:
    """Each element's terms of the log-density, as a function of the unconstrained variable."""

    def __init__(self, block: Block) -> None:
        ((name, support),) = block.variables.parts.items()
        self.support: Support = support
        self.masks: list[Array] = []

        def build(terms: Callable[[Point], list[Array]], point: Point, u: Array) -> list[Array]:
            value, log_jacobian = support.constrain(u.reshape(-1))
            x = {**point, name: value.astype(np.int64) if support.discrete else value}
            return separate(total_of([*terms(x), log_jacobian]), u, self.masks)

        self._shares = block.derive(build, np.zeros(support.shape))

    def __call__(self, target: Distribution, x: Array, colour: int, u: Array) -> Array:
        shares = self._shares(target, x, np.reshape(u, self.support.shape))[colour]
        return np.where(np.isnan(shares), -np.inf, shares)


@attrs.frozen(eq=False)
class Elementwise(Update):
    """A kernel in one dimension, run for every element at once, each with a scale of its own."""

    block: Block
    shares: Shares
    scales: Array
    reason: str

    tunes = True
    _name: ClassVar[str]

    @abstractmethod
    def _move(self, density: Density, u: Array, mask: Array, rng: Rng) -> tuple[Array, Array]:
        """Move the elements in ``mask``. Also return what tuning needs, or 0 for the others."""

    @abstractmethod
    def _tuned(self, signal: Array, progress: float) -> Array:
        """Return new scales, given the mean of what the moves returned."""

    def _report(self, signal: Array) -> Stats:
        return {}

    def _free(self, x: Array) -> Array:
        support = self.shares.support
        with np.errstate(all="ignore"):
            return off_bounds(support.unconstrain(support.unpack(self.block.get(x))))

    def _step(self, u: Array, step: Array, mask: Array) -> Array:
        """Return ``u + step`` in ``mask``, but for integers that would leave their range."""
        support, new = self.shares.support, u + step
        if support.discrete:
            low, high = (np.broadcast_to(bound, support.shape).ravel() for bound in support.bounds)
            return np.where(mask & (new >= low) & (new <= high), new, u)
        return new if mask.all() else np.where(mask, new, u)

    def _propose(self, u: Array, mask: Array, rng: Rng) -> Array:
        step = self.scales * rng.standard_normal(u.shape)
        whole = self.shares.support.discrete
        return self._step(u, np.copysign(np.ceil(np.abs(step)), step) if whole else step, mask)

    def apply(self, target: Distribution, x: Array, rng: Rng) -> tuple[Array, Stats]:
        u, signal = self._free(x), 0.0
        for colour, mask in enumerate(self.shares.masks):
            with np.errstate(all="ignore"):
                u, own = self._move(functools.partial(self.shares, target, x, colour), u, mask, rng)
            signal = signal + own
        stats = {f"{self.block.label}_{name}": v for name, v in self._report(signal).items()}
        x = self.block.put(x, self.shares.support.constrain(u)[0])
        return x, {**stats, f"_{self.block.label}:": signal}

    def adapt(self, target: Distribution, window: Window) -> "Elementwise":
        signal = window.stats[f"_{self.block.label}:"].mean(axis=(0, 1))
        least = 0.7 if self.shares.support.discrete else 1e-150
        scales = self._tuned(signal, window.done / window.total)
        return attrs.evolve(self, scales=np.clip(scales, least, 1e15))

    def verify(self, target: Distribution, x: Array, rng: Rng) -> Array:
        support, u = self.shares.support, self._free(x)
        for colour, mask in enumerate(self.shares.masks):
            v = self._propose(u, mask, rng)
            old, new = (self.shares(target, x, colour, w) for w in (u, v))
            v = np.where(new > -np.inf, v, u)
            (before, shed), (after, gained) = map(support.constrain, (u, v))
            claimed = [np.sum(new[v != u]) - gained, shed - np.sum(old[v != u])]
            start, end = (self.block.put(x, value) for value in (before, after))
            self.block.confirm(target, start, end, claimed, "split into independent elements")
        return x

    def describe(self) -> list[tuple[str, str]]:
        how = f"{self._name} for each element, {passes(self.shares.masks)}"
        return [(self.block.text, f"{how} ({self.reason})" if self.reason else how)]


@attrs.frozen(eq=False)
class ElementWalk(Elementwise):
    """Random-walk Metropolis, with a verdict for each element."""

    _name = "Metropolis"

    def _move(self, density: Density, u: Array, mask: Array, rng: Rng) -> tuple[Array, Array]:
        def attempt(_: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
            u, old, rates = carry
            v = self._propose(u, mask, rng)
            new = density(v)
            rate = np.where((new > -np.inf) & (v != u), np.exp(np.minimum(new - old, 0)), 0.0)
            accepted = rng.random(u.shape) < rate
            return np.where(accepted, v, u), np.where(accepted, new, old), rates + rate

        u, _, rates = engine.for_loop(_ROUNDS, attempt, (u, density(u), np.zeros(u.shape)))
        return u, rates * (1 / _ROUNDS)

    def _report(self, signal: Array) -> Stats:
        return {"acceptance_rate": np.mean(signal)}

    def _tuned(self, signal: Array, progress: float) -> Array:
        # On a normal target the rate is 2 / pi * arctan(2 sd / scale).
        factor = np.tan(np.pi / 2 * np.clip(signal, 0.01, 0.97)) / np.tan(np.pi / 2 * _GOAL)
        return self.scales * factor ** (1.0 if progress < 0.5 else 0.5)


@attrs.frozen(eq=False)
class ElementSlice(Elementwise):
    """Slice sampling by shrinking a randomly placed interval (Neal 2003, figure 5)."""

    _name = "Slice"

    def _move(self, density: Density, u: Array, mask: Array, rng: Rng) -> tuple[Array, Array]:
        whole = self.shares.support.discrete
        level = density(u) - rng.standard_exponential(u.shape)
        # An integer stands for a uniform point in the unit cell above it.
        fraction = rng.random(u.shape) if whole else 0.0

        def shrink(loop: tuple[Array, ...]) -> tuple[Array, ...]:
            count, searching, found, left, right = loop
            offset = left + (right - left) * rng.random(u.shape)
            step = np.floor(offset + fraction) if whole else offset
            v = self._step(u, step, mask)
            hit = searching & (density(v) > level) & (v == u + step)
            ends = np.where(offset < 0, offset, left), np.where(offset < 0, right, offset)
            return count + 1, searching & ~hit, np.where(hit, v, found), *ends

        left = -self.scales * rng.random(u.shape)
        start = 0, mask, u, left, left + self.scales
        found = engine.while_loop(lambda s: (s[0] < _SHRINKS) & np.any(s[1]), shrink, start)[2]
        return found, np.abs(found - u)

    def _report(self, signal: Array) -> Stats:
        return {"mean_move": np.mean(signal)}

    def _tuned(self, signal: Array, progress: float) -> Array:
        # An interval that is far too short gives moves of a third of it, and so grows.
        least = 4.0 if self.shares.support.discrete else 0.01 * self.scales
        return np.maximum(8 * signal, least)


def passes(masks: list[Array]) -> str:
    """Say in words how many passes a visit takes."""
    return "in one pass" if len(masks) == 1 else f"in {len(masks)} passes"
