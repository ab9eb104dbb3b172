"""Traces plain NumPy code for one point, and compiles it so that each SIMD lane runs one point.

The engine knows nothing of sampling. ``tracer`` and ``numpy_api`` record code as a graph of
``primitives``, ``gradient`` differentiates graphs, ``codegen`` compiles them, and ``function``,
``vmap`` and ``recurrence`` run them.
"""

from typing import Any, TypeAlias

from probkit.engine import tree
from probkit.engine.algebra import condense
from probkit.engine.control import (
    check,
    for_loop,
    only_if,
    scan,
    select,
    tally,
    when,
    while_loop,
    with_partials,
)
from probkit.engine.differentiate import grad
from probkit.engine.function import (
    Function,
    agree,
    missing_gradient,
    row,
    rows_of,
    stack_rows,
    value_and_grad,
)
from probkit.engine.numpy_api.indexing import take
from probkit.engine.numpy_api.linalg import solve_lower
from probkit.engine.numpy_api.special import logsumexp
from probkit.engine.recurrence import Recurrence, Tape
from probkit.engine.rows import empty, put_row, take_rows
from probkit.engine.session import Session, Stopped, current_session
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
