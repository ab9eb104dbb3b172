"""Latin hypercube sampling."""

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

    def draw(self, target: Distribution, n: int, rng: Rng) -> Draws:
        def point(position: Array, rng: Rng, shuffle: Shuffle) -> Array:
            margin = shuffle.n * _MARGIN
            within = margin + (1 - 2 * margin) * rng.random(target.shape)
            return (shuffle(position) + within) * (1 / shuffle.n)

        shuffle = Shuffle.random(n, target.shape, rng)
        probabilities, x = engine.Function(point, "the Latin hypercube"), None
        block = max(2**18 // target.support.size, 1)  # small enough to stay in the cache
        for start in range(0, n, block):
            positions = np.arange(start, min(start + block, n))
            u = probabilities.rows(len(positions), positions, rng, shuffle, shared=1)
            part = engine.vmap(target.quantile)(u)
            x = np.empty((n, *part.shape[1:]), part.dtype) if x is None else x
            x[start : start + block] = part
        return Draws(x)
