"""The checks catch each kind of fault, name it, and pass the same code without it."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import special

import probkit as pk
from probkit.testing import cases, check_distribution, check_proposal, check_sampler
from probkit.testing.estimates import Estimate
from tests.testing import broken

WIDE = 2 * np.sqrt(1.02)
FAULTS = {
    "missing Hastings term": (check_proposal, broken.Multiplicative(0.0), "Hastings"),
    "swapped Hastings term": (check_proposal, broken.Multiplicative(-1.0), "Hastings"),
    "reducible": (check_proposal, broken.OnALine(), "does not converge"),
    "kernel without the term": (check_sampler, broken.Langevin(sign=0.0), "Hastings"),
    "kernel with it swapped": (check_sampler, broken.Langevin(sign=-1.0), "Hastings"),
    "variance as sd": (check_sampler, broken.Langevin(power=1.0), "variance used as"),
    "2% too wide": (check_sampler, broken.Walk(heat=1.02), "invariant"),
    "2% too narrow": (check_sampler, broken.Walk(heat=0.98), "invariant"),
    "stale density": (check_sampler, broken.Stale(), "stale log-density"),
    "stale gradient": (check_sampler, broken.StaleGradient(), "stale gradient"),
    "never moves": (check_sampler, broken.Still(), "never moves"),
    "never accepts": (check_sampler, broken.Walk(1e30), "never moves"),
    "tunes itself": (check_sampler, broken.TunesItself(), "adaptation that never stops"),
    "tunes its state": (check_sampler, broken.TunesItsState(), "adaptation that never stops"),
    "own generator": (check_sampler, broken.IgnoresItsGenerator(), "one seed"),
    "2% too wide, no chain": (check_sampler, broken.TooWide(), "variance of x"),
    "wrong weights": (check_sampler, broken.ForgetsTheProposal(), "log p - log q"),
    "density 2% off": (check_distribution, broken.Gaussian(density=WIDE), "log_prob and"),
    "draws 2% off": (check_distribution, broken.Gaussian(draws=WIDE), "sample and"),
    "cdf 2% off": (check_distribution, broken.Gaussian(cumulative=WIDE), "cdf"),
    "draws with the variance": (check_distribution, broken.Gaussian(draws=4.0), "variance used"),
    "outside": (check_distribution, broken.OutsideItsSupport(), "outside"),
    "batch": (check_distribution, broken.MixesUpABatch(), "for a batch"),
}
SLOW = ["reducible", "kernel with it swapped", "2% too narrow", "never accepts", "wrong weights"]


@pytest.mark.parametrize(
    "fault", [pytest.param(f, marks=pytest.mark.slow if f in SLOW else ()) for f in FAULTS]
)
def test_a_fault_is_caught(fault):
    check, subject, message = FAULTS[fault]
    with pytest.raises(AssertionError, match=message):
        check(subject)


def test_engines_that_differ_are_caught():
    with pytest.raises(AssertionError, match="differently when compiled"):
        cases(broken.TwoFaced())[-1]()


@pytest.mark.slow
@pytest.mark.parametrize("case", cases(broken.Multiplicative(), broken.Gaussian()), ids=str)
def test_right_code_passes(case):
    case()


def test_a_sampler_that_runs_on_nothing_says_why():
    with pytest.raises(AssertionError, match=r"runs on none.*misses"):
        check_sampler(pk.Importance(pk.Uniform(0, 1)), pk.Normal(0, 1))
    with pytest.raises(TypeError, match="Call the class"):
        check_sampler(pk.IID)


def test_scores_of_skewed_statistics_have_no_heavier_tails_than_a_normal():
    rng = np.random.default_rng(0)
    exact = Estimate([], np.ones((32, 1)), np.ones(1), 10**9)
    scores = Estimate([], rng.exponential(size=(256, 20_000)), np.ones(1), 10**9).scores(exact)
    expected = 2 * special.ndtr(-3) * len(scores)
    assert np.sum(scores > 3) < expected + 5 * np.sqrt(expected)


def test_the_checks_need_no_test_framework():
    code = "import sys; sys.modules['pytest'] = None; import probkit.testing"
    subprocess.run([sys.executable, "-c", code], check=True)
