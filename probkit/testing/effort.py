"""How long a check's runs are. Work is counted and not timed, so that a seed repeats a check."""

from collections.abc import Callable, Iterator
from typing import Any

from probkit import Run
from probkit.testing.estimates import Estimate

#: The work that one question about one target may take: a few seconds' worth.
BUDGET = 4e7
#: The effective sample size at which a 2% error in a normal's variance is ten standard errors.
ENOUGH = 500_000
#: No run of a check takes nearly this many seconds, unless it would never end.
PATIENCE = 120
#: About what an evaluation costs, as a multiple of a compiled one of a small target.
_PRICES = {"compiled": 1, "callback": 200, "python": 1000}


def finish(run: Run, draws: int | None = None) -> Any:
    """Advance a run, and return its result."""
    if run.advance(draws).status == "timeout":
        raise AssertionError(
            f"{type(run.tuned).__name__} had not finished after {PATIENCE} seconds. Likely cause: "
            "a loop without a bound, a warm-up that keeps asking for more, or a very slow target."
        )
    return run.result()


def work(result: Any, size: int, engine: str | None = None) -> float:
    """Return the cost of a result in ``size`` dimensions, on its own engine or on another."""
    figures, sizes = result.posterior.attrs, result.posterior.sizes
    calls = figures["evaluations"] + sizes["chain"] * sizes["draw"] / 4
    return float(calls * (_PRICES[engine or figures["engine"]] + size / 4))


def refine(
    measure: Callable[[int], tuple[Estimate, float]], steps: int, most: int, enough: float = ENOUGH
) -> Iterator[Estimate]:
    """Yield estimates from ever more steps, until one is precise or the budget is spent.

    ``measure(steps)`` returns an estimate and the work that it took.
    """
    left, before = BUDGET, 0.0
    while True:
        found, cost = measure(steps)
        yield found
        left -= cost
        needed = 1.15 * enough / found.effective_size
        growth = min(max(needed, 1.5), left / cost, 200, most / steps)
        frozen = steps > 1000 and found.effective_size < 1.2 * before  # more would not help
        if found.effective_size >= 0.85 * enough or growth < 1.5 or frozen:
            return
        steps, before = int(steps * growth), found.effective_size
