"""Each idiom must compile, and give what plain Python gives."""

import copy
import dataclasses
import functools
import logging
import math
import numbers
from collections import namedtuple
from math import exp, log
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, interpolate, linalg, special, stats
from scipy.stats import norm

from tests.engine.helpers import assert_gradient_matches_differences, assert_matches_numpy

RNG = np.random.default_rng(0)
POINTS = RNG.normal(size=(24, 3))
T = np.linspace(-1, 1, 7)
Y = RNG.normal(size=7)
X = RNG.normal(size=(7, 3))
LIST = [0.5, 1.5, -2.0]
TABLE = {"t": T, "rows": [LIST, LIST[::-1]], "pair": (3.0, 4.0)}
FRAME = pd.DataFrame({"t": T, "y": Y, "gaps": np.where(T > 0.5, np.nan, Y)}, index=range(9, 2, -1))
FROZEN, JOINT = stats.gamma(3, scale=2), stats.multivariate_normal(LIST, np.eye(3) + 0.5)
NEW_STYLE = stats.Normal(mu=1, sigma=2)
LOGPDF = norm(1, 2).logpdf
CURVE = interpolate.interp1d(T, Y, fill_value="extrapolate")
SPLINE = interpolate.CubicSpline(T, Y)
FACTOR = linalg.cho_factor(np.eye(7) + 0.3)
SETTINGS = SimpleNamespace(scale=2.0, table=Y)
PAIR = namedtuple("Pair", "t y")(T, Y)
LOGGER = logging.getLogger("tests.idioms")
LOGGER.setLevel(logging.WARNING)


def index(x):
    return int(x[0] > 0) + (x[1] > 0)


def covariance(x):
    return np.exp(x[0] - np.subtract.outer(T, T) ** 2) + np.eye(7) * exp(x[1])


class Base:
    OFFSETS = (1.0, 2.0, 3.0)

    def __init__(self, y):
        self.y = y

    def prior(self, x):
        return -math.fabs(x[0])

    @staticmethod
    def link(v):
        return math.tanh(v)

    @classmethod
    def offset(cls, k):
        return cls.OFFSETS[k]


class Line(Base):
    def __init__(self, y):
        super().__init__(y)
        self.parts = {"x": X}

    @property
    def design(self):
        return self.parts["x"]

    @functools.cached_property
    def total(self):
        return self.y.sum()

    def prior(self, x):
        return super().prior(x) + self.link(x[1]) + self.offset(index(x))

    def __call__(self, x):
        return self.prior(x) + self.total - np.sum((self.y - self.design.dot(x)) ** 2)


@dataclasses.dataclass
class Parameters:
    a: float
    b: float = 2.0

    def product(self):
        return math.exp(self.a) * self.b


LINE, DEFAULTS = Line(Y), Parameters(1.0)


@functools.lru_cache
def cached(v):
    return math.exp(v)


def decorated(function):
    @functools.wraps(function)
    def wrapper(*args):
        return 2 * function(*args)

    return wrapper


@decorated
def recursive(x, n=3):
    return math.sin(x[0]) if n == 0 else 1 + recursive(x, n - 1)


def filled(x):
    out = np.zeros(7)
    alias = out
    for i in range(7):
        out[i] = x[0] * T[i]
        out[i] += x[1]
    out += x[2]
    return alias * 1


def filled_matrix(x):
    m = np.empty((2, 2), dtype=float)
    row, column = m[1], m[:, 0]
    m[0][0], m[0, 1] = x[0], 2.0
    row[:] = x[1:]
    m.T[1, 1] *= 3
    return m @ column + row.sum() + np.array([m[0, 0], float(row[0])])


def updated_copy(x):
    r = Y.copy()
    r -= x[0] * T
    w = np.ones_like(T) / 2
    w[T > 0] = x[1]
    counts = np.zeros(3)
    counts[index(x)] += 1
    np.add.at(counts, [0, 0], x[2])
    return r.dot(w) + counts


def piecewise(x):
    out = np.zeros_like(T)
    m = x[0] < T
    out[m] = np.sqrt(T[m] - x[0]) * x[1]
    out[~m] += np.exp(T[~m])
    out[out > 1] = 1
    return out


def positions(x):
    (i,) = np.where(x[0] < T)
    out = np.ones(7)
    out[i] = Y[i] * x[1]
    return out * len(i) + i.size


def masked_extremes(x):
    chosen = Y[x[0] < T]
    if len(chosen) < 2:
        return 0.0
    return chosen.max() + np.mean(chosen) + chosen.std(ddof=1) + sum(chosen[chosen > 0])


def with_diagonal(x):
    m = np.ones((3, 3))
    np.fill_diagonal(m, x)
    m[np.diag_indices_from(m)] += 1
    return m


def huber(r, k):
    if abs(r) < k:
        return r * r / 2, 0
    return k * (abs(r) - k / 2), 1.0


def change_point(x):
    total = 0.0
    for t in np.cos(np.arange(40)):
        total += x[1] if t < x[0] else t * x[2]
    return total


def table_copy(x):
    table = FRAME.copy()
    table["residual"] = table.y - x[0]
    return (table.residual * table["t"]).sum()


def guards(x):
    a, b, c = x
    if not (-1 < a < 1 and b > -1) or c > 1.5:
        return -np.inf
    lp = 0.0 if a > 0 else -np.inf if b > 1 else a
    if not np.isfinite(lp):
        return -np.inf
    return lp + b


def caught(x):
    try:
        return math.log(x[0]) + math.sqrt(x[1])
    except ValueError:
        return -np.inf


def caught_anything(x):
    try:
        return float(x[0]) + 1 / max(0.0, float(x[1])) + math.exp(700 + 10 * x[2])
    except:  # noqa: E722
        return -1.0


def caught_singular(x):
    try:
        return np.linalg.cholesky(np.array([[1, x[0]], [x[0], 1]]))[1, 1]
    except np.linalg.LinAlgError:
        return -np.inf


def local_import(x):
    import math as m

    from scipy.special import logsumexp

    return m.cos(x[0]) + logsumexp([x[0], x[1], 1.0])


def copied_settings(x):
    table, settings, parameters = TABLE.copy(), copy.copy(SETTINGS), copy.deepcopy(DEFAULTS)
    table["a"], settings.scale, parameters.a = x
    terms = LIST[:]
    terms.append(table["a"])
    return np.sum(terms) + settings.scale + parameters.product()


def with_logging(x):
    LOGGER.debug("at %s", x)
    with np.errstate(divide="ignore"):
        return math.exp(x[0])


def made_objects(x):
    line = Line(Y * x[0])
    line.parts["x"] = X * 2
    return line(x) + Parameters(x[1]).product()


SMOOTH = {
    "math": lambda x: exp(x[0]) + log(1 + x[1] ** 2, 10) + math.erf(x[2]) + math.hypot(*x),
    "float": lambda x: float(x[0]) ** 2 + np.float64(x[1]) + sum(map(float, x)) + math.fsum(x),
    "array": lambda x: np.array([[x[0], 1], [2, x[1]]], dtype=float) @ np.asarray(x)[:2],
    "lists": lambda x: np.sum([x[0], x[1] ** 2]) + np.exp([x[0], 1.0]) + np.mean([x, x], axis=0)[0],
    "full": lambda x: np.full(3, x[0]) + np.r_[x[1], 1, 2] + np.diag([x[0], x[1], 3]).sum(0),
    "dot": lambda x: X.dot(x) + (2 * X).dot(x) + np.dot(X, x) + np.linspace(0, 1, 3).dot(x),
    "filled": filled,
    "filled_matrix": filled_matrix,
    "method": LINE.prior,
    "callable": LINE,
    "partial": functools.partial(lambda y, x, t: math.cos(x[0]) * y.dot(t * x[1]), Y, t=T),
    "recursive": recursive,
    "cached": lambda x: cached(x[0]) + cached(2.0),
    "local_import": local_import,
    "copied_settings": copied_settings,
    "logging": with_logging,
    "made_objects": made_objects,
    "stats": lambda x: norm.logpdf(Y, x[0], exp(x[1])) + stats.t.logpdf(Y, df=4, loc=x[2]),
    "tails": lambda x: norm.logcdf(x[0]) + stats.expon.sf(1, scale=exp(x[1])) + norm.pdf(x[2]),
    "counts": lambda x: (
        stats.poisson.logpmf([0, 3], exp(x[0])) + stats.binom.pmf(2, 5, norm.cdf(x[1]))
    ),
    "frozen": lambda x: (
        FROZEN.logpdf(exp(x[0])) + LOGPDF(x[1]) + norm(x[2], 2).logpdf(Y) + JOINT.logpdf(x)
    ),
    "joint": lambda x: stats.multivariate_normal.logpdf(Y, mean=x[2] * T, cov=covariance(x)),
    "joint_frozen": lambda x: stats.multivariate_normal(x, np.eye(3)).logpdf(X),
    "new_style": lambda x: NEW_STYLE.logpdf(x) + stats.Normal(mu=x[0], sigma=2).logccdf(x),
    "ppf": lambda x: norm.ppf(special.expit(x), x[0]),
    "diagonal": with_diagonal,
    "grids": lambda x: np.meshgrid(x, T)[0] * np.vander(x, 7).T + np.logspace(x[0], 1, 3),
    "convolve": lambda x: (
        [np.convolve(Y, x, mode) for mode in ("full", "same", "valid")]
        + [np.convolve(x[:2], Y, "same")]
    ),
    "products": lambda x: (
        np.kron(np.eye(2), np.outer(x, x)),
        np.cross(x, LIST),
        np.linalg.matrix_power(np.outer(x, LIST), 5),
    ),
    "rearranged": lambda x: (
        np.insert(x, 1, 0),
        np.median(x * X),
        np.digitize(x, T),
        np.nanmax(np.log([*x, 0.1])),
    ),
    "logsumexp": lambda x: (
        special.logsumexp(X * x, axis=0, b=np.arange(3) + 1) + special.softmax(x)
    ),
    "cho_solve": lambda x: (
        linalg.cho_solve(linalg.cho_factor(covariance(x)), Y) + linalg.cho_solve(FACTOR, x[0] * Y)
    ),
    "triangular": lambda x: linalg.solve_triangular(linalg.cholesky(covariance(x)), Y, trans="T"),
    "solve": lambda x: np.linalg.solve(covariance(x), Y) + linalg.inv(covariance(x)) @ Y,
    "quadrature": lambda x: (
        integrate.trapezoid(np.exp(x[0] * T), T)
        + integrate.simpson(np.sin(x[1] * T), x=T)
        + integrate.cumulative_trapezoid(x[2] * Y, T, initial=0)
    ),
    "interp1d": lambda x: CURVE(x) + np.poly1d(LIST)(x) + np.poly1d(x)(1.5),
    "vectorize": lambda x: np.vectorize(lambda t, a: math.exp(a * t))(T, x[0]),
    "columns": lambda x: (
        ((FRAME["y"] - x[0] * FRAME.t) ** 2).sum() + (x[1] * FRAME.y).std() + (x[2] + FRAME.t)[3]
    ),
    "gaps": lambda x: np.sum(np.exp(x[0] * FRAME.gaps)) + (FRAME.gaps - x[1]).mean(),
    "frame": lambda x: (
        (FRAME[["t", "y"]] @ x[:2]).values
        + FRAME[["t", "y"]].values.dot(x[1:])
        + norm.logpdf(FRAME.y, x[0] * FRAME.t)
    ),
}
BRANCHING = {
    "guards": guards,
    "local_list": lambda x: [1.0, x[1], 3.0][index(x)] + Y[: np.searchsorted(T, x[0])].sum(),
    "table_copy": table_copy,
    "rows": lambda x: sum(x[0] * r["y"] for _, r in FRAME.iterrows()) + np.sum(LIST * x),
    "series": lambda x: (
        np.polynomial.chebyshev.chebval(T, x) + np.polynomial.polynomial.polyval(T, x)
    ),
    "spline": lambda x: SPLINE(x),
    "out_of_range": lambda x: [
        stats.expon.logpdf(-1, scale=x[0]),
        stats.gamma.logpdf(1, x[0]),
        stats.uniform.logpdf(0, -1, x[0]),
        stats.poisson.logpmf(1, x[0]),
        stats.lognorm.pdf(1, x[0]),
    ],
    "helper_in_loop": lambda x: sum(np.sum(huber(t - x[0], 0.5)) for t in np.arange(-2, 2, 0.1)),
    "change_point": change_point,
    "np_piecewise": lambda x: np.piecewise(T, [x[0] > T], [lambda t: t * x[1], 2.0]),
    "extremes": lambda x: (
        max(x[0], 0.1) + min(x) + max([x[1], np.nan, x[2]]) + max(abs(v) for v in x)
    ),
    "all_any": lambda x: (
        1.0 if all(v > -1 for v in x) and not any(x > 1) and all([x[0] < 1, True]) else 0.0
    ),
    "sorted": lambda x: sorted(x)[1] + round(x[0]) + math.floor(x[1]) + int(x[2]),
    "isinstance": lambda x: (
        x[0] * isinstance(x, np.ndarray)
        + x[1] * isinstance(x[0], float | int)
        + x[2] * isinstance(x[0], numbers.Real)
        + np.isscalar(x[0])
        + 2 * hasattr(x[0], "__len__")
        + 4 * (type(float(x[0])) is float)
        + 8 * isinstance(LIST, list)
        + 16 * isinstance(LINE, (Base, int))
        + 32 * (type(T) is np.ndarray)
    ),
    "subscripts": lambda x: Y[index(x)] + LIST[index(x)] + np.log(2 + T)[index(x)] + X[index(x), 1],
    "nested_data": lambda x: (
        TABLE["rows"][int(x[0] > 0)][index(x)]
        + TABLE["pair"][int(x[0] > 0)]
        + PAIR.y[index(x)]
        + SETTINGS.table.take(index(x))
    ),
    "default_data": lambda x, y=Y: y[index(x)] + FRAME.y.values[index(x)] + np.arange(4)[index(x)],
    "updated_copy": updated_copy,
    "piecewise": piecewise,
    "positions": positions,
    "masked_sum": lambda x: (
        np.sum(np.log(T[x[0] < T] - x[0])) + x[x > 0].sum() + (X[x[1] > T] @ x).sum()
    ),
    "masked_stats": lambda x: norm.logpdf(Y[x[0] < T], x[1] * T[x[0] < T]).sum(),
    "masked_column": lambda x: FRAME.gaps[FRAME.t > x[0]].sum(),
    "masked_extremes": masked_extremes,
    "caught": caught,
    "caught_anything": caught_anything,
    "caught_singular": caught_singular,
}


@pytest.mark.parametrize("name", [*SMOOTH, *BRANCHING])
def test_an_idiom_compiles_and_equals_python(name):
    assert_matches_numpy({**SMOOTH, **BRANCHING}[name], POINTS)


@pytest.mark.parametrize("name", ["math", "filled_matrix", "gaps", "piecewise", "masked_sum"])
def test_an_idiom_has_the_right_gradient(name):
    function = {**SMOOTH, **BRANCHING}[name]
    assert_gradient_matches_differences(lambda x: function(x), POINTS[:3])


def test_code_without_source_compiles():
    space = {}
    exec(
        "import math\ndef f(x):\n    return math.exp(x[0]) + g(x)\ng = lambda x: float(x[1])", space
    )
    assert_matches_numpy(space["f"], POINTS)
