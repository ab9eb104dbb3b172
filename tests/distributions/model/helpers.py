"""Models and assertions that the tests of models share."""

import numpy as np

import probkit as pk

X = np.array([-2.0, -1.0, 0.0, 1.0, 2.0, 3.0])
Y = np.array([-3.0, -1.0, 1.0, 4.0, 5.0, 8.0])

#: A regression with known noise, so that the posterior is exactly normal.
LINE = pk.Model(
    a=pk.Normal(0, 3),
    b=pk.Normal(0, 3),
    mu=lambda a, b, x: a + b * x,
    y=lambda mu: pk.Normal(mu, 2),
)
DESIGN = np.stack([np.ones(6), X], axis=1)
COVARIANCE = np.linalg.inv(DESIGN.T @ DESIGN / 4 + np.eye(2) / 9)
MEAN = COVARIANCE @ DESIGN.T @ Y / 4


def assert_mean(draws, expected):
    """Assert a mean to five standard errors, taken from the means of blocks of each chain."""
    draws = np.asarray(draws, float)
    blocks = draws.reshape(len(draws) * 10, -1, *draws.shape[2:]).mean(axis=1)
    error = blocks.std(axis=0, ddof=1) / np.sqrt(len(blocks))
    assert np.all(abs(blocks.mean(axis=0) - expected) <= 5 * error), (blocks.mean(axis=0), error)
