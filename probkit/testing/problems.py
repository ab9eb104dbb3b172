"""A target with known answers."""

import functools
from typing import Any

import numpy as np

from probkit import ArgumentTypeError, Distribution, PerChain, Run, Sampler
from probkit.distributions import Family
from probkit.engine import Array
from probkit.testing.effort import ENOUGH, PATIENCE, finish, refine, work
from probkit.testing.estimates import Estimate, Statistics, columns, estimate


class Problem:
    """A target, and a distribution that gives exact draws of it: by default itself."""

    def __init__(
        self,
        target: Distribution,
        truth: Distribution | None = None,
        by: str = "",
        log_evidence: float | None = None,
    ) -> None:
        self.target, self.truth = target.with_start(None), (truth or target).with_start(None)
        self.names = list(self.target.support.variables)
        #: The logarithm of the density's integral, if that is known.
        self.log_evidence = 0.0 if _is_built_in_family(target) else log_evidence
        #: The method of ``truth`` that makes the exact draws.
        self.by = by or ("quantile" if self.truth.provides("quantile") else "sample")
        if not self.truth.provides(self.by):
            raise ArgumentTypeError(f"A check needs a target with sample(), not {target!r}.")

    def __str__(self) -> str:
        return " ".join(repr(self.target).split())[:100]

    def run(self, sampler: Sampler | str, rng: np.random.Generator, **options: Any) -> Run:
        options = {"timeout": PATIENCE, "progress": False, **options}
        return Run(self.target, sampler, seed=rng, **options)

    def work(self, result: Any, engine: str | None = None) -> float:
        return work(result, self.target.support.size, engine)

    def draw(self, chains: int, draws: int, rng: np.random.Generator) -> dict[str, Array]:
        """Return exact draws as (chain, draw, ...). Only the chains are independent."""
        posterior = self._exact_run(chains, draws, rng).posterior
        return {name: posterior[name].values for name in self.names}

    def _exact_run(self, chains: int, draws: int, rng: np.random.Generator) -> Any:
        sampler = "iid" if self.by == "sample" else "quasi_monte_carlo"
        return finish(
            Run(self.truth, sampler, chains=chains, draws=draws, seed=rng, progress=False)
        )

    def starts(self, count: int, rng: np.random.Generator) -> PerChain:
        """Return independent exact draws."""
        if self.truth.provides("sample") and self.truth.provides("quantile"):
            return PerChain(_first_chain(Problem(self.truth, by="sample").draw(1, count, rng)))
        if self.by == "sample":
            return PerChain(_first_chain(self.draw(1, count, rng)))
        return PerChain([self.truth.quantile(rng.random(self.truth.shape)) for _ in range(count)])

    @functools.cached_property
    def _pilot(self) -> dict[str, Array]:
        return self.draw(1, 4096, np.random.default_rng(0))

    @functools.cached_property
    def statistics(self) -> Statistics:
        return Statistics(columns(self._pilot, self.names))

    @property
    def poor_start(self) -> dict[str, Array]:
        """The most remote of some thousands of exact draws."""
        z = self.statistics.standardised(columns(self._pilot, self.names))
        remote = np.argmax(sum(abs(column) for column in z.values()))
        return {name: x[0, remote] for name, x in self._pilot.items()}

    def estimate(self, arrays: Any, log_weight: Array | None = None) -> Estimate:
        """Estimate the statistics from (group, draw, ...) variables."""
        return estimate(self.statistics.of(columns(arrays, self.names)), log_weight)

    def measure(self, result: Any) -> tuple[Estimate, float]:
        """Return the estimate from a result's independent chains, and the work that it took."""
        if hasattr(result, "weighted"):
            found = self.estimate(result.weighted, result.weighted["log_weight"].values)
        else:
            found = self.estimate(result.posterior)
        return found, self.work(result)

    @functools.cached_property
    def exact(self) -> Estimate:
        """The statistics' true means, with errors well below those of any sampler's estimate."""
        rng = np.random.default_rng(1)
        most = min(2**19 // self.target.support.size, 2**16)
        *_, last = refine(
            lambda n: self.measure(self._exact_run(32, n, rng)), 512, most, 4 * ENOUGH
        )
        return last


def _is_built_in_family(target: Distribution) -> bool:
    return isinstance(target, Family) and type(target).__module__.startswith("probkit.")


def _first_chain(arrays: dict[str, Array]) -> dict[str, Array]:
    return {name: x[0] for name, x in arrays.items()}
