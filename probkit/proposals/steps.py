"""Step sizes that the user gives."""

from typing import Any

import numpy as np

from probkit.core.arguments import as_floats
from probkit.core.errors import ArgumentError
from probkit.core.support import Packed
from probkit.engine import Array


def as_scale(value: Any, name: str) -> Array | None:
    """Return positive step sizes, or None if there are none."""
    scale = None if value is None else as_floats(value, name)
    if scale is not None and not np.all((scale > 0) & np.isfinite(scale)):
        raise ArgumentError(f"{name} must be positive and finite, not {scale}.")
    return scale


def require_room(support: Packed, name: str) -> None:
    """Refuse a support that a step in the variables as they are would always leave."""
    if support.free_size < support.size:
        raise ArgumentError(
            f"With {name} given, every step leaves a simplex or a set of matrices, so the chain "
            "could never move. Leave it out."
        )


def fit_scale(scale: Array, support: Packed, name: str) -> Array:
    """Return step sizes as one number, or one for each entry of a packed point."""
    require_room(support, name)
    if scale.size == 1 or scale.shape == support.shape:
        return scale.ravel() if scale.ndim else scale
    if support.layout.shape[-scale.ndim :] != scale.shape:
        raise ArgumentError(
            f"{name} has shape {scale.shape}, but the target has {support.size} elements. For a "
            "covariance matrix, use RandomWalk(cov=...)."
        )
    return np.broadcast_to(scale, support.layout.shape).ravel()
