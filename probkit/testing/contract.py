"""The promises of a sampler that single runs and steps can break, with no statistics needed."""

import copy
from typing import Any

import numpy as np

from probkit import Distribution, Kernel, Sampler, engine
from probkit.core.prepared import Prepared
from probkit.core.unconstrained import Unconstrained
from probkit.testing.effort import finish
from probkit.testing.problems import Problem
from probkit.testing.suite import Suite

_STALE = (
    "Likely cause: the step moved x but kept the old {0}, or accepted one field of a state and not "
    "the others. Make each new state with self.init(target, x)."
)


def check_contract(sampler: Sampler, suite: Suite, rng: np.random.Generator) -> None:
    """Draws are in the support, stored densities are fresh, and a seed is the only randomness."""
    for number, problem in enumerate(suite.problems()):
        seed = copy.deepcopy(rng)
        run = problem.run(sampler, rng, **_short(sampler))
        result = finish(run)
        if isinstance(run.tuned, Kernel) and number < 2:
            # Tuning that is hidden in a step may happen only now and then.
            python = result.posterior.attrs["engine"] == "python"
            steps = 8 if run.tuned.uses_gradient and not python else 300 if python else 30
            _check_steps(run.tuned, problem, problem.starts(1, rng).points[0], steps)
        _check_draws(type(sampler).__name__, problem, result)
        if number == 0:
            again = finish(problem.run(sampler, seed, **_short(sampler)))
            if not again.posterior.equals(result.posterior):
                raise AssertionError(
                    f"{type(sampler).__name__} gave different draws for one seed. Likely cause: "
                    "random numbers that do not come from rng, or adaptation that changes the "
                    "sampler in place."
                )


def _short(sampler: Sampler) -> dict[str, Any]:
    return {"draws": 50, "warmup": 50} if isinstance(sampler, Kernel) else {"draws": 201}


def _check_draws(name: str, problem: Problem, result: Any) -> None:
    target = Prepared(problem.target, flat=True)
    stats = getattr(result, "sample_stats", {})
    arrays = {key: result.posterior[key].values[-1] for key in problem.names}
    for i in range(0, result.posterior.sizes["draw"], 5):
        x = np.concatenate([np.ravel(array[i]) for array in arrays.values()]) * 1.0
        fresh = target.log_prob(x) if target.provides("log_prob") else None
        if not (np.all(np.isfinite(x)) and target.support.contains(x)) or fresh == -np.inf:
            raise AssertionError(
                f"{name} drew {x}, which is outside the support of {problem}. Likely cause: a "
                "move that is accepted without the target's density."
            )
        stored = stats["lp"].values[-1, i] if "lp" in stats else None
        if not (stored is None or fresh is None or engine.agree(stored, fresh)):
            raise AssertionError(
                f"{name} has a stale log-density: it stored {stored:.6g} at {x}, where {problem} "
                f"has {fresh:.6g}. {_STALE.format('log_prob')}"
            )


def _check_steps(kernel: Kernel, problem: Problem, start: Any, steps: int) -> None:
    """Take steps by hand in plain Python, twice over."""
    with engine.Session(compile=False), np.errstate(all="ignore"):
        target = Prepared(problem.target, flat=True)
        x = target.support.convert(start, "The start")
        if kernel.uses_gradient:
            target.require_gradient(x, type(kernel).__name__)
        space: Distribution = target
        if kernel.unconstrained:
            space, x = Unconstrained(target), target.support.unconstrain(x)
        kernel = kernel.prepare(space, np.random.default_rng(0))
        first, second = (_walk(kernel, space, x, steps, restart=False) for _ in range(2))
        restarted = _walk(kernel, space, x, steps, restart=True)
    name = type(kernel).__name__
    if not engine.agree(first, second):
        raise AssertionError(
            f"{name}.step took another path from the same state and random numbers. Likely cause: "
            "adaptation that never stops, because step() changes the kernel or its proposal; or "
            "random numbers that do not come from rng. Tune only in adapt()."
        )
    if not (kernel.cannot_nest or engine.agree(first, restarted)):
        raise AssertionError(
            f"{name}'s moves after warm-up depend on more than the position: its state carries "
            "something that init() resets. Likely cause: adaptation that never stops. Keep tuning "
            "in the kernel, and change it only in adapt(). If it is an auxiliary variable, such as "
            "a momentum, set cannot_nest to say that init() would lose it."
        )


def _walk(kernel: Kernel, space: Distribution, x: Any, steps: int, restart: bool) -> list[Any]:
    state, rng, path = kernel.init(space, x.copy()), np.random.default_rng(0), []
    for _ in range(steps):
        state = kernel.step(space, state, rng)[0]
        fresh = kernel.init(space, state.x.copy())
        for field, what in (("log_prob", "log-density"), ("grad", "gradient")):
            kept, right = getattr(state, field), getattr(fresh, field)
            if right is not None and not engine.agree(kept, right):
                raise AssertionError(
                    f"{type(kernel).__name__} has a stale {what}: after a step to {state.x} it is "
                    f"{kept}, where init() gives {right}. {_STALE.format(field)}"
                )
        path.append(state.x.copy())
        state = fresh if restart else state
    return path
