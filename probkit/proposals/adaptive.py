"""The proposal that learns the target from all chains in warm-up."""

import attrs
import numpy as np

from probkit.core.kernel import Window
from probkit.core.proposal import Proposal
from probkit.core.registry import register
from probkit.core.support import Packed, Real
from probkit.engine import Array, Rng
from probkit.proposals.adaptation.learner import COORDINATE, FRESH, PROBE, TURN, Learner, Tuning


@register("adaptive_proposal")
@attrs.frozen(eq=False)
class AdaptiveProposal(Proposal):
    """Fits a mixture to warm-up's draws, and proposes from it, mixed with local moves.

    This is what :class:`MetropolisHastings` uses by default. Each step makes one move, which the
    statistic ``move`` records:

    0. An independent draw from a mixture of t distributions: one cluster where the target is near
       normal, several where it is curved or has several modes, and always a wide guard.
    1. A step that keeps that mixture invariant, which still works where the fit is rough.
    2. A random walk with the draws' covariance (Haario, Saksman and Tamminen 2001).
    3. A tiny step, whose acceptance shows how noisy the density is. It stops if there is no noise.
    4. And up: a random walk in one coordinate, which finds scales that are far apart.

    Moves are chosen by how far they took the chains in warm-up. After it nothing changes, so the
    chains are exact. It does not find a mode that no chain has visited, and for a target that is
    far from normal in over a few dozen dimensions it is as slow as any random walk.

    Args:
        local: Use only the random walks. This is what ``RandomWalk()`` does.

    >>> import probkit as pk
    >>> banana = lambda x: -x[0] ** 2 / 2 - 2 * (x[1] - x[0] ** 2) ** 2
    >>> idata = pk.MetropolisHastings(pk.AdaptiveProposal()).sample(banana, init=[0, 0], seed=1)
    >>> round(float(idata.posterior["x"][..., 1].mean()))
    1
    """

    local: bool = False
    #: The first share of warm-up, in which no clusters are fitted.
    _delay: float = attrs.field(default=0.0, kw_only=True, repr=False)
    _tuning: Tuning | None = attrs.field(default=None, kw_only=True, repr=False)
    _learner: Learner | None = attrs.field(default=None, kw_only=True, repr=False)

    @property
    def unconstrained(self) -> bool:
        return True

    @property
    def more_warmup(self) -> int:
        return self._learner.more_warmup if self._learner else 0

    def default_warmup(self, size: int) -> int:
        return 200 + 25 * size

    def prepare(self, support: Packed) -> "AdaptiveProposal":
        learner = Learner(support.integers, self.local, self._delay)
        fits = self._tuning is not None and self._tuning.scales.shape == support.shape
        return attrs.evolve(self, tuning=self._tuning if fits else learner.guess(), learner=learner)

    def propose(self, x: Array, rng: Rng) -> tuple[Array, Array]:
        return self.propose_with_stats(x, rng)[:2]

    def propose_with_stats(self, x: Array, rng: Rng) -> tuple[Array, Array, dict[str, Array]]:
        tuning, size = self._tuning, np.size(x)
        if tuning is None or self._learner is None:
            return self.prepare(Packed(Real(size))).propose_with_stats(x, rng)
        integers, start = self._learner.integers, np.ravel(x)
        if integers.any():  # an integer stands for a uniform point in the unit cell around it
            start = start + integers * (rng.random(size) - 0.5)
        move = np.sum(np.cumsum(tuning.weights)[:-1] < rng.random())
        i, z = rng.integers(size), rng.standard_normal(size)
        shrink = np.exp(-tuning.jitter * rng.random())
        step = z * shrink * tuning.stride * np.where(move == PROBE, 1e-9, 1.0)
        log_hastings: Array = 0.0
        if not self.local:
            u, fitted = tuning.frame.whiten(start), (move == FRESH) | (move == TURN)
            new, log_ratio = tuning.mixture.move(u, z, move == FRESH, tuning.turn * shrink, rng)
            step, log_hastings = np.where(fitted, new - u, step), np.where(fitted, log_ratio, 0.0)
        alone = np.where(np.arange(size) == i, tuning.scales * z, 0.0)
        y = start + np.where(move == COORDINATE, alone, tuning.frame.stretch(step))
        if integers.any():
            y = np.where(integers, np.rint(y), y)
        return y.reshape(np.shape(x)), log_hastings, {"move": move + i * (move == COORDINATE)}

    def adapt(self, window: Window) -> "AdaptiveProposal":
        if self._tuning is None or self._learner is None:
            return self
        learner = self._learner.copy()
        return attrs.evolve(self, tuning=learner.learn(self._tuning, window), learner=learner)
