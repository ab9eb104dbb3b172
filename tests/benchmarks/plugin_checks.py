"""The power, time and false-alarm rate of probkit.testing, over fresh seeds.

Run as ``python -m tests.benchmarks.plugin_checks [seeds]``.
"""

import sys
import time

import numpy as np
from scipy import special

import probkit as pk
from probkit.testing import check_sampler
from probkit.testing.problems import Problem
from tests.testing import broken
from tests.testing.test_power import FAULTS


def outcomes(check, subject, seeds):
    """Return how many of the seeds raise, and the most processor time that one takes."""
    raised, slowest = 0, 0.0
    for seed in range(1, seeds + 1):
        began = time.process_time()
        try:
            check(subject, seed=seed)
        except AssertionError:
            raised += 1
        slowest = max(slowest, time.process_time() - began)
    return f"{raised} of {seeds} | {slowest:.1f}"


def null_scores(repeats):
    """Return the scores of a right kernel in the shortest, and so most skewed, run of a check."""
    problem, rng = Problem(pk.Gamma(3, rate=2.5)), np.random.default_rng(1)
    run = problem.run(
        broken.Walk(), rng, init=problem.starts(256 * repeats, rng), warmup=0, draws=16
    )
    x = run.advance().result().posterior["x"].values.reshape(repeats, 256, 16)
    return np.concatenate([problem.estimate({"x": part}).scores(problem.exact) for part in x])


def main(seeds):
    check_sampler(pk.IID())  # imports, and the exact answers that all calls share
    print("| Subject | Calls that raise | Slowest call, CPU seconds |\n|---|---|---|")
    for name in (
        "missing Hastings term",
        "swapped Hastings term",
        "variance as sd",
        "stale density",
        "never moves",
        "tunes its state",
        "2% too wide",
        "2% too narrow",
    ):
        print(f"| {name} | {outcomes(*FAULTS[name][:2], seeds)} |", flush=True)
    print(f"| a right kernel | {outcomes(check_sampler, broken.Walk(), 2 * seeds)} |\n")
    scores = null_scores(1500)
    print(f"| Score above | Of {len(scores)} comparisons | For a normal |\n|---|---|---|")
    for level in (2, 3, 4):
        expected = 2 * special.ndtr(-level) * len(scores)
        print(f"| {level} | {np.sum(scores > level)} | {expected:.1f} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
