"""Checking what a sampler's methods return, so that a slip is named where it is made."""

from typing import Any

import numpy as np

from probkit import engine
from probkit.core.errors import ArgumentError, ArgumentTypeError, SamplingError
from probkit.core.kernel import State, Stats
from probkit.core.sampler import Draws
from probkit.engine import Rng


def _numeric(value: Any) -> bool:
    return engine.is_traced(value) or np.asarray(value).dtype.kind in "biuf"


def checked_step(sampler: Any, target: Any, state: State, rng: Rng) -> tuple[State, Stats]:
    """Take a step of a kernel, or of a population."""
    name = type(sampler).__name__
    try:
        result = engine.traceable(sampler.step)(target, state, rng)
    except TypeError as error:
        if state.grad is None and "NoneType" in str(error):
            error.add_note(f"state.grad is None unless {name} sets uses_gradient = True.")
        raise
    pair = isinstance(result, tuple) and len(result) == 2
    if not (pair and isinstance(result[0], State) and isinstance(result[1], dict)):
        raise ArgumentTypeError(f"{name}.step must return a State and a dict of statistics.")
    new, stats = result
    if np.shape(new.x) != np.shape(state.x):
        kind = "flat vectors" if np.ndim(state.x) == 1 else "a row for each walker,"
        raise ArgumentError(
            f"{name}.step gave a position of shape {np.shape(new.x)}, but positions are {kind} of "
            f"shape {np.shape(state.x)}."
        )
    for key, value in stats.items():
        if not (isinstance(key, str) and _numeric(value)):
            raise ArgumentTypeError(
                f"{name}.step's statistics must be numbers or arrays by name, but {key!r} is "
                f"{value!r}."
            )
    return new, stats


def checked_draws(sampler: Any, target: Any, n: int, rng: Rng) -> Draws:
    """Return ``n`` draws of a sampler, as arrays."""
    draws, name = sampler.draw(target, n, rng), type(sampler).__name__
    if not isinstance(draws, Draws):
        raise ArgumentTypeError(f"{name}.draw must return Draws, not {type(draws).__name__}.")
    x, shape = np.asarray(draws.x), (n, *target.shape)
    if x.shape != shape:
        raise ArgumentError(f"{name}.draw gave points of shape {x.shape}, not {shape}.")
    if x.dtype.kind == "f" and np.isnan(x.min()):
        raise SamplingError(
            f"{name} drew NaN. Does the target's sample() or quantile() return NaN?"
        )
    log_weight = None if draws.log_weight is None else np.asarray(draws.log_weight, float)
    stats = {key: np.asarray(value) for key, value in (draws.stats or {}).items()}
    wrong = {key: value.shape for key, value in stats.items() if value.shape[:1] != (n,)}
    if log_weight is not None and log_weight.shape != (n,):
        wrong["log_weight"] = log_weight.shape
    for key, shape in wrong.items():
        raise ArgumentError(f"{name}.draw gave {key} of shape {shape}, for {n} draws.")
    return Draws(x, log_weight, stats)
