"""Sequential Monte Carlo, from a model's prior to its posterior."""

import copy
import functools
import math
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from probkit.core.errors import ArgumentError, ArgumentTypeError
from probkit.core.kernel import Kernel
from probkit.core.registry import register
from probkit.core.resampling import systematic
from probkit.core.sampler import Draws, Sampler
from probkit.engine import Array, Rng, tree
from probkit.samplers.nesting import as_nested_kernel
from probkit.samplers.tempering.evidence import Lineages, evidence_problems, pool_replicates
from probkit.samplers.tempering.particles import Path
from probkit.samplers.tempering.pilot import Plan, make_plan
from probkit.samplers.tempering.references import has_proper_prior
from probkit.samplers.tempering.tempered import default_kernel


def _kernel(value: Any) -> Kernel | None:
    return None if value is None else as_nested_kernel(value, "SMC")


@register("smc")
@attrs.frozen(eq=False)
class SMC(Sampler):
    """Carries particles from a model's prior to its posterior, and estimates the evidence.

    The likelihood's power rises from 0 to 1. At each rise the particles are weighted, resampled
    systematically and moved by a kernel; the mean weights multiply to an unbiased estimate of the
    evidence (Del Moral, Doucet and Jasra 2006, "Sequential Monte Carlo samplers"). A pilot run
    chooses the temperatures, and for each tunes the kernel and its number of steps.

    ``draws`` is the number of particles, and chains are independent replicates, pooled by their
    evidence. The result's attributes give ``log_evidence`` and ``log_evidence_se``. A mode that no
    particle finds while it is hot is missed, and the error does not show that.

    Args:
        kernel: What moves a particle; by default one that suits the model.
        ess: The share of the effective sample size that each rise keeps. More makes more rises.

    >>> import probkit as pk
    >>> model = pk.Model(mu=pk.Normal(0, 1), y=lambda mu: pk.Normal(mu, 0.5))
    >>> idata = pk.SMC().sample(model.observe(y=3.0), seed=1)
    >>> abs(idata.posterior.attrs["log_evidence"] + 4.63) < 0.2
    True
    """

    kernel: Kernel | None = attrs.field(default=None, converter=_kernel)
    ess: float = attrs.field(default=0.75, kw_only=True)
    _plan: Any = attrs.field(default=None, kw_only=True, repr=False)

    requires = ("log_prob",)
    extendable = False
    pooled = True

    @ess.validator
    def _share(self, _: Any, ess: float) -> None:
        if not 0 < ess < 1:
            raise ArgumentError(f"ess is a share, between 0 and 1, not {ess!r}.")

    def prepare(self, target: Any, rng: Rng) -> "SMC":
        if not has_proper_prior(target):
            raise ArgumentTypeError(
                f"SMC starts from draws of a prior, and {target.source!r:.80} has none. Give a "
                "Model with proper priors, and any likelihood as a Factor; or use "
                "ParallelTempering, which takes a bare density."
            )
        x = target.layout.pack(target.source.prior().sample(rng))
        target.try_out(x)
        kernel = self.kernel or default_kernel(target, x)
        if kernel.uses_gradient:
            target.require_gradient(x, type(kernel).__name__)

        @functools.cache
        def plan(n: int) -> Plan:
            size = min(max(n // 2, 200), max(320, n // 8, 10 * target.support.size))
            while True:  # a second time only if the density must run as Python
                path = Path(target, kernel.unconstrained)
                if made := make_plan(path, kernel, size, self.ess, copy.deepcopy(rng)):
                    return made

        return attrs.evolve(self, plan=plan)

    def draw(self, target: Any, n: int, rng: Rng) -> Draws:
        plan: Plan = (self._plan or self.prepare(target, rng)._plan)(n)
        batches = [plan.path.draw(n, rng) for _ in range(plan.oversampling)]
        particles = tree.map_leaves(lambda *parts: np.concatenate(parts), *batches)
        if not len(particles):  # an estimate of zero, and any points to go with it
            return _draws(plan, np.tile(plan.point, (n, 1)), -np.inf, 0.0)

        log_evidence, beta, count = 0.0, 0.0, n * plan.oversampling
        lineages = Lineages(count, len(particles))
        for stage in plan.stages:
            log_weights = (stage.beta - beta) * particles.log_likelihood
            weights = np.exp(log_weights - log_weights.max())
            log_evidence += log_weights.max() + math.log(weights.sum() / count)
            parents = systematic(log_weights, n, rng)
            lineages.add(weights, parents)
            beta, count = stage.beta, n
            steps = stage.steps * (2 if beta == 1 else 1)
            particles = stage.move(particles[parents], steps, rng)[0]
        # A handful of particles cannot show their own error, but the pilot's weights do.
        least = math.sqrt(max(len(plan.stages) - 2, 0) * (1 / self.ess - 1) / n)
        return _draws(plan, plan.path.restore(particles), log_evidence, max(lineages.error, least))

    def summarize(self, stats: Mapping[str, Array]) -> dict[str, Any]:
        value, error = pool_replicates(stats["log_evidence"][:, 0], stats["log_evidence_se"][:, 0])
        count = int(stats["temperatures"][0, 0])
        return {"log_evidence": value, "log_evidence_se": error, "temperatures": count}

    def problems(self, stats: Mapping[str, Array]) -> list[str]:
        figures = self.summarize(stats)
        advice = "Try more draws, a larger ess, or a kernel that mixes better."
        found = evidence_problems(figures["log_evidence"], figures["log_evidence_se"], advice)
        if stats["stuck"].any():
            found.append(
                "SMC's kernel hardly moves the particles on the posterior, so many draws are near "
                "copies of a few. Try another kernel, or leave it out."
            )
        return found


def _draws(plan: Plan, x: Array, log_evidence: float, error: float) -> Draws:
    """Return a replicate's particles, with its figures repeated for each."""
    figures = {
        "log_evidence": log_evidence,
        "log_evidence_se": error,
        "temperatures": len(plan.stages),
        "stuck": plan.stuck,
    }
    stats = {name: np.full(len(x), value) for name, value in figures.items()}
    return Draws(x, np.full(len(x), log_evidence), stats)
