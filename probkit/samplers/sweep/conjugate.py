"""Draws from the conditionals that conjugacy gives, and densities with those integrated out."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.errors import ParameterError
from probkit.core.kernel import Stats
from probkit.core.support import Support
from probkit.distributions.conjugacy.derive import Conjugate
from probkit.engine import Array, Rng
from probkit.samplers.sweep.block import Block
from probkit.samplers.sweep.updates import Update

#: How many points a derived conditional is tried at, until one can judge it.
_TRIALS = 3
#: The draws that overrelaxation chooses among. An odd number never leaves a value where it is.
_CANDIDATES = 5
_TINY, _HUGE = 1e-300, 1e300


def _mirrored(value: Array, draws: Array) -> Array:
    """Return the draw whose rank among them all, from the top, is the value's from the bottom.

    This keeps the distribution of the draws (Neal 1998, "Suppressing random walks in Markov chain
    Monte Carlo using ordered overrelaxation").
    """
    pool = np.concatenate([value, draws])
    above = np.sum(pool > pool[:, None], axis=1)
    # Ties, as where draws underflow, share the rank of the highest of them.
    return np.min(np.where(above <= len(draws) - above[0], pool, np.inf))


@attrs.frozen(eq=False)
class Derived(Update):
    """Draws a block from a conditional that conjugacy gave."""

    block: Block
    conjugate: Conjugate
    #: For one number that would follow its neighbours closely: move it to the far side instead.
    overrelaxed: bool = False

    def _put(self, conditional: Distribution, x: Array, value: Array) -> Array:
        low, high = conditional.support.bounds
        if conditional.support.discrete:
            return self.block.put(x, value)
        # Under a vague prior a draw can round to a bound, where densities are infinite.
        if not engine.is_traced(low, high) and np.all(low == 0):
            value = np.clip(value, _TINY, np.where(high == 1, 1 - 2.0**-53, _HUGE)[()])
        # If the other variables make a precision matrix singular to rounding, stay.
        value = np.reshape(value, -1)
        return self.block.put(x, np.where(np.isfinite(value), value, self.block.get(x)))

    def apply(self, target: Distribution, x: Array, rng: Rng) -> tuple[Array, Stats]:
        conditional = self.conjugate.at(self.block.point(x))
        if self.overrelaxed:
            value = _mirrored(self.block.get(x), np.ravel(conditional.sample(rng, _CANDIDATES)))
        else:
            value = engine.traceable(conditional.sample)(rng)
        return self._put(conditional, x, value), {}

    def verify(self, target: Distribution, x: Array, rng: Rng) -> Array:
        for _ in range(_TRIALS):
            conditional = self.conjugate.at(self.block.point(x))
            y = self._put(conditional, x, conditional.sample(rng))
            if not conditional.provides("log_prob"):
                return y
            new, old = (conditional.support.unpack(self.block.get(p)) for p in (y, x))
            claimed = [np.sum(conditional.log_prob(new)), -np.sum(conditional.log_prob(old))]
            judged, x = self.block.confirm(target, x, y, claimed, "conditional"), y
            if judged:
                break
        return x

    def describe(self) -> list[tuple[str, str]]:
        family = self.conjugate.family
        how = "from its prior" if family == "its prior" else f"conjugate {family}"
        return [(self.block.text, f"exact, {how}" + ", overrelaxed" * self.overrelaxed)]


class Marginal(Block):
    """A block whose density has some other variables, with an exact conditional, integrated out.

    For any value v of those, p(block) = p(block, v) / p(v | block) (Chib 1995). A kernel on this
    density is valid only if they are drawn again straight after it (van Dyk and Park 2008).
    """

    def __init__(
        self,
        target: Distribution,
        keys: Sequence[Any],
        parts: Mapping[Any, Support],
        conjugate: Conjugate,
    ) -> None:
        super().__init__(target, keys, parts)
        self._conjugate = conjugate
        self._others = Block(target, conjugate.names, parts)
        self.remark = f", with {self._others.text} integrated out"
        self._both = Block(target, [*keys, *conjugate.names], parts)

    def log_prob(self, target: Any, x: Array) -> Array:
        with np.errstate(all="ignore"):
            try:
                conditional: Any = self._conjugate.at(self.point(x))
            except ParameterError:
                return np.float64(-np.inf)
            centre = conditional.mean()  # far from it, both densities would be lost to rounding
            own = np.sum(conditional.log_prob(centre))
            joint = self._both.log_prob(target, self._others.put(x, centre))
            return np.where(np.isfinite(own), joint - own, -np.inf)[()]
