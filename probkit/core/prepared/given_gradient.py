"""A gradient that the user wrote: using it, and comparing it with finite differences."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from probkit import engine
from probkit.core.errors import ArgumentError
from probkit.core.prepared.executors import Spread
from probkit.core.support import Packed, Point, Support
from probkit.engine import Array, Function

#: Up to this many coordinates are checked one by one, and more along random directions.
_DIRECTIONS = 24
#: Relative steps to try, as neither the density's scale nor its precision is known.
_STEPS = (1e-5, 1e-6, 1e-4, 1e-3, 1e-2, 1e-7, 1e-8, 1e-9)
_TOLERANCE = 0.01


class GivenGradient:
    """The ``log_prob_gradient`` of a distribution, compiled or called as Python."""

    def __init__(self, source: Any, role: str) -> None:
        self._source = source
        self._spread = Spread(functools.partial(_gradient_rows, source))
        self._function = Function(
            source.log_prob_gradient,
            f"the {role}'s grad",
            np.zeros(source.support.size),
            lambda count, points: np.concatenate(self._spread(count, points)),
        )
        #: Whether the sampler has asked for a gradient. Until then none is called as Python.
        self.wanted = False
        self._checked = False

    def attach(self, value: Array, x: Array, point: Point) -> Array:
        """Return the traced log-density ``value``, with this as its gradient in ``x``."""
        if not self.wanted:
            return value
        slope = engine.only_if(
            np.isfinite(value), lambda: np.reshape(self._function(point), np.shape(x)), 0.0
        )
        return engine.with_partials(value, (x, np.where(np.isfinite(value), slope, 0.0)))

    def check(self, x: Array, layout: Support) -> None:
        """Refuse a wrong gradient, at the first packed point ``x`` that has a density near it."""
        source, support = self._source, Packed(layout)
        if not self._checked and support.contains(x):
            self._checked = _check(
                lambda y: source.log_prob(layout.unpack(y.copy())),
                lambda y: source.log_prob_gradient(layout.unpack(y.copy())),
                support,
                x,
            )


def _gradient_rows(source: Any, count: int, points: Point) -> Array:
    if source.vectorized:
        return source.log_prob_gradient(points)
    return np.array([source.log_prob_gradient(point) for point in engine.rows_of(points)])


def _check(
    log_prob: Callable[[Array], Array],
    gradient: Callable[[Array], Array],
    support: Packed,
    x: Array,
) -> bool:
    """Refuse a gradient that is wrong near ``x``. Return False if there is no density there.

    Steps are taken in the unconstrained space, so they stay on a simplex or among matrices. The
    point is moved a little first, since at a mode a gradient's sign and scale do not show.
    """
    rng = np.random.default_rng(0)
    u = np.nan_to_num(support.unconstrain(x), posinf=5.0, neginf=-5.0)
    scale = np.where(u == 0, 1.0, abs(u)) * ~support.free_integers
    nearby = (u + radius * scale * rng.uniform(-1, 1, len(u)) for radius in (0.1, 1e-2, 1e-4, 0.0))
    u = next((v for v in nearby if np.isfinite(log_prob(support.constrain(v)[0]))), None)
    if u is None:
        return False
    slope = gradient(support.constrain(u)[0])

    def slopes(direction: Array, step: float) -> tuple[float, float]:
        ahead, behind = (support.constrain(u + side * step * direction)[0] for side in (1, -1))
        length = np.linalg.norm(ahead - behind)
        return (log_prob(ahead) - log_prob(behind)) / length, slope @ (ahead - behind) / length

    few = len(u) <= _DIRECTIONS
    directions = np.eye(len(u)) if few else rng.standard_normal((_DIRECTIONS // 4, len(u)))
    for i, direction in enumerate(directions * scale):
        if direction.any() and (pair := _mismatch(lambda h, d=direction: slopes(d, h))):  # type: ignore[misc]
            where = f"in coordinate {i}" if few else "along a random direction"
            raise ArgumentError(
                f"grad disagrees with finite differences of the log-density: {where}, at "
                f"{support.constrain(u)[0]}, it gives the slope {pair[1]:.6g}, and they give "
                f"{pair[0]:.6g}. It must be the gradient of the log-density, not of its negative."
            )
    return True


def _mismatch(slopes: Callable[[float], tuple[float, float]]) -> tuple[float, float] | None:
    """Return a measured and a claimed slope, if no step confirms the claim and two refute it."""
    refuted = []
    for step in _STEPS:
        measured, claimed = slopes(step)
        if np.isfinite(measured):
            if abs(measured - claimed) <= _TOLERANCE * abs(measured):
                return None
            refuted.append((measured, claimed))
    for i, (measured, claimed) in enumerate(refuted):
        settled = any(abs(other - measured) <= 1e-3 * abs(measured) for other, _ in refuted[:i])
        if settled and (measured or not abs(claimed) < 1e-6):
            return measured, claimed
    return None
