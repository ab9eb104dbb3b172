"""Where Markov chains begin."""

from collections.abc import Callable

import numpy as np

from probkit.core.errors import ArgumentError, SamplingError
from probkit.core.kernel import State
from probkit.core.prepared import Prepared
from probkit.core.support import packed
from probkit.engine import Array, Rng
from probkit.run.settings import PerChain, Settings

_ATTEMPTS = 100
#: A start on a bound is moved inside, to this distance from zero in unconstrained units.
_EDGE = 5.0
#: A scattered start may lose this much log-density to the given one before it is drawn again.
_LOSS = 50.0


class Starts:
    """Starting points for chains, in the space that their kernel works in."""

    def __init__(self, target: Prepared, settings: Settings, chains: int, free: bool) -> None:
        self._target, self._chains, self._free = target, chains, free
        self._support = packed(target.support)
        self._rng: Rng = settings.rng("start")
        init = settings.init
        self._one_given = init is not None and not isinstance(init, PerChain)
        #: The points that the user gave, if any.
        self.given: list[Array] | None = None
        if init is not None:
            points = [init] if self._one_given else init.points
            self.given = [target.support.convert(point, "init") for point in points]
        #: A point of the target, to try its code on.
        self.example = self._random(0) if self.given is None else self.given[0]

    def find(self, init: Callable[[Array], State], scatter: bool) -> State:
        """Return the first state of every chain, given the kernel's ``init`` for many points."""
        if self.given is None:
            state = self._search(init, self._random_positions, np.inf)
            # Labels are rarely all possible by luck, but warm-up mends them one by one, or says so.
            if not (_usable(state).all() or self._support.discrete):
                target = self._target
                blame = getattr(target.source, "blame", lambda x: "")(target.point(self.example))
                raise SamplingError(
                    f"The log-density or its gradient is not finite at any of {_ATTEMPTS} random "
                    f"starts, such as {target.support.describe(self.example)}.{blame} Give init, "
                    "or declare the variables' supports."
                )
            return state
        positions = np.array([self._position(x) for x in self.given])
        positions = np.resize(positions, (self._chains, positions.shape[1]))
        if not (scatter and self._one_given):
            return init(positions)
        support = self._support
        integers = support.free_integers if self._free else support.integers
        radius = _nearby(positions[0]) * ~integers
        if self._free and support.free_size == support.size:  # a wide interval magnifies a step
            here, there = (support.constrain(u)[0] for u in (positions[0], positions[0] + radius))
            radius *= np.fmin(_nearby(self.given[0]) / abs(there - here), 1.0)

        def scattered(attempt: int) -> Array:
            noise = self._rng.standard_normal(positions.shape) * (attempt < _ATTEMPTS - 1)
            noise[0] *= attempt > 0  # the first chain shows the density at the point itself
            return positions + radius * 0.5**attempt * noise

        return self._search(init, scattered, _LOSS + positions.shape[1])

    def _search(
        self, init: Callable[[Array], State], draw: Callable[[int], Array], loss: float
    ) -> State:
        state = init(draw(0))
        floor = state.log_prob[0] - loss
        for attempt in range(1, _ATTEMPTS):
            usable = _usable(state)
            bad = ~usable | (state.log_prob < floor)
            if not bad.any():
                break
            positions = np.where(bad[:, None], draw(attempt), state.x)
            if attempt > _ATTEMPTS // 2 and usable.any():  # luck is rare, so share it
                positions[~usable] = np.resize(state.x[usable], positions[~usable].shape)
            state = init(positions)
        return state

    def _random_positions(self, attempt: int) -> Array:
        first = self._target.start(self._rng) if attempt % 2 == 0 else None
        if first is None and self._free and not self._support.discrete:
            return self._box(attempt, self._chains)
        return np.array([self._position(self._random(attempt)) for _ in range(self._chains)])

    def _box(self, attempt: int, count: int) -> Array:
        radius = 2.0 if attempt < 10 else 2.0 * 10 ** self._rng.uniform(-2, 1.5, (count, 1))
        return self._rng.uniform(-1, 1, (count, self._support.free_size)) * radius

    def _random(self, attempt: int) -> Array:
        target, support = self._target, self._support
        x = target.start(self._rng) if attempt % 2 == 0 or not target.provides("log_prob") else None
        if x is not None:
            return x
        u = self._box(attempt, 1)[0]
        if support.discrete:
            integers = support.free_integers
            low, high = (bound[support.integers] for bound in support.bounds)
            low = np.where(np.isfinite(low), low, np.minimum(high - 4, -2))
            high = np.where(np.isfinite(high), high, low + 4 + attempt)
            u[integers] = np.floor(low + (high + 1 - low) * self._rng.random(len(low)))
        return support.constrain(u)[0]

    def _position(self, x: Array) -> Array:
        support = self._support
        if not self._free:
            return x
        if not support.contains(x):
            raise ArgumentError(f"The start {support.describe(x)} is outside the target's support.")
        return np.nan_to_num(support.unconstrain(x), nan=0.0, posinf=_EDGE, neginf=-_EDGE)


def _nearby(x: Array) -> Array:
    return 0.05 * np.where(x == 0, 1.0, abs(x))


def _usable(state: State) -> Array:
    finite = np.isfinite(state.log_prob)
    return finite if state.grad is None else finite & np.isfinite(state.grad).all(axis=1)
