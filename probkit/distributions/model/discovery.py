"""Finding a model's graph: the order from parameter names, the rest from running it once."""

import contextlib
import graphlib
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError, ArgumentTypeError
from probkit.core.support import Support, Variables
from probkit.distributions.dependencies import Dependent
from probkit.distributions.model.data import as_numbers
from probkit.distributions.model.factor import Factor
from probkit.distributions.model.graph import Graph, Node
from probkit.distributions.model.observations import checked_observation
from probkit.distributions.model.starts import DEFAULT, Region, region_for, whole_start
from probkit.distributions.model.support import enclosing
from probkit.distributions.scipy_stats.adapter import from_scipy
from probkit.distributions.supports import Interval
from probkit.engine import Array

_ATTEMPTS = 12


def as_definition(name: str, value: Any) -> Dependent | Distribution | Factor | None:
    """Return what a keyword defines, or None if it is data."""
    if isinstance(value, Distribution | Factor):
        return value
    if (distribution := from_scipy(value)) is not None:
        return distribution
    if isinstance(value, Support):
        raise ArgumentTypeError(
            f"{name!r} needs a prior, not just a support. For a flat one, write "
            f"Flat(support={value!r})."
        )
    if isinstance(value, type):
        raise ArgumentTypeError(f"{name!r} is the class {value.__name__}. Call it to make one.")
    if callable(value):
        return Dependent.of(value, name)
    if as_numbers(value) is None:
        raise ArgumentTypeError(
            f"{name!r} must be a distribution, a function of other variables or numbers, not "
            f"{value!r:.80}. For many variables, give array parameters or shape=."
        )
    return None


def parents_of(
    definitions: Mapping[str, Any], data: Mapping[str, Any]
) -> dict[str, tuple[str, ...]]:
    """Return what each node takes, with parents before children and else in the order given."""
    parents: dict[str, tuple[str, ...]] = {}
    for name, definition in definitions.items():
        names: list[str] = []
        if isinstance(definition, Dependent):
            optional = (n for n in definition.optional if n in definitions or n in data)
            names = [*definition.required, *(n for n in optional if n != name)]
            if definition.takes_rest:
                names += [*parents, *(n for n in data if n not in definitions)]
        parents[name] = tuple(dict.fromkeys(names))
    place = {name: i for i, name in enumerate(parents)}
    if all(place.get(p, -1) < place[name] for name in parents for p in parents[name]):
        return parents
    try:
        order = list(graphlib.TopologicalSorter(parents).static_order())
    except graphlib.CycleError as error:
        raise ArgumentError(
            f"The model's variables depend on each other in a circle: {' -> '.join(error.args[1])}."
            " Data needs a name that no node has, and full conditionals belong in Conditionals."
        ) from None
    return {name: parents[name] for name in order if name in parents}


@attrs.frozen(eq=False)
class Survey:
    """What one run of a model's functions showed."""

    graph: Graph
    #: Where chains should start, for each continuous latent variable.
    regions: Mapping[str, Region]
    #: The derived values that depend on data alone.
    constants: Mapping[str, Array]


def survey(
    definitions: Mapping[str, Any], data: Mapping[str, Any], start: Mapping[str, Any]
) -> Survey:
    """Run a model at a plausible point, which has the values in ``start`` where they fit."""
    parents = parents_of(definitions, data)
    for name, names in parents.items():
        if missing := [n for n in names if n not in definitions and n not in data]:
            raise ArgumentError(
                f"The function for {name!r} takes {missing[0]!r}, which is neither one of the "
                f"variables {list(definitions)} nor data. Give it with .observe({missing[0]}=...)."
            )
    rng, failures = np.random.default_rng(0), []
    for attempt in range(_ATTEMPTS):
        walk = _Walk(data, {} if attempt else start, rng, attempt)
        try:
            with np.errstate(all="ignore"):
                for name, names in parents.items():
                    walk.visit(name, definitions[name], names)
        except Exception as error:
            error.add_note(walk.describe(name))
            failures.append(error)
            if not walk.luck_matters or isinstance(error, TypeError | NameError | AttributeError):
                break
        else:
            return Survey(walk.values.graph, walk.regions, walk.constants)
    raise failures[0]


def _kind(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype} array of shape {value.shape}"
    return f"{value:.4g}" if isinstance(value, int | float | np.number) else type(value).__name__


class _Walk:
    """One pass over the nodes. Each attempt after a failure tries other values."""

    def __init__(self, data: Mapping[str, Any], start: Mapping[str, Any], rng: Any, attempt: int):
        self._nodes: dict[str, Node] = {}
        self._data, self._start, self._rng, self._attempt = dict(data), start, rng, attempt
        self.values = Graph(self._nodes, self._data).at({})
        self.regions: dict[str, Region] = {}
        self.constants: dict[str, Array] = {}
        #: Whether what is being done might succeed at another point.
        self.luck_matters = False

    def visit(self, name: str, definition: Any, parents: tuple[str, ...]) -> None:
        reads: set[str] = set()
        for parent in (self._nodes[p] for p in parents if p in self._nodes):
            if parent.kind == "factor" and parent.name in definition.required:
                raise ArgumentError(
                    f"{name!r} takes {parent.name!r}, which is a Factor and has no value. Make "
                    "what they share a derived quantity."
                )
            reads |= {"latent": {parent.name}, "derived": parent.reads}.get(parent.kind, set())
        parents = tuple(
            p for p in parents if p not in self._nodes or self._nodes[p].kind != "factor"
        )
        node = self._nodes[name] = Node(name, definition, parents, frozenset(reads))
        self.luck_matters = bool(reads)
        result = self.values.result(name)
        self.luck_matters = False
        if isinstance(result, Distribution):
            self._nodes[name] = self._variable(node, result)
        elif name in self._data:
            raise ArgumentError(
                f"{name!r} cannot be observed, because its function returns a "
                f"{'Factor' if isinstance(result, Factor) else 'value'}, not a distribution."
            )
        elif isinstance(result, Factor):
            self._nodes[name] = attrs.evolve(
                node,
                kind="factor",
                shape=result.log_value.shape,
                restricts=result.condition is not None,
            )
        else:
            self._nodes[name] = self._derived(node, result)

    def describe(self, name: str) -> str:
        """Say where an error arose, as a note for it."""
        parents = self._nodes[name].parents if name in self._nodes else ()
        given = "; ".join(f"{parent}: {_kind(self.values[parent])}" for parent in parents)
        return f"It arose in the model's {name!r}" + (f", given {given}." if given else ".")

    def _derived(self, node: Node, result: Any) -> Node:
        items = result if isinstance(result, list | tuple) else [result]
        if result is None or any(isinstance(item, type | Distribution | Factor) for item in items):
            raise ArgumentTypeError(
                f"The function for {node.name!r} must return a value, one distribution or one "
                f"Factor, not {result!r:.80}. For many variables, give array parameters or shape=."
            )
        numbers = as_numbers(result)
        if numbers is not None and not node.reads:
            self.constants[node.name] = numbers
        return attrs.evolve(node, shape=None if numbers is None else numbers.shape)

    def _variable(self, node: Node, distribution: Distribution) -> Node:
        name, support = node.name, distribution.support
        if isinstance(support, Variables):
            raise ArgumentTypeError(
                f"The distribution of {name!r} has named variables of its own. Make each of "
                f"{list(support.parts)} a variable of this model."
            )
        has = frozenset(filter(distribution.provides, ("log_prob", "sample", "quantile")))
        if name in self._data:
            self.values[name] = self._data[name] = checked_observation(
                node, distribution, self.values
            )
            shape, bounded = self._data[name].shape, isinstance(support, Interval)
            return attrs.evolve(
                node, kind="observed", shape=shape, restricts=bounded, capabilities=has
            )
        outer, moving = enclosing(node, support, self.values)
        self.values[name] = self._example(name, distribution, support)
        return attrs.evolve(
            node, kind="latent", shape=support.shape, support=outer, moving=moving, capabilities=has
        )

    def _example(self, name: str, prior: Distribution, support: Support) -> Array:
        rng = self._rng
        if not support.discrete:
            self.regions[name] = region_for(prior, support, rng)
        if name in self._start:
            with contextlib.suppress(ArgumentError):  # whoever gave it reports what is wrong
                if support.contains(x := support.convert(self._start[name], name)):
                    return support.unpack(x)
        if support.discrete:
            return whole_start(prior, support, rng)
        if self._attempt % 3 == 1 and prior.provides("sample"):
            return prior.sample(rng)
        if self._attempt % 3 == 2:  # any of the variables may be used as a scale
            return support.constrain(abs(rng.uniform(size=support.free_size)))[0]
        return self.regions.get(name, DEFAULT).draw(support, rng, 1.0 if self._attempt else 0.25)
