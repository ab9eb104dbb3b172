"""Whether some conditionals belong to one joint distribution.

If they do, the ratio of the joint density at two points is the product of conditional ratios along
any path that changes one block at a time (Brook 1964; Besag 1974). So two paths must agree with
each other, and with the joint density if there is one.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from probkit.core.errors import ArgumentError, ParameterError
from probkit.engine import Array, Rng
from probkit.samplers.sweep.exact import Blocks

#: The relative mismatch that passes, which leaves room for constants rounded to four digits.
_TOLERANCE = 1e-3
_TRIALS = 3
#: The most blocks that one trial moves.
_SPAN = 32


def _log_ratios(blocks: Blocks, order: Sequence[int], x: Array, y: Array) -> Array:
    """Return each step's log ratio, on the way from x to y that changes blocks in this order."""
    ratios = []
    for i in order:
        try:
            conditional = blocks.conditional(i, x)
        except ParameterError:  # this path has left the support
            return np.array([np.nan])
        if not conditional.provides("log_prob"):
            return np.array([np.nan])
        old, new = (conditional.support.unpack(blocks.get(i, point)) for point in (x, y))
        ratios.append(np.sum(conditional.log_prob(new)) - np.sum(conditional.log_prob(old)))
        x = blocks.put(i, x, blocks.get(i, y))
    return np.array(ratios)


def _mismatch(blocks: Blocks, order: Sequence[int], x: Array, rng: Rng) -> tuple[float, Array]:
    """Redraw some blocks. Return by how much the two ways there disagree, if they do, and where."""
    y = x
    for i in order:
        y = blocks.redraw(i, y, rng)
    forward, target = _log_ratios(blocks, order, x, y), blocks.target
    if target.provides("log_prob"):
        ends = np.array([target.log_prob(y), target.log_prob(x)])
        other, rounding = ends[:1] - ends[1:], 1e-12 * np.abs(ends).sum()
    else:
        other, rounding = _log_ratios(blocks, order[::-1], x, y), 1e-9
    gap = abs(forward.sum() - other.sum())
    allowed = _TOLERANCE * np.linalg.norm(np.concatenate([forward, other])) + rounding + 1e-4
    return (float(gap) if gap > allowed else 0.0), y


def check_conditionals(blocks: Blocks, x: Array, rng: Rng) -> None:
    """Raise if the conditionals disagree around a few points that they reach from ``x``."""
    joint = blocks.target.provides("log_prob")
    for _ in range(_TRIALS):
        order = rng.permutation(len(blocks))[:_SPAN].tolist()
        # Small groups name the culprit, and stay inside a support that a long path would leave.
        groups = list(itertools.combinations(order, 1 if joint else 2))
        gap, y = _mismatch(blocks, order, x, rng)
        for group in groups if gap else groups[: 4 * (len(groups) > 1)]:
            if own := _mismatch(blocks, group, x, rng)[0]:
                gap, order = own, list(group)
                break
        if gap:
            names = " and ".join(repr(blocks.keys[i]) for i in sorted(order))
            fault = (
                "disagree with the target's joint density" if joint else "fit no joint distribution"
            )
            raise ArgumentError(
                f"The conditionals of {names} {fault}: their log-density ratios are off by "
                f"{gap:.3g}. Is a variance given where a standard deviation belongs? For a "
                "collapsed sampler, pass Gibbs(check=False)."
            )
        x = y
