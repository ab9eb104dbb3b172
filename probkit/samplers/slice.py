"""The slice sampler."""

from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.kernel import Kernel, State, Stats, Window
from probkit.core.registry import register
from probkit.core.support import packed
from probkit.engine import Array, Rng
from probkit.proposals.steps import as_scale, fit_scale

#: The most widths in an interval, and the most times that one is shrunk. Both keep it exact.
_MAX_WIDTHS, _MAX_SHRINKS = 32, 100
#: An integer with at most this many values starts from its whole range, so gaps cannot trap it.
_FEW_VALUES = 256


def _as_width(value: Any) -> Array | None:
    return as_scale(value, "Slice's width")


@attrs.frozen(eq=False)
class _Interval:
    """The search along one coordinate. Its ends are offsets from the current value."""

    #: How far the slice lies below the current log-density.
    depth: Array
    width: Array
    left: Array
    right: Array
    #: How many more times each end may step out, and the interval may shrink.
    lefts: Array
    rights: Array
    shrinks: Array
    #: An integer stands for a uniform point in the unit cell above it. This is that point.
    fraction: Array


@register("slice")
@attrs.frozen(eq=False)
class Slice(Kernel):
    """Updates each coordinate in turn, uniformly among the values above a random density level.

    It steps an interval out until both ends are below the level, then draws from it, shrinking it
    at each miss (Neal 2003, "Slice sampling", figures 3 and 5). It needs no gradient, never
    rejects and takes integers too, at about five evaluations a coordinate. Strongly correlated
    coordinates mix slowly.

    Args:
        width: The interval's first width, or one for each element. It is never retuned. By
            default the sampler works on the unconstrained variables and tunes their widths.

    >>> import probkit as pk
    >>> idata = pk.Slice().sample(pk.Poisson(4.0), seed=1)
    >>> round(float(idata.posterior["x"].mean()))
    4
    """

    width: Array | None = attrs.field(default=None, converter=_as_width)
    _tuned: Array | None = attrs.field(default=None, kw_only=True, repr=False)

    @property
    def tunes(self) -> bool:
        return self.width is None

    @property
    def unconstrained(self) -> bool:
        return self.tunes

    def default_warmup(self, target: Distribution) -> int:
        return 300

    def prepare(self, target: Distribution, rng: Rng) -> "Slice":
        support = packed(target.support)
        if self.width is not None:
            return attrs.evolve(self, width=fit_scale(self.width, support, "Slice's width"))
        if self._tuned is not None and self._tuned.shape == support.shape:
            return self
        return attrs.evolve(self, tuned=np.where(support.integers, 3.0, 1.0))

    def step(self, target: Distribution, state: State, rng: Rng) -> tuple[State, Stats]:
        support, size = packed(target.support), len(state.x)
        given = self._tuned if self.width is None else self.width
        widths = np.ones(size) * (1.0 if given is None else given)
        low, high = support.bounds
        few = support.integers & (high - low < _FEW_VALUES)

        def begin(i: Array, x: Array) -> _Interval:
            i = np.minimum(i, size - 1)
            width, lefts = engine.take(widths, i), rng.integers(_MAX_WIDTHS)
            left, fraction = -width * rng.random(), rng.random() if support.discrete else 0.0
            ends = left, left + width, lefts, _MAX_WIDTHS - 1 - lefts
            if few.any():
                here = engine.take(x, i) + fraction
                whole = engine.take(low, i) - here, engine.take(high, i) + 1 - here, 0, 0
                ends = engine.select(engine.take(few, i), whole, ends)
            return _Interval(rng.standard_exponential(), width, *ends, _MAX_SHRINKS, fraction)

        # One loop with one evaluation serves every stage of every coordinate, so chains never wait
        # for each other within a sweep, and a black box is called with all of them at once.
        def evaluate(loop: tuple[Any, ...]) -> tuple[Any, ...]:
            i, state, at, count = loop
            going_left = np.greater(at.lefts, 0)
            going_right = ~going_left & (at.rights > 0)
            drawing = ~(going_left | going_right)
            inside = at.left + (at.right - at.left) * rng.random()
            offset = np.where(going_left, at.left, np.where(going_right, at.right, inside))
            move = offset
            if support.discrete:
                move = np.where(support.integers, np.floor(offset + at.fraction), offset)
            new = self.init(target, np.where(np.arange(size) == i, state.x + move, state.x))
            above = np.subtract(new.log_prob, state.log_prob) >= -at.depth
            left = np.where(going_left & above, at.left - at.width, at.left)
            right = np.where(going_right & above, at.right + at.width, at.right)
            at = attrs.evolve(
                at,
                left=np.where(drawing & (offset < 0), offset, left),
                right=np.where(drawing & (offset >= 0), offset, right),
                lefts=np.where(going_left & above, at.lefts - 1, 0),
                rights=np.where(going_right, (at.rights - 1) * above, at.rights),
                shrinks=at.shrinks - 1 * drawing,
            )
            state = engine.select(drawing & above, new, state)
            done = drawing & (above | (at.shrinks == 0))
            return i + 1 * done, state, engine.select(done, begin(i + 1, state.x), at), count + 1

        start = 0, state, begin(0, state.x), 0
        with np.errstate(invalid="ignore"):
            _, state, _, count = engine.while_loop(lambda loop: loop[0] < size, evaluate, start)
        return state, {"n_steps": count}

    def adapt(self, target: Distribution, window: Window) -> "Slice":
        if self._tuned is None or not self.tunes or window.x.shape[1] < 2:
            return self
        # A normal's slices are about three times as wide as the mean move within them. A chain that
        # is still far out needs wider ones, which cost the others only their logarithm.
        each = abs(np.diff(window.x, axis=1)).mean(axis=1)
        moves = np.maximum(each.mean(axis=0), each.max(axis=0) / 3)
        widths = np.where(moves > 0, np.minimum(3 * moves, 1e100), self._tuned)
        least = 2.0 * packed(target.support).integers
        return attrs.evolve(self, tuned=np.maximum(widths, least))
