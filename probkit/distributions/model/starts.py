"""Plausible values of a model's variables, to try its functions on and to start chains from."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from probkit.core.distribution import Distribution
from probkit.core.errors import ParameterError
from probkit.core.support import Point, Real, Support
from probkit.distributions.model.graph import Graph
from probkit.distributions.model.support import support_at
from probkit.distributions.supports import Box, Positive
from probkit.engine import Array, Rng

#: The default region's half-width in unconstrained units, as in Stan.
_RADIUS = 2.0
#: At this distance from zero, the log prior may lie so far below a prior draw's, for each number.
_PROBE, _SLACK = 1.5, 6.0
_DRAWS = 9
#: How often the elements that make a start impossible are drawn again, each time from further out.
_ROUNDS = 25


@attrs.frozen(eq=False)
class Region:
    """A box in the unconstrained space of one variable."""

    centre: Array = 0.0
    radius: Array = _RADIUS

    def draw(self, support: Support, rng: Rng, share: float = 1.0) -> Array:
        """Return a point from the box, or from a ``share`` of its width."""
        u = self.centre + share * self.radius * rng.uniform(-1, 1, support.free_size)
        return support.constrain(u)[0]


DEFAULT = Region()


def region_for(prior: Distribution, support: Support, rng: Rng) -> Region:
    """Return the default region, unless the prior all but rules out part of it.

    Then it is the prior's middle. Draws from a vague prior make bad starts: half of
    Gamma(0.001, 0.001) is below 1e-298.
    """
    if not (prior.provides("sample") and prior.provides("log_prob")):
        return DEFAULT

    def log_density(u: Array) -> Any:
        x, log_jacobian = support.constrain(u)
        return np.sum(prior.log_prob(x)) + log_jacobian

    def draw() -> Array:
        return support.unconstrain(prior.sample(rng))

    typical, size = log_density(draw()), support.free_size
    probe = min(log_density(np.full(size, side * _PROBE)) for side in (-1, 1))
    if not np.isfinite(typical) or probe > typical - _SLACK * size:
        return DEFAULT
    low, centre, high = np.sort([draw() for _ in range(_DRAWS)], axis=0)[[1, _DRAWS // 2, -2]]
    usable = np.isfinite(high - low)
    radius = np.minimum((high - low) / 2, np.maximum(_RADIUS, 0.1 * abs(centre)))
    return Region(np.where(usable, centre, 0.0), np.where(usable, radius, _RADIUS))


def whole_start(prior: Distribution, support: Support, rng: Rng) -> Array:
    """Return a start for a discrete variable."""
    if prior.provides("sample"):
        return np.asarray(prior.sample(rng)).astype(np.int64)[()]
    low, high = support.bounds
    return np.clip(np.zeros(support.shape), np.ceil(low), np.floor(high)).astype(np.int64)[()]


def _culprit(graph: Graph, terms: Sequence[str], x: Point) -> tuple[str, Array] | None:
    """Return the array that lines up with the first impossible term, and which elements do."""
    values = graph.at(x)
    for term in terms:
        if not np.any(bad := ~(np.asarray(values.pointwise(term)) > -np.inf)):
            continue
        # Integers come first: a label or a count is more often at fault than an effect is.
        for name in sorted(graph.nodes[term].reads, key=lambda n: (x[n].dtype.kind == "f", n)):
            shape = x[name].shape
            if shape and isinstance(graph.nodes[name].support, Real | Positive | Box):
                if bad.shape[: len(shape)] == shape:
                    return name, bad.reshape(*shape, -1).any(axis=-1)
                if bad.shape[-len(shape) :] == shape:
                    return name, bad.reshape(-1, *shape).any(axis=0)
        break
    return None


def _mended(graph: Graph, terms: Sequence[str], start: Point, rng: Rng) -> Point:
    """Draw again only the elements that data rule out. Many are never all possible by luck."""
    x = {name: np.asarray(value)[()] for name, value in start.items()}
    for attempt in range(_ROUNDS):
        if (found := _culprit(graph, terms, x)) is None:
            return x
        name, bad = found
        support = support_at(graph.at(x), name)
        if support.discrete:
            low, high = support.bounds
            reach = 2 * 1.6**attempt
            low, high = np.maximum(low, start[name] - reach), np.minimum(high, start[name] + reach)
            new = rng.integers(np.ceil(low).astype(int), np.floor(high).astype(int) + 1)
        else:
            new = DEFAULT.draw(support, rng, share=1 + attempt / 2)
        x[name] = np.where(bad, new, x[name])
    return start


def draw_start(
    graph: Graph, regions: Mapping[str, Region], terms: Sequence[str], rng: Rng
) -> Point | None:
    """Return a point from the variables' regions, or None if any other is as likely to do."""
    latent = graph.names("latent")
    # Counts and labels, or an array under conditions, may need mending.
    bounded = {name for n in terms if graph.nodes[n].restricts for name in graph.nodes[n].reads}
    arrays = [graph.nodes[name] for name in latent if graph.nodes[name].shape]
    fragile = any(n.name in bounded or (n.support and n.support.discrete) for n in arrays)
    if not fragile and all(regions.get(name) is DEFAULT for name in latent):
        return None
    values = graph.at({})
    try:
        for name in latent:
            support = support_at(values, name)
            if support.discrete:
                values[name] = whole_start(values.distribution(name), support, rng)
            else:
                values[name] = regions[name].draw(support, rng)
        x = {name: values[name] for name in latent}
        if fragile:
            with np.errstate(all="ignore"):
                values = graph.at(x := _mended(graph, terms, x, rng))
        allowed = all(values.allows(n) for n in terms if graph.nodes[n].restricts)
    except ParameterError:
        return None
    return x if allowed else None
