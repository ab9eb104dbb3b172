"""What draws must do: follow the target, forget the start, and not depend on the engine."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from probkit import Kernel, Population, Sampler
from probkit.engine import Array
from probkit.testing.effort import BUDGET, finish, refine
from probkit.testing.estimates import Estimate, columns, estimate
from probkit.testing.problems import Problem
from probkit.testing.suite import Suite, logger

#: How many chains start from exact draws, and the most draws that each one keeps.
_CHAINS, _KEPT = 256, 3000
#: How many independent groups any other sampler's draws are put in.
_GROUPS = 64
#: How near to its true value a standardised statistic must come for chains to have converged.
_NEAR = 0.15


def _tuned(sampler: Sampler, problem: Problem, rng: np.random.Generator) -> tuple[Sampler, bool]:
    """Return the sampler as warm-up leaves it, and whether it makes Markov chains."""
    if not isinstance(sampler, Kernel):
        return sampler, problem.run(sampler, rng).position is not None
    if not problem.run(sampler, rng).tuned.tunes:  # type: ignore[attr-defined]
        return sampler, True
    run = problem.run(sampler, rng, draws=1, init=problem.starts(16, rng))
    finish(run)
    return run.tuned, True


def _thinned(steps: int, kept: int) -> dict[str, int]:
    thin = -(-steps // kept) | 1  # odd, or an antithetic chain would alias
    return {"draws": steps // thin, "thin": thin}


def find_bias(sampler: Sampler, problem: Problem, rng: np.random.Generator) -> str | None:
    """Describe how a sampler's draws differ from exact ones, if they do."""
    tuned, markov = _tuned(sampler, problem, rng)

    def from_exact_draws(steps: int) -> tuple[Estimate, float]:
        """Chains that start in the target stay in it, however slowly they mix."""
        init = problem.starts(_CHAINS, rng)
        run = problem.run(tuned, rng, init=init, warmup=0, **_thinned(steps, _KEPT))
        return problem.measure(finish(run))

    def in_a_long_run(steps: int) -> tuple[Estimate, float]:
        """Chains that interact, or hold more than a position, are cut into stretches of time."""
        result = finish(problem.run(sampler, rng, **_thinned(steps * _GROUPS, 50_000)))
        usable, stretches = result.posterior.sizes["draw"] // _GROUPS * _GROUPS, {}
        for name in problem.names:
            x = result.posterior[name].values.swapaxes(0, 1)[:usable]
            stretches[name] = x.reshape(_GROUPS, -1, *x.shape[2:])
        return problem.estimate(stretches), problem.work(result)

    def in_replicates(draws: int) -> tuple[Estimate, float]:
        return problem.measure(finish(problem.run(sampler, rng, chains=_GROUPS, draws=draws)))

    if not markov:
        estimates = refine(in_replicates, 512, 2**15)
    elif isinstance(sampler, Kernel) and not sampler.cannot_nest:
        estimates = refine(from_exact_draws, 16, 2**18)
    else:
        estimates = refine(in_a_long_run, 100, 2**15)
    return next(filter(None, (found.difference(problem.exact) for found in estimates)), None)


def check_invariance(sampler: Sampler, suite: Suite, rng: np.random.Generator) -> None:
    """The draws follow the target: for a kernel, when its chains start from exact draws."""
    for problem in suite.problems():
        if bias := find_bias(sampler, problem, rng):
            causes = (
                "a Hastings term that is missing, swapped or not summed over all elements (it is "
                "log q(x | y) - log q(y | x)); a variance used as a standard deviation; a step "
                "size that depends on the position; or a move that is not reversible"
                if isinstance(sampler, Kernel | Population)
                else "a variance used as a standard deviation; weights that are not log p - log q; "
                "or elements that share their random numbers"
            )
            raise AssertionError(
                f"{suite.name} does not leave {problem} invariant: {bias}. Likely "
                f"causes: {causes}.{suite.hint}"
            )


def check_convergence(sampler: Sampler, suite: Suite, rng: np.random.Generator) -> None:
    """Chains reach the target from a poor start, on all problems of at least one kind of space."""
    first_failure = None
    for easiest, *others in suite.groups():
        if easiest.run(sampler, rng).position is None:
            return  # it has no start to forget
        failure = _fails_to_converge(sampler, easiest, rng)
        if failure is None:
            failures = (_fails_to_converge(sampler, problem, rng) for problem in others)
            first_failure = next(filter(None, failures), None)
            break
        first_failure = first_failure or failure
    if first_failure:
        raise AssertionError(f"{suite.name} {first_failure}")


def _fails_to_converge(sampler: Sampler, problem: Problem, rng: np.random.Generator) -> str | None:
    run = problem.run(sampler, rng, init=problem.poor_start)
    for draws in (300, 900, 3600, 15_000, 60_000):
        result = finish(run, draws)
        posterior = result.posterior
        late = {k: posterior[k].values[:, run.draws // 2 :: draws // 300] for k in problem.names}
        for label, x in columns(late, problem.names).items():
            if draws > 300 and np.all(x == x[:, :1]):
                return (
                    f"never moves {label} on {problem}. Likely cause: a step that returns "
                    "its old state, an acceptance ratio that is NaN, or steps far too long."
                )
        found = problem.estimate(late)
        miss = abs(found.mean - problem.exact.mean) / np.maximum(problem.exact.spread, 1)
        if miss.max() < _NEAR:
            return None
        if 4 * problem.work(result) > BUDGET and draws > 300:
            break
    if found.effective_size < 2 * len(found.groups):  # each chain is worth about one draw
        return (
            f"does not converge on {problem}: after {run.draws} draws, its chains are still apart. "
            "Likely cause: steps far too short or long, as from tuning that goes the wrong way."
        )
    excess = miss - _NEAR - 5 * found.error
    if excess.max() < 0:
        return None
    return (
        f"does not converge on {problem} from a poor start: after {run.draws} draws, "
        f"{found.describe(int(np.argmax(excess)), problem.exact)}. Likely cause: moves that cannot "
        "reach every point, such as one random number for all elements, or steps far too short."
    )


def check_engines(sampler: Sampler, suite: Suite, rng: np.random.Generator) -> None:
    """Compiled code and plain Python, which have different generators, agree in distribution."""
    problem = suite.problems()[0]
    tuned, markov = _tuned(sampler, problem, rng)

    def sample(chains: int, draws: int, **options: Any) -> Any:
        options |= {"init": problem.starts(chains, rng), "warmup": 0} if markov else {}
        return finish(problem.run(tuned, rng, chains=chains, draws=draws, **options))

    trial = sample(_GROUPS, 16)
    if trial.posterior.attrs["engine"] == "python":
        return
    draws = min(int(16 * BUDGET / 5 / problem.work(trial, "python")), 16)
    if draws < 2:
        logger.info("%s is too slow as Python to compare its engines.", suite.name)
        return
    plain, compiled = sample(_GROUPS, draws, compile=False), sample(512 if markov else 128, draws)
    ours, theirs = (estimate(_traits(problem, result)) for result in (plain, compiled))
    spread = np.maximum(ours.groups.std(axis=0), theirs.groups.std(axis=0))
    error = spread * np.sqrt(1 / len(ours.groups) + 1 / len(theirs.groups)) + 1e-6
    scores = abs(ours.mean - theirs.mean) / error
    if scores.max() > 6:
        raise AssertionError(
            f"{suite.name} behaves differently when compiled: as plain Python on "
            f"{problem}, {ours.describe(int(np.argmax(scores)), theirs)} by the compiled code. "
            "Likely cause: code that tests the type of its arguments, changes them in place, or "
            "has an effect that tracing performs only once."
        )


def _traits(problem: Problem, result: Any) -> Iterable[tuple[str, Array]]:
    draws = columns(result.posterior, problem.names)
    yield from problem.statistics.of(draws)
    for label, z in problem.statistics.standardised(draws).items():
        yield f"the mean jump of {label}", abs(np.diff(z))
        yield f"the share of steps that move {label}", np.diff(z) != 0
