"""Turning what a Python loop over data has traced back into array operations and scans.

Such a loop leaves one copy of its body for each datum, and the time to compile grows with them.
"""

from probkit.engine.graph import Node, toposort
from probkit.engine.rolling.chains import roll_chains
from probkit.engine.rolling.sums import roll_sums

#: Fewer operations than this compile quickly as they are.
_MIN_NODES = 100
#: What one pass leaves may hold more to roll, so there are up to this many.
_PASSES = 8


def roll(outputs: list[Node]) -> list[Node]:
    """Return equal outputs, but for the order of sums, that take fewer operations to state."""
    for _ in range(_PASSES):
        order = toposort(outputs)
        if len(order) < _MIN_NODES:
            break
        rolled = roll_sums(outputs, order)
        if rolled == outputs and (rolled := roll_chains(outputs, order)) == outputs:
            break
        outputs = rolled
    return outputs
