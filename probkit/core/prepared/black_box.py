"""Running a log-density as Python: here or on an executor, keeping extras and noticing noise."""

from collections.abc import Sequence

import numpy as np

from probkit import engine
from probkit.core.errors import ArgumentError
from probkit.core.prepared.evaluation import Evaluator, Extras, offers
from probkit.core.prepared.executors import Spread
from probkit.core.prepared.extras import ExtrasStore, keys_of
from probkit.core.support import Point
from probkit.engine import Array

#: Two values at one point that differ by less than this are a solver's rounding, and harmless.
_NOISE = 1e-4


def _copy(points: Point) -> Point:
    return (
        points.copy()
        if isinstance(points, np.ndarray)
        else engine.tree.map_leaves(np.array, points)
    )


def _one_row(point: Point) -> Point:
    return engine.tree.map_leaves(lambda leaf: np.array([leaf]), point)


class BlackBox:
    """All of one run's plain-Python evaluations of a log-density."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self.store = ExtrasStore(evaluator.source.support.variables)
        if not offers(evaluator.source, "log_prob_and_extras"):
            self.store.learn(None)
        #: Whether the sampler stays exact if the density is only an unbiased estimate.
        self.accepts_noise = False
        self._spread = Spread(evaluator)
        self._batches = 0

    def one(self, point: Point, strict: bool = False) -> Array:
        """Return the log-density at one point, from the calling thread."""
        kept = _one_row(point)
        value, extras = (self._evaluator.one if strict else self._evaluator.plain)(point)
        if self.store.blank is None and np.isfinite(value):
            self.store.learn(extras)
        if self.store.blank and np.isfinite(value):
            self.store.add(keys_of(1, kept), [self.store.conform(extras)])
        if engine.current_session().compile is False:
            self._watch_noise(kept, np.array([value]))
        return value

    def rows(self, count: int, points: Point) -> Array:
        """Return the log-density at each row of ``points``."""
        values, extras = self._evaluate(count, points)
        if self.store.blank is None and np.isfinite(values).any():
            self.store.learn(extras[np.isfinite(values).argmax()])
        if self.store.blank:
            self.store.add(keys_of(count, points), extras)
        self._watch_noise(points, values)
        return values

    def extras(self, point: Point) -> dict[str, Array]:
        """Return the extras at one point, which may be traced."""
        if not engine.tracing():
            return engine.row(self.extras_rows(1, _one_row(point)), 0)  # type: ignore[no-any-return]
        value, extras = self._evaluator.one(point)
        rejected = not engine.is_traced(value) and not np.isfinite(value)
        return self.store.conform(None if rejected else extras)

    def extras_rows(self, count: int, points: Point) -> dict[str, Array]:
        """Return the extras at each row. Only a point that has been forgotten is evaluated."""
        keys = keys_of(count, points)
        found = {i: self.store[key] for i, key in enumerate(keys) if key in self.store}
        if lost := [i for i in range(count) if i not in found]:
            chosen = engine.tree.map_leaves(lambda leaf: leaf[lost], points)
            values, extras = self._evaluate(len(lost), chosen)
            extras = tuple(e if np.isfinite(v) else None for v, e in zip(values, extras))
            self.store.add([keys[i] for i in lost], extras)
            found.update(zip(lost, extras))
        rows = [self.store.conform(found[i]) for i in range(count)]
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}

    def _evaluate(self, count: int, points: Point) -> tuple[Array, Sequence[Extras | None]]:
        shares = self._spread(count, _copy(points))
        if len(shares) == 1:
            return shares[0]  # type: ignore[no-any-return]
        values, extras = zip(*shares)
        return np.concatenate(values), tuple(row for share in extras for row in share)

    def _watch_noise(self, points: Point, values: Array) -> None:
        """Evaluate one point again, in batches ever further apart, and refuse another answer."""
        if self.accepts_noise:
            return
        self._batches += 1
        if self._batches & (self._batches - 1):
            return
        i = int(np.isfinite(values).argmax())
        again = self._evaluate(1, engine.tree.map_leaves(lambda x: x[i : i + 1], points))[0][0]
        if abs(again - values[i]) > _NOISE + 1e-9 * abs(values[i]):
            raise ArgumentError(
                f"The log-density is noisy: at one point it gave {values[i]}, and then {again}. "
                "Only MetropolisHastings, by itself, stays exact with an unbiased estimate of a "
                "density. Use that, or fix the function's random numbers."
            )
