"""Values and gradients where data or intermediate values are infinite or NaN."""

import numpy as np
import pytest
from scipy import special

from probkit import engine
from tests.engine.helpers import assert_gradient_matches_differences, assert_matches_numpy

POINTS = np.random.default_rng(0).uniform(0.1, 0.8, (3, 3))
POSSIBLE, LIMITS = np.array([1.0, 0.0, 1.0]), np.array([0.5, -np.inf, 1.0])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.log(np.sum(np.exp(np.log(x * POSSIBLE) - x))),
        lambda x: np.logaddexp(np.log(x * POSSIBLE), x),
        lambda x: np.logaddexp(LIMITS / x[0], x),
        lambda x: special.ndtr((LIMITS - x[0]) / x[1]),
        lambda x: special.ndtr((np.inf - x[0]) / x[1]) + x[2],
        lambda x: engine.scan(lambda a, b: (np.logaddexp(a, b), None), x[0], LIMITS * x)[0],
    ],
)
def test_an_impossible_term_adds_nothing_to_a_gradient(function):
    assert_gradient_matches_differences(function, POINTS)


@pytest.mark.parametrize("side", ["left", "right"])
def test_nan_sorts_last_in_a_table(side):
    table = np.array([0, 0.3, 0.6, np.nan])
    assert_matches_numpy(lambda x: np.searchsorted(table, np.append(x, np.nan), side), POINTS)


def test_opposite_infinities_do_not_sum_to_a_number():
    assert_matches_numpy(lambda x: np.sum((x - 0.4) * np.inf), POINTS)


def test_sufficient_statistics_ignore_a_level_without_rows():
    y, group = np.linspace(-1, 1, 60), np.arange(60) % 3

    def squares(x):
        return np.sum((y - np.append(x, -np.inf)[group]) ** 2)

    assert_matches_numpy(engine.Function(squares, rewrite=engine.condense), POINTS)
