"""Rolling up a recurrence, in which each pass of a Python loop feeds the next, into a scan.

The graph's longest path then repeats itself. Laying a node on it over its counterpart one period
earlier gives the loop's step, which is matched against the graph, backwards, as far as it fits.
"""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from probkit.engine.graph import Node
from probkit.engine.primitives.arithmetic import guard
from probkit.engine.primitives.loops import scan_nodes
from probkit.engine.primitives.results import rebuilt, replace_nodes
from probkit.engine.primitives.views import identity, view
from probkit.engine.rolling.forms import Forms, is_pick

#: Fewer steps than this compile quickly as they are.
_MIN_STEPS = 16
#: A node no deeper than this is taken to be free of the recurrence.
_SHALLOW = 24
#: The most nodes of one step: on the longest path, and in all.
_MAX_PERIOD, _MAX_BODY = 200, 1000


def _alike(a: Node, b: Node) -> bool:
    """Say whether two nodes apply one operation, which could stand in a scan."""
    plain = a.args and a.kind and a.args[0].kind and not a.op.pinned(a.params)
    return bool(plain) and a.op is b.op and a.type == b.type and a.params == b.params


@attrs.frozen(eq=False)
class _Pass:
    """One pass of a loop, in terms of its step."""

    #: What stands for each node of the step's body, and for each carry.
    nodes: dict[Node, Node]
    #: The body's other arguments, in order.
    inputs: list[Node]


@attrs.frozen(eq=False)
class _Step:
    """A loop's last pass, as the pattern for those before it."""

    #: Its operations, each before its arguments.
    body: list[Node]
    #: What it takes from the pass before, and what it hands on in that place.
    carries: dict[Node, Node]

    @classmethod
    def between(cls, last: Node, earlier: Node, depth: dict[Node, int]) -> _Step | None:
        """Return the step that leads from one node to its next counterpart, if there is one."""
        step, before, after = cls([], {}), {last: earlier}, {earlier: last}
        waiting = [(0, 0, last)]
        while waiting and len(step.body) < _MAX_BODY:
            node = heapq.heappop(waiting)[-1]  # the deepest, so its own counterpart has been seen
            if node in after:
                step.carries[node] = after[node]
                continue
            step.body.append(node)
            for new, old in zip(node.args, before[node].args):
                if new in before or new is old or depth[new] <= _SHALLOW:
                    continue
                if _alike(new, old):
                    before[new], after[old] = old, new
                    heapq.heappush(waiting, (-depth[new], len(before), new))
                elif not (is_pick(new) and new.args == old.args):
                    return None
        return step if earlier in step.carries and not waiting else None

    def passes(self) -> Iterator[_Pass]:
        """Yield the passes that fit, from the last back."""
        own, handed_on = {*self.body, *self.carries}, list(self.carries.values())
        while True:
            found = _Pass(dict(zip(self.carries.values(), handed_on)), [])
            for pattern in self.body:
                node = found.nodes[pattern]
                if not _alike(pattern, node):
                    return
                for wanted, arg in zip(pattern.args, node.args):
                    if wanted not in own:
                        found.inputs.append(arg)
                    elif found.nodes.setdefault(wanted, arg) is not arg:
                        return
                    if arg.type != wanted.type:
                        return
            yield found
            handed_on = [found.nodes[carry] for carry in self.carries]

    def scan(self, passes: Sequence[_Pass], kept: list[Node], new: dict[Node, Node]) -> list[Node]:
        """Record the passes as a scan, and return a stack for each kept node of the body."""
        columns, forms = list(zip(*(each.inputs for each in passes))), Forms()
        varying = [column for column in dict.fromkeys(columns) if len(set(column)) > 1]
        stacks = [forms.collect(replace_nodes(column, new)) for column in varying]
        fixed = {column: replace_nodes(column[:1], new)[0] for column in columns}

        def body(inputs: list[Node]) -> list[Node]:
            values = dict(zip(self.carries, inputs))
            given, rest = {**fixed, **dict(zip(varying, inputs[len(values) :]))}, list(columns)
            for node in reversed(self.body):
                args = [values.get(arg) or given[rest.pop()] for arg in reversed(node.args)]
                values[node] = rebuilt(node, args[::-1])
            return [values[node] for node in (*self.carries.values(), *kept)]

        init = replace_nodes([passes[0].nodes[carry] for carry in self.carries], new)
        return scan_nodes(guard(), init, stacks, body, len(passes))[len(init) :]


def _loops(path: list[Node], depth: dict[Node, int]) -> Iterator[tuple[_Step, list[_Pass]]]:
    """Yield the loops along a path that runs from an output back, each with its passes in order."""
    numbers: dict[Any, int] = {}
    kinds = [numbers.setdefault(n.args and (n.op, n.params, n.type), len(numbers)) for n in path]
    start = 0
    while start < len(path) - _SHALLOW:
        for period in range(1, min(_MAX_PERIOD, (len(path) - start - 1) // _MIN_STEPS) + 1):
            following, end = start + period, start + _MIN_STEPS * period
            if (
                kinds[start] != kinds[following]
                or kinds[start : end - period] != kinds[following:end]
            ):
                continue
            step = _Step.between(path[start], path[following], depth)
            if step and len(passes := list(step.passes())) >= _MIN_STEPS:
                yield step, passes[::-1]
                start += len(passes) * period
                break
        else:
            start += 1 + start // 16


def roll_chains(outputs: list[Node], order: list[Node]) -> list[Node]:
    """Return outputs in which the recurrences along the longest path are scans."""
    depth: dict[Node, int] = {}
    for node in order:
        depth[node] = 1 + max([depth[arg] for arg in node.args], default=0)
    path = [max(outputs, key=depth.__getitem__)]
    while path[-1].args:
        path.append(max(reversed(path[-1].args), key=depth.__getitem__))
    uses = Counter([*outputs, *(arg for node in order for arg in node.args)])
    new: dict[Node, Node] = {}
    for step, passes in reversed(list(_loops(path, depth))):
        members = {each.nodes[node] for each in passes for node in step.body}
        inside = Counter(arg for node in members for arg in node.args)
        read = {node for node in members if uses[node] > inside[node]}
        kept = [node for node in step.body if any(each.nodes[node] in read for each in passes)]
        for pattern, stack in zip(kept, step.scan(passes, kept, new)):
            for t, each in enumerate(passes):
                if (node := each.nodes[pattern]) in read:
                    new[node] = view(stack, ((-1, t, 0), *identity(len(node.shape))), node.shape)
    return replace_nodes(outputs, new) if new else outputs
