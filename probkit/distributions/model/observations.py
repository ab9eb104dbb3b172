"""Refusing observations that their distribution could never give."""

import numpy as np

from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError
from probkit.distributions.families.family import Family
from probkit.distributions.families.narrowed import Narrowed
from probkit.distributions.maths.arrays import TOLERANCE
from probkit.distributions.model.batches import covers, log_probs
from probkit.distributions.model.data import position, read_only
from probkit.distributions.model.graph import Node, Values
from probkit.distributions.model.support import enclosing
from probkit.engine import Array


def checked_observation(node: Node, distribution: Distribution, values: Values) -> Array:
    """Return a node's data in the type of its distribution, which is that at ``values``."""
    name, value, support = node.name, values[node.name], distribution.support
    if isinstance(distribution, Narrowed):
        raise ArgumentError(
            f"{name!r} is observed, so its density must be normalised, which support= does not "
            "do. Use Truncated."
        )
    if not covers(np.shape(value), distribution):
        raise ArgumentError(
            f"{name!r} is observed with shape {np.shape(value)}, but its distribution has shape "
            f"{support.shape}. Check the lengths of the data, and for a column of shape (n, 1) "
            "where (n,) is meant."
        )
    if support.free_size < support.size and not support.contains(value * 1.0):
        raise ArgumentError(
            f"The observations of {name!r} do not all lie in {support}, to within {TOLERANCE}. "
            "Correct them: proportions must sum to 1, and matrices be positive definite."
        )

    def refuse(flags: Array, reason: str) -> None:
        if np.any(flags):
            shown = np.asarray(value)[flags][0]
            raise ArgumentError(f"{name!r} has the value {shown}{position(flags)}, {reason}")

    kind, (low, high) = type(distribution).__name__, support.bounds
    on_edge = not support.discrete and np.any((value == low) | (value == high))
    if on_edge or np.any((value < low) | (value > high)):  # which may be this point's fault
        low, high = enclosing(node, support, values)[0].bounds
    refuse(
        (value < low) | (value > high) | (support.discrete and value != np.floor(value * 1.0)),
        f"which a {kind} like its own can never give. Correct the data, or choose another "
        "distribution.",
    )
    clean = read_only(value.astype(np.int64 if support.discrete else float, copy=False))
    if on_edge and isinstance(distribution, Family) and distribution.provides("log_prob"):
        singular = np.isinf(log_probs(distribution, clean))
        singular = np.reshape(singular, singular.shape + (1,) * (clean.ndim - singular.ndim))
        refuse(
            singular & ((value == low) | (value == high)),
            f"where the density of a {kind} is zero or infinite. Treat such values as censored, "
            "with a Factor, or give them a probability of their own.",
        )
    return clean
