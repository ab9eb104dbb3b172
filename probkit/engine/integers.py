"""A traced integer whose value Python needs, as in a slice: one path for each possible value."""

import math

from probkit.engine.branching import decide
from probkit.engine.graph import DATA, Node, literal_value, toposort
from probkit.engine.primitives import arithmetic as ops
from probkit.engine.primitives.indexing import GATHER
from probkit.engine.primitives.reduction import REDUCE
from probkit.engine.primitives.views import IOTA, RESHAPE, VIEW
from probkit.engine.trace import refuse

#: An integer that may take more values than this is not split into paths.
MAX_VALUES = 128

Span = tuple[float, float]


def _span(node: Node, args: list[Span]) -> Span:
    """Return limits on all of a node's elements, given its arguments'."""
    op, lows, highs = node.op, [low for low, _ in args], [high for _, high in args]
    if node.kind == "b":
        return 0, 1
    if node.kind == "f":
        return -math.inf, math.inf
    if op is DATA and node.params.size:
        return int(node.params.min()), int(node.params.max())
    if (value := literal_value(node)) is not None:
        return value, value
    if op is IOTA:
        return 0, node.shape[0] - 1
    if op is ops.ADD or op is ops.MINIMUM or op is ops.MAXIMUM:
        join = {ops.ADD: sum, ops.MINIMUM: min, ops.MAXIMUM: max}[op]
        return join(lows), join(highs)  # type: ignore[operator]
    if op is ops.SUBTRACT:
        return lows[0] - highs[1], highs[0] - lows[1]
    if op is ops.WHERE:
        return min(lows[1:]), max(highs[1:])
    if op is REDUCE and node.params[0] is not ops.MULTIPLY:
        count = math.prod(node.args[0].shape[axis] for axis in node.params[1])
        count = count if node.params[0] is ops.ADD else 1
        return count * lows[0], count * highs[0]
    return args[0] if op in (ops.CAST, VIEW, RESHAPE, GATHER) else (-math.inf, math.inf)


def decide_value(integer: Node) -> int:
    """Return the value of a scalar integer on the path being traced."""
    spans: dict[Node, Span] = {}
    for node in toposort([integer], lambda node: node.args if node.kind == "i" else ()):
        spans[node] = _span(node, [spans[arg] for arg in node.args if arg in spans])
    low, high = spans[integer]
    if integer.shape or not high - low < MAX_VALUES:
        refuse(
            "a slice, a range() or a local list needs the value of a traced number. Use a mask, "
            "index an array, or np.clip() an integer to a few values"
        )
    values = range(int(low), int(high))
    return next((k for k in values if decide(ops.apply(ops.EQUAL, integer, k))), int(high))
