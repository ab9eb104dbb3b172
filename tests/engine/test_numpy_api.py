"""Each supported idiom gives NumPy's value, and a gradient that matches finite differences."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special

from probkit import engine
from tests.engine.helpers import assert_gradient_matches_differences, assert_matches_numpy

_rng = np.random.default_rng(0)
DESIGN = _rng.normal(size=(50, 12))
GROUP = _rng.integers(0, 12, 50)
GRID = np.sort(_rng.normal(size=40))
SPARSE = sparse.csr_array(DESIGN * (DESIGN > 1))
POINTS = _rng.normal(size=(5, 12))


def covariance(x):
    return x.reshape(3, 4) @ x.reshape(3, 4).T + np.eye(3)


def fill(x):
    out = np.zeros_like(x)
    out[0] = x[0]
    for i in range(1, 12):
        out[i] = 0.5 * out[i - 1] + x[i]
    return out


def write_through_views(x):
    x = x.copy()
    head, matrix = x[:5], x.reshape(3, 4)
    head += 1
    matrix[:, 1] *= x[11]
    matrix.T[2, [0, 2]] = x[:2] ** 2
    x[x > 1] = 0.25
    return np.concatenate([x, head])


def add_at(x):
    out = np.zeros_like(x)
    np.add.at(out, GROUP, DESIGN @ x)
    return out


def recursion(x):
    def step(carry, row):
        level, pair = carry
        level = np.tanh(x[0] * level + row[0] * x[1:4] @ pair[[0, 1, 0]])
        return (level, pair[::-1] * row[1] + level), {"a": level**2, "b": pair}

    (level, pair), ys = engine.scan(step, (0, x[4:6]), (DESIGN[:12, 0], x / 2), reverse=True)
    return level + pair.sum() + ys["a"] + ys["b"][:, 0]


def branches(x):
    if x[0] > 0 and x[1] < 0.5:
        return np.sqrt(x[0]) * max(x[2], x[3])
    return np.log(-x[0]) if -3 < x[0] < 0 else 2.0


SMOOTH = {
    "arithmetic": lambda x: (x + 1) * (2 - x) / (3 + x**2) - x**3 + (x * x + 1) ** -1.5,
    "powers": lambda x: 2**x + abs(x) ** x[0] + np.sqrt(x * x + 1) + (x[:3] ** np.arange(3)).sum(),
    "exp and log": lambda x: np.exp(x) + np.expm1(x) + np.log(x * x) + np.log1p(x * x),
    "other bases": lambda x: np.exp2(x) + np.log2(abs(x)) + np.log10(abs(x)) + np.cbrt(x),
    "trigonometry": lambda x: np.sin(x) * np.cos(3 * x) + np.tan(x / 4) + np.arctan2(x, x[0]),
    "inverses": lambda x: np.arcsin(x / 9) - np.arccos(x / 9) + np.arctan(x) + np.hypot(x, 2),
    "hyperbolic": lambda x: (
        np.tanh(x) + np.sinh(x) + np.cosh(x) + np.arcsinh(x) + np.arctanh(x / 9)
    ),
    "selection": lambda x: np.where(x > 0, np.log(x), x) + np.clip(x, -1, x[0]) + np.fmax(x, 0),
    "rounding": lambda x: np.floor(x) + np.ceil(x) + x.round(1) + x % 0.7 + x // 0.3 + np.sign(x),
    "logistic": lambda x: special.expit(x) + special.log_expit(x) + special.logit(0.5 + x / 9),
    "logaddexp": lambda x: np.logaddexp(x[:, None], x[:3]) + np.logaddexp.reduce(x),
    "logsumexp": lambda x: engine.logsumexp(x.reshape(6, 2), 1) + engine.logsumexp(x),
    "gamma": lambda x: special.gammaln(x * x) + special.psi(x + 9) + special.betaln(abs(x), 2),
    "normal": lambda x: special.erf(x) + special.log_ndtr(3 * x) + special.ndtri(0.5 + x / 9),
    "incomplete": lambda x: special.gammainc(x[0] ** 2, abs(x)) + special.stdtr(4 + x[0], x),
    "xlogy": lambda x: special.xlogy(np.arange(12), x * x) + special.xlog1py(x, x * x),
    "bessel": lambda x: special.i0e(x) + special.i1e(x) + special.j0(x),
    "slices": lambda x: x[::-2] * x[1:7] + x[-1] + x.reshape(2, 3, 2)[1, ..., None, 0].sum(),
    "gathers": lambda x: x[GROUP] * x.reshape(4, 3)[GROUP % 4, GROUP % 3] + x[[0, -1]].sum(),
    "split arrays": lambda x: (
        x.reshape(2, 3, 2)[[0, 1, 1], :, [1, 0, 1]] + x.reshape(2, 3, 2)[0, :, [1]]
    ),
    "middle array": lambda x: x.reshape(2, 3, 2)[:, [[0, 2], [1, 1]]],
    "data mask": lambda x: x[np.arange(12) % 3 == 0],
    "traced index": lambda x: (
        x[np.argmax(x)] * engine.take(GRID, np.argmin(x)) + x[:3][(x > 0) * 2]
    ),
    "sums": lambda x: (
        x.reshape(2, 3, 2).sum(1) * x.reshape(2, 3, 2).mean((0, 2))[:2] + x.var(ddof=1)
    ),
    "extremes": lambda x: x.reshape(3, 4).max(0) + x.reshape(4, 3).min(1) * np.prod(x[:5]),
    "keepdims": lambda x: x.reshape(3, 4) / np.linalg.norm(x.reshape(3, 4), axis=1, keepdims=True),
    "running": lambda x: (
        np.cumsum(x.reshape(3, 4), 1).ravel() * np.cumprod(x) + np.diff(x, prepend=0)
    ),
    "sort": lambda x: np.sort(x) * np.argsort(x),
    "joins": lambda x: np.hstack([x[0], 1, x[3:]]) * np.append(np.stack([x[1], 2.0]), x[:9]),
    "rearranging": lambda x: np.roll(x, 2) + np.tile(x[:3], 4) * np.repeat(x[:6], 2) - np.flip(x),
    "triangles": lambda x: np.tril(covariance(x)) + np.diag(x[:2], 1) * np.trace(covariance(x)),
    "regression": lambda x: (
        np.sum((GRID[0] - DESIGN @ x) ** 2 / (1 + x[0] ** 2)) + x[GROUP] @ DESIGN
    ),
    "einsum": lambda x: np.einsum("ij,kj,k->i", x.reshape(3, 4), DESIGN[:, :4], DESIGN @ x),
    "batched": lambda x: (
        x.reshape(2, 3, 2) @ x[:4].reshape(2, 2) + np.einsum("...ii", x.reshape(3, 2, 2))[:, None]
    ),
    "outer": lambda x: np.outer(x[:3], x) + np.subtract.outer(x[3:6], x) + np.dot(x, x),
    "cholesky": lambda x: np.linalg.cholesky(covariance(x)) @ x[:3],
    "triangular": lambda x: (
        engine.solve_lower(covariance(x), x.reshape(3, 4))
        + engine.solve_lower(covariance(x), x[:3], transposed=True)[:, None]
    ),
    "solve": lambda x: np.linalg.solve(x[:9].reshape(3, 3), x[9:]) + np.linalg.inv(covariance(x)),
    "determinants": lambda x: (
        np.linalg.slogdet(x.reshape(3, 2, 2))[1] + np.linalg.det(x[:9].reshape(3, 3))
    ),
    "interp": lambda x: (
        np.interp(x, GRID, GRID**2) + np.interp(GRID[::4], np.arange(12) / 4 - 1, x).sum()
    ),
    "trapezoid": lambda x: np.trapezoid(x, GRID[:12]) + np.polyval(x[:3], GRID),
    "bincount": lambda x: np.bincount(GROUP, DESIGN @ x) + add_at(x),
    "pandas": lambda x: np.sum(pd.Series(GRID) * x[0] - x[1] * pd.Series(GRID)),
    "sparse": lambda x: SPARSE @ x + SPARSE.dot(SPARSE.T @ (DESIGN @ x)),
    "filling": fill,
    "views": write_through_views,
    "scan": recursion,
    "branches": branches,
}


@pytest.mark.parametrize("name", SMOOTH)
def test_value_and_gradient(name):
    assert_matches_numpy(SMOOTH[name], POINTS)
    assert_gradient_matches_differences(SMOOTH[name], POINTS)


def test_integers_and_booleans():
    def function(i):
        flags = i > 0
        quotients = i // i[0], i % i[1], i**2, -i >> 1, (i << 3) ^ ~i, abs(i) & 5
        return quotients, flags + flags[0], flags.sum(), ~flags.any(), i / 2, np.cumsum(flags)

    assert_matches_numpy(function, np.random.default_rng(1).integers(-9, 9, (60, 4)))


def test_the_side_not_taken_leaves_no_nan_in_a_gradient():
    kinked = engine.value_and_grad(lambda x: np.where(x > 1, np.sqrt(x - 1), 0) - x * x / 2)
    assert kinked(0.5)[1] == -0.5
    assert engine.value_and_grad(lambda x: np.sum(x ** np.arange(3)))(0.0)[1] == 1
