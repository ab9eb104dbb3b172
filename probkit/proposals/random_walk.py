"""The normal random walk, with given steps or tuning its own."""

from typing import Any

import attrs
import numpy as np

from probkit.core.arguments import as_floats
from probkit.core.errors import ArgumentError
from probkit.core.kernel import Window
from probkit.core.proposal import Proposal
from probkit.core.registry import register
from probkit.core.support import Packed
from probkit.core.tuning import History, shrunk_covariance, step_factor, typical_chains
from probkit.distributions.multivariate import MultivariateNormal
from probkit.engine import Array, Rng

#: Above this many dimensions, tuning learns each coordinate's scale but no correlations.
_DENSE_LIMIT = 100


def _scale(value: Any) -> Array | None:
    scale = None if value is None else as_floats(value, "RandomWalk's scale")
    if scale is not None and not np.all((scale > 0) & np.isfinite(scale)):
        raise ArgumentError(f"RandomWalk's scale must be positive and finite, not {scale}.")
    return scale


def _cov(value: Any) -> Array | None:
    return None if value is None else MultivariateNormal(0.0, np.atleast_2d(value)).cov


@register("random_walk")
@attrs.frozen(eq=False)
class RandomWalk(Proposal):
    """Adds a normal step. Steps of integer variables are rounded.

    Args:
        scale: The steps' standard deviation, or one for each element. It is never retuned.
        cov: Or else their covariance matrix.

    With neither, it works on the unconstrained variables, and learns their covariance and a step
    size from all chains in warm-up (Haario, Saksman and Tamminen 2001). A step that is far too
    small or too large for some direction mixes slowly there.

    >>> y, log_hastings = RandomWalk(0.2).propose(np.zeros(3), np.random.default_rng(1))
    >>> y.shape, log_hastings
    ((3,), 0.0)
    """

    scale: Array | None = attrs.field(default=None, converter=_scale)
    cov: Array | None = attrs.field(default=None, converter=_cov, kw_only=True)
    #: What turns standard normals into a step: a matrix, or a vector of scales.
    _factor: Array | None = attrs.field(default=None, kw_only=True, repr=False)
    _size: float = attrs.field(default=1.0, kw_only=True, repr=False)
    _integers: Array | None = attrs.field(default=None, kw_only=True, repr=False)
    _history: History = attrs.field(factory=History, kw_only=True, repr=False)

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

    def prepare(self, support: Packed) -> "RandomWalk":
        size, scale, factor = support.size, self.scale, self._factor
        if support.free_size < size:
            raise ArgumentError(
                "A random walk with given steps leaves a simplex or a set of matrices at every "
                "step, so it could never move. Leave its scale out."
            )
        if scale is not None and scale.size == size:
            scale = scale.ravel()
        elif scale is not None and support.layout.shape[-scale.ndim :] == scale.shape:
            scale = np.broadcast_to(scale, support.layout.shape).ravel()
        if self.tunes and (factor is None or len(factor) != size):
            factor = np.eye(size) if 1 < size <= _DENSE_LIMIT else np.ones(size)
        given = factor if scale is None else scale
        if np.shape(given)[:1] not in ((), (1,), (size,)) or (scale is None and len(given) != size):  # type: ignore[arg-type]
            raise ArgumentError(
                f"RandomWalk's scale or cov has shape {np.shape(given)}, but the target has "
                f"{size} elements."
            )
        integers = support.integers if support.discrete else None
        return attrs.evolve(self, scale=scale, factor=factor, integers=integers, history=History())

    def propose(self, x: Array, rng: Rng) -> tuple[Array, Array]:
        z = rng.standard_normal(np.size(x))
        factor = self._factor if self.scale is None else np.ravel(self.scale)
        if factor is not None:
            z = factor @ z if factor.ndim == 2 else factor * z
        step = z * self._size if self.tunes else z
        if self._integers is not None:
            step = np.where(self._integers, np.rint(step), step)
        return x + step.reshape(np.shape(x)), 0.0

    def adapt(self, window: Window) -> "RandomWalk":
        if not self.tunes or self._factor is None:
            return self
        dimension, progress = window.x.shape[-1], window.done / window.total
        rate = window.stats["acceptance_rate"][typical_chains(window)].mean()
        change = step_factor(rate, 0.234 + 0.206 / dimension, order=1)
        size = self._size * change ** (1.0 if progress < 0.8 else 0.5)
        history, factor = self._history.add(window), self._factor
        learnt = _learn_factor(history.pooled("x"), factor.ndim) if progress < 0.85 else None
        if learnt is not None:
            # Acceptance depends on the steps' length in the target's own metric: keep that.
            old = np.linalg.solve(learnt, factor) if factor.ndim == 2 else factor / learnt
            size, factor = size * np.sqrt(np.sum(old**2) / dimension), learnt
        return attrs.evolve(self, factor=factor, size=float(size), history=history)


def _learn_factor(x: Array, ndim: int) -> Array | None:
    """Return a square root of the draws' covariance, if they have moved enough to show one."""
    moves, dimension = np.any(x[:, 1:] != x[:, :-1], axis=-1).sum(), x.shape[-1]
    spread = x.std(axis=(0, 1))
    if moves < 10 + dimension or not np.all((spread > 0) & (spread < 1e150)):
        return None
    if ndim == 1:
        return spread
    return np.linalg.cholesky(shrunk_covariance(x, len(x) + moves / dimension))
