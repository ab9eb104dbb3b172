"""Exact, independent draws."""

import attrs

from probkit.core.distribution import Distribution
from probkit.core.registry import register
from probkit.core.sampler import Draws, Sampler
from probkit.engine import Rng, vmap


@register("iid")
@attrs.frozen
class IID(Sampler):
    """Independent draws from a distribution that can draw.

    >>> import probkit as pk
    >>> pk.IID().sample(pk.Weibull(5, 0.5), seed=1).posterior["x"].shape
    (4, 1000)
    """

    requires = ("sample",)
    independent = True

    def draw(self, target: Distribution, n: int, rng: Rng) -> Draws:
        return Draws(vmap(target.sample, n)(rng))
