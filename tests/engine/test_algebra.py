"""Sums of squares over data give the same value from sufficient statistics."""

import numpy as np
import pytest

from probkit import engine

_rng = np.random.default_rng(0)
N = 5000
X, Y, SD = _rng.normal(size=(N, 3)), _rng.normal(size=N), _rng.uniform(1, 2, N)
GROUP, OTHER = _rng.integers(0, 5, (2, N))
POINTS = _rng.normal(size=(4, 9))

CONDENSED = {
    "mean": lambda p: np.sum((Y - p[0]) ** 2),
    "regression": lambda p: np.sum(
        -0.5 * ((Y - p[0] - X @ p[1:4]) / p[4]) ** 2 - np.log(p[4] ** 2)
    ),
    "columns": lambda p: np.sum((Y - np.exp(p[0]) * X[:, 0] - X[::-1, 1] * p[1]) ** 2 / SD**2),
    "known errors": lambda p: np.sum(-(((p[:3] @ X.T - Y) / SD) ** 2) - np.log(SD)),
    "dot": lambda p: (Y - X @ p[:3]) @ (Y - X @ p[:3]),
    "groups": lambda p: np.sum(((Y - p[0] * p[3:][GROUP] - X @ p[:3]) * SD) ** 2),
    "collinear": lambda p: np.sum((Y - p[0] * X[:, 0] - p[1] * X[:, 0] - p[2] - p[3]) ** 2),
    "far from zero": lambda p: np.sum((Y + 1e6 - (1e6 + p[0])) ** 2),
}
UNTOUCHED = {
    "not linear": lambda p: np.sum((Y - np.exp(X @ p[:3])) ** 2),
    "crossed groups": lambda p: np.sum((Y - p[GROUP] - p[4:][OTHER]) ** 2),
    "varying errors": lambda p: np.sum((Y - p[0]) ** 2 / (SD + p[1] ** 2)),
    "missing data": lambda p: np.sum((np.where(Y > 3, np.nan, Y) - p[0]) ** 2),
}


@pytest.mark.parametrize("name", [*CONDENSED, *UNTOUCHED])
def test_value_is_unchanged_and_rows_are_gone(name):
    function = {**CONDENSED, **UNTOUCHED}[name]
    condensed = engine.Function(function, rewrite=engine.condense)
    with engine.Session(compile=True):
        values = engine.vmap(condensed)(POINTS)
        largest = max(array.size for array in condensed.traced(POINTS[0]).data)
    # QR is backward stable: its error is at most about N roundings of the data's own size.
    size = 1e6 if name == "far from zero" else 10
    rounding = N * np.finfo(float).eps * size
    np.testing.assert_allclose(values, [function(p) for p in POINTS], rtol=rounding)
    assert (largest < 100) == (name in CONDENSED)
