"""The distributions that tempering starts from. They take points as the kernel sees them."""

from typing import Any, cast

import attrs
import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.prepared import Prepared
from probkit.core.support import Packed, Real
from probkit.distributions.model import Model
from probkit.engine import Array, Rng

#: How many times wider than one mode the reference of a bare density is.
_REACH = 100.0
#: The most that this gives a transformed variable, whose far tails overflow.
_TRANSFORMED_SCALE = 3.0


def has_proper_prior(target: Prepared) -> bool:
    """Say whether a target has a prior to draw from."""
    return isinstance(target.source, Model) and target.source.prior().provides("sample")


def mode_width(x: Array) -> Array:
    """Estimate each coordinate's sd within one mode, from (chain, step, ...) draws; else zero.

    Short moves stay within a mode, and for a normal a quarter of all are below 0.45 sd.
    """
    moves = np.sort(abs(np.diff(x, axis=1, prepend=x[:, :1])).reshape(-1, x.shape[-1]), axis=0)
    still = np.count_nonzero(moves == 0, axis=0)
    index = np.minimum(still + (len(moves) - still) // 4, len(moves) - 1)
    return moves[index, np.arange(x.shape[-1])] / 0.45


class Prior(Distribution):
    """A model's prior. Where it is infinite, which only rounding can reach, it counts as zero."""

    def __init__(self, target: Prepared, free: bool) -> None:
        self.model = cast(Model, target.source)
        self._prior = Prepared(self.model.prior(), True, target.layout, "prior")
        self._free = free
        blank = np.zeros(target.support.size)
        self._seeded = engine.Function(self._draw_in_python, "the prior's draws", blank)

    def log_prob(self, x: Array) -> Array:
        prior = self._prior
        x, log_jacobian = prior.support.constrain(x) if self._free else (x, 0.0)
        inside = prior.support.contains(x)
        value = log_jacobian + engine.only_if(
            inside, lambda: prior.density(prior.point(x)), -np.inf
        )
        return engine.with_partials(np.where(np.isfinite(value), value, -np.inf)[()], (value, 1.0))

    def sample(self, rng: Rng, size: Any = None) -> Array:
        draw: Any = self._prior.sample
        foreign = engine.tracing() and draw.traced(rng) is None
        x = self._seeded(rng.integers(2**40)) if foreign else draw(rng)
        return self._prior.support.unconstrain(x) if self._free else x

    def _draw_in_python(self, seed: Array) -> Array:
        """A stream cannot leave compiled code, but a seed can, so the rest stays compiled."""
        return self._prior.sample(np.random.default_rng(int(seed)))


class _Space:
    """The unconstrained coordinates of a support. This is no attrs class, so it is never traced."""

    def __init__(self, support: Packed, free: bool) -> None:
        self.support, self.free = support, free
        parts = support.variables.values()
        sizes = [part.free_size for part in parts]
        self.integers = support.free_integers
        limits = [
            np.max(np.subtract(*part.bounds[::-1])) / 2 + 0.5
            if part.discrete
            else np.inf
            if isinstance(part, Real)
            else _TRANSFORMED_SCALE
            for part in parts
        ]
        self.limits = np.repeat(limits, sizes)


@attrs.frozen(eq=False)
class Wide(Distribution):
    """Independent logistic coordinates around a target, rounded where it has integers.

    Raising a bare density to a small power can leave it improper. Mixing it with this cannot.
    """

    space: _Space
    centre: Array
    scale: Array

    @classmethod
    def on(cls, support: Packed, free: bool) -> "Wide":
        space = _Space(support, free)
        return cls(space, np.zeros(support.free_size), np.minimum(space.limits, 10.0))

    def log_prob(self, x: Array) -> Array:
        space = self.space
        u = x if space.free else space.support.unconstrain(x)
        z = abs(u - self.centre) / self.scale
        if space.integers.any():  # the mass between z - h and z + h, but for a constant factor
            h = 0.5 * space.integers / self.scale
            value = -np.sum(np.logaddexp(0, z - h) + np.logaddexp(0, -z - h))
        else:
            value = -np.sum(z + 2 * np.log1p(np.exp(-z)))
        if space.free:
            return value
        value = value - space.support.constrain(u)[1]
        return np.where(np.isfinite(value), value, -np.inf)[()]

    def sample(self, rng: Rng, size: Any = None) -> Array:
        u = self.centre + self.scale * rng.logistic(size=self.centre.shape)
        u = np.where(self.space.integers, np.rint(u), u)
        return u if self.space.free else self.space.support.constrain(u)[0]

    def around(self, x: Array) -> "Wide":
        """Return the reference for a target of which ``x`` are (chain, step, ...) draws."""
        space = self.space
        if not space.free:
            x = np.array([[space.support.unconstrain(point) for point in chain] for chain in x])
        low, centre, high = np.quantile(x, [0.1, 0.5, 0.9], axis=(0, 1))
        sd = np.maximum(_REACH * mode_width(x), 2 * (high - low))
        scale = np.maximum(np.minimum(sd * np.sqrt(3) / np.pi, space.limits), (high - low) / 2)
        usable = np.isfinite(centre + scale) & (scale > 0)
        return Wide(
            space, np.where(usable, centre, self.centre), np.where(usable, scale, self.scale)
        )
