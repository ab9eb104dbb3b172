"""Rolling up terms that a Python loop has summed, or collected in an array."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Sequence

from probkit.engine.graph import Node
from probkit.engine.primitives import arithmetic as ops
from probkit.engine.primitives.indexing import ASSEMBLE, UPDATE, written
from probkit.engine.primitives.reduction import reduce
from probkit.engine.primitives.results import replace_nodes
from probkit.engine.primitives.views import broadcast, reshape
from probkit.engine.rolling.forms import MIN_COPIES, Forms
from probkit.engine.tracer import Tracer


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


def _total(root: Node, terms: Sequence[list[Node]], forms: Forms) -> Node | None:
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


def roll_sums(outputs: list[Node], order: list[Node]) -> list[Node]:
    """Return outputs in which common forms are summed or collected by array operations."""
    uses, forms = Counter(arg for node in order for arg in node.args), Forms()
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
            if sum(map(len, terms)) >= MIN_COPIES:
                rolled = _total(node, terms, forms)
        elif node.op in (ASSEMBLE, UPDATE) and node.shape[0] >= MIN_COPIES:
            rows = _rows(node, inner)
            rolled = forms.collect(rows) if forms.groups(rows)[0] else None
        if rolled is None:
            needed.update(node.args)
        else:
            new[node] = rolled
    return replace_nodes(outputs, new) if new else outputs
