"""Calling a distribution's log-density, and making sense of what it returns."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError, ArgumentTypeError, ParameterError
from probkit.core.support import Point
from probkit.engine import Array

#: Named values that a log-density function returns after the log-density, to be recorded.
Extras = Mapping[str, Any]


def as_log_density(value: Any) -> Array:
    """Return what a log-density function returned as one float, or say what is wrong with it."""
    if isinstance(value, float):
        return value
    array = value if engine.is_traced(value) and hasattr(value, "dtype") else np.asarray(value)
    if array.dtype.kind not in "fiu":
        hint = " Does a path lack a return?" if value is None else ""
        raise ArgumentTypeError(f"A log-density must return a real number, not {value!r}.{hint}")
    if array.size != 1:
        raise ArgumentError(
            f"A log-density must return one number, a scalar, not an array of shape {array.shape}. "
            "Sum its terms."
        )
    return array.reshape(()).astype(float)[()]


def split_extras(result: Any) -> tuple[Any, Extras | None]:
    """Split ``lp``, ``(lp, {"name": value})`` or emcee's ``(lp, blob, ...)`` in two."""
    if not (isinstance(result, tuple) and result):
        return result, None
    value, *blobs = result
    if len(blobs) > 1:
        return value, {f"blob_{i}": blob for i, blob in enumerate(blobs)}
    if not blobs or blobs[0] is None:
        return value, None
    return value, blobs[0] if isinstance(blobs[0], Mapping) else {"blob": blobs[0]}


def offers(source: Distribution, method: str) -> bool:
    """Say whether a distribution has an optional method itself, and not through one it wraps."""
    return hasattr(type(source), method) and source.provides(method)


class Evaluator:
    """A distribution's log-density and extras. This is all that a worker process is sent."""

    __slots__ = ("__weakref__", "_has_extras", "source")  # so the search for side effects sees in

    def __init__(self, source: Distribution) -> None:
        self.source = source
        self._has_extras = offers(source, "log_prob_and_extras")

    def one(self, point: Point) -> tuple[Array, Extras | None]:
        """Evaluate at one point, which may be traced."""
        source: Any = self.source
        if self._has_extras:
            return source.log_prob_and_extras(point)  # type: ignore[no-any-return]
        value = engine.traceable(source.log_prob)(point)
        return as_log_density(np.sum(value) if source.elementwise else value), None

    def plain(self, point: Point) -> tuple[Array, Extras | None]:
        """Like :meth:`one`, but a family's invalid parameter gives NaN, as it does compiled."""
        try:
            return self.one(point)
        except ParameterError:
            return np.float64(np.nan), None

    def __call__(self, count: int, points: Point) -> tuple[Array, Sequence[Extras | None]]:
        """Evaluate at each row of ``points``, which the user's code may overwrite."""
        if self.source.vectorized:
            with contextlib.suppress(ParameterError):  # then find out for which rows
                return self._at_once(count, engine.tree.map_leaves(np.array, points))
        source: Any = self.source
        if self._has_extras and not source.vectorized:
            call, rows = source.calls(points)
        else:
            call, rows = self.one, engine.rows_of(points)
        session = engine.current_session()
        stop = session.stop_flag.data
        values: list[float] = []
        extras: list[Extras | None] = [None] * count
        for row in rows:  # every instruction here adds to the cost of every evaluation
            if stop[0]:
                session.poll()
            try:
                value = call(row)
            except ParameterError:
                value = np.nan
            if not isinstance(value, float):
                value, more = split_extras(value)
                value, extras[len(values)] = as_log_density(value), more and _private(more)
            values.append(value)
        return np.array(values), extras

    def _at_once(self, count: int, points: Point) -> tuple[Array, Sequence[Extras | None]]:
        source: Any = self.source
        if not self._has_extras:
            return np.reshape(source.log_prob(points), (count, -1)).sum(axis=1), (None,) * count
        values, extras = source.log_prob_and_extras(points)
        if not extras:
            return values, (None,) * count
        columns = _private(extras)
        return values, tuple({n: v[i] for n, v in columns.items()} for i in range(count))


def _private(extras: Extras) -> Extras:
    """Copy arrays, which may be scratch space that the next call overwrites."""
    return {n: np.array(v) if isinstance(v, np.ndarray | list) else v for n, v in extras.items()}
