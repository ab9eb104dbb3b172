"""The functions of ``scipy.special``: a few in vector instructions, and the rest lane by lane."""

import math
from typing import Any

import numpy as np
from scipy import special

from probkit.engine.codegen.scalar_calls import scipy_address
from probkit.engine.control import with_partials
from probkit.engine.dispatch import HANDLERS, implements
from probkit.engine.numpy_api.ufuncs import direct, real
from probkit.engine.primitives import functions as fns
from probkit.engine.trace import refuse
from probkit.engine.tree import is_traced


@implements(np.ufunc)
def any_other(ufunc: np.ufunc, *args: Any) -> Any:
    name = ufunc.__name__
    if getattr(special, name, None) is not ufunc or scipy_address(name, len(args)) is None:
        refuse(f"{name}() is not among the functions that compile")
    return direct(fns.special(name))(*args)


@implements(special.expit)
def expit(x: Any) -> Any:
    small = np.exp(-abs(real(x)))
    large = 1 / (1 + small)
    return with_partials(np.where(x > 0, 1.0, small) * large, (x, small * large * large))


@implements(special.log_expit)
def log_expit(x: Any) -> Any:
    small = np.exp(-abs(real(x)))
    value = np.minimum(x, 0.0) - np.log1p(small)
    return with_partials(value, (x, np.where(x > 0, small, 1.0) / (1 + small)))


@implements(special.logit)
def logit(p: Any) -> Any:
    near_half = (p > 0.25) & (p < 0.75)  # there the odds are near 1, and would lose digits
    value = np.where(near_half, np.log1p((2 * p - 1) / (1 - p)), np.log(p / (1 - p)))
    return with_partials(value, (p, 1 / (p * (1 - p))))


def _times_log(x: Any, y: Any, log_y: Any) -> Any:
    if not is_traced(x) and np.all(np.asarray(x) != 0):
        return log_y * x
    return np.where((real(x) == 0) & (y == y), 0.0, x * log_y)


def logsumexp(a: Any, axis: Any = None, keepdims: bool = False) -> Any:
    """Return ``log(sum(exp(a)))`` without overflow, for plain and traced arrays alike."""
    a = real(a) if is_traced(a) else np.asarray(a, float)
    if is_traced(a) and isinstance(axis, int) and a.shape[axis] == 2 and not keepdims:
        return np.logaddexp(*np.moveaxis(a, axis, 0))
    top = np.max(a, axis, keepdims=True)
    shift = with_partials(np.where(np.isfinite(top), top, 0.0), (top, 0.0))  # it cancels
    with np.errstate(divide="ignore"):
        result = np.log(np.sum(np.exp(a - shift), axis, keepdims=True)) + shift
    return result if keepdims else np.squeeze(result, axis)[()]


HANDLERS.update(
    {
        special.xlogy: lambda x, y: _times_log(x, real(y), np.log(real(y))),
        special.xlog1py: lambda x, y: _times_log(x, real(y), np.log1p(real(y))),
        special.log1p: np.log1p,
        special.expm1: np.expm1,
        special.exp10: lambda x: 10.0 ** real(x),
        special.exprel: lambda x: np.where(x == 0, 1.0, np.expm1(x) / x),
        special.entr: lambda x: np.where(x < 0, -math.inf, -special.xlogy(x, x)),
    }
)
