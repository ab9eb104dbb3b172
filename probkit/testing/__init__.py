"""Checks that a sampler, proposal or distribution keeps its contract. Every built-in passes them.

Each raises ``AssertionError``, saying what is wrong and its likely cause. They need no test
framework. Statistical checks find a 2% error in a variance if the code compiles, and grosser ones
if it does not; their margins allow under one false alarm in 1000 calls. A seed repeats a check.
"""

import functools
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from probkit import (
    ArgumentTypeError,
    Distribution,
    MetropolisHastings,
    Proposal,
    Sampler,
)
from probkit.distributions.convert import as_distribution
from probkit.testing import behaviour, consistency, contract, evidence
from probkit.testing.suite import Suite

__all__ = ["Case", "cases", "check_distribution", "check_proposal", "check_sampler"]

_Check = Callable[..., None]
_SAMPLER_CHECKS: tuple[_Check, ...] = (
    contract.check_contract,
    behaviour.check_invariance,
    behaviour.check_convergence,
    evidence.check_evidence,
    behaviour.check_engines,
)
_DISTRIBUTION_CHECKS: tuple[_Check, ...] = (
    consistency.check_contract,
    consistency.check_engines,
    consistency.check_agreement,
)


@attrs.frozen(eq=False, repr=False)
class Case:
    """One check of one object. Call it to run it; ``str`` gives its name."""

    name: str
    _check: Callable[[np.random.Generator], None]
    _seed: int | None

    def __call__(self) -> None:
        try:
            with np.errstate(all="ignore"):
                self._check(np.random.default_rng(self._seed))
        except AssertionError:
            raise
        except Exception as error:
            raise AssertionError(f"{self.name} met {type(error).__name__}: {error}") from error

    def __repr__(self) -> str:
        return self.name


def cases(*subjects: Any, target: Any = None, seed: int | None = 0) -> list[Case]:
    """Return each check of some samplers, proposals and distributions as a case of its own.

    Nothing runs until a case is called, so this suits pytest::

        @pytest.mark.parametrize("case", cases(MySampler(), MyDistribution()), ids=str)
        def test_contract(case):
            case()

    >>> import probkit as pk
    >>> cases(pk.Normal(0, 1))
    [Normal-contract, Normal-engines, Normal-agreement]
    """
    found: list[Case] = []
    for subject in subjects:
        checks: tuple[_Check, ...]
        args: tuple[Any, ...]
        if isinstance(subject, Sampler | Proposal):
            sampler = MetropolisHastings(subject) if isinstance(subject, Proposal) else subject
            checks, args = (
                _SAMPLER_CHECKS,
                (sampler, Suite(sampler, type(subject).__name__, target)),
            )
        else:
            checked = as_distribution(subject, "What is checked, if no sampler or proposal,")
            checks, args = _DISTRIBUTION_CHECKS, (checked.with_start(None),)
        for check in checks:
            name = f"{type(subject).__name__}-{check.__name__.removeprefix('check_')}"
            found.append(Case(name, functools.partial(check, *args), seed))
    return found


def _run(subject: Any, base: type, **options: Any) -> None:
    if not isinstance(subject, base):
        hint = " Call the class to make one." if isinstance(subject, type) else ""
        hint += " Use check_proposal." if isinstance(subject, Proposal) else ""
        raise ArgumentTypeError(f"This check takes a {base.__name__}, not {subject!r}.{hint}")
    for case in cases(subject, **options):
        case()


def check_sampler(sampler: Sampler, target: Any = None, *, seed: int | None = 0) -> None:
    """Check a sampler's contract, invariance, convergence from a poor start, evidence and engines.

    Args:
        sampler: An instance of any kind of sampler.
        target: A distribution with ``sample`` or ``quantile`` to check it on. By default it is
            checked on those of some small targets that it does not refuse: a normal, a correlated
            pair and a gamma, or failing those a model, a beta, a Poisson or a larger normal.
        seed: The seed of all the runs; None for a fresh one.

    Raises:
        AssertionError: Saying what is wrong, and its likely cause.

    >>> import probkit as pk
    >>> check_sampler(pk.LatinHypercube())
    """
    _run(sampler, Sampler, target=target, seed=seed)


def check_proposal(proposal: Proposal, target: Any = None, *, seed: int | None = 0) -> None:
    """Check a proposal inside :class:`~probkit.MetropolisHastings`, as a sampler is checked.

    >>> import probkit as pk
    >>> check_proposal(pk.RandomWalk(2.0), pk.Normal(0, 1))
    """
    _run(proposal, Proposal, target=target, seed=seed)


def check_distribution(distribution: Distribution, *, seed: int | None = 0) -> None:
    """Check that a distribution's support and methods agree, compiled and in plain Python.

    The density is compared with the draws or quantiles, so it may be unnormalised. With neither
    of those, only the contract and the engines can be checked.

    >>> import probkit as pk
    >>> check_distribution(pk.Weibull(5, 0.5))
    """
    _run(as_distribution(distribution, "What is checked"), Distribution, seed=seed)
