"""Running code that is written for one point over many."""

from collections.abc import Callable
from typing import Any

import numpy as np

from probkit.engine import tree
from probkit.engine.errors import ArgumentError
from probkit.engine.function import Function
from probkit.engine.generator import is_generator
from probkit.engine.loops import scan
from probkit.engine.session import current_session
from probkit.engine.trace import tracing
from probkit.engine.twins import traceable


def _batch(arg: Any) -> Any:
    if isinstance(arg, dict):
        return {name: _batch(value) for name, value in arg.items()}
    structured = isinstance(arg, tuple) or hasattr(arg, "__attrs_attrs__")
    return arg if structured or is_generator(arg) or tree.is_traced(arg) else np.asarray(arg)


def vmap(function: Callable[..., Any], size: int | None = None) -> Callable[..., Any]:
    """Return ``function``, which takes one point, as a function of many.

    Each argument is an array, or a tuple or dict of arrays, with one row for each point, and so
    is the result. The rows run compiled, in SIMD lanes and on threads; code that cannot be
    compiled runs as a Python loop. A ``numpy.random.Generator`` among the arguments gives each row
    random numbers of its own. ``size`` gives the number of rows where no argument does.

    >>> vmap(lambda x: x @ x)([[1, 2], [3, 4]])
    array([ 5, 25])
    >>> vmap(lambda rng: rng.normal(size=2), size=5)(np.random.default_rng(1)).shape
    (5, 2)
    """

    def mapped(*args: Any) -> Any:
        args = tuple(map(_batch, args))
        leaves = tree.leaves(args)
        if size is None and not (leaves and np.ndim(leaves[0])):
            raise ArgumentError("vmap needs an array with a row for each point, or a size.")
        count = len(leaves[0]) if size is None else size
        if tracing():

            def body(_: None, rows: tuple[Any, ...]) -> tuple[None, Any]:
                return None, traceable(function)(*tree.rebuild(args, rows))

            return scan(body, None, tuple(leaves), count)[1]
        with current_session():
            return (function if isinstance(function, Function) else Function(function)).rows(
                count, *args
            )

    return mapped
