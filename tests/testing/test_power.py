"""The checks catch each kind of fault, name it, and pass the same code without it."""

import itertools
import subprocess
import sys
import time

import numpy as np
import pytest
from scipy import special

import probkit as pk
from probkit.testing import cases, check_distribution, check_proposal, check_sampler
from probkit.testing.estimates import Estimate
from tests.testing import broken

WIDE = 2 * np.sqrt(1.02)
FAULTS = {
    "missing Hastings term": (check_proposal, broken.Multiplicative(0.0), "^Multipl.*Hastings"),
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
    "tunes the wrong way": (check_sampler, broken.TunesTheWrongWay(), "does not converge"),
    "tunes itself": (check_sampler, broken.TunesItself(), "adaptation that never stops"),
    "tunes its state": (check_sampler, broken.TunesItsState(), "adaptation that never stops"),
    "own generator": (check_sampler, broken.IgnoresItsGenerator(), "one seed"),
    "2% too wide, no chain": (check_sampler, broken.TooWide(), "variance of x"),
    "wrong weights": (check_sampler, broken.ForgetsTheProposal(), "log p - log q"),
    "raises on a vector": (check_sampler, broken.ForNumbersOnly(), "fails on Multi.*ValueError"),
    "bad parameter": (check_proposal, broken.ScalesByThePosition(), "fails on.*ParameterError"),
    "density 2% off": (check_distribution, broken.Gaussian(density=WIDE), "log_prob and"),
    "draws 2% off": (check_distribution, broken.Gaussian(draws=WIDE), "sample and"),
    "cdf 2% off": (check_distribution, broken.Gaussian(cumulative=WIDE), "cdf"),
    "draws with the variance": (check_distribution, broken.Gaussian(draws=4.0), "variance used"),
    "outside": (check_distribution, broken.OutsideItsSupport(), "outside"),
    "batch": (check_distribution, broken.MixesUpABatch(), "for a batch"),
}
SLOW = [
    "reducible",
    "kernel with it swapped",
    "2% too narrow",
    "never accepts",
    "tunes the wrong way",
    "wrong weights",
]


@pytest.mark.parametrize(
    "fault", [pytest.param(f, marks=pytest.mark.slow if f in SLOW else ()) for f in FAULTS]
)
def test_a_fault_is_caught(fault):
    check, subject, message = FAULTS[fault]
    with pytest.raises(AssertionError, match=message):
        check(subject)


def case_of(subject, name, **options):
    return next(case for case in cases(subject, **options) if str(case).endswith(name))


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        (broken.Weighs(offset=0.1), "is -2.* where it should be -3"),
        (broken.Weighs(normalises=True), "weights that were normalised"),
        (broken.Weighs(copies=50), "scatters by"),
    ],
)
def test_a_wrong_evidence_is_caught(sampler, message):
    with pytest.raises(AssertionError, match=message):
        case_of(sampler, "evidence")()


def test_evidence_is_checked_on_a_given_family():
    case_of(broken.Weighs(), "evidence", target=pk.Laplace(1, 0.3))()
    with pytest.raises(AssertionError, match="where it should be 0"):
        case_of(broken.Weighs(offset=-0.2), "evidence", target=pk.Laplace(1, 0.3))()


def test_a_target_that_is_refused_is_skipped_and_logged(caplog):
    with caplog.at_level("INFO", "probkit"):
        case_of(broken.SaysItIsForNumbersOnly(), "contract")()
    assert "on MultivariateNormal" in caplog.text
    assert "It moves one number." in caplog.text


def test_a_seed_repeats_a_check_whatever_the_clock_says(monkeypatch):
    def message():
        with pytest.raises(AssertionError) as caught:
            case_of(broken.Walk(heat=1.02), "invariance", seed=5)()
        return str(caught.value)

    first, slow_clock = message(), itertools.count(step=100.0)
    monkeypatch.setattr(time, "process_time", lambda: next(slow_clock))
    assert message() == first


def test_engines_that_differ_are_caught():
    with pytest.raises(AssertionError, match="differently when compiled"):
        case_of(broken.TwoFaced(), "engines")()


@pytest.mark.slow
@pytest.mark.parametrize(
    "case", cases(broken.Multiplicative(), broken.Weighs(), broken.Gaussian()), ids=str
)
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
