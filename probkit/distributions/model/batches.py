"""Many independent observations of one distribution, which may be written for only one."""

import math
from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.distributions.families.family import Family
from probkit.engine import Array, Rng


def private(value: Any) -> Any:
    """Return a value such that changing it in place harms nothing else."""
    if isinstance(value, np.ndarray):
        return value.copy() if value.flags.writeable else value
    traced = isinstance(value, engine.tree.Symbolic)
    return value.copy() if traced else value


def covers(shape: tuple[int, ...], distribution: Distribution) -> bool:
    """Say whether an array of a shape can be one or many independent draws of a distribution."""
    own, stretches = distribution.shape, isinstance(distribution, Family)
    return len(own) <= len(shape) and all(
        have == want or (have == 1 and stretches) for have, want in zip(own[::-1], shape[::-1])
    )


def log_probs(distribution: Distribution, x: Array) -> Array:
    """Return the log-density of each independent part of ``x``, which may hold many points."""
    shape, log_prob = distribution.shape, engine.traceable(distribution.log_prob)
    if isinstance(distribution, Family) and distribution.vectorized:
        return log_prob(x)
    batch = np.shape(x)[: np.ndim(x) - len(shape)]
    if not batch:
        return log_prob(private(x))
    points = np.reshape(x, (math.prod(batch), *shape))
    if distribution.vectorized:
        values = log_prob(private(points))
    else:
        values = engine.scan(lambda _, point: (None, log_prob(private(point))), None, points)[1]
    return np.reshape(values, (*batch, *np.shape(values)[1:]))


def draws_like(distribution: Distribution, shape: Any, rng: Rng) -> Array:
    """Return independent draws that fill a shape which the distribution ``covers``."""
    own, sample = distribution.shape, engine.traceable(distribution.sample)
    batch = shape[: len(shape) - len(own)]
    if shape == own:
        return sample(rng)
    if (*batch, *own) != shape:
        return attrs.evolve(distribution, shape=shape).sample(rng)  # type: ignore[misc]
    if distribution.vectorized:
        return sample(rng, batch)
    draws = engine.scan(lambda *_: (None, sample(rng)), None, length=math.prod(batch))[1]
    return np.reshape(draws, shape)
