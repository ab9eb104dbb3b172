"""Expressions that differ only in their data, and one array operation for many of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from probkit.engine.graph import DATA, DTYPES, LITERAL, Node, literal_value, toposort
from probkit.engine.primitives import arithmetic as ops
from probkit.engine.primitives.functions import PARTIALS, attach
from probkit.engine.primitives.indexing import ASSEMBLE, concatenate
from probkit.engine.primitives.reduction import REDUCE, reduce
from probkit.engine.primitives.views import RESHAPE, VIEW, broadcast, reshape, view
from probkit.engine.trace import bind
from probkit.engine.tracer import Tracer, node_of

#: Fewer copies of one form than this compile quickly as they are.
MIN_COPIES = 8
#: A deeper expression, such as a recurrence, has a form of its own.
MAX_DEPTH = 150


def is_pick(node: Node) -> bool:
    """Say whether a node is one element of an array, or lies in one row of a long one."""
    if node.op is not VIEW or not node.params:
        return False
    return not node.shape or (node.params[0][0] < 0 and node.args[0].shape[0] > 2 * MIN_COPIES)


def _can_batch(node: Node) -> bool:
    if node.op is PARTIALS:
        return all(arg.shape == node.shape for arg in node.args)
    if node.op is ASSEMBLE:
        return bool(node.params[0])
    return isinstance(node.op, ops.Elementwise) or node.op in (VIEW, RESHAPE, REDUCE)


def _shifted(mapping: Any) -> Any:
    """Return a view's mapping with a leading axis added."""
    return (0, 0, 1), *((axis + (axis >= 0), start, step) for axis, start, step in mapping)


class Forms:
    """Numbers nodes alike if they differ only in constants, and in which elements they pick."""

    def __init__(self) -> None:
        self._numbers: dict[Any, int] = {}
        self._forms: dict[Node, tuple[int, int]] = {}
        self._batches: dict[tuple[Node, ...], Node] = {}

    def _learn(self, node: Node) -> None:
        args = [self._forms[arg] for arg in node.args]
        depth = 1 + max((depth for _, depth in args), default=0)
        if node.op in (DATA, LITERAL):
            key: Any = node.type
        elif is_pick(node):
            key, depth = (node.args[0], node.shape, node.params[1:] if node.shape else ()), 1
        elif _can_batch(node) and depth < MAX_DEPTH:
            key = node.op, node.params, node.type, *(form for form, _ in args)
        else:
            key, depth = node, 1
        self._forms[node] = self._numbers.setdefault(key, len(self._numbers)), depth

    def groups(self, nodes: Sequence[Node]) -> tuple[list[list[int]], list[int]]:
        """Return the positions of each form that is common among some nodes, and of the rest."""
        for node in toposort(nodes, lambda node: () if node in self._forms else node.args):
            if node not in self._forms:
                self._learn(node)
        alike = defaultdict(list)
        for i, node in enumerate(nodes):
            alike[self._forms[node][0]].append(i)
        rest = [i for group in alike.values() if len(group) < MIN_COPIES for i in group]
        return [group for group in alike.values() if len(group) >= MIN_COPIES], rest

    def stack(self, nodes: Sequence[Node]) -> Node:
        """Return nodes of one form as the rows of one."""
        nodes, first = tuple(nodes), nodes[0]
        if nodes not in self._batches:
            same = all(node is first for node in nodes)
            batch = first if same else self._batch(nodes)
            self._batches[nodes] = broadcast(batch, (len(nodes), *first.shape))
        return self._batches[nodes]

    def collect(self, rows: Sequence[Node]) -> Node:
        """Return nodes of one type, but of any forms, as the rows of one."""
        groups, rest = self.groups(rows)
        parts = [self.stack([rows[i] for i in group]) for group in (*groups, *([i] for i in rest))]
        joined, order = (
            concatenate(parts, 0),
            np.array([i for part in (*groups, rest) for i in part]),
        )
        return Tracer(joined)[np.argsort(order)].node if np.any(np.diff(order) < 0) else joined

    def _batch(self, nodes: tuple[Node, ...]) -> Node:
        first = nodes[0]
        op, shape = first.op, (len(nodes), *first.shape)
        if op in (DATA, LITERAL):
            values = [node.params if node.op is DATA else literal_value(node) for node in nodes]
            return node_of(np.array(values, DTYPES[first.kind]))
        if is_pick(first):
            starts = np.array([[start for _, start, _ in node.params] for node in nodes])
            source: Any = Tracer(first.args[0])
            if first.shape:
                return view(source[starts[:, 0]].node, _shifted(first.params[1:]), shape)
            return source[tuple(starts.T)].node  # type: ignore[no-any-return]
        args = [self.stack(column) for column in zip(*(node.args for node in nodes))]
        if op is VIEW:
            return view(args[0], _shifted(first.params), shape)
        if op is RESHAPE:
            return reshape(args[0], shape)
        if op is REDUCE:
            return reduce(first.params[0], args[0], [axis + 1 for axis in first.params[1]])
        if op is ASSEMBLE:
            layout = tuple((_shifted(mapping), count) for mapping, count in first.params[1])
            return bind(op, tuple(args), (True, layout), shape, first.kind)
        if op is PARTIALS:
            return attach(*args)
        lifted = [reshape(x, x.shape + (1,) * (len(shape) - len(x.shape))) for x in args]
        return op.rebuild(first, lifted)  # type: ignore[no-any-return]
