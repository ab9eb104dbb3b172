"""Joining a helper's paths where it returns, so that n calls of it do not make 2**n paths."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from probkit.engine.errors import CompileError
from probkit.engine.primitives.arithmetic import guard, where
from probkit.engine.trace import Scope, current, tracing
from probkit.engine.tracer import Tracer, node_of

_NUMBERS = (Tracer, float, int, np.floating, np.integer, np.bool_)


def _join(paths: list[tuple[Any, Any]]) -> Any:
    """Return one result for all paths, or None unless they are alike numbers, arrays or tuples."""
    conditions, results = zip(*paths)
    if all(type(result) is tuple and len(result) == len(results[0]) for result in results):
        parts = tuple(_join([*zip(conditions, column)]) for column in zip(*results))
        return None if any(part is None for part in parts) else parts
    if not all(isinstance(result, _NUMBERS) for result in results):
        return None
    nodes = [*map(node_of, results)]
    # An integer may be meant for an index or a count, which must stay plain.
    if len({node.shape for node in nodes}) > 1 or all(node.kind == "i" for node in nodes):
        return None
    joined = nodes.pop()
    for condition, node in zip(conditions, nodes):
        joined = where(condition, node, joined)
    return Tracer(joined)


def _explore(scope: Scope, run: Callable[[], Any], arrays: list[Tracer]) -> list[tuple[Any, Any]]:
    """Trace the rest of a call's paths. Give none if one raises, or writes to an argument."""
    nodes, results = [array.node for array in arrays], []
    try:
        with contextlib.closing(scope.each_path()) as paths:
            for _ in paths:
                result = run()
                results.append((guard(), result))
                written = any(array.node is not node for array, node in zip(arrays, nodes))
                if written and (scope.pending or len(results) > 1):
                    break
            else:
                return results
    except CompileError:
        raise
    except Exception:  # the caller's own paths deal with it
        pass
    for array, node in zip(arrays, nodes):
        array.assign(Tracer(node))
    return []


def merging(function: Callable[..., Any], constant: Callable[[Any], bool]) -> Callable[..., Any]:
    """Return ``function`` with its paths joined, whenever it can be run again without harm.

    That is so if each argument is a tracer, or else is ``constant``.
    """

    def call(*args: Any, **kwargs: Any) -> Any:
        given = (*args, *kwargs.values())
        if tracing() and all(isinstance(x, Tracer) or constant(x) for x in given):
            arrays = [x for x in given if isinstance(x, Tracer) and x.shape]
            paths = _explore(current().scope, lambda: function(*args, **kwargs), arrays)
            if len(paths) == 1:
                return paths[0][1]
            if paths and (joined := _join(paths)) is not None:
                return joined
        return function(*args, **kwargs)

    call.__dict__ = function.__dict__
    return call
