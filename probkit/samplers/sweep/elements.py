"""Updating all the conditionally independent elements of a variable in one pass."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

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
from probkit.samplers.sweep.local import Block
from probkit.samplers.sweep.updates import Update

#: The supports that constrain each element by itself.
BOXES = Real, Positive, Interval, Integer
#: Metropolis steps in one visit. Each costs one pass, and a visit one more.
_ROUNDS = 3
#: The best acceptance rate of a random walk in one dimension (Gelman, Roberts and Gilks 1996).
_GOAL = 0.44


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

    def __call__(self, target: Distribution, x: Array, u: Array, colour: int) -> Array:
        shares = self._shares(target, x, np.reshape(u, self.support.shape))[colour]
        return np.where(np.isnan(shares), -np.inf, shares)


@attrs.frozen(eq=False)
class ElementWalk(Update):
    """Random-walk Metropolis for each element, each with its own step size and its own verdict."""

    block: Block
    shares: Shares
    scales: Array
    reason: str

    tunes = True

    def _free(self, x: Array) -> Array:
        support = self.shares.support
        with np.errstate(all="ignore"):
            u = support.unconstrain(support.unpack(self.block.get(x)))
        return np.where(np.isinf(u), np.copysign(5.0, u), u)  # a start on a bound

    def _propose(self, u: Array, mask: Array, rng: Rng) -> Array:
        support, step = self.shares.support, self.scales * rng.standard_normal(u.shape)
        if not support.discrete:
            return u + step if mask.all() else np.where(mask, u + step, u)
        new = u + np.copysign(np.ceil(np.abs(step)), step)
        low, high = (np.broadcast_to(bound, support.shape).ravel() for bound in support.bounds)
        return np.where(mask & (new >= low) & (new <= high), new, u)

    def apply(self, target: Distribution, x: Array, rng: Rng) -> tuple[Array, Stats]:
        def attempt(colour: int, carry: tuple[Array, ...], _: None) -> tuple[Any, None]:
            (u, old, rates), mask = carry, self.shares.masks[colour]
            v = self._propose(u, mask, rng)
            new = self.shares(target, x, v, colour)
            with np.errstate(all="ignore"):
                rate = np.where((new > -np.inf) & (v != u), np.exp(np.minimum(new - old, 0)), 0.0)
            accepted = rng.random(u.shape) < rate
            return (np.where(accepted, v, u), np.where(accepted, new, old), rates + rate), None

        u = self._free(x)
        rates = np.zeros(u.shape)
        for colour in range(len(self.shares.masks)):
            start = u, self.shares(target, x, u, colour), rates
            u, _, rates = engine.scan(functools.partial(attempt, colour), start, length=_ROUNDS)[0]
        label, rates = self.block.label, rates * (1 / _ROUNDS)
        stats = {f"{label}_acceptance_rate": np.mean(rates), f"_{label}:rates": rates}
        return self.block.put(x, self.shares.support.constrain(u)[0]), stats

    def adapt(self, target: Distribution, window: Window) -> "ElementWalk":
        # On a normal target the rate is 2 / pi * arctan(2 sd / scale).
        rates = np.clip(window.stats[f"_{self.block.label}:rates"].mean(axis=(0, 1)), 0.01, 0.97)
        factor = np.tan(np.pi / 2 * rates) / np.tan(np.pi / 2 * _GOAL)
        scales = self.scales * factor ** (1.0 if window.done < window.total / 2 else 0.5)
        least = 0.7 if self.shares.support.discrete else 1e-150
        return attrs.evolve(self, scales=np.clip(scales, least, 1e15))

    def verify(self, target: Distribution, x: Array, rng: Rng) -> Array:
        support, u = self.shares.support, self._free(x)
        for colour, mask in enumerate(self.shares.masks):
            v = self._propose(u, mask, rng)
            old, new = (self.shares(target, x, w, colour) for w in (u, v))
            v = np.where(new > -np.inf, v, u)
            (before, shed), (after, gained) = map(support.constrain, (u, v))
            claimed = [np.sum(new[v != u]) - gained, shed - np.sum(old[v != u])]
            ends = (self.block.put(x, value) for value in (before, after))
            self.block.confirm(target, *ends, claimed, "split into independent elements")
        return x

    def describe(self) -> list[tuple[str, str]]:
        how = f"Metropolis for each element, {passes(self.shares.masks)}"
        return [(self.block.text, f"{how} ({self.reason})" if self.reason else how)]


def passes(masks: list[Array]) -> str:
    """Say in words how many passes a visit takes."""
    return "in one pass" if len(masks) == 1 else f"in {len(masks)} passes"
