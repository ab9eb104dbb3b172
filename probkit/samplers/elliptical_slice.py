"""Elliptical slice sampling."""

from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError
from probkit.core.kernel import Kernel, State, Stats, Window
from probkit.core.registry import register
from probkit.core.support import packed
from probkit.distributions.convert import as_distribution
from probkit.engine import Rng
from probkit.samplers.ellipses import Fitted, GaussianPrior, prior_of

#: After this many rejections the bracket is below rounding, and the chain stays where it is.
_MOST_TRIES = 100


def _prior(value: Any) -> Distribution | None:
    return None if value is None else as_distribution(value, "EllipticalSlice's prior")


@register("elliptical_slice")
@attrs.frozen(eq=False)
class EllipticalSlice(Kernel):
    """Slice-samples the ellipse through the current point and a draw from a Gaussian prior.

    It needs no gradient and no step size, and the prior's correlations cost it nothing (Murray,
    Adams and MacKay 2010, "Elliptical slice sampling"). Its steps shorten as the likelihood
    outweighs the prior. Without a Gaussian prior, warm-up fits a Student t to take its place
    (Nishihara, Murray and Adams 2014).

    Args:
        prior: The target's Gaussian factor. The target is still the whole density, this factor
            included. By default it is that of a :class:`Model`, or of a block of one in
            :class:`Gibbs`.

    >>> import probkit as pk
    >>> model = pk.Model(f=pk.Normal(0, 1, shape=3), y=lambda f: pk.Normal(f, 1))
    >>> idata = pk.EllipticalSlice().sample(model.observe(y=[2, 0, -2]), seed=1)
    >>> round(float(idata.posterior["f"][..., 0].mean()))
    1
    """

    prior: Distribution | None = attrs.field(default=None, converter=_prior)
    #: What draws the ellipses. None once prepared if the prior changes with other blocks.
    _guide: Any = attrs.field(default=None, kw_only=True, repr=False)
    _prepared: bool = attrs.field(default=False, kw_only=True, repr=False)

    def __attrs_post_init__(self) -> None:
        if self.prior is not None and not self._prepared:
            rng = np.random.Generator(np.random.PCG64(0))
            if not GaussianPrior(self.prior, packed(self.prior.support)).holds(rng):
                raise ArgumentError(
                    f"EllipticalSlice's prior must be Gaussian, not {self.prior!r:.80}. Leave it "
                    "out to have one fitted."
                )

    @property
    def unconstrained(self) -> bool:
        return self.prior is None

    @property
    def tunes(self) -> bool:
        return isinstance(self._guide, Fitted) or not (self.prior or self._prepared)

    def prepare(self, target: Distribution, rng: Rng) -> "EllipticalSlice":
        support = packed(target.support)
        if support.discrete or support.free_size < support.size:
            raise ArgumentError(
                "EllipticalSlice cannot move discrete variables, nor follow a given prior on a "
                "simplex or a set of matrices. Give those a block of their own in Gibbs."
            )
        prior, fixed = (self.prior, True) if self.prior else prior_of(target)
        guide: Any = prior and GaussianPrior(prior, support)
        if not (self.prior or (guide and guide.holds(rng))):
            old = self._guide if isinstance(self._guide, Fitted) else None
            guide, fixed = Fitted.resume(old, support.size), True
        return attrs.evolve(self, guide=guide if fixed else None, prepared=True)

    def step(self, target: Distribution, state: State, rng: Rng) -> tuple[State, Stats]:
        guide = self._guide or GaussianPrior(
            self.prior or prior_of(target)[0], packed(target.support)
        )
        centre = guide.centre
        a, b = state.x - centre, guide.axis(state.x, rng)
        level = state.log_prob + guide.log_rest(state.x, b) - rng.standard_exponential()

        def attempt(loop: tuple[Any, ...]) -> tuple[Any, ...]:
            tries, _, angle, low, high, _ = loop
            cos, sin = np.cos(angle), np.sin(angle)
            new = self.init(target, centre + a * cos + b * sin)
            found = new.log_prob + guide.log_rest(new.x, b * cos - a * sin) > level
            low, high = np.where(angle < 0, angle, low), np.where(angle < 0, high, angle)
            return tries + 1, found, low + (high - low) * rng.random(), low, high, new

        angle = 2 * np.pi * rng.random()
        tries, found, *_, new = engine.while_loop(
            lambda loop: ~loop[1] & (loop[0] < _MOST_TRIES),
            attempt,
            (0, np.False_, angle, angle - 2 * np.pi, angle, state),
        )
        return engine.select(found, new, state), {"n_evals": tries}

    def adapt(self, target: Distribution, window: Window) -> "EllipticalSlice":
        return attrs.evolve(self, guide=self._guide.adapt(window)) if self.tunes else self
