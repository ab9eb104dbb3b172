"""A joint distribution written as named variables, each given the ones that it depends on."""

import copy
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Never

import numpy as np

from probkit import engine
from probkit.core.distribution import Annotations, Distribution
from probkit.core.errors import ArgumentError, ArgumentTypeError, ParameterError
from probkit.core.support import Point, Support, check_names
from probkit.distributions.dependencies import Dependent
from probkit.distributions.model.data import (
    as_data,
    as_observation,
    as_record,
    check_alignment,
    position,
)
from probkit.distributions.model.discovery import Survey, as_definition, parents_of, survey
from probkit.distributions.model.graph import Graph
from probkit.distributions.model.labels import Labels
from probkit.distributions.model.recent import Recent
from probkit.distributions.model.starts import draw_start
from probkit.distributions.model.support import joint_support
from probkit.engine import Array, Rng

#: The types that a stored copy can stand in for, as an argument of later functions.
_PLAIN = np.ndarray, np.float64, float


def _shape(datum: Any) -> tuple[int, ...]:
    return getattr(datum, "shape", ())


class Model(Distribution):
    """A joint distribution of named variables. A point is a dict of the unobserved ones.

    Each keyword is a distribution, from probkit or ``scipy.stats``, or a function whose parameter
    names say what it depends on. A name that is no keyword is data, which :meth:`observe` gives.
    What the function returns says what the keyword is:

    - a distribution: a variable, which is latent until it is observed;
    - a :class:`Factor`: a term of the log-density;
    - anything else: a derived quantity. It is recorded with the draws if it is numeric, unless
      its name starts with an underscore.

    >>> import probkit as pk
    >>> model = pk.Model(
    ...     slope=pk.Normal(0, 10),
    ...     mean=lambda slope, x: slope * x,
    ...     y=lambda mean: pk.Normal(mean, 0.1),
    ... )
    >>> idata = pk.sample(model.observe(x=[1, 2, 3], y=[2.1, 3.9, 6.0]), seed=1)
    >>> round(float(idata.posterior["slope"].mean()), 1)
    2.0
    """

    def __init__(self, /, **nodes: Any) -> None:
        check_names(nodes)
        found = {name: as_definition(name, value) for name, value in nodes.items()}
        self._definitions = {name: d for name, d in found.items() if d is not None}
        check_alignment({name: nodes[name] for name, d in found.items() if d is None})
        self._data = {n: as_data(nodes[n], n) for n, d in found.items() if d is None}
        if not self._definitions:
            raise ArgumentError("A model needs a variable, as in Model(x=Normal(0, 1)).")
        parents_of(self._definitions, self._data)
        self._labels = Labels()
        #: Observations whose covariates have since been replaced by some of another shape.
        self._outdated: frozenset[str] = frozenset()
        self._seen: Survey | None = None
        #: Whether this copy belongs to one run, which keeps the shapes and bounds that it found.
        self._pinned = False
        #: That run's derived values, where they are computed in Python.
        self._recent: Recent | None = None
        self._prior_only = False

    def __repr__(self) -> str:
        given = f".observe({', '.join(self._data)})" if self._data else ""
        prior = ".prior()" if self._prior_only else ""
        return f"Model({', '.join(self._definitions)}){given}{prior}"

    def observe(self, /, *unnamed: Never, **values: Any) -> "Model":
        """Return this model with observations of some variables, and the data that it takes.

        Arrays, lists and pandas columns are copied; integers stay integers, to index with. Many
        observations of a variable with fewer dimensions are independent. A new value replaces an
        earlier one.
        """
        if unnamed:
            raise ArgumentTypeError(
                "observe takes data by name, as in observe(y=y), or from a dict or a table as in "
                'observe(**table[["x", "y"]]).'
            )
        self._check_known(values, "observe")
        check_alignment(values)
        data = {
            name: (as_observation if name in self._definitions else as_data)(value, name)
            for name, value in values.items()
        }
        old = self._data
        resized = {n for n, value in data.items() if n in old and _shape(value) != _shape(old[n])}
        for name, parents in parents_of(self._definitions, old).items():
            if resized.intersection(parents):
                resized.add(name)
        outdated = (self._outdated | resized) & (
            self._definitions.keys() & old.keys() - data.keys()
        )
        return self._changed(_data={**old, **data}, _outdated=outdated)

    def label(self, coords: Mapping[str, Any] | None = None, /, **dims: Any) -> "Model":
        """Return this model with named dimensions in its results.

        Args:
            coords: The labels along each dimension, such as ``{"school": names}``.
            **dims: For each variable or datum, its dimension's name, or a tuple of them.
        """
        self._check_known(dims, "label")
        return self._changed(_labels=self._labels.extended({} if coords is None else coords, dims))

    def prior(self) -> "Model":
        """Return the distribution of the latent variables, without observed terms or factors.

        It is normalised and can draw if each variable's own distribution is and can.
        """
        return self._changed(_prior_only=True, _seen=self._seen, _pinned=self._pinned)

    @property
    def graph(self) -> Graph:
        """The nodes in dependency order, with the data."""
        return self._survey().graph

    @property
    def terms(self) -> tuple[str, ...]:
        """The nodes whose terms add up to :meth:`log_prob`."""
        return self.graph.names("latent") if self._prior_only else self.graph.terms

    @property  # type: ignore[misc]
    def support(self) -> Support:
        """The supports of the latent variables."""
        if not (self._pinned or engine.tracing()):
            self._seen = None  # what the functions capture may have changed
        return joint_support(self.graph)

    def provides(self, capability: str) -> bool:
        if not Distribution.provides(self, capability):
            return False
        if capability == "derived":
            return bool(self._recorded())
        if capability == "conditional":  # only some variables have one, and Gibbs finds which
            return type(self).conditional is not Model.conditional
        if capability not in ("log_prob", "sample", "quantile"):
            return True
        nodes = [self.graph.nodes[name] for name in self.terms]
        if capability == "log_prob":
            return all(n.kind == "factor" or capability in n.capabilities for n in nodes)
        return all(n.kind == "latent" and capability in n.capabilities for n in nodes)

    def log_prob(self, x: Point) -> Array:
        """Return the log of the prior times the likelihood."""
        point = self._point(x)
        values = self.graph.at(point)
        total = values.log_density(self.terms)
        if self._recent is not None and not engine.tracing() and total > -np.inf:
            found = values.evaluated(self._recorded()).items()
            self._recent.keep(point, {n: v for n, v in found if type(v) in _PLAIN})
        return total

    def log_likelihood(self, x: Point) -> Array:
        """Return the sum of the observed variables' log-densities and of the factors."""
        names = () if self._prior_only else self.graph.names("observed", "factor")
        return self.graph.at(self._point(x)).log_density(names)

    def sample(self, rng: Rng, size: Any = None) -> Point:
        """Return exact draws of a model without observations or factors, parents first."""
        self._require("sample")
        if size is None:
            return self._forward(lambda name, own: engine.traceable(own.sample)(rng))
        lengths = tuple(int(length) for length in np.atleast_1d(size))
        draws = engine.vmap(self.sample, int(np.prod(lengths)))(rng)
        return {name: x.reshape(*lengths, *x.shape[1:]) for name, x in draws.items()}

    def quantile(self, u: Array) -> Point:
        """Map a point of the unit cube through each variable's quantile, parents first."""
        self._require("quantile")
        pieces, start = {}, 0
        for name, part in joint_support(self.graph).parts.items():
            pieces[name] = np.reshape(u[start : start + part.size], part.shape)[()]
            start += part.size
        return self._forward(lambda name, own: engine.traceable(own.quantile)(pieces[name]))

    def conditional(self, block: Any, x: Point) -> Distribution:
        """Return a variable's distribution given all others, if a rule of conjugacy gives it."""
        from probkit.distributions.conjugacy.derive import conditional  # which reads graphs

        return conditional(self.graph, self.terms, block, self._point(x))

    def derived(self, x: Point) -> dict[str, Array]:
        point, recent = self._point(x), None if engine.tracing() else self._recent
        values = self.graph.at({**point, **recent.recall(point)} if recent else point)
        found = {name: as_record(values[name]) for name in self._recorded()}
        if recent:
            recent.keep(point, found)
        return found

    def with_start(self, x: Any) -> "Model":
        if self._pinned:
            return self
        start = {name: x[name] for name in x.keys()} if hasattr(x, "keys") else {}  # noqa: SIM118
        model = self._changed(_seen=survey(self._definitions, self._data, start), _pinned=True)
        model._check_labels()
        # A derived value may be random. Keeping it is sound only if no point is reached twice.
        nodes = model.graph.nodes.values()
        if model._recorded() and any(n.support and not n.support.discrete for n in nodes):
            model._recent = Recent()
        return model

    def for_prediction(self, x: Point) -> "Model":
        """Return this model, run at ``x``, without observations made at other covariates."""
        data = {name: value for name, value in self._data.items() if name not in self._outdated}
        return self._changed(_data=data, _seen=survey(self._definitions, data, x), _pinned=True)

    def start(self, rng: Rng) -> Point | None:
        seen = self._survey()
        return draw_start(seen.graph, seen.regions, self.terms, rng)

    def blame(self, x: Point) -> str:
        """Say, for a message, which term is the first that is not finite at a point."""
        values = self.graph.at(self._point(x))
        for name in self.terms:
            try:
                terms = np.asarray(values.pointwise(name))
            except ParameterError as error:
                return f" There, in {name!r}: {error}"
            if np.any(bad := ~np.isfinite(terms)):
                return f" There {name!r} has the log-density {terms[bad][0]}{position(bad)}."
        return ""

    def annotations(self) -> Annotations:
        seen = self._survey()
        observed = {name: seen.graph.data[name] for name in seen.graph.names("observed")}
        others = {
            n: v for n, v in self._data.items() if isinstance(v, np.ndarray | np.number | int)
        }
        constant = {
            name: value
            for name, value in {**others, **seen.constants}.items()
            if name not in observed and name[0] != "_" and np.asarray(value).dtype.kind in "bif"
        }
        return self._labels.annotate({"observed_data": observed, "constant_data": constant})

    def _changed(self, **changes: Any) -> "Model":
        model = copy.copy(self)
        for name, value in {"_seen": None, "_pinned": False, "_recent": None, **changes}.items():
            setattr(model, name, value)
        return model

    def _survey(self) -> Survey:
        if self._seen is None:
            self._seen = survey(self._definitions, self._data, {})
        return self._seen

    def _recorded(self) -> list[str]:
        nodes = (self.graph.nodes[name] for name in self.graph.names("derived"))
        return [n.name for n in nodes if n.reads and n.recorded]

    def _point(self, x: Point) -> Point:
        graph = self.graph
        latent = graph.names("latent")
        if not hasattr(x, "keys") or any(name not in x for name in latent):
            raise ArgumentError(f"A point must be a dict with the variables {latent}, not {x!r}.")
        point = {}
        for name in latent:
            value, discrete = x[name], graph.nodes[name].support.discrete  # type: ignore[union-attr]
            if not engine.is_traced(value):
                value = np.asarray(value, float)
                whole = discrete and np.all(value == np.floor(value))
                value = (value.astype(np.int64) if whole else value)[()]
            point[name] = value
        return point

    def _forward(self, draw: Callable[[str, Distribution], Array]) -> Point:
        values, latent = self.graph.at({}), self.graph.names("latent")
        for name in latent:
            values[name] = draw(name, values.distribution(name))
        return {name: values[name] for name in latent}

    def _require(self, capability: str) -> None:
        if not self.provides(capability):
            raise self._lacks(capability)

    def _check_known(self, names: Iterable[str], method: str) -> None:
        functions = [d for d in self._definitions.values() if isinstance(d, Dependent)]
        taken = (name for f in functions for name in (*f.required, *f.optional))
        known = list(dict.fromkeys([*self._definitions, *self._data, *taken]))
        unknown = [name for name in names if name not in known]
        if unknown and not any(f.takes_rest for f in functions):
            raise ArgumentError(f"{method} was given {unknown[0]!r}, but the model has {known}.")

    def _check_labels(self) -> None:
        graph = self.graph
        stored = (*graph.names("latent", "observed"), *self._recorded())
        if clash := {dim for dims in self._labels.dims.values() for dim in dims} & set(stored):
            raise ArgumentError(f"{min(clash)!r} names a variable and a dimension. Rename one.")
        shapes: dict[str, Any] = {name: graph.nodes[name].shape for name in stored}
        constant = self.annotations().groups["constant_data"]
        self._labels.check({**shapes, **{name: np.shape(v) for name, v in constant.items()}})
