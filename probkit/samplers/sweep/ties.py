"""Moves of several integers at once, for those that a constraint keeps from moving alone."""

import attrs
import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.kernel import State, Stats, metropolis_accept
from probkit.core.support import Packed
from probkit.engine import Array, Rng
from probkit.samplers.sweep.block import Block
from probkit.samplers.sweep.nested import example_point
from probkit.samplers.sweep.updates import Update

#: The attempts in one visit, and the random points at which a constraint is looked for.
_ATTEMPTS, _PROBES = 12, 24
#: How often a first, a second, a third and a fourth element take part in a move.
_SHARES = 1.0, 1.0, 0.3, 0.3


@attrs.frozen(eq=False)
class Tied(Update):
    """Metropolis steps that add or subtract one amount from a few elements.

    They can keep a sum, swap two values, or flip a cause together with its certain effect. The
    change is as likely as its opposite and ignores the position, so the proposal is symmetric.
    """

    block: Block
    attempts: int

    def _change(self, size: int, rng: Rng) -> Array:
        first, change = rng.integers(size), np.zeros(size)
        for i, share in enumerate(_SHARES):
            # Near elements are the likeliest to be tied, as in one row of counts.
            place = (first + np.floor(float(size) ** rng.random())) % size if i else first
            sign = np.where(rng.random() < 0.5, 1.0, -1.0) * (rng.random() < share)
            change = change + sign * (np.arange(size) == place)
        return change * np.floor(1 / (1 - rng.random()))

    def apply(self, target: Distribution, x: Array, rng: Rng) -> tuple[Array, Stats]:
        block = self.block
        low, high = Packed(block.variables).bounds

        def at(value: Array) -> State:
            return State(value, block.log_prob(target, block.put(x, value)))

        def attempt(_: Array, state: State) -> State:
            value = state.x + self._change(block.variables.size, rng)
            inside = np.all((value >= low) & (value <= high))
            return metropolis_accept(state, at(np.where(inside, value, state.x)), 0.0, rng)[0]

        return block.put(x, engine.for_loop(self.attempts, attempt, at(block.get(x))).x), {}

    def describe(self) -> list[tuple[str, str]]:
        return [(self.block.text, "Metropolis for several at once (they constrain one another)")]


def tied_moves(target: Distribution, block: Block, extra: int) -> Tied | None:
    """Return joint moves of some integers, if some of their values are seen to be impossible.

    ``extra`` counts the elements that may have no other way to move.
    """
    x, (low, high) = example_point(target), Packed(block.variables).bounds
    low, high = np.maximum(low, block.get(x) - 20), np.minimum(high, block.get(x) + 20)
    rng = np.random.default_rng(0)  # so that every run of a target has the same plan
    for _ in range(_PROBES):
        value = np.ceil(low) + np.floor((np.floor(high) - np.ceil(low) + 1) * rng.random(len(low)))
        with np.errstate(all="ignore"):
            if not block.log_prob(target, block.put(x, value)) > -np.inf:
                return Tied(block, _ATTEMPTS + extra)
    return None
