"""Traces plain NumPy code for one point, and compiles it so that each SIMD lane runs one point.

The engine knows nothing of sampling. Code passes through it in this order:

Recording
    A ``tracer`` stands for an array, and ``dispatch`` sends NumPy's calls on it to ``numpy_api``.
    That writes them as ``primitives``, which the active ``trace`` interns as a ``graph``'s nodes.
Control flow
    ``loops`` and ``control`` have the forms that compile. Python's own ``if``, indices and errors
    go to ``branching``, ``integers`` and ``faults``. ``generator`` and ``variates`` draw at random.
Whole functions
    ``traced`` records one, seen through ``twins`` of what it calls and watched by ``purity``.
Transforming
    ``rolling`` turns Python's loops into array operations, ``gradient`` and ``derivatives``
    differentiate, and ``structure`` reads what a graph depends on.
Running
    ``codegen`` makes machine code, and a ``program`` runs it on rows under a ``session``.
    ``function``, ``vmap``, ``differentiate`` and ``recurrence`` are the ways in.
"""

from typing import Any, TypeAlias

from probkit.engine import tree
from probkit.engine.control import check, only_if, select, tally, with_partials
from probkit.engine.differentiate import grad, missing_gradient, value_and_grad
from probkit.engine.function import Function, agree
from probkit.engine.loops import for_loop, scan, when, while_loop
from probkit.engine.numpy_api.indexing import take
from probkit.engine.numpy_api.linalg import solve_lower
from probkit.engine.numpy_api.special import logsumexp
from probkit.engine.recurrence import Recurrence
from probkit.engine.rows import empty, put_row, row, rows_of, stack_rows, take_rows
from probkit.engine.session import Session, Stopped, current_session
from probkit.engine.structure.squares import condense
from probkit.engine.tape import Tape
from probkit.engine.trace import tracing
from probkit.engine.tree import is_traced
from probkit.engine.twins import traceable
from probkit.engine.vmap import vmap

#: A NumPy array or number, or its traced stand-in.
Array: TypeAlias = Any
#: A ``numpy.random.Generator``, or its traced stand-in.
Rng: TypeAlias = Any

__all__ = [
    "Array",
    "Function",
    "Recurrence",
    "Rng",
    "Session",
    "Stopped",
    "Tape",
    "agree",
    "check",
    "condense",
    "current_session",
    "empty",
    "for_loop",
    "grad",
    "is_traced",
    "logsumexp",
    "missing_gradient",
    "only_if",
    "put_row",
    "row",
    "rows_of",
    "scan",
    "select",
    "solve_lower",
    "stack_rows",
    "take",
    "take_rows",
    "tally",
    "traceable",
    "tracing",
    "tree",
    "value_and_grad",
    "vmap",
    "when",
    "while_loop",
    "with_partials",
]
