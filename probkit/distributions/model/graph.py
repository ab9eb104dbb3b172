"""A model's nodes in dependency order, and their values at one point."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import attrs
import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError, ArgumentTypeError, ParameterError
from probkit.core.support import Point, Support
from probkit.distributions.dependencies import Dependent
from probkit.distributions.families.family import Family
from probkit.distributions.families.narrowed import Narrowed
from probkit.distributions.model.batches import log_probs, private
from probkit.distributions.model.factor import Factor
from probkit.distributions.scipy_stats.adapter import from_scipy
from probkit.engine import Array

Kind = Literal["latent", "observed", "derived", "factor"]


@attrs.frozen(eq=False)
class Node:
    """One keyword of a model."""

    name: str
    #: A function of its parents, or a fixed distribution or factor.
    definition: Dependent | Distribution | Factor
    #: The nodes and data that its function takes.
    parents: tuple[str, ...]
    #: The latent variables that it reads, directly or through derived values.
    reads: frozenset[str]
    kind: Kind = "derived"
    #: The shape of its value; None for a derived value that is no array of numbers.
    shape: tuple[int, ...] | None = None
    #: For a latent variable, a set that holds its values whatever its parents are.
    support: Support | None = None
    #: Whether its distribution's own support changes with other latent variables.
    moving: bool = False
    #: Whether it is a condition, or an observation between bounds, which may rule out points.
    restricts: bool = False
    #: Which of ``log_prob``, ``sample`` and ``quantile`` its distribution has.
    capabilities: frozenset[str] = frozenset()

    @property
    def numeric(self) -> bool:
        """Whether its value is an array of numbers."""
        return self.shape is not None

    @property
    def recorded(self) -> bool:
        """Whether a result should hold this derived value."""
        return self.numeric and not self.name.startswith("_")

    def evaluate(self, arguments: Mapping[str, Any]) -> Any:
        """Return its distribution, factor or derived value, given its parents' values."""
        result: Any = self.definition
        if isinstance(result, Dependent):
            result = result(arguments)
            if type(result).__module__.startswith("scipy.stats") or hasattr(result, "rvs"):
                result = from_scipy(result) or result
        if isinstance(result, Narrowed):
            return result.normalised(fixed=not self.reads)
        return result


@attrs.frozen(eq=False)
class Graph:
    """The structure of a model, with its data."""

    #: Every node, parents before children.
    nodes: Mapping[str, Node]
    #: Observations and other data, as plain read-only NumPy.
    data: Mapping[str, Any]

    def names(self, *kinds: Kind) -> tuple[str, ...]:
        """Return the names of the nodes of some kinds, in order."""
        return tuple(name for name, node in self.nodes.items() if node.kind in kinds)

    @property
    def terms(self) -> tuple[str, ...]:
        """The nodes that add a term to the log-density."""
        return self.names("latent", "observed", "factor")

    def touched(self, variables: Iterable[str]) -> tuple[str, ...]:
        """Return the terms that change with some latent variables, their own included."""
        chosen = set(variables)
        return tuple(n for n in self.terms if n in chosen or self.nodes[n].reads & chosen)

    def ancestors(self, names: Iterable[str]) -> set[str]:
        """Return all the nodes and data that some nodes depend on, however indirectly."""
        chosen, found = set(names), set[str]()
        for name in reversed(list(self.nodes)):
            if name in chosen or name in found:
                found.update(self.nodes[name].parents)
        return found

    def descendants(self, names: Iterable[str]) -> set[str]:
        """Return all the nodes that depend on some nodes or data, however indirectly."""
        chosen, found = set(names), set[str]()
        for name, node in self.nodes.items():
            if any(parent in chosen or parent in found for parent in node.parents):
                found.add(name)
        return found

    def at(self, x: Point) -> "Values":
        """Return the model at a point, which needs only the variables that will be read."""
        return Values(self, x)


class Values:
    """A model at one point, plain or traced. Each node is evaluated once, when first needed."""

    def __init__(self, graph: Graph, x: Point) -> None:
        self.graph = graph
        self._known = {**graph.data, **x}
        self._results: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        """Return the value of a variable, a derived quantity or a datum."""
        if name in self._known:
            return self._known[name]
        if self.graph.nodes[name].kind != "derived":
            raise KeyError(f"The point has no value for the variable {name!r}.")
        return self.result(name)

    def __setitem__(self, name: str, value: Any) -> None:
        """Give a variable its value, before anything has read it."""
        self._known[name] = value

    def result(self, name: str) -> Any:
        """Return what a node's function gives."""
        nodes, pending = self.graph.nodes, [name]
        while name not in self._results:  # a loop, because a chain of nodes may be long
            node = nodes[pending[-1]]
            unknown = (p for p in node.parents if p not in self._known and p not in self._results)
            if needed := next((p for p in unknown if nodes[p].kind == "derived"), None):
                pending.append(needed)
            else:
                self._results[pending.pop()] = node.evaluate(self.arguments(node))
        return self._results[name]

    def evaluated(self, names: Iterable[str]) -> dict[str, Any]:
        """Return the results of those of some nodes that have been needed so far."""
        return {name: self._results[name] for name in names if name in self._results}

    def arguments(self, node: Node) -> dict[str, Any]:
        """Return the values of a node's parents, such that changing them harms no other node."""
        return {name: private(self[name]) for name in node.parents}

    def distribution(self, name: str) -> Distribution:
        """Return a latent or observed variable's distribution, given its parents."""
        result: object = self.result(name)
        if not isinstance(result, Distribution):
            raise ArgumentTypeError(
                f"The function for {name!r} must always return a distribution, not {result!r}."
            )
        if isinstance(result, Family) and (own := self.graph.nodes[name].support) is not None:
            if result.shape != own.shape:
                raise ArgumentError(
                    f"{name!r} has shape {own.shape} at one point and {result.shape} at another. "
                    "Give it the largest shape, and leave the spare elements unused."
                )
            if result._discrete != own.discrete:
                raise ArgumentError(
                    f"{name!r} is discrete at some points and continuous at others. Make it two "
                    "variables, and a derived quantity that chooses between them."
                )
        return result

    def pointwise(self, name: str) -> Array:
        """Return a node's term of the log-density, one number for each independent part."""
        if self.graph.nodes[name].kind == "factor":
            return self.result(name).log_value
        return log_probs(self.distribution(name), self[name])

    def allows(self, name: str) -> Array:
        """Say whether a condition holds, or an observation lies within its bounds."""
        if self.graph.nodes[name].kind == "factor":
            condition = self.result(name).condition
            return np.True_ if condition is None else np.all(condition)
        return self.distribution(name).support.contains(self[name])

    def term(self, name: str) -> Array:
        """Return a node's term of the log-density; NaN if the point puts a parameter off range."""
        try:
            return np.sum(self.pointwise(name))
        except ParameterError:
            if not self.graph.nodes[name].reads:
                raise
            return np.float64(np.nan)

    def log_density(self, names: Sequence[str]) -> Array:
        """Return the sum of some terms. Plain values stop at the first that rules the point out."""
        total: Array = np.float64(0)
        for i, name in enumerate(names):
            term = self.term(name)
            total = total + term if i else term
            if isinstance(total, float) and not total > -np.inf:
                break
            node = self.graph.nodes[name]
            if node.moving and node.support.discrete:  # type: ignore[union-attr]
                # Only its term says whether it is in range, and later nodes may index with it.
                rest = names[i + 1 :]
                return total + engine.only_if(term > -np.inf, lambda: self.log_density(rest), 0.0)  # noqa: B023
        return total
