"""Reverse-mode differentiation, from one graph to another."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from probkit.engine.derivatives import LEVELLING, RULES
from probkit.engine.graph import Graph, Node, is_infinite, toposort
from probkit.engine.primitives import arithmetic as ops
from probkit.engine.primitives.arithmetic import apply, cast, where
from probkit.engine.primitives.effects import TALLY
from probkit.engine.primitives.functions import PARTIALS
from probkit.engine.primitives.indexing import UPDATE, Part, scatter_add
from probkit.engine.primitives.loops import SCAN, scan_nodes, scan_types
from probkit.engine.primitives.reduction import REDUCE, reduce
from probkit.engine.primitives.results import ITEM, bind_many, items, replay
from probkit.engine.primitives.views import VIEW, broadcast, transpose
from probkit.engine.trace import Trace, literal
from probkit.engine.tracer import Tracer

_SELECTING = (ops.WHERE, ops.MAXIMUM, ops.MINIMUM, UPDATE)
_ARITHMETIC = (ops.ADD, ops.SUBTRACT, ops.MULTIPLY, ops.DIVIDE)


def _zeros(node: Node) -> Node:
    return broadcast(literal(0, "f"), node.shape)


def _view_pullback(node: Node, cotangent: Node) -> Any:
    source = node.args[0]
    used = sorted({axis for axis, _, _ in node.params if axis >= 0})
    summed = reduce(ops.ADD, cotangent, [i for i in range(len(node.shape)) if i not in used])
    mapping = tuple((used.index(a) if a >= 0 else a, start, step) for a, start, step in node.params)
    moving = [(axis, start, step) for axis, start, step in mapping if axis >= 0]
    if Tracer(summed).size == Tracer(source).size and all(m[1:] == (0, 1) for m in moving):
        order = [axis for axis, _, _ in moving]
        if len(set(order)) == len(order):  # every element once: no need to scatter
            return Tracer(transpose(summed, order)).reshape(source.shape).node
    return Part(summed.shape, mapping), summed


def _scan_pullback(
    node: Node, cotangents: dict[int, Node], wanted: Sequence[bool], infinite: bool
) -> list[Any]:
    """Scan the other way, computing each iteration again from the carry that it found."""
    body, carried, scanned, length, reverse = node.params
    args, types = node.args[1:], body.output_types
    rows_end = carried + scanned
    want = [i for i, x in enumerate(args) if x.kind == "f" and (i < carried or wanted[i + 1])]
    carries, fixed = [i for i in want if i < carried], [i for i in want if i >= rows_end]
    rows = [i for i in want if carried <= i < rows_end]
    stacked = [i for i in range(carried, len(types)) if i in cotangents]
    backward = pullback(body, (*carries, *stacked), tuple(want), True, infinite)
    init = [cotangents.get(i) or _zeros(args[i]) for i in carries] + [
        _zeros(args[i]) for i in fixed
    ]

    def step(inputs: list[Node]) -> list[Node]:
        state, row = inputs[: len(init)], inputs[len(init) :]
        given = [*row[:rows_end], *args[rows_end:], *state[: len(carries)], *row[rows_end:]]
        found = dict(zip(want, replay(backward, given)[len(types) :]))
        totals = [apply(ops.ADD, old, found[i]) for old, i in zip(state[len(carries) :], fixed)]
        return [*(found[i] for i in carries), *totals, *(found[i] for i in rows)]

    history = items(node, scan_types(node.params))[len(types) :]
    arrays = [*history, *args[carried:rows_end], *(cotangents[i] for i in stacked)]
    results = scan_nodes(node.args[0], init, arrays, step, length, not reverse)
    found = dict(zip([*carries, *fixed, *rows], results))
    return [None, *(found.get(i) for i in range(len(args)))]


def _arguments_cotangents(
    node: Node, cotangent: Any, wanted: Sequence[bool], infinite: bool
) -> Sequence[Any]:
    if node.op is ITEM:
        return [(node.params, cotangent)]
    if node.op is VIEW:
        return [_view_pullback(node, cotangent)]
    if node.op is SCAN:
        return _scan_pullback(node, cotangent, wanted, infinite)
    if node.op not in RULES:
        return node.op.pullback(node, cotangent, wanted)
    values = [Tracer(x) for x in (cotangent, node, *node.args)]
    return [rule(*values).node if rule and w else None for rule, w in zip(RULES[node.op], wanted)]


def _nonzero(cotangent: Any, node: Node) -> Node:
    """Say where a cotangent can contribute: for each element, or else for the whole."""
    if node.op in RULES or node.op is PARTIALS:
        return apply(ops.NOT_EQUAL, cotangent, 0.0)
    parts = cotangent.values() if isinstance(cotangent, dict) else [cotangent]
    flags = [reduce(ops.OR, apply(ops.NOT_EQUAL, part, 0.0)) for part in parts]
    return functools.reduce(functools.partial(apply, ops.OR), flags)


def _total(node: Node, terms: list[Any]) -> Node:
    dense = [term for term in terms if isinstance(term, Node)]
    pieces = [term for term in terms if not isinstance(term, Node)]
    if pieces:
        dense.append(scatter_add(node.shape, pieces))
    return functools.reduce(functools.partial(apply, ops.ADD), dense) if dense else _zeros(node)


def _backpropagate(
    seeds: Sequence[tuple[Node, Node]], inputs: Sequence[Node], infinite: bool
) -> list[Node]:
    order = toposort(output for output, _ in seeds)
    infinite = infinite or any(is_infinite(x) for n in order if n.op in _ARITHMETIC for x in n.args)
    depends = set(inputs)
    for node in order:
        if node.kind in ("f", "") and any(arg in depends for arg in node.args):
            depends.add(node)
    terms: dict[Node, list[Any]] = defaultdict(list)
    for output, seed in seeds:
        terms[output].append(seed)
    # Where a value was not selected its cotangent is zero, and must stay so if the value is NaN.
    gated: set[Node] = set()
    for node in reversed(order):
        if node not in depends or not node.args or not terms[node]:
            continue
        cotangent: Any = _total(node, terms[node]) if node.kind else dict(terms[node])
        wanted = [arg in depends for arg in node.args]
        results = _arguments_cotangents(node, cotangent, wanted, infinite)
        selects = node.op in _SELECTING or (node.op is REDUCE and node.params[0] in _SELECTING)
        selects |= infinite and (node.op in LEVELLING or node.op is SCAN)
        for arg, result in zip(node.args, results):
            if result is None or arg not in depends:
                continue
            if isinstance(result, Node):
                result = cast(result, "f")
                if node in gated and not node.op.linear:
                    result = where(_nonzero(cotangent, node), result, 0.0)
                result = broadcast(result, node.shape) if node.op in RULES else result
                result = _unbroadcast(result, arg)
            if node in gated or selects or (isinstance(result, tuple) and node.op is not ITEM):
                gated.add(arg)
            terms[arg].append(result)
    return [_total(node, terms[node]) for node in inputs]


def _unbroadcast(cotangent: Node, node: Node) -> Node:
    if cotangent.shape == node.shape:
        return cotangent
    shape = (1,) * (len(cotangent.shape) - len(node.shape)) + node.shape
    axes = [i for i, (n, own) in enumerate(zip(cotangent.shape, shape)) if n != own]
    summed = Tracer(reduce(ops.ADD, cotangent, axes))
    return (
        broadcast(summed.node, node.shape) if not summed.shape else summed.reshape(node.shape).node
    )


def _drop_costly_effects(effects: dict[Node, None], needed: set[Node]) -> None:
    """Drop the effects that take floats beyond those needed. A count only loses such guards."""

    def costly(*roots: Node) -> bool:
        return any(n.kind == "f" and n.args and n not in needed for n in toposort(roots))

    for effect in [e for e in effects if e not in needed and costly(*e.args)]:
        del effects[effect]
        if effect.op is TALLY and not costly(effect.args[1]):
            parts = toposort(effect.args[:1], lambda n: n.args if n.op is ops.AND else ())
            cheap = (n for n in parts if n.op is not ops.AND and not costly(n))
            path = functools.reduce(functools.partial(apply, ops.AND), cheap, literal(True, "b"))
            bind_many(TALLY, [path, effect.args[1]], effect.params, [])


@functools.lru_cache(256)
def pullback(
    graph: Graph,
    outputs: tuple[int, ...],
    inputs: tuple[int, ...],
    values: bool = True,
    infinite: bool = False,
) -> Graph:
    """Return a graph that also takes cotangents of some outputs, and gives those of some inputs.

    Without ``values`` it gives nothing else, and drops checks and counts that only they need.
    If some inputs may be ``infinite``, it takes care that a slope of zero times them is zero.
    """
    with Trace(rewriting=True).active() as trace:
        args = [trace.root.input(type_) for type_ in graph.inputs]
        results = replay(graph, args)
        seeds = [trace.root.input(results[i].type) for i in outputs]
        pairs = [(results[i], seed) for i, seed in zip(outputs, seeds)]
        gradients = _backpropagate(pairs, [args[i] for i in inputs], infinite)
        if not values:
            results = []
            _drop_costly_effects(trace.root.effects, {*toposort(gradients), *args})
        return trace.root.close([*args, *seeds], [*results, *gradients])[0]
