"""Comparing a compiled log-density with the user's own function."""

from typing import TYPE_CHECKING

import numpy as np

from probkit import engine
from probkit.core.support import packed
from probkit.engine import Array

if TYPE_CHECKING:
    from probkit.core.prepared.target import Prepared


def python_agrees(target: "Prepared", x: Array, compiled: float) -> bool:
    """Say whether Python gives this log-density at ``x``. If not, it is used from now on."""
    if target.density.traced(target.point(x)) is None:
        return True
    plain = target.density(target.point(x))
    plain = -np.inf if np.isnan(plain) else plain
    close = engine.agree(compiled, plain) or _within_rounding(target, x, compiled, plain)
    return close or target.density.confirm(compiled, plain)


def _within_rounding(target: "Prepared", x: Array, compiled: float, plain: float) -> bool:
    """Say whether Python's own result moves as much when ``x`` changes in its last digits.

    It does for an ill-conditioned density. A noisy one changes even where ``x`` does not.
    """
    density, point, support = target.density, target.point, target.support
    if not np.isfinite(compiled - plain) or density(point(x)) != plain:
        return False
    real = ~packed(support).integers.reshape(support.shape)
    nearby = [x * (1 + 1e-13 * k * real) for k in (-2, -1, 1, 2)]
    moved = [density(point(y)) - plain for y in nearby if support.contains(y)]
    rounding = np.max(np.abs(moved), initial=0.0)
    return bool(abs(compiled - plain) <= 30 * rounding and rounding < 1e-2 * (1 + abs(plain)))
