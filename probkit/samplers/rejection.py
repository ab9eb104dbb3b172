"""Rejection sampling."""

import math
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from probkit.core.arguments import as_count, as_floats
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError, SamplingError
from probkit.core.registry import register
from probkit.core.sampler import Draws, Sampler
from probkit.engine import Array, Function, Rng, vmap
from probkit.samplers.candidates import Candidates, as_proposal

#: A ratio may pass c by this much: enough for a c that was rounded to seven digits.
_SLACK = 1e-6
#: The most numbers in one batch of proposals.
_BATCH = 2**19


@register("rejection")
@attrs.frozen(eq=False)
class Rejection(Sampler):
    """Draws from a proposal q, and accepts with probability p / (c q) (von Neumann 1951).

    The draws are exact if p <= c q everywhere, and a proposal that shows otherwise is an error.
    p may be unnormalised, so c may be below 1. The statistic ``n_proposals`` counts the proposals
    behind each draw, and the attribute ``proposed`` is their sum. The cost grows exponentially
    with the dimension.

    Args:
        proposal: A distribution that can draw.
        c: The bound.
        log_c: Or else its logarithm.
        budget: How many proposals in a row may be rejected before the run is given up.

    >>> import probkit as pk
    >>> idata = pk.Rejection(pk.Uniform(0, 1), c=4).sample(pk.Weibull(5, 0.5), seed=1)
    >>> round(idata.posterior.attrs["proposed"] / 4000)
    4
    """

    proposal: Distribution = attrs.field(converter=as_proposal)
    c: float | None = None
    log_c: float | None = None
    budget: int = attrs.field(default=10_000_000, kw_only=True)
    _candidates: Any = attrs.field(default=None, kw_only=True, repr=False)
    _judge: Any = attrs.field(default=None, kw_only=True, repr=False)

    requires = ("log_prob",)
    independent = True

    def __attrs_post_init__(self) -> None:
        if (self.c is None) == (self.log_c is None):
            raise ArgumentError("Rejection takes exactly one of c and log_c, with p <= c q.")
        as_count(self.budget, "budget")
        if np.ndim(self._log_c) or not np.isfinite(self._log_c):
            given = self.c if self.log_c is None else f"exp({self.log_c})"
            raise ArgumentError(f"Rejection's c must be one positive, finite number, not {given}.")

    @property
    def _log_c(self) -> Array:
        with np.errstate(all="ignore"):
            return (
                as_floats(self.log_c, "log_c") if self.c is None else np.log(as_floats(self.c, "c"))
            )

    def example_point(self) -> Any:
        return self.proposal.support.origin()

    def prepare(self, target: Distribution, rng: Rng) -> "Rejection":
        log_c = self._log_c
        judge = Function(lambda log_ratio, rng: rng.standard_exponential() > log_c - log_ratio)
        return attrs.evolve(
            self, candidates=Candidates(target, self.proposal, True, rng), judge=judge
        )

    def draw(self, target: Distribution, n: int, rng: Rng) -> Draws:
        if self._candidates is None:
            return self.prepare(target, rng).draw(target, n, rng)
        points, positions = None, np.full(n + 1, -1)
        accepted = proposed = 0
        while accepted < n:
            wanted = (n - accepted) * (proposed + 1) / (accepted + 1)  # at the rate so far
            wanted *= 1.01 if accepted > 10_000 else 1  # to spare a last, tiny batch
            size = min(math.ceil(wanted), max(_BATCH // target.support.size, 1))
            x, log_ratio = self._candidates.draw(size, rng)
            self._check_bound(target, x, log_ratio)
            kept = np.flatnonzero(vmap(self._judge)(log_ratio, rng))[: n - accepted]
            points = np.empty((n, *x.shape[1:]), x.dtype) if points is None else points
            new = slice(accepted, accepted + len(kept))
            x.take(kept, axis=0, out=points[new], mode="clip")
            np.add(kept, proposed, out=positions[1:][new])
            accepted, proposed = new.stop, proposed + size
            if accepted < n and proposed - positions[accepted] > self.budget:
                raise SamplingError(
                    f"Rejection gave up at its budget of {self.budget} rejections in a row, with "
                    f"{accepted} accepted of {proposed} proposed. Use a proposal nearer to the "
                    "target, or a smaller c."
                )
        return Draws(points, stats={"n_proposals": np.diff(positions)})

    def summarize(self, stats: Mapping[str, Array]) -> dict[str, Any]:
        return {"proposed": int(np.sum(stats.get("n_proposals", 0)))}

    def _check_bound(self, target: Distribution, x: Array, log_ratio: Array) -> None:
        worst = np.argmax(log_ratio)
        if log_ratio[worst] <= self._log_c + _SLACK:
            return
        more, ratios = self._candidates.draw(200, np.random.default_rng(0))  # for better advice
        x, log_ratio = np.concatenate([x, more]), np.concatenate([log_ratio, ratios])
        worst = np.argmax(log_ratio)
        raise SamplingError(
            f"The bound p <= c q is broken at {target.support.describe(x[worst])}, so the draws "
            f"would be wrong. c must be at least {np.exp(log_ratio[worst]):.6g} (log_c at least "
            f"{log_ratio[worst]:.6g}), but is {np.exp(self._log_c):.6g}."
        )
