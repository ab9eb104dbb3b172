"""Latin hypercube sampling."""

from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.registry import register
from probkit.core.sampler import Draws, Sampler
from probkit.engine import Array, Rng
from probkit.samplers.shuffle import Shuffle

#: Keeps a probability off the edges of its bin, where rounding could move it into the next.
_MARGIN = 2.0**-50


@register("latin_hypercube")
@attrs.frozen
class LatinHypercube(Sampler):
    """One draw in each of ``n`` equally probable bins of every coordinate, in random order.

    Probabilities become points through the target's ``quantile``. Each chain is its own design.
    Means of nearly additive functions are far more precise than from independent draws (McKay,
    Beckman and Conover 1979; Stein 1987), which ArviZ's ESS cannot see: compare the chains' means.

    >>> import probkit as pk
    >>> x = pk.LatinHypercube().sample(pk.Uniform(0, 5), draws=5, chains=1).posterior["x"]
    >>> np.sort(np.floor(x.values))
    array([[0., 1., 2., 3., 4.]])
    """

    requires = ("quantile",)
    extendable = False

    _points: Any = attrs.field(default=None, kw_only=True, repr=False, eq=False)

    def prepare(self, target: Distribution, rng: Rng) -> "LatinHypercube":
        def probabilities(position: Array, rng: Rng, shuffle: Shuffle) -> Array:
            margin = shuffle.n * _MARGIN
            within = margin + (1 - 2 * margin) * rng.random(target.shape)
            return (shuffle(position) + within) * (1 / shuffle.n)

        return attrs.evolve(self, points=engine.Function(probabilities, "the Latin hypercube"))

    def draw(self, target: Distribution, n: int, rng: Rng) -> Draws:
        points = self._points or self.prepare(target, rng)._points
        shuffle, x = Shuffle.random(n, target.shape, rng), None
        block = max(2**18 // target.support.size, 1)  # small enough to stay in the cache
        for start in range(0, n, block):
            positions = np.arange(start, min(start + block, n))
            part = engine.vmap(target.quantile)(
                points.rows(len(positions), positions, rng, shuffle, shared=1)
            )
            x = np.empty((n, *part.shape[1:]), part.dtype) if x is None else x
            x[start : start + block] = part
        return Draws(x)
