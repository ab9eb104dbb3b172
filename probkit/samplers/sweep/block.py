"""A block of variables, and the part of the target's log-density that changes with it."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError
from probkit.core.prepared import Prepared
from probkit.core.prepared.evaluation import Evaluator
from probkit.core.support import Packed, Point, Support, Variables
from probkit.distributions.conjugacy.derive import formula
from probkit.distributions.convert import as_distribution
from probkit.distributions.model import Graph
from probkit.distributions.model.support import DependentVariables
from probkit.engine import Array
from probkit.engine.structure import Formula, Tangled
from probkit.samplers.sweep.origin import compiles, is_tempered, model_of, origin


def replace(x: Array, places: Iterable[slice], place: slice, value: Array) -> Array:
    """Return ``x`` with a value in one of the places that it is divided into."""
    return np.concatenate([value if other == place else x[other] for other in places]) * 1.0


def _beta(target: Any) -> Array:
    """Return a tempered target's power. At 0, an impossible likelihood would turn into NaN."""
    return np.maximum(target.beta, 1e-300)


@attrs.frozen(eq=False)
class Terms(Distribution):
    """Some terms of a model's log-density."""

    graph: Graph
    names: Sequence[str]

    def log_prob(self, x: Point) -> Array:
        return self.graph.at(x).log_density(self.names)


class Block:
    """Some variables of a target. Its methods take the target, whose temperature may be traced.

    Args:
        target: The whole distribution.
        keys: The block's variables: names, or indices where the target has no names.
        parts: The support of every variable of the target, in order.
    """

    #: What a plan says of this block's density, after the name of its kernel.
    remark = ""

    def __init__(self, target: Distribution, keys: Sequence[Any], parts: Mapping[Any, Support]):
        self.keys = tuple(keys)
        names = {key: key if isinstance(key, str) else f"x{key}" for key in parts}
        self.label = "_".join(names[key] for key in keys)
        self.text = ", ".join(names[key] for key in keys)
        self.variables = Variables({names[key]: parts[key] for key in keys})
        self._layout = Variables({names[key]: part for key, part in parts.items()})
        places = Packed(self._layout).slices
        self._places = [places[names[key]] for key in keys]
        self._by_index = not isinstance(keys[0], str)
        self._origin, self._model = origin(target), model_of(target)
        self._tempered, self._compiles = is_tempered(target), compiles(target)
        #: The model's terms that the block touches: those that count in full, and tempered ones.
        self._terms: list[list[str]] = []
        if self._model is not None:
            graph = self._model.graph
            touched = [term for term in graph.touched(keys) if term in self._model.terms]
            full = [t for t in touched if not self._tempered or graph.nodes[t].kind == "latent"]
            self._terms = [full, [term for term in touched if term not in full]]

    def get(self, x: Array) -> Array:
        """Return the block's numbers."""
        return np.concatenate([x[place] for place in self._places])

    def put(self, x: Array, value: Array) -> Array:
        """Return ``x`` with other numbers for the block."""
        flat = np.reshape(value, self.variables.size)
        for place, own in zip(self._places, Packed(self.variables).slices.values()):
            x = replace(x, list(Packed(self._layout).slices.values()), place, flat[own])
        return x

    def point(self, x: Array) -> Point:
        """Return all the variables by name."""
        return self._layout.unpack(x)

    @functools.cached_property
    def _pieces(self) -> list[Prepared]:
        assert self._model is not None
        graph, layout = self._model.graph, self._model.support
        return [Prepared(Terms(graph, names), layout=layout) for names in self._terms if names]

    def log_prob(self, target: Any, x: Array) -> Array:
        """Return the target's log-density, less terms that are free of the block."""
        # If compiled code has been caught disagreeing with Python, so may its parts.
        if self._model is not None and self._compiles == compiles(target):
            full, *tempered = (piece.log_prob(x) for piece in self._pieces)
            return full + _beta(target) * tempered[0] if tempered else full
        if target.provides("log_prob"):
            return target.log_prob(x)
        own = as_distribution(target.conditional(self.keys[0], x), "A conditional")
        return np.sum(own.log_prob(own.support.unpack(self.get(x))))

    def derive(self, build: Callable[..., Any], *others: Any) -> Callable[..., Any]:
        """Trace ``build(terms, point, *others)``; return it as a function of (target, x, *others).

        ``terms`` takes a point and lists sums that add up to :meth:`log_prob`.

        Raises:
            Tangled: If the target does not show its terms.
        """
        source, model = self._origin, self._model
        if source is None or self._by_index or (self._tempered and model is None):
            raise Tangled("its terms cannot be told apart")

        def traced(point: Point, beta: Array, *rest: Any) -> Any:
            def terms(x: Point) -> list[Array]:
                if model is None:
                    named = isinstance(source.support, Variables)
                    return [Evaluator(source).one(x if named else x["x"])[0]]
                values, (full, heated) = model.graph.at(x), self._terms
                return [*map(values.term, full), *(beta * values.term(name) for name in heated)]

            return build(terms, point, *rest)

        if model is None:
            example = self.point(np.zeros(self._layout.size))
            found: Any = Formula(traced, (example, 1.0, *others), source)
        else:
            found = formula(
                model.graph, [t for ts in self._terms for t in ts], traced, 1.0, *others
            )

        def run(target: Any, x: Array, *rest: Any) -> Any:
            return found(self.point(x), _beta(target) if self._tempered else 1.0, *rest)

        return run

    def support(self, x: Array) -> Packed:
        """Return the block's support, with any bounds that other variables set at ``x``."""
        graph = None if self._model is None else self._model.graph
        if graph is None or not any(graph.nodes[key].moving for key in self.keys):
            return Packed(self.variables)
        others = {name: v for name, v in self.point(x).items() if name not in self.keys}
        known = attrs.evolve(graph, data={**graph.data, **others})
        return Packed(DependentVariables(self.variables.parts, known))

    def prior(self, x: Array) -> Distribution | None:
        """Return the prior of a model's one variable, given its parents at ``x``."""
        if self._model is None or len(self.keys) > 1:
            return None
        return self._model.graph.at(self.point(x)).distribution(self.keys[0])

    def confirm(self, target: Distribution, x: Array, y: Array, claimed: Array, what: str) -> bool:
        """Raise unless log p(y) - log p(x) is the sum of ``claimed``. Say if it could be judged."""
        ends = np.array([target.log_prob(y), -target.log_prob(x)])
        if not (np.isfinite(ends).all() and np.isfinite(claimed).all()):
            return False
        gap = abs(ends.sum() - np.sum(claimed))
        if gap > 1e-5 * (1 + np.abs(claimed).sum()) + 1e-10 * np.abs(ends).sum():
            raise ArgumentError(
                f"The {what} that was derived for {self.text} disagrees with the joint density: "
                f"their log-density ratios are off by {gap:.3g}. If it comes from a rule that was "
                "added to the table, mend that. Else give the variable a kernel, as in "
                f"Gibbs({{{self.keys[0]!r}: Slice()}})."
            )
        return True
