"""Targets with known answers, and which of them a sampler is meant for."""

import functools
import logging
from collections.abc import Iterator
from typing import Any

import numpy as np

from probkit import distributions as d
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentTypeError
from probkit.core.kernel import Kernel
from probkit.core.sampler import Sampler
from probkit.distributions.convert import as_distribution
from probkit.engine import Array
from probkit.run.driver import Run
from probkit.run.settings import PerChain
from probkit.testing.estimates import ENOUGH, Estimate, Statistics, columns, estimate, refine

logger = logging.getLogger("probkit")

#: No run of a check takes nearly this many seconds, unless it would never end.
_PATIENCE = 120


def finish(run: Run, draws: int | None = None) -> Any:
    """Advance a run, and return its result."""
    if run.advance(draws).status == "timeout":
        raise AssertionError(
            f"{type(run.tuned).__name__} had not finished after {_PATIENCE} seconds. Likely cause: "
            "a loop without a bound, or a warm-up that keeps asking for more."
        )
    return run.result()


class Problem:
    """A target, and a distribution that gives exact draws of it: by default itself."""

    def __init__(self, target: Distribution, truth: Distribution | None = None, by: str = ""):
        self.target, self.truth = target.with_start(None), (truth or target).with_start(None)
        self.names = list(self.target.support.variables)
        #: The method of ``truth`` that makes the exact draws.
        self.by = by or ("quantile" if self.truth.provides("quantile") else "sample")
        if not self.truth.provides(self.by):
            raise ArgumentTypeError(f"A check needs a target with sample(), not {target!r}.")

    def __str__(self) -> str:
        return " ".join(repr(self.target).split())[:100]

    def run(self, sampler: Sampler | str, rng: np.random.Generator, **options: Any) -> Run:
        options = {"timeout": _PATIENCE, "progress": False, **options}
        return Run(self.target, sampler, seed=rng, **options)

    def draw(self, chains: int, draws: int, rng: np.random.Generator) -> dict[str, Array]:
        """Return exact draws as (chain, draw, ...). Only the chains are independent."""
        sampler = "iid" if self.by == "sample" else "quasi_monte_carlo"
        run = Run(self.truth, sampler, chains=chains, draws=draws, seed=rng, progress=False)
        posterior = finish(run).posterior
        return {name: posterior[name].values for name in self.names}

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

    @functools.cached_property
    def exact(self) -> Estimate:
        """The statistics' true means, with errors well below those of any sampler's estimate."""
        rng = np.random.default_rng(1)
        most = min(2**19 // self.target.support.size, 2**16)
        *_, last = refine(lambda n: self.estimate(self.draw(32, n, rng)), 512, most, 4 * ENOUGH)
        return last


def _first_chain(arrays: dict[str, Array]) -> dict[str, Array]:
    return {name: x[0] for name, x in arrays.items()}


@functools.cache
def _standard() -> list[list[Problem]]:
    """Return groups of problems on one kind of space. No variance is 1, which would hide faults."""
    model = d.Model(x=d.Normal(0, 1.5), y=lambda x: d.Normal(x, 2)).observe(y=1.0)
    pair = d.MultivariateNormal([0.2, -0.3], [[0.5, -0.35], [-0.35, 1.4]])
    return [
        [Problem(d.Normal(0.3, 0.8)), Problem(pair)],
        [Problem(d.Gamma(3, rate=2.5))],
        [Problem(model, d.Normal(0.36, 1.2))],
        [Problem(d.Beta(2, 3))],
        [Problem(d.Poisson(3))],
        *([Problem(d.MultivariateNormal(np.zeros(n), 0.2 + 0.5 * np.eye(n)))] for n in range(3, 9)),
    ]


def _unsuitable(sampler: Sampler, problem: Problem) -> Exception | None:
    """Return what a short run raises, or the warning with which a sampler disowns its draws."""
    short: Any = {"warmup": 20, "draws": 20} if isinstance(sampler, Kernel) else {"draws": 500}
    try:
        run = problem.run(sampler, np.random.default_rng(0), **short)
        finish(run)
        disowned = run.position is None and run.problems
    except AssertionError:
        raise
    except Exception as error:
        return error
    return UserWarning(run.problems[0]) if disowned else None


class Suite:
    """The problems that one sampler takes, in groups. They are found when they are first needed."""

    def __init__(self, sampler: Sampler, target: Any) -> None:
        self._sampler, self._target = sampler, target
        self._verdicts: dict[Problem, Exception | None] = {}

    @functools.cached_property
    def _candidates(self) -> list[list[Problem]]:
        if isinstance(self._target, Problem):
            return [[self._target]]
        if self._target is not None:
            return [[Problem(as_distribution(self._target, "The target"))]]
        own = getattr(self._sampler, "proposal", None)
        return _standard() + ([[Problem(own)]] if isinstance(own, Distribution) else [])

    def _takes(self, problem: Problem) -> bool:
        if problem not in self._verdicts:
            self._verdicts[problem] = error = _unsuitable(self._sampler, problem)
            if error:
                logger.info(
                    "Not checking %s on %s: %r", type(self._sampler).__name__, problem, error
                )
        return self._verdicts[problem] is None

    def groups(self) -> Iterator[list[Problem]]:
        """Yield each group's suitable problems; raise if there are none at all."""
        for group in self._candidates:
            if taken := list(filter(self._takes, group)):
                yield taken
        if all(self._verdicts.values()):
            problem, error = next(iter(self._verdicts.items()))
            hint = " If it is meant for special targets, pass one." * (self._target is None)
            raise AssertionError(
                f"{type(self._sampler).__name__} runs on none of the targets.{hint} On {problem} "
                f"it gave {type(error).__name__}: {error}"
            ) from error

    def problems(self) -> Iterator[Problem]:
        """Yield the suitable problems of the first two groups, or else of the next with any."""
        usual = [p for group in self._candidates[:2] for p in group if self._takes(p)]
        yield from usual or next(self.groups())
