"""Deriving the exact conditionals of a model's variables from the table of rules."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError
from probkit.core.support import Point, Real
from probkit.distributions.conjugacy.gaussian import (
    normal_conditional,
    residual_form,
    row_conditional,
)
from probkit.distributions.conjugacy.rules import TABLE, Prior, Rule, Statistics
from probkit.distributions.families.bounded import Beta
from probkit.distributions.families.location_scale import Normal
from probkit.distributions.families.narrowed import Narrowed
from probkit.distributions.families.positive import Gamma
from probkit.distributions.model.graph import Graph, Values
from probkit.engine.structure import Formula, Owners, Tangled, depends, power, substitute
from probkit.engine.traced import blank
from probkit.engine.tracer import lift

#: Normal variables up to this size are drawn jointly with those that they share a term with.
_SMALL = 16
#: The most numbers in such a group, besides one variable whose elements are independent.
_GROUP = 32


@attrs.frozen(eq=False)
class Conjugate:
    """The exact conditional of one variable, or the joint one of several laid end to end."""

    names: tuple[str, ...]
    #: The family of the conditional, in words.
    family: str
    #: Takes a point, plain or traced, and returns the distribution.
    at: Callable[[Point], Distribution]
    #: Whether it has a mean, and a density that costs little more than its terms do.
    cheap: bool = False


def formula(
    graph: Graph, terms: Sequence[str], function: Callable[..., Any], *others: Any
) -> Callable[..., Any]:
    """Trace ``function(point, *others)``, which reads only some terms of a model."""
    nodes, used = graph.nodes, {*terms, *graph.ancestors(terms)}
    read = set(terms).union(*(nodes[term].reads for term in terms))
    supports: dict[str, Any] = {n: nodes[n].support for n in graph.names("latent") if n in read}
    example = {n: blank((s.shape, "i" if s.discrete else "f")) for n, s in supports.items()}
    code = [node.definition for name, node in nodes.items() if name in used]
    traced = Formula(function, (example, *others), code)
    return lambda x, *rest: traced({name: x[name] for name in example}, *rest)


def _statistics(rule: Rule, values: Values, parent: str, name: str) -> Statistics:
    """Return what one child adds to each parameter, for each element of its parent."""
    child, v = values.result(name), values[parent]
    source = v if rule.through is None else rule.through(v)
    parameter = lift(getattr(child, rule.parameter))
    try:
        exponent, bare = power(parameter, source)
    except Tangled as error:
        raise Tangled(f"the {rule.parameter} of {name} {error}") from None
    if not exponent:
        raise Tangled(f"no rule covers its part in {name}")
    if not (bare if rule.power is None else exponent == rule.power):
        raise Tangled(f"the {rule.parameter} of {name} is not the right power of it")
    coefficient = substitute(parameter, {source.node: 1.0})
    terms = rule.statistics(child, values[name], coefficient)
    fields = [f.name for f in getattr(child, "__attrs_attrs__", ()) if f.init]
    if sum(depends(getattr(child, f), v) for f in fields) > 1 or depends((terms, coefficient), v):
        raise Tangled(f"several parameters of {name} depend on it")
    shape = np.broadcast_shapes(parameter.shape, *map(np.shape, terms))
    owners = Owners.of_elements([parameter], source, exact=True)
    return tuple(owners.collect(np.broadcast_to(lift(t), shape), parameter) for t in terms)


def _updated(values: Values, name: str, children: Sequence[str]) -> tuple[Prior, Statistics]:
    """Return a variable's entry in the table, and its parameters given all its children."""
    prior, shape = values.distribution(name), values[name].shape
    entries = (e for e in reversed(TABLE) if isinstance(e, Prior) and e.prior is type(prior))
    entry = next(entries, None)
    if entry is None or (parameters := entry.parameters(prior)) is None:
        raise Tangled(f"no rule covers its {type(prior).__name__} prior")
    for child in children:
        kind = type(values.result(child))
        failure = Tangled(f"no rule pairs its prior with the {kind.__name__} of {child}")
        for rule in reversed(TABLE):
            if isinstance(rule, Rule) and rule.family is entry.family and rule.child is kind:
                try:
                    added = _statistics(rule, values, name, child)
                    break
                except Tangled as error:
                    failure = error
        else:
            raise failure
        parameters = tuple(p + a.reshape(shape) for p, a in zip(parameters, added, strict=True))
    return entry, parameters


class Conjugacy:
    """Finds exact conditionals in a model, with the data that it has now.

    Args:
        graph: The model's nodes.
        terms: Those that count in its log-density.
    """

    def __init__(self, graph: Graph, terms: Sequence[str]) -> None:
        self._graph, self._terms = graph, terms
        self._families: dict[str, type | None] = {}
        #: Why each variable that was tried has no exact conditional.
        self.obstacles: dict[str, str] = {}

    def _touched(self, names: Sequence[str]) -> list[str]:
        return [term for term in self._graph.touched(names) if term in self._terms]

    def _size(self, names: Sequence[str]) -> int:
        return sum(math.prod(self._graph.nodes[name].shape or ()) for name in names)

    def family(self, name: str) -> type | None:
        """Return the class of a variable's prior, if tracing shows it."""
        if name not in self._families:
            graph, seen = self._graph, set()
            try:
                if graph.nodes[name].reads:
                    formula(graph, [name], lambda x: seen.add(type(graph.at(x).result(name))))
                else:
                    seen.add(type(graph.at({}).result(name)))
            except Tangled:
                seen.clear()
            self._families[name] = seen.pop() if len(seen) == 1 else None
        return self._families[name]

    def _is_normal(self, name: str) -> bool:
        real = isinstance(self._graph.nodes[name].support, Real)
        return real and residual_form(self.family(name)) is not None

    def _normal(self, sparse: str | None, dense: Sequence[str]) -> Conjugate:
        names = (*([sparse] if sparse else []), *dense)
        graph, terms = self._graph, self._touched(names)
        at = formula(graph, terms, lambda x: normal_conditional(graph.at(x), terms, sparse, dense))
        return Conjugate(
            names, "Normal" if not dense else "MultivariateNormal", at, self._size(dense) <= _SMALL
        )

    def single(self, name: str) -> Conjugate | None:
        """Return one variable's conditional, or None after noting the obstacle."""
        graph, terms = self._graph, self._touched([name])
        if terms == [name] and "sample" in graph.nodes[name].capabilities:
            return Conjugate((name,), "its prior", lambda x: graph.at(x).distribution(name))
        try:
            if self._is_normal(name):
                with contextlib.suppress(Tangled):
                    return self._normal(name, [])
                if len(graph.nodes[name].shape or ()) > 1:
                    with contextlib.suppress(Tangled):
                        at = formula(
                            graph, terms, lambda x: row_conditional(graph.at(x), terms, name)
                        )
                        return Conjugate((name,), "MultivariateNormal for each row", at)
                return self._normal(None, [name])
            entries = [e for e in TABLE if isinstance(e, Prior) and e.prior is self.family(name)]
            if not entries:
                family = self.family(name)
                kind = f"{family.__name__} " if family and not issubclass(family, Narrowed) else ""
                raise Tangled(f"no rule covers its {kind}prior")
            children = [term for term in terms if term != name]
            found = formula(graph, terms, lambda x: _updated(graph.at(x), name, children)[1])
        except Tangled as error:
            self.obstacles[name] = str(error)
            return None
        entry = entries[-1]
        return Conjugate(
            (name,),
            entry.family.__name__,
            lambda x: entry.conditional(*found(x)),
            entry.family in (Gamma, Beta),
        )

    def _joint(self, names: Sequence[str]) -> Conjugate | None:
        largest = max(names, key=lambda name: self._size([name]))
        rest = [name for name in names if name != largest]
        ways: list[tuple[str | None, Sequence[str]]] = []
        if self._size([largest]) > 1:
            ways.append((largest, rest))
        if self._size(names) <= _GROUP:
            ways.append((None, names))
        for sparse, dense in ways if rest and self._size(rest) <= _GROUP else ():
            try:
                return self._normal(sparse, dense)
            except Tangled:
                continue
        return None

    def _groups(self, names: Sequence[str]) -> list[list[str]]:
        """Join the small variables that share terms, and add to each group one large neighbour."""
        large = [name for name in names if self._size([name]) > _SMALL]
        groups: list[list[str]] = []
        for name in (name for name in names if name not in large):
            near = [g for g in groups if set(self._touched(g)) & set(self._touched([name]))]
            groups = [g for g in groups if g not in near] + [[*(n for g in near for n in g), name]]
        for group in groups:
            terms = set(self._touched(group))
            if near_large := [name for name in large if terms & set(self._touched([name]))]:
                group.append(max(near_large, key=lambda name: self._size([name])))
                large.remove(group[-1])
        return [*groups, *([name] for name in large)]

    def find(self, names: Sequence[str]) -> list[Conjugate]:
        """Return conditionals for the variables that have one, jointly where that helps."""
        normal = [n for n in names if self._touched([n]) != [n] and self._is_normal(n)]
        found = [self.single(name) for name in names if name not in normal]
        for group in self._groups(normal):
            if whole := self._joint(group):
                found.append(whole)
                continue
            blocks: list[Conjugate] = []
            for own in filter(None, map(self.single, group)):
                joint = self._joint([*blocks[-1].names, *own.names]) if blocks else None
                blocks = [*blocks[:-1], joint] if joint else [*blocks, own]
            found += blocks
        return [conjugate for conjugate in found if conjugate]


def conditional(graph: Graph, terms: Sequence[str], name: str, x: Point) -> Distribution:
    """Return the distribution of one of a model's variables, given the others in ``x``."""
    if name not in graph.names("latent"):
        raise ArgumentError(f"{name!r} is none of the latent variables {graph.names('latent')}.")
    conjugacy = Conjugacy(graph, terms)
    if (found := conjugacy.single(name)) is None:
        raise ArgumentError(f"{name!r} has no exact conditional: {conjugacy.obstacles[name]}.")
    result: Any = found.at(x)
    if found.family != "Normal":
        return result  # type: ignore[no-any-return]
    variance = np.reshape(1 / result.diagonal, graph.nodes[name].shape or ())
    return Normal(np.reshape(result.diagonal_shift, variance.shape) * variance, np.sqrt(variance))
