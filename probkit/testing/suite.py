"""The default targets, and which of them a sampler is meant for."""

import functools
import logging
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

import probkit as pk
from probkit.distributions.convert import as_distribution
from probkit.testing.effort import finish
from probkit.testing.problems import Problem

logger = logging.getLogger("probkit")


@functools.cache
def _unnormalised() -> tuple[Problem, Problem]:
    """Return a bare density and a model, whose evidence is known and is not 1."""
    normal = pk.Normal(0.3, 0.8)

    def unnormalised_normal(x: Any) -> Any:
        return normal.log_prob(x) - 3

    model = pk.Model(x=pk.Normal(0, 1.5), y=lambda x: pk.Normal(x, 2)).observe(y=1.0)
    return (
        Problem(pk.Density(unnormalised_normal, pk.Real()), normal, log_evidence=-3.0),
        Problem(model, pk.Normal(0.36, 1.2), log_evidence=float(pk.Normal(0, 2.5).log_prob(1.0))),
    )


@functools.cache
def _standard() -> list[list[Problem]]:
    """Return groups of problems on one kind of space. No variance is 1, which would hide faults."""
    pair = pk.MultivariateNormal([0.2, -0.3], [[0.5, -0.35], [-0.35, 1.4]])
    larger = (pk.MultivariateNormal(np.zeros(n), 0.2 + 0.5 * np.eye(n)) for n in range(3, 9))
    return [
        [Problem(pk.Normal(0.3, 0.8)), Problem(pair)],
        [Problem(pk.Gamma(3, rate=2.5))],
        [_unnormalised()[1]],
        *([Problem(target)] for target in (pk.Beta(2, 3), pk.Poisson(3), *larger)),
    ]


def _refusal(sampler: pk.Sampler, problem: Problem) -> str | None:
    """Return why a sampler declines a target, if it says that it does. Other errors are raised.

    Any sampler may refuse while the run is set up. One that is no Markov chain may also learn only
    from its draws that the target does not suit it: a bound is broken, or weights are heavy-tailed.
    """
    markov = isinstance(sampler, pk.Kernel | pk.Population)
    short: Any = {"warmup": 20, "draws": 20} if markov else {"draws": 500}
    try:
        run = problem.run(sampler, np.random.default_rng(0), **short)
    except pk.ParameterError:
        raise
    except (pk.ArgumentError, pk.ArgumentTypeError) as error:
        return str(error)
    if markov:
        finish(run)
        return None
    try:
        run.advance()
    except pk.SamplingError as error:
        return str(error)
    finish(run)
    return next(iter(run.problems), None)


class Suite:
    """The problems that one sampler takes, in groups. They are found when they are first needed."""

    def __init__(self, sampler: pk.Sampler, name: str, target: Any) -> None:
        self._sampler = sampler
        #: What messages call the subject of the checks.
        self.name = name
        self._given = None if target is None else Problem(as_distribution(target, "The target"))
        #: What ends a message whose cause may be that a default target does not suit.
        self.hint = "" if self._given else " If it is meant for special targets, pass one."
        self._refusals: dict[Problem, str | None] = {}

    @functools.cached_property
    def _candidates(self) -> list[list[Problem]]:
        if self._given:
            return [[self._given]]
        own = getattr(self._sampler, "proposal", None)
        return _standard() + ([[Problem(own)]] if isinstance(own, pk.Distribution) else [])

    def _takes(self, problem: Problem) -> bool:
        if problem not in self._refusals:
            try:
                self._refusals[problem] = refusal = _refusal(self._sampler, problem)
            except AssertionError:
                raise
            except Exception as error:
                raise AssertionError(
                    f"{self.name} fails on {problem} with {type(error).__name__}: {error}\nIf it "
                    "is not meant for such a target, raise ArgumentError in prepare(), or check it "
                    "on one that it is meant for."
                ) from error
            if refusal:
                logger.info("Not checking %s on %s: %s", self.name, problem, refusal)
        return self._refusals[problem] is None

    def _taken(self, groups: Iterable[Iterable[Problem]]) -> list[Problem]:
        return [problem for group in groups for problem in group if self._takes(problem)]

    def groups(self) -> Iterator[list[Problem]]:
        """Yield each group's suitable problems; raise if there are none at all."""
        yield from filter(None, (self._taken([group]) for group in self._candidates))
        if all(self._refusals.values()):
            problem, refusal = next(iter(self._refusals.items()))
            raise AssertionError(
                f"{self.name} runs on none of the targets.{self.hint} It refuses {problem}: "
                f"{refusal}"
            )

    def problems(self) -> list[Problem]:
        """Return the suitable problems of the first two groups, or else of the next with any."""
        return self._taken(self._candidates[:2]) or next(self.groups())

    def with_evidence(self) -> list[Problem]:
        """Return suitable problems whose evidence is known: unnormalised ones, if there are any."""
        unnormalised = [] if self._given else self._taken([_unnormalised()])
        return unnormalised or [p for p in self.problems() if p.log_evidence is not None]
