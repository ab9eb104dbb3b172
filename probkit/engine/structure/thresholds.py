"""A sum that depends on a number only through comparisons with data, at all its values at once."""

from typing import Any

import numpy as np

from probkit.engine.graph import Node
from probkit.engine.primitives import arithmetic as ops
from probkit.engine.structure.evaluation import evaluate
from probkit.engine.structure.owners import Owners
from probkit.engine.structure.rewriting import Tangled, dependents, substitute
from probkit.engine.tracer import Tracer

_NO_THRESHOLD = "it is not only compared with data"


def _switches(test: Node, source: Node, values: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return at which of the values each element of a comparison flips, and what it is before."""
    moving = dependents(test.args, [source])
    side = int(test.args[1] in moving)
    level, data = test.args[side], evaluate([test.args[1 - side]], {})[0]
    if any(node.shape or not isinstance(node.op, ops.Elementwise) for node in moving if node.args):
        raise Tangled(_NO_THRESHOLD)
    levels = evaluate([level], {source: values})[0]
    if not np.all(np.diff(levels) >= 0) or np.any(data != data):
        raise Tangled(_NO_THRESHOLD)
    strict = (test.op is ops.LESS) == bool(side)  # it flips once the level is above the datum
    return np.searchsorted(levels, data, "right" if strict else "left"), not side


def totals_by_threshold(total: Tracer, source: Tracer, values: np.ndarray) -> Any:
    """Return a sum at each of some increasing values of a scalar, less what does not depend on it.

    Each term may depend on the scalar through one element of comparisons such as ``t < source``.
    It then has one value before its threshold and one after, so two running sums give all totals.
    """
    between = dependents([total.node], [source.node])
    tests = [
        node
        for node in between
        if node.op in (ops.LESS, ops.LESS_EQUAL)
        and node.shape
        and not any(arg.shape and arg in between for arg in node.args)
    ]
    if not tests:
        raise Tangled(_NO_THRESHOLD)
    flips = {test: _switches(test, source.node, values) for test in tests}
    owners = Owners([total], {test: at for test, (at, _) in flips.items()}, len(values) + 1)
    shares = owners.shares(total)
    before, after = (
        substitute(shares, {test: first != later for test, (_, first) in flips.items()})
        for later in (False, True)
    )
    if dependents([substitute(total, dict.fromkeys(tests, True)).node], [source.node]):
        raise Tangled(_NO_THRESHOLD)
    return np.cumsum(after[:-1]) + np.cumsum(before[:0:-1])[::-1]
