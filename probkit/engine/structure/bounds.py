"""Reading from a log-density's graph the bounds that its guards put on single inputs.

A fact is that a comparison is true, or false, in every element. A set of facts is an integer with
one bit for each, and -1, which holds them all, is what follows from the impossible.
"""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from probkit.engine.faults import FAULT
from probkit.engine.graph import Node, literal_value, toposort
from probkit.engine.primitives import arithmetic as ops
from probkit.engine.primitives import functions as fns
from probkit.engine.primitives.effects import FAIL
from probkit.engine.primitives.indexing import ASSEMBLE, GATHER
from probkit.engine.primitives.reduction import REDUCE
from probkit.engine.primitives.views import RESHAPE, VIEW
from probkit.engine.structure.evaluation import apply_plain
from probkit.engine.traced import Traced

#: A log-density this low stands for minus infinity, as in ``return -1e100``.
REJECTION = -1e10
_ORDERINGS = (ops.LESS, ops.LESS_EQUAL)
_SCALINGS = (ops.MULTIPLY, ops.DIVIDE)
_ROUNDINGS = (fns.FLOOR, fns.CEIL, fns.TRUNC, fns.RINT)


@attrs.frozen(eq=False)
class Bounds:
    """What guards say of a function's inputs, which are numbered as one flat vector."""

    #: Outside these the function is minus infinity, or raises.
    low: np.ndarray
    high: np.ndarray
    #: Whether a guard may reject points, or raise, between the bounds too.
    wall: bool
    #: Whether its formula changes between the bounds, so that it may jump.
    steps: bool


class _Numbers:
    """Which nodes are constants, and which are elements of the inputs, by number."""

    def __init__(self, nodes: list[Node], traced: Traced) -> None:
        count = len(traced.graph.inputs) - len(traced.data)
        self.constants: dict[Node, Any] = dict(zip(nodes[count:], traced.data))
        self.places: dict[Node, Any] = {}
        self.size = 0
        for node in nodes[:count]:
            self.places[node] = self.size + np.arange(math.prod(node.shape)).reshape(node.shape)
            self.size += math.prod(node.shape)

    def constant(self, node: Node) -> Any:
        value = literal_value(node)
        return self._moved(node, self.constants) if value is None else value

    def _moved(self, node: Node, known: dict[Node, Any]) -> Any:
        """Evaluate a node that only moves known elements about; else return None."""
        if node in known or node.op not in (VIEW, RESHAPE, GATHER, ASSEMBLE):
            return known.get(node)
        read = self.constant if known is self.constants else lambda x: self._moved(x, known)
        if node.op is ASSEMBLE and not node.params[0]:
            return None
        values = {arg: read(arg) for arg in node.args}
        if node.op is GATHER:
            values.update({index: self.constant(index) for index in node.args[1:]})
        return None if any(x is None for x in values.values()) else apply_plain(node, values)

    def solve(self, node: Node, low: Any, high: Any) -> tuple[Any, Any, Any] | None:
        """Turn bounds on a node into inputs' numbers and bounds that say the same, if any do."""
        while (places := self._moved(node, self.places)) is None:
            op, known = node.op, [self.constant(arg) for arg in node.args]
            free = [arg for arg, value in zip(node.args, known) if value is None]
            if (
                op is ops.WHERE
                and node.args[0].op is ops.EQUAL
                and len({*node.args[0].args, node.args[1]}) == 1
            ):
                node = node.args[1]  # it only replaces NaN
                continue
            if len(free) != 1:
                return None
            first, c = known[0] is None, next((x for x in known if x is not None), 0.0)
            if op is ops.ADD:
                low, high = low - c, high - c
            elif op is ops.SUBTRACT and first:
                low, high = low + c, high + c
            elif op is ops.SUBTRACT or op is ops.NEGATE:
                low, high = c - high, c - low
            elif (op is ops.MULTIPLY or (op is ops.DIVIDE and first)) and np.all(c != 0):
                ends = [x / c if op is ops.MULTIPLY else x * c for x in (low, high)]
                low, high = np.minimum(*ends), np.maximum(*ends)
            elif op is REDUCE and not node.shape and node.params[0] in (ops.MINIMUM, ops.MAXIMUM):
                if np.isfinite(high if node.params[0] is ops.MINIMUM else low).any():
                    return None
            elif op is ops.ABSOLUTE and np.all(low <= 0):
                low = -high
            elif op is fns.EXP or (op is fns.POWER and not first and np.all(c > 1)):
                unit = 1.0 if op is fns.EXP else np.log(c)
                low, high = (np.log(np.maximum(x, 0.0)) / unit for x in (low, high))
            else:
                return None
            (node,) = free
        return tuple(np.ravel(x) for x in np.broadcast_arrays(places, low, high))  # type: ignore[return-value]


class _Logic:
    """What follows if a condition holds or fails, or if a value is no rejection."""

    def __init__(self, nodes: list[Node], numbers: _Numbers) -> None:
        self.nodes, self.numbers = nodes, numbers
        #: The facts, by bit.
        self.facts: list[tuple[Node, bool]] = []
        #: For a condition, what follows if it is all false and all true. For a number, what
        #: follows if none of it is near plus infinity, and near minus infinity.
        self.follows: dict[Node, tuple[int, int]] = {}
        for node in nodes:
            self.follows[node] = self._condition(node) if node.kind == "b" else self._number(node)

    def _of(self, node: Node) -> list[tuple[int, int]]:
        return [self.follows[arg] for arg in node.args]

    def _condition(self, node: Node) -> tuple[int, int]:
        op, args, alone = node.op, self._of(node), math.prod(node.shape) == 1
        if (value := literal_value(node)) is not None:
            return (-1, 0) if value else (0, -1)
        if op in _ORDERINGS and node.args[0].kind == "f":
            self.facts += [(node, False), (node, True)]
            return 1 << len(self.facts) - 2, 1 << len(self.facts) - 1
        if op is ops.NOT:
            return args[0][::-1]
        if op is ops.AND:
            return args[0][0] & args[1][0] if alone else 0, args[0][1] | args[1][1]
        if op is ops.OR:
            return args[0][0] | args[1][0], args[0][1] & args[1][1] if alone else 0
        if op is REDUCE and node.params[0] in (ops.AND, ops.OR):
            return (0, args[0][1]) if node.params[0] is ops.AND else (args[0][0], 0)
        if op is ASSEMBLE and node.params[0]:
            false = true = 0
            for part in args:
                false, true = false | part[0], true | part[1]
            return false, true
        return args[0] if op is RESHAPE else (0, 0)

    def _number(self, node: Node) -> tuple[int, int]:
        op, args = node.op, self._of(node)
        if node.kind != "f":
            return 0, 0
        if not node.args or (op is VIEW and not node.args[0].shape):
            value = self.numbers.constant(node.args[0] if node.args else node)
            if value is None or np.ndim(value):
                return args[0] if args else (0, 0)
            return -int(value >= -REJECTION), -int(value <= REJECTION)
        if op is ops.WHERE:
            (false, true), chosen, other = args
            return tuple(  # type: ignore[return-value]
                (true | a) & (false | b) if not node.args[0].shape or -1 in (a, b) else 0
                for a, b in zip(chosen, other)
            )
        high = low = 0
        for arg, same in _terms(node, self.numbers):
            above, below = self.follows[arg][:: 1 if same else -1]
            high, low = high | above, low | below
        return high, low


def _terms(node: Node, numbers: _Numbers) -> list[tuple[Node, bool]]:
    """Return the arguments whose infinities a node passes on, and whether with the same sign."""
    op, args = node.op, node.args
    if op is ops.ADD or op is RESHAPE or (op is ASSEMBLE and node.params[0]):
        return [(arg, True) for arg in args]
    if op is fns.PARTIALS or (op is REDUCE and node.params[0] is ops.ADD):
        return [(args[0], True)]
    if op is ops.SUBTRACT or op is ops.NEGATE:
        return [*((arg, True) for arg in args[:-1]), (args[-1], False)]
    for arg, other in (args, args[::-1])[: 1 + (op is ops.MULTIPLY)] if op in _SCALINGS else ():
        factor = None if other.shape else numbers.constant(other)
        if factor is not None and 1e-3 < abs(factor) < 1e3:
            return [(arg, bool(factor > 0))]
    return []


def _box(logic: _Logic, facts: int, settled: dict[Node, bool]) -> tuple[np.ndarray, np.ndarray]:
    """Return the bounds that facts give. Enter those facts that the bounds say in full."""
    numbers = logic.numbers
    low, high = np.full(numbers.size, -np.inf), np.full(numbers.size, np.inf)
    for (node, holds), bit in zip(logic.facts, bin(max(facts, 0))[:1:-1]):
        if bit != "1":
            continue
        less, more = node.args if holds else node.args[::-1]
        if (top := numbers.constant(more)) is not None:
            found = numbers.solve(less, -np.inf, top)
        else:
            bottom = numbers.constant(less)
            found = None if bottom is None else numbers.solve(more, bottom, np.inf)
        if found is not None:
            places = found[0].astype(int)
            np.fmax.at(low, places, found[1])
            np.fmin.at(high, places, found[2])
            settled[node] = holds
    return low, high


def _decide(node: Node, known: dict[Node, bool], numbers: _Numbers) -> bool | None:
    """Say what a condition is throughout the bounds. Numbers are taken to be finite there."""
    op, args = node.op, [known.get(arg) for arg in node.args]
    if op is ops.NOT:
        return None if args[0] is None else not args[0]
    if op in (ops.AND, ops.OR):
        decisive = op is ops.OR
        return decisive if decisive in args else None if None in args else not decisive
    if op in (VIEW, RESHAPE, REDUCE, ASSEMBLE):
        return args[0] if len(set(args)) == 1 else None
    if op in (*_ORDERINGS, ops.EQUAL, ops.NOT_EQUAL) and node.args[0].kind == "f":
        if op not in _ORDERINGS:
            return op is not ops.EQUAL if node.args[0] is not node.args[1] else op is ops.EQUAL
        for arg, sign in zip(node.args, (-1, 1)):
            value = None if arg.shape else numbers.constant(arg)
            if value is not None and math.isinf(value):
                return bool(sign * value > 0)
    value = literal_value(node)
    return None if value is None else bool(value)


def _live(node: Node, known: dict[Node, bool]) -> tuple[Node, ...]:
    """Return the arguments that matter between the bounds."""
    if node.op is ops.WHERE and node.args[0] in known:
        return (node.args[1 if known[node.args[0]] else 2],)
    return () if node in known or node.op is fns.PARTIALS else node.args


def find_bounds(traced: Traced) -> Bounds:
    """Return what the guards of a traced log-density say.

    A guard that raises gives only the edges of a domain: 0 alone, 0 and 1, or -1 and 1. At any
    other the user must see the error, rather than draws that are cut off there.
    """
    nodes = traced.graph.nodes()
    numbers, output = _Numbers(nodes, traced), nodes[traced.graph.outputs[0]]
    checks = [node for node in nodes if node.op in (FAIL, FAULT)]
    known: dict[Node, bool] = {}
    with np.errstate(all="ignore"):
        logic = _Logic(nodes, numbers)
        low, high = _box(logic, logic.follows[output][1], known)
        beyond = False
        for check in checks:
            least, most = _box(logic, logic.follows[check.args[0]][0], known)
            unit = np.isin(least, (0, -1)) & (most == 1)
            low = np.where(unit | (least == 0), np.maximum(low, least), low)
            high = np.where(unit, np.minimum(high, most), high)
            beyond |= check.op is FAIL and bool(np.any((least > low) | (most < high)))
    for node in nodes:
        if node.kind == "b" and (value := _decide(node, known, numbers)) is not None:
            known.setdefault(node, value)
    live = toposort([output], lambda node: _live(node, known))
    choices = [node for node in live if node.op is ops.WHERE and node.args[0] not in known]
    wall = any(-1 in logic.follows[arg] for node in choices for arg in node.args[1:])
    sources = [node.args[0] for node in live if node.op is ops.CAST]
    counts = any(x.args and x.kind != "i" and x not in known for x in sources)
    rounds = counts or any(node.op in _ROUNDINGS for node in live)
    # max(a, b) chooses between what it compares, and so does not jump.
    jumps = any({*node.args[0].args} != {*node.args[1:]} for node in choices)
    return Bounds(low, high, wall or beyond, wall or jumps or rounds)
