"""Gradients of scalar functions, at traced points and at plain ones."""

from collections.abc import Callable
from typing import Any

from probkit.engine.function import value_and_grad
from probkit.engine.gradient import traced_grad
from probkit.engine.trace import tracing
from probkit.engine.twins import traceable


def grad(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return a function that gives a scalar function's gradient at one point."""
    both = value_and_grad(function)
    return lambda x: traced_grad(traceable(function), x) if tracing() else both(x)[1]
