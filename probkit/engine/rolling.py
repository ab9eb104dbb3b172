"""Turning what a Python loop over data has traced back into array operations.

Such a loop leaves one copy of its body for each datum, and the time to compile grows with them.
Where copies are summed or collected, those of one form become one operation on arrays.
"""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from probkit.engine.graph import DATA, DTYPES, LITERAL, Node, literal_value, toposort
from probkit.engine.primitives import arithmetic as ops
from probkit.engine.primitives.functions import PARTIALS, attach
from probkit.engine.primitives.indexing import ASSEMBLE, UPDATE, concatenate, written
from probkit.engine.primitives.reduction import REDUCE, reduce
from probkit.engine.primitives.results import replace_nodes
from probkit.engine.primitives.views import RESHAPE, VIEW, broadcast, reshape, view
from probkit.engine.trace import bind
from probkit.engine.tracer import Tracer, node_of

#: Fewer operations than this compile quickly as they are; so do fewer copies of one form.
_MIN_NODES, _MIN_COPIES = 100, 8
#: A deeper expression, such as a recurrence, has a form of its own.
_MAX_DEPTH = 150


def _is_pick(node: Node) -> bool:
    return node.op is VIEW and not node.shape


def _can_batch(node: Node) -> bool:
    if node.op is PARTIALS:
        return all(arg.shape == node.shape for arg in node.args)
    if node.op is ASSEMBLE:
        return bool(node.params[0])
    return isinstance(node.op, ops.Elementwise) or node.op in (VIEW, RESHAPE, REDUCE)


def _shifted(mapping: Any) -> Any:
    """Return a view's mapping with a leading axis added."""
    return (0, 0, 1), *((axis + (axis >= 0), start, step) for axis, start, step in mapping)


class _Forms:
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
        elif _is_pick(node):
            key, depth = (VIEW, node.args[0]), 1
        elif _can_batch(node) and depth < _MAX_DEPTH:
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
        rest = [i for group in alike.values() if len(group) < _MIN_COPIES for i in group]
        return [group for group in alike.values() if len(group) >= _MIN_COPIES], rest

    def stack(self, nodes: Sequence[Node]) -> Node:
        """Return nodes of one form as the rows of one."""
        nodes, first = tuple(nodes), nodes[0]
        if nodes not in self._batches:
            same = all(node is first for node in nodes)
            batch = first if same else self._batch(nodes)
            self._batches[nodes] = broadcast(batch, (len(nodes), *first.shape))
        return self._batches[nodes]

    def _batch(self, nodes: tuple[Node, ...]) -> Node:
        first = nodes[0]
        op, shape = first.op, (len(nodes), *first.shape)
        if op in (DATA, LITERAL):
            values = [node.params if node.op is DATA else literal_value(node) for node in nodes]
            return node_of(np.array(values, DTYPES[first.kind]))
        if _is_pick(first):
            starts = np.array([[start for _, start, _ in node.params] for node in nodes])
            return Tracer(first.args[0])[tuple(starts.T)].node  # type: ignore[no-any-return]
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


def _terms(root: Node, uses: Counter[Node], inner: set[Node]) -> tuple[list[Node], list[Node]]:
    """Return what a chain of sums, or of "or", adds and what it takes away."""
    links = (ops.OR,) if root.op is ops.OR else (ops.ADD, ops.SUBTRACT)
    terms: tuple[list[Node], list[Node]] = [], []
    stack = [(root, False)]
    while stack:
        node, minus = stack.pop()
        if node is root or (node.op in links and uses[node] == 1 and node.type == root.type):
            inner.add(node)
            stack += [(node.args[1], minus != (node.op is ops.SUBTRACT)), (node.args[0], minus)]
        else:
            terms[minus].append(node)
    return terms


def _total(root: Node, terms: Sequence[list[Node]], forms: _Forms) -> Node | None:
    op, found = ops.OR if root.op is ops.OR else ops.ADD, [*map(forms.groups, terms)]
    if not any(groups for groups, _ in found):
        return None
    totals = []
    for nodes, (groups, rest) in zip(terms, found):
        parts = [reduce(op, forms.stack([nodes[i] for i in group]), [0]) for group in groups]
        parts += [nodes[i] for i in rest]
        totals += [functools.reduce(functools.partial(ops.apply, op), parts)] if parts else []
    return broadcast(ops.apply(ops.SUBTRACT, *totals) if terms[1] else totals[0], root.shape)


def _rows(root: Node, inner: set[Node]) -> list[Node]:
    """Return the rows of an array that was put together, or filled in, a row at a time."""
    if root.op is ASSEMBLE:
        whole = root.params[0] and len(root.args) == root.shape[0]
        if not (whole and all(arg.shape == (1, *root.shape[1:]) for arg in root.args)):
            return []
        return [reshape(arg, root.shape[1:]) for arg in root.args]
    rows: dict[int, Node] = {}
    node = root
    while node.op is UPDATE:
        part, value = written(node)
        if not part.mapping or part.mapping[0][0] >= 0 or value.shape != root.shape[1:]:
            break
        if any(entry[1:] != (0, 1) for entry in part.mapping[1:]):
            break
        inner.add(node)
        rows.setdefault(part.mapping[0][1], value)
        node = node.args[0]
    if 2 * len(rows) < root.shape[0]:
        return []
    return [rows.get(i) or Tracer(node)[i].node for i in range(root.shape[0])]


def _collected(rows: list[Node], forms: _Forms) -> Node | None:
    groups, rest = forms.groups(rows)
    if not groups:
        return None
    parts = [forms.stack([rows[i] for i in group]) for group in (*groups, *([i] for i in rest))]
    joined, order = concatenate(parts, 0), np.concatenate([*groups, rest])
    return Tracer(joined)[np.argsort(order)].node if np.any(np.diff(order) < 0) else joined


def roll(outputs: list[Node], passes: int = 4) -> list[Node]:
    """Return equal outputs, but for the order of sums, that take fewer operations to state."""
    order = toposort(outputs)
    if len(order) < _MIN_NODES or not passes:
        return outputs
    uses, forms = Counter(arg for node in order for arg in node.args), _Forms()
    new: dict[Node, Node] = {}
    inner: set[Node] = set()
    needed = set(outputs)
    for node in reversed(order):
        if node not in needed:
            continue
        rolled = None
        if node in inner:
            pass
        elif node.op in (ops.ADD, ops.SUBTRACT, ops.OR) and node.kind != "u":
            terms = _terms(node, uses, inner)
            if sum(map(len, terms)) >= _MIN_COPIES:
                rolled = _total(node, terms, forms)
        elif node.op in (ASSEMBLE, UPDATE) and node.shape[0] >= _MIN_COPIES:
            rolled = _collected(_rows(node, inner), forms)
        if rolled is None:
            needed.update(node.args)
        else:
            new[node] = rolled
    # What a rolled sum leaves as it is may hold more to roll.
    return roll(replace_nodes(outputs, new), passes - 1) if new else outputs
