"""Where the ellipses of elliptical slice sampling come from: a Gaussian prior, or a fit.

Each guide gives a ``centre``, the second ``axis`` of an ellipse through a point, and ``log_rest``,
which added to the target's log-density makes that of the point and the axis together.
"""

from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError
from probkit.core.kernel import Window
from probkit.core.prepared import Prepared
from probkit.core.support import Packed, Real, Variables
from probkit.core.tuning import typical_chains
from probkit.core.unconstrained import Unconstrained
from probkit.distributions.model import Model
from probkit.engine import Array, Rng
from probkit.proposals.adaptation.frame import Frame
from probkit.proposals.adaptation.trail import Trail

#: The degrees of freedom of a fit: few enough to cover exponential tails.
_DF = 8.0


def prior_of(target: Any) -> tuple[Any, bool]:
    """Return the prior of a target's variables, or None, and whether it is fixed."""
    while not isinstance(target, Prepared):
        if hasattr(type(target), "prior"):  # a block, given the others
            return target.prior(), False
        inner = getattr(target, "target", None)
        if inner is None or inner.support.size != target.support.size:
            return None, True
        plain = all(isinstance(part, Real) for part in inner.support.variables.values())
        if isinstance(target, Unconstrained) and not plain:
            return None, True
        target = inner
    return target.source.prior() if isinstance(target.source, Model) else None, True


class GaussianPrior:
    """Axes that are draws from a prior.

    Turning a point and its axis keeps volume, so the step is exact for any prior. For a Gaussian
    one the prior cancels, and only the likelihood limits the angle.
    """

    def __init__(self, prior: Distribution, support: Packed) -> None:
        self._prior, self._copies = prior, None
        own = self._layout = prior.support
        if isinstance(own, Variables) and set(own.parts) == set(support.variables):
            self._layout = own.ordered(support.variables)
        elif own.size == 1 < support.size:
            self._copies = support.size
        if self._layout.size != support.size and not self._copies:
            raise ArgumentError(
                f"The prior has shape {own.shape}, but the target has {support.size} elements."
            )

    @property
    def centre(self) -> Array:
        median = engine.traceable(self._prior.quantile)(np.full(self._prior.shape, 0.5)[()])
        return self._layout.pack(median)

    def axis(self, x: Array, rng: Rng) -> Array:
        sample = engine.traceable(self._prior.sample)
        draw = (
            np.ravel(sample(rng, self._copies)) if self._copies else self._layout.pack(sample(rng))
        )
        return draw - self.centre

    def log_rest(self, x: Array, axis: Array) -> Array:
        point = self.centre + axis
        point = point if self._copies else self._layout.unpack(point)
        return np.sum(engine.traceable(self._prior.log_prob)(point))

    def holds(self, rng: Rng) -> bool:
        """Say whether the prior is Gaussian, so that turning two draws keeps their density."""
        capable = all(map(self._prior.provides, ("sample", "log_prob", "quantile")))
        if not capable or not all(isinstance(p, Real) for p in self._layout.variables.values()):
            return False
        for _ in range(3):
            a, b = self.axis(None, rng), self.axis(None, rng)
            with np.errstate(all="ignore"):
                terms = np.array(
                    [self.log_rest(None, v) for v in (a, b, 0.6 * a + 0.8 * b, 0.6 * b - 0.8 * a)]
                )
            if not abs(terms @ [1, 1, -1, -1]) < 1e-4 + 1e-7 * abs(terms).sum() < np.inf:
                return False
        return True


@attrs.frozen(eq=False)
class Fitted:
    """Axes from a Student t, which is a Gaussian once its scale has been drawn given the point."""

    frame: Frame
    trail: Trail

    @classmethod
    def resume(cls, old: "Fitted | None", size: int) -> "Fitted":
        """Return a first guess, which is the old fit if that has the right size."""
        fits = old is not None and len(old.centre) == size
        frame = old.frame if old and fits else Frame.diagonal(np.zeros(size), np.ones(size))
        return cls(frame, Trail(np.zeros(size, bool)))

    @property
    def centre(self) -> Array:
        return self.frame.mean

    def axis(self, x: Array, rng: Rng) -> Array:
        scale = np.sqrt(self._spread(x) / rng.chisquare(_DF + x.size))
        return self.frame.stretch(scale * rng.standard_normal(x.shape))

    def log_rest(self, x: Array, axis: Array) -> Array:
        return 0.5 * (_DF + x.size) * np.log(self._spread(x))

    def _spread(self, x: Array) -> Array:
        z = self.frame.whiten(x)
        return _DF + z @ z

    def adapt(self, window: Window) -> "Fitted":
        jumps = np.diff(window.x[typical_chains(window)], axis=1) ** 2
        trail = self.trail.add(window, jumps.sum(axis=(0, 1)))
        x = trail.typical()[0]
        if len(x) < 10 or not np.all(((variance := x.var(axis=0)) > 1e-300) & (variance < 1e300)):
            return Fitted(self.frame, trail)
        return Fitted(Frame.fit(x, 1e-12 * variance, trail.worth(variance)), trail)
