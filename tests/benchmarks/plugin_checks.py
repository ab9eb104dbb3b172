"""The power, time and false-alarm rate of probkit.testing, over fresh seeds.

Run as ``python -m tests.benchmarks.plugin_checks [seeds for a fault] [seeds for right code]``.
"""

import sys
import time
from unittest import mock

import numpy as np
from scipy import special

import probkit as pk
from probkit.testing import check_distribution, check_proposal, check_sampler
from probkit.testing.estimates import Estimate
from tests.testing import broken
from tests.testing.test_power import FAULTS

WRONG = {
    "A missing Hastings term": FAULTS["missing Hastings term"],
    "A swapped Hastings term": FAULTS["swapped Hastings term"],
    "A variance used as a standard deviation": FAULTS["variance as sd"],
    "A stale log-density": FAULTS["stale density"],
    "A chain that never moves": FAULTS["never moves"],
    "Adaptation that never stops": FAULTS["tunes its state"],
    "A variance 2% too large": FAULTS["2% too wide"],
    "A variance 2% too small": FAULTS["2% too narrow"],
    "An evidence 10% too large": (check_sampler, broken.Weighs(offset=0.1)),
}
RIGHT = {
    "A random walk": (check_sampler, broken.Walk()),
    "A Langevin kernel": (check_sampler, broken.Langevin()),
    "A multiplicative proposal": (check_proposal, broken.Multiplicative()),
    "An importance sampler": (check_sampler, broken.Weighs()),
    "A distribution": (check_distribution, broken.Gaussian()),
}


def table(title, subjects, seeds):
    print(f"| {title} | Calls that raise | Slowest call, CPU seconds |\n|---|--:|--:|")
    for row, (name, (check, subject, *_)) in enumerate(subjects.items()):
        raised, slowest = 0, 0.0
        for seed in range(row * seeds, (row + 1) * seeds):
            began = time.process_time()
            try:
                check(subject, seed=1000 + seed)
            except AssertionError:
                raised += 1
            slowest = max(slowest, time.process_time() - began)
        print(f"| {name} | {raised} of {seeds} | {slowest:.1f} |", flush=True)
    print()


def main(wrong_seeds=10, right_seeds=60):
    for sampler in (pk.IID(), broken.Weighs()):  # imports, and the answers that all calls share
        check_sampler(sampler)
    table("Fault", WRONG, wrong_seeds)
    scores, score = [], Estimate.scores

    def recorded(self, exact):
        scores.extend(found := score(self, exact))
        return found

    with mock.patch.object(Estimate, "scores", recorded):
        table("Right code", RIGHT, right_seeds)
    print(f"| Score above | Of {len(scores):,} comparisons | For a normal |\n|--:|--:|--:|")
    for level in (2, 3, 3.5, 4):
        expected = 2 * special.ndtr(-level) * len(scores)
        print(f"| {level} | {np.sum(np.array(scores) > level)} | {expected:.1f} |")
    print(f"\nThe largest score was {max(scores):.1f}.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
