"""The normal random walk, with given steps or tuning its own."""

from typing import Any

import attrs
import numpy as np

from probkit.core.errors import ArgumentError
from probkit.core.proposal import Proposal
from probkit.core.registry import register
from probkit.core.support import Packed
from probkit.distributions import MultivariateNormal
from probkit.engine import Array, Rng
from probkit.proposals.adaptive import AdaptiveProposal
from probkit.proposals.steps import as_scale, fit_scale, require_room


def _scale(value: Any) -> Array | None:
    return as_scale(value, "RandomWalk's scale")


def _cov(value: Any) -> Array | None:
    return None if value is None else MultivariateNormal(0.0, np.atleast_2d(value)).cov


@register("random_walk")
@attrs.frozen(eq=False)
class RandomWalk(Proposal):
    """Adds a normal step. Steps of integer variables are rounded.

    Args:
        scale: The steps' standard deviation, or one for each element. It is never retuned.
        cov: Or else their covariance matrix.

    With neither, it becomes the local moves of :class:`AdaptiveProposal`, which work on the
    unconstrained variables and are tuned in warm-up. A step that is far too small or too large for
    some direction mixes slowly there.

    >>> y, log_hastings = RandomWalk(0.2).propose(np.zeros(3), np.random.default_rng(1))
    >>> y.shape, log_hastings
    ((3,), 0.0)
    """

    scale: Array | None = attrs.field(default=None, converter=_scale)
    cov: Array | None = attrs.field(default=None, converter=_cov, kw_only=True)
    #: A square root of ``cov``.
    _factor: Array | None = attrs.field(default=None, init=False, repr=False)
    _integers: Array | None = attrs.field(default=None, kw_only=True, repr=False)

    def __attrs_post_init__(self) -> None:
        if self.scale is not None and self.cov is not None:
            raise ArgumentError("RandomWalk takes scale or cov, not both.")
        if self.cov is not None:
            object.__setattr__(self, "_factor", np.linalg.cholesky(self.cov))

    @property
    def tunes(self) -> bool:
        return self.scale is None and self.cov is None

    @property
    def unconstrained(self) -> bool:
        return self.tunes

    def prepare(self, support: Packed) -> Proposal:
        if self.tunes:
            return AdaptiveProposal(local=True).prepare(support)
        integers = support.integers if support.discrete else None
        if self.scale is not None:
            scale = fit_scale(self.scale, support, "RandomWalk's scale")
            return attrs.evolve(self, scale=scale, integers=integers)
        require_room(support, "RandomWalk's cov")
        if self.cov is not None and self.cov.shape != (support.size,) * 2:
            raise ArgumentError(
                f"RandomWalk's cov has shape {self.cov.shape}, but the target has "
                f"{support.size} elements."
            )
        return attrs.evolve(self, integers=integers)

    def propose(self, x: Array, rng: Rng) -> tuple[Array, Array]:
        step = rng.standard_normal(np.size(x))
        if self._factor is not None:
            step = self._factor @ step
        elif self.scale is not None:
            step = np.ravel(self.scale) * step
        if self._integers is not None:
            step = np.where(self._integers, np.rint(step), step)
        return x + step.reshape(np.shape(x)), 0.0
