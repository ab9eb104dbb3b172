"""Corners in which traced code could differ from NumPy or Python, and nothing would be raised."""

import math
import random

import numpy as np
import pandas as pd
import pytest

from probkit import engine
from probkit.engine.errors import CompileError
from tests.engine.helpers import assert_gradient_matches_differences, assert_matches_numpy, compiled

_rng = np.random.default_rng(0)
REALS, INTEGERS = _rng.normal(size=(24, 6)), _rng.integers(-6, 12, (24, 6))
COUNTS = np.arange(6, dtype=np.uint64)
GAPS = np.array([1.0, np.nan, 2.0, 3.0, np.nan, 1.0])


def load(source):
    """Return a function of x, from statements that end in the expression to return."""
    *statements, result = source.split("; ")
    space = {"np": np, "math": math, "COUNTS": COUNTS, "GAPS": GAPS, "__name__": __name__}
    exec("\n ".join(["def function(x):", *statements, f"return {result}"]), space)
    return space["function"]


def assert_same(sources, points):
    """Compile the sources as one program, and compare each with Python, integers exactly."""
    functions = [*map(load, sources)]
    results = compiled(lambda x: [function(x.copy()) for function in functions], points)
    for source, function, ours in zip(sources, functions, results):
        with np.errstate(all="ignore"):
            theirs = np.array([function(x.copy()) for x in points])
        assert (ours.shape, ours.dtype.kind) == (theirs.shape, theirs.dtype.kind), source
        if theirs.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, 1e-12, 1e-13, err_msg=source)
        else:
            np.testing.assert_array_equal(ours, theirs, source)


def test_integers():
    sources = [
        "7 ** (abs(x) + 10)",
        "np.sign(x) ** (abs(x) + 60)",
        "np.round(x + 2**60) + np.round(7 * x, -1)",
        "np.fmod(x + 2**60, 7) + np.fmod(x, x[0])",
        "np.mean(x * 2**59)",
        "(x << -x) + (x >> -x)",
        "(50 * x).astype(np.int8)",
        "x.astype(np.uint8).astype(int)",
        "np.sum(2 ** x[x > 0])",
        "COUNTS - x",
        "COUNTS > x",
        "np.concatenate([x, COUNTS])",
        "np.floor(np.log10(10 ** abs(x))) + np.floor(np.log2(1 << 4 * abs(x)))",
        "np.logical_xor(x, 0.5)",
        "np.diff(x, prepend=0) + np.polyval([1, 2], x) + np.nan_to_num(x)",
    ]
    assert_same(sources, INTEGERS)
    with pytest.raises(ValueError, match="negative integer powers"):
        compiled(lambda k: 2**k, [1, -1])


def test_booleans():
    sources = [
        "(x > 0) @ (x > 1)",
        "np.logical_and.accumulate(x > -1)",
        "np.logical_or.accumulate(x)",
        "abs(x > 0)",
        "np.square(x > 0) + np.square(x > 0)",
    ]
    assert_same(sources, INTEGERS)


def test_pythons_own_numbers():
    sources = [
        "(float(x[0]) > 0) + (float(x[1]) > 0) + (x[2].item() > 0)",
        "a, b = x.tolist()[:2]; (a > 0) + (b > 0)",
        "bool(x[0] > 0) + ((float(x[1]) > 0) & (float(x[2]) < 1))",
        "math.isfinite(x[0]) + math.isfinite(x[1])",
        "all(x > -1) + any(x > 1)",
        "(float(x[0]) > 0) + (x[1] > 0)",
        "1.0 * 2 ** int(30 * x[0])",
        "int(9 * x[0]) ** 2 + int(9 * x[1]) ** 3",
    ]
    assert_same(sources, REALS)


def test_what_is_a_view_and_what_is_a_copy():
    matrix, k = "a = x.reshape(3, 2) * 1", "np.argmax(x[:3])"
    views = [
        f"a[{k}]", f"a[{k}, ::-1]", f"a[{k} + np.zeros(1, int)]", f"a[:, {k} % 2]",
        "np.flip(a)", "np.fliplr(a)", "a[1:].ravel()", "a[:, 0].ravel()", "a[:, :1].reshape(-1)",
        "a.T.ravel()", "a[::2].reshape(-1)", "a.astype(float, copy=False)", "a.astype(float)",
        "np.clip(a, None, None)", "np.einsum('ii->i', a[:2])", "np.einsum('ij->i', a)",
    ]  # fmt: skip
    sources = [f"{matrix}; b = {view}; b += 1; a" for view in views]
    views += ["np.diag(a)", "np.broadcast_to(a, (2, 3, 2))"]
    sources += [f"{matrix}; b = {view}; a += 1; b" for view in views]
    sources += [
        f"a = np.zeros((3, 2)); a[{k}][1] += x[0]; a[{k}][0] = 2; a",
        "a = np.zeros_like(np.outer(x, x)); a.ravel()[::7] += x; a",
        "a = x.astype(int); b = np.floor(a); b += 1; a",
    ]
    assert_same(sources, REALS)


def test_a_write_through_a_row_of_shared_data_is_refused():
    table = np.zeros((2, 2))

    def count(x):
        table[np.argmax(x[:2])][0] += 1
        return x

    with pytest.raises(CompileError, match="outlives the call"):
        compiled(count, REALS)


def test_look_ups_and_infinities():
    sources = [
        "x.reshape(1, 2, 3)[:, [0, 1, 0], ..., [1, 1, 2]]",
        "np.interp(np.round(x, 1), [-2, -1, 0, 1, 2], [-np.inf, 0, 1, 0, -np.inf])",
        "np.stack([x // np.inf, x % -np.inf, 1 / (0 * x % 2), 1 / (x // 9)])",
    ]
    assert_same(sources, REALS)


@pytest.mark.parametrize(
    "source",
    [
        "a = x * 1; a[[0, 0, 1]] += x[3:] ** 2; a",
        "a = (GAPS - x) ** 2; a[np.isnan(GAPS)] = 0; a",
        "np.sqrt((x[:, None] - x) ** 2) + np.hypot(x[:, None] - x, 0) + (COUNTS * x * x) ** 0.7",
    ],
    ids=["repeated writes", "overwritten gaps", "distances"],
)
def test_gradients(source):
    assert_gradient_matches_differences(load(source), REALS[:2])


def test_the_extremes_of_a_pandas_column_skip_its_gaps():
    column = pd.Series(GAPS)
    assert_matches_numpy(lambda x: (np.argmax(column * x), np.argmin(column * x)), REALS)


def test_an_option_is_never_ignored():
    with pytest.raises(CompileError, match="initial"):
        compiled(lambda x: np.logaddexp.reduce(x, initial=0), REALS)


def test_no_rows():
    assert engine.vmap(lambda x: x[:2] * 2)(REALS[:0]).shape == (0, 2)


_BINARY = ["+", "-", "*", "/", "//", "%", "<", ">=", "==", "!="]
_PAIRS = ["maximum", "minimum", "fmax", "fmin", "fmod", "logical_and", "logical_xor"]
_SINGLES = ["abs", "sign", "negative", "square", "floor", "ceil", "round", "isnan", "isfinite"]
_SINGLES += ["logical_not", "cumsum", "sort", "flip", "nan_to_num"]
_TOTALS = ["max", "min", "any", "all", "argmax", "argmin", "count_nonzero"]


def expression(choose, depth):
    """Return a random vector of mixed types, whose operations round alike in any order."""
    if not depth:
        whole = "np.nan_to_num(x, nan=3, posinf=0, neginf=-7).astype(int)"
        return choose(["x", "x[::-1]", whole, f"np.roll({whole}, 1)", "(x > 0)", "GAPS"])
    a, b, c = (expression(choose, choose(range(depth))) for _ in range(3))
    other = choose([b, b, f"np.{choose(_TOTALS)}({b})", choose(["0", "1", "-1", "3", "0.5"])])
    forms = [
        f"({a} {choose(_BINARY)} {other})",
        f"({other} {choose(_BINARY)} {a})",
        f"np.{choose(_PAIRS)}({a}, {other})",
        f"np.{choose(_SINGLES)}({a})",
        f"np.where({a}, {other}, {c})",
        f"np.take({a}, np.argsort({b}, kind='stable') - 3)",
    ]
    return choose(forms)


def assert_random_expressions_agree(seed, count):
    choose = random.Random(seed).choice
    points = np.random.default_rng(seed).choice([np.nan, np.inf, -np.inf, 0, 1, -2, 2.5], (16, 6))
    sources = []
    while len(sources) < count:
        source = expression(choose, 3)
        try:
            with np.errstate(all="ignore"):
                narrow = load(source)(points[0]).dtype not in (bool, int, float)
        except TypeError:  # NumPy has no such operation on booleans
            continue
        sources += [] if narrow else [source]
    assert_same(sources, points)


def test_random_expressions_of_mixed_types_with_nan_and_infinity():
    assert_random_expressions_agree(0, 60)
