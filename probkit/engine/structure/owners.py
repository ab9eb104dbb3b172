"""Which one element of an array each element of a traced result depends on."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from probkit.engine.graph import Node, literal_value
from probkit.engine.primitives import arithmetic as ops
from probkit.engine.primitives.functions import PARTIALS
from probkit.engine.primitives.indexing import ASSEMBLE, GATHER, UPDATE, Part, scatter_add, unpack
from probkit.engine.primitives.reduction import REDUCE
from probkit.engine.primitives.views import RESHAPE, VIEW, broadcast, reshape, view
from probkit.engine.structure.evaluation import apply_plain, evaluate, positions
from probkit.engine.structure.rewriting import Tangled, dependents, require_no_branch
from probkit.engine.tracer import Tracer, lift, node_of

#: The owner of an element that depends on no unit.
NOBODY = -1
#: Up to this many units, a masked sum for each is faster than a scatter that differs by lane.
_FEW_UNITS = 8
_SHARED = "a term depends on several of its elements"

#: An array of units; or a node that computes one, where other variables decide it.
Owner = np.ndarray | Node


def _constant(node: Node) -> np.ndarray | None:
    try:
        return evaluate([node], {})[0]  # type: ignore[no-any-return]
    except Tangled:
        return None


def _squeezed(owner: Owner) -> Owner:
    """Return an owner with length 1 along the axes along which it is known not to change."""
    if isinstance(owner, Node):
        if owner.op is not VIEW:
            return owner
        moving = {axis for axis, _, _ in owner.params}
        shape = tuple(n if i in moving else 1 for i, n in enumerate(owner.shape))
        return view(
            owner, tuple((i if i in moving else -1, 0, 1) for i in range(len(shape))), shape
        )
    for axis in range(owner.ndim):
        first = owner[(*[slice(None)] * axis, slice(1))]
        if not owner.strides[axis] or np.all(owner == first):
            owner = first
    return owner


def _merge(a: Owner, b: Owner) -> Owner:
    if a is b:
        return a
    if isinstance(a, Node) or isinstance(b, Node) or np.any((a != b) & (a >= 0) & (b >= 0)):
        raise Tangled(_SHARED)
    return np.asarray(np.maximum(a, b))


def _as_node(owner: Owner) -> Node:
    if isinstance(owner, Node):
        return owner
    small: Any = _squeezed(owner)
    return broadcast(node_of(small.item() if small.size == 1 else small), owner.shape)


class Owners:
    """The unit that each element of some traced results depends on, for those that have only one.

    Args:
        results: The traced arrays to ask about.
        sources: For each source node, the unit of each element: a number from 0, or ``NOBODY``.
        count: How many units there are.
        exact: Whether an element that ``np.where`` may take from elsewhere belongs to nobody
            when it does. Otherwise an element may be given to a unit that it does not depend on.
    """

    def __init__(
        self, results: Any, sources: Mapping[Node, np.ndarray], count: int, exact: bool = False
    ) -> None:
        require_no_branch(sources)
        self._count, self._exact = count, exact
        self._dependent = dependents(map(node_of, results), sources)
        self._owners: dict[Node, Owner] = dict(sources)
        single = count == 1 and not exact and all(np.all(s == 0) for s in sources.values())
        for node in self._dependent:
            try:
                if single:
                    self._owners[node] = np.broadcast_to(0, node.shape)
                elif node not in sources:
                    self._owners[node] = self._find(node)
            except Tangled:
                continue

    @classmethod
    def of_elements(cls, results: Any, source: Tracer, exact: bool = False) -> "Owners":
        """Return the owners where each element of one array is a unit."""
        units = np.arange(source.size).reshape(source.shape)
        return cls(results, {source.node: units}, source.size, exact)

    def _of(self, node: Node) -> Owner:
        if node not in self._dependent:
            return np.broadcast_to(NOBODY, node.shape)
        if node not in self._owners:
            raise Tangled(_SHARED)
        return self._owners[node]

    def _spread(self, arg: Node, shape: tuple[int, ...]) -> Owner:
        owner = self._of(arg)
        if arg.shape == shape:
            return owner
        return broadcast(owner, shape) if isinstance(owner, Node) else np.broadcast_to(owner, shape)

    def _find(self, node: Node) -> Owner:
        op = node.op
        if op is ops.WHERE and node.args[0] not in self._dependent:
            return self._select(node)
        if isinstance(op, ops.Elementwise):
            owners = [self._spread(a, node.shape) for a in node.args if a in self._dependent]
            return functools.reduce(_merge, owners)
        if op is GATHER:
            return self._gather(node)
        if op is ASSEMBLE or op is UPDATE:
            return self._assemble(node)
        if op not in (VIEW, RESHAPE, REDUCE, PARTIALS):
            raise Tangled(_SHARED)
        owner = self._of(node.args[0])
        if op is REDUCE:
            return self._reduce(owner, node)
        if isinstance(owner, Node):
            return owner if op is PARTIALS else op.rebuild(node, [owner])
        return np.asarray(apply_plain(node, dict.fromkeys(node.args, owner)))

    def _select(self, node: Node) -> Owner:
        condition, *sides = node.args
        owners: list[Any] = [self._spread(side, node.shape) for side in sides]
        plain = not any(isinstance(owner, Node) for owner in owners)
        if not self._exact:
            try:
                own: list[Owner] = [o for o, s in zip(owners, sides) if s in self._dependent]
                return functools.reduce(_merge, own)
            except Tangled:
                pass
        if plain and (known := _constant(condition)) is not None:
            return np.asarray(np.where(known, owners[0], owners[1]))
        return ops.where(condition, *map(_as_node, owners))

    def _gather(self, node: Node) -> Owner:
        source, *indices = node.args
        lead, picked = indices[0].shape, len(indices)
        column = (*lead, *[1] * (len(node.shape) - len(lead)))
        if moving := [self._of(index) for index in indices if index in self._dependent]:
            if source in self._dependent:
                raise Tangled(_SHARED)
            return self._stretch(functools.reduce(_merge, moving), column, node.shape)
        whole = self._of(source)
        small = _squeezed(whole)
        rest = (*lead, *small.shape[picked:])
        if all(n == 1 for n in small.shape[:picked]):
            return self._stretch(small, small.shape[picked:], node.shape)
        table_shape = (*source.shape[:picked], *small.shape[picked:])
        if isinstance(small, np.ndarray):
            known = [_constant(index) for index in indices]
            if all(index is not None for index in known):
                return np.broadcast_to(
                    np.broadcast_to(small, table_shape)[tuple(known)], node.shape
                )
            if picked == 1 and np.array_equal(small.ravel(), np.arange(source.shape[0])):
                return self._stretch(indices[0], column, node.shape)
        table = broadcast(_as_node(small), table_shape)
        return broadcast(Part(rest, None, tuple(indices)).of(table), node.shape)

    @staticmethod
    def _stretch(owner: Owner, via: tuple[int, ...], shape: tuple[int, ...]) -> Owner:
        if isinstance(owner, Node):
            return broadcast(reshape(owner, via), shape)
        return np.broadcast_to(owner.reshape(via), shape)

    def _reduce(self, owner: Owner, node: Node) -> Owner:
        axes, small = node.params[1], _squeezed(owner)
        if all(small.shape[axis] == 1 for axis in axes):
            kept = tuple(n for axis, n in enumerate(small.shape) if axis not in axes)
            return self._stretch(small, kept, node.shape)
        if isinstance(owner, Node):
            raise Tangled(_SHARED)
        _merge(owner, owner.max(axes, keepdims=True))
        return np.asarray(owner.max(axes))

    def _assemble(self, node: Node) -> Owner:
        overwrites = node.op is UPDATE
        base = self._of(node.args[0]) if overwrites else np.broadcast_to(NOBODY, node.shape)
        pieces = unpack(node.args[overwrites:], node.params if overwrites else node.params[1])
        if isinstance(base, Node):
            raise Tangled(_SHARED)
        result = np.array(base)
        for part, value in pieces:
            owner = self._of(value)
            if isinstance(owner, Node):
                raise Tangled(_SHARED)
            place = positions(part, dict(zip(part.indices, evaluate(part.indices, {}))))
            before = NOBODY if overwrites else result[place]
            result[place] = before
            np.maximum.at(result, place, owner)
            _merge(_merge(np.asarray(before), owner), np.asarray(result[place]))
        return result

    def collect(self, terms: Any, along: Tracer, trailing: int = 0) -> Any:
        """Return each unit's sum of terms, each of which has the owner of an element of ``along``.

        The terms broadcast against ``along``, but for their last ``trailing`` axes, which are kept.
        """
        node = node_of(terms * 1.0)
        if node.op is ops.MULTIPLY and node.shape and not all(arg.shape for arg in node.args):
            # What is left may depend on data alone, and is then summed once for a whole run.
            factor, rest = sorted(node.args, key=lambda arg: len(arg.shape))
            return Tracer(factor) * self.collect(Tracer(rest), along, trailing)
        tail = node.shape[len(node.shape) - trailing :]
        shape = np.broadcast_shapes(node.shape[: len(node.shape) - trailing], along.shape)
        owner = _squeezed(self._spread(along.node, shape))
        same = tuple(axis for axis, n in enumerate(owner.shape) if n == 1)
        rows: Any = np.sum(Tracer(broadcast(node, (*shape, *tail))), axis=same)
        lead = rows.shape[: rows.ndim - trailing]
        if isinstance(owner, np.ndarray):
            if np.array_equal(owner.ravel(), np.arange(self._count)):
                return rows.reshape((self._count, *tail))
            index: Any = owner.reshape(lead)
        else:
            index = Tracer(reshape(owner, lead))
            if self._count <= _FEW_UNITS:
                index, axes = index.reshape((*lead, *[1] * trailing)), tuple(range(len(lead)))
                units = range(self._count)
                return np.stack([np.sum(np.where(index == i, rows, 0.0), axes) for i in units])
        part = Part(rows.shape, None, (node_of(index + 1),))  # row 0 takes what is nobody's
        return Tracer(scatter_add((self._count + 1, *tail), [(part, rows.node)]))[1:]

    def shares(self, total: Tracer) -> Any:
        """Return for each unit the sum of those terms of a sum that depend on it."""
        parts = [weight * self.collect(term, term) for weight, term in self._terms(total.node)]
        return functools.reduce(np.add, parts) if parts else lift(np.zeros(self._count))

    def _terms(self, total: Node) -> Iterator[tuple[Any, Tracer]]:
        """Split a sum into weighted arrays, each of whose elements has one owner."""
        pending: list[tuple[Any, Node]] = [(1.0, total)]
        while pending:
            weight, node = pending.pop()
            op, args = node.op, node.args
            if node not in self._dependent:
                continue
            fixed = [not arg.shape and arg not in self._dependent for arg in args]
            if node.shape and node in self._owners:
                yield weight, Tracer(node)
            elif op is ops.ADD or op is ops.SUBTRACT:
                first, second = (broadcast(a, node.shape) for a in args)
                for new, old in ((first, args[0]), (second, args[1])):
                    if old in self._dependent and new not in self._dependent:
                        self._dependent[new], self._owners[new] = None, self._spread(old, new.shape)
                pending += [(weight, first), (weight if op is ops.ADD else -weight, second)]
            elif op is ops.NEGATE:
                pending.append((-weight, args[0]))
            elif op is ops.MULTIPLY and any(fixed):
                factor = args[fixed.index(True)]
                known = literal_value(factor)
                pending.append((weight * (known or Tracer(factor)), args[fixed.index(False)]))
            elif op is ops.DIVIDE and fixed[1]:
                pending.append((weight / Tracer(args[1]), args[0]))
            elif op is RESHAPE or op is PARTIALS or (op is REDUCE and node.params[0] is ops.ADD):
                pending.append((weight, args[0]))
            else:
                self._of(node)
                yield weight, Tracer(node)
