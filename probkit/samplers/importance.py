"""Importance sampling."""

from typing import Any

import attrs

from probkit.core.distribution import Distribution
from probkit.core.registry import register
from probkit.core.sampler import Draws, Sampler
from probkit.engine import Rng
from probkit.samplers.candidates import Candidates, as_proposal


@register("importance")
@attrs.frozen(eq=False)
class Importance(Sampler):
    """Draws from a proposal q, each with the log weight log p - log q. p may be unnormalised.

    The result's ``posterior`` holds systematically resampled draws, and ``weighted`` the raw ones
    with their ``log_weight``. The attributes give ``weight_ess``, ``pareto_k``, ``log_evidence``
    and ``log_evidence_se``.

    It fails if q has lighter tails than p: a few weights then rule, and a Pareto k above 0.7 gives
    a warning (Vehtari et al. 2024, "Pareto smoothed importance sampling").

    Args:
        proposal: A normalised distribution that can draw.
        check: Whether to refuse a proposal whose support misses part of the target.

    >>> import probkit as pk
    >>> idata = pk.Importance(pk.Normal(0, 2)).sample(pk.Normal(1, 1), seed=1)
    >>> abs(idata.posterior.attrs["log_evidence"]) < 0.1
    True
    """

    proposal: Distribution = attrs.field(converter=as_proposal)
    check: bool = True
    _candidates: Any = attrs.field(default=None, kw_only=True, repr=False)

    requires = ("log_prob",)
    independent = True

    def example_point(self) -> Any:
        return self.proposal.support.origin()

    def prepare(self, target: Distribution, rng: Rng) -> "Importance":
        return attrs.evolve(self, candidates=Candidates(target, self.proposal, self.check, rng))

    def draw(self, target: Distribution, n: int, rng: Rng) -> Draws:
        x, log_weight = (self._candidates or self.prepare(target, rng)._candidates).draw(n, rng)
        return Draws(x, log_weight)
