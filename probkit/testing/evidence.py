"""Whether a reported evidence is right, and its standard error honest."""

from typing import Any

import numpy as np
from scipy import special

import probkit as pk
from probkit.engine import Array
from probkit.testing.effort import BUDGET, finish
from probkit.testing.estimates import FALSE_ALARM
from probkit.testing.problems import Problem
from probkit.testing.suite import Suite

_RUNS = 16
#: A standard error is an estimate itself, and may be too small by this factor.
_SLACK = 1.5


def check_evidence(sampler: pk.Sampler, suite: Suite, rng: np.random.Generator) -> None:
    """A sampler that reports ``log_evidence`` is right to within its ``log_evidence_se``."""
    if isinstance(sampler, pk.Kernel | pk.Population) and not _summarizes(sampler):
        return
    for problem in suite.with_evidence():
        values, errors = _reports(sampler, problem, rng)
        if len(values) > 1 and (fault := _fault(values, errors, problem)):
            raise AssertionError(f"On {problem}, {suite.name}'s {fault}")


def _summarizes(sampler: pk.Sampler) -> bool:
    """Say whether a sampler adds figures to its result. Without weights, nothing else can."""
    return type(sampler).summarize is not pk.Sampler.summarize


def _reports(sampler: pk.Sampler, problem: Problem, rng: np.random.Generator) -> Array:
    """Return the estimates and the errors of independent runs that do not warn."""
    found: list[Any] = []
    left = BUDGET
    for number in range(_RUNS):
        run = problem.run(sampler, rng)
        result = finish(run)
        figures = result.posterior.attrs
        if "log_evidence" not in figures or (left < 0 and number > 3):
            break
        left -= 10 * problem.work(result)  # runs this short are mostly tuning
        if not run.problems:
            found.append((figures["log_evidence"], figures.get("log_evidence_se", np.nan)))
    return np.reshape(found, (-1, 2)).T


def _fault(values: Array, errors: Array, problem: Problem) -> str | None:
    count, scatter, stated = len(values), values.std(ddof=1), np.sqrt(np.mean(errors**2))
    if np.isnan(stated):
        allowed = -special.stdtrit(count - 1, FALSE_ALARM / 2) * scatter
    elif scatter > _SLACK * stated * _widest(count) + 1e-6:
        return (
            f"log evidence scatters by {scatter:.2g} between runs, but log_evidence_se is "
            f"{stated:.2g}. Likely cause: an error that treats dependent draws as independent, or "
            "a variance used as a standard deviation."
        )
    else:
        allowed = -special.ndtri(FALSE_ALARM / 2) * _SLACK * stated
    if abs(values.mean() - problem.log_evidence) <= allowed / np.sqrt(count) + 1e-6:
        return None
    return (
        f"log evidence is {values.mean():.4g} where it should be {problem.log_evidence:.4g}. "
        "Likely cause: weights that were normalised, a proposal's density that lacks its "
        "constant, or a sum in place of a mean. The mean of exp(log_weight) must be the evidence."
    )


def _widest(count: int) -> float:
    """Return the most that chance makes of the standard deviation of so many standard normals."""
    return float(np.sqrt(special.chdtri(count - 1, FALSE_ALARM) / (count - 1)))
