"""What cannot be compiled must run as Python, leave users' objects alone, and say where."""

import binascii
import collections
import functools
import heapq
import itertools
import logging
import math
import random

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import probkit as pk
from probkit import engine
from probkit.engine.errors import CompileError
from tests.benchmarks.unchanged_densities import PROBLEMS
from tests.engine.helpers import assert_matches_numpy, compiled

POINTS = np.linspace(-2, 2, 9)
calls = 0


def assert_mean(values, expected):
    error = az.mcse(values.to_dataset(name="v"))["v"]
    assert abs(values.mean() - expected) < 5 * error


@pytest.mark.parametrize("start", [-1.0, 1.0])
def test_both_sides_of_a_branch_are_sampled(start):
    idata = pk.sample(lambda x: -x * x / 2 if x < 0 else -x, init=start, seed=1, compile=True)
    assert_mean((idata.posterior["x"] > 0) * 1.0, 0.443791)


def swallowing(x):
    try:
        return -float(stats.skewnorm.logsf(x, 0) * 0) - x * x / 2
    except:  # noqa: E722
        return -np.inf


def test_an_error_of_tracing_that_is_swallowed_means_python():
    with engine.Session() as session:
        np.testing.assert_allclose(engine.vmap(swallowing)(POINTS), -(POINTS**2) / 2)
    assert "skewnorm" in session.reasons["swallowing"]


def test_a_library_that_rejects_a_tracer_inside_try_means_python():
    def packing(x):
        try:
            return len(binascii.hexlify(x)) - x * x
        except TypeError:
            return -np.inf

    with engine.Session() as session:
        np.testing.assert_allclose(engine.vmap(packing)(POINTS[:1]), [12.0])
    assert "hexlify" in str(session.reasons)


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda x: math.log(x), ValueError),
        (lambda x: math.exp(1000 * x), OverflowError),
        (lambda x: 1 / float(x), ZeroDivisionError),
        (lambda x: np.linalg.cholesky(np.array([[1, x], [x, 1]]))[1, 1], np.linalg.LinAlgError),
        (lambda x: np.arange(3.0)[int(3 * x)], IndexError),
        (lambda x: engine.scan(lambda c, _: (math.sqrt(c), None), x, length=2)[0], ValueError),
    ],
)
def test_compiled_code_raises_what_python_does(function, error):
    assert np.isfinite(compiled(function, [0.5]))
    with pytest.raises(error):
        compiled(function, [0.5, *POINTS])


def test_a_path_that_raises_gives_the_users_error_with_true_values():
    def checked(x):
        assert x < 5
        if x > 1.7:
            raise KeyError(f"at {x:.1f}")
        return x

    assert compiled(checked, [1.0]) == 1
    with pytest.raises(KeyError, match=r"at 2\.0"):
        compiled(checked, POINTS)


def test_a_gradient_is_nan_where_python_would_raise():
    values, _ = compiled(engine.value_and_grad(lambda x: math.log(x)), [-1.0, 1.0])
    np.testing.assert_array_equal(values, [np.nan, 0])


class Stateful:
    shared = 0

    def __init__(self):
        self.count, self.seen, self.scratch, self.table = 0, [], np.zeros(2), {}
        self.queue, self.ticks = collections.deque(), itertools.count()
        self.frame = pd.DataFrame({"a": [1.0]})

    def state(self):
        return repr((vars(self), Stateful.shared, calls))

    def attribute(self, x):
        self.count += 1

    def new_attribute(self, x):
        self.last = x

    def append(self, x):
        self.seen.append(x)

    def array(self, x):
        self.scratch[0] = x

    def array_in_place(self, x):
        scratch = self.scratch
        scratch += 1

    def item(self, x):
        self.table["x"] = x

    def deque(self, x):
        self.queue.append(x)

    def column(self, x):
        self.frame["b"] = 1.0

    def iterator(self, x):
        next(self.ticks)

    def class_attribute(self, x):
        type(self).shared += 1

    def global_name(self, x):
        global calls
        calls += 1

    def library(self, x):
        heapq.heappush(self.seen, x)

    def printing(self, x):
        print("here")

    def logging(self, x):
        logging.getLogger("tests.traps").error("here")

    def global_generator(self, x):
        np.random.normal()  # noqa: NPY002

    def standard_generator(self, x):
        random.random()

    def fresh_generator(self, x):
        np.random.default_rng().normal()

    def own_generator(self, x, rng=np.random.default_rng(0)):  # noqa: B008
        rng.normal()

    def scipy_generator(self, x):
        stats.norm.rvs()


@pytest.mark.parametrize(
    "name", [n for n in vars(Stateful) if n[0] != "_" and n not in ("shared", "state")]
)
def test_a_side_effect_is_refused_at_its_line_and_not_made(name, capsys, caplog):
    owner = Stateful()
    before = owner.state()
    with pytest.raises(CompileError, match="seen" if name == "library" else rf"\d, in {name}:"):
        compiled(getattr(owner, name), POINTS)
    assert owner.state() == before
    assert not (capsys.readouterr().out or caplog.text)


def test_a_density_with_side_effects_has_them_on_every_call():
    seen, count = [], 0

    def appending(x):
        seen.append(x)
        return -x * x / 2

    def counting(x):
        nonlocal count
        count += 1
        return -x * x / 2

    for function, made in ((appending, lambda: len(seen)), (counting, lambda: count)):
        run = pk.Run(function, pk.MetropolisHastings(pk.RandomWalk(2.0)), init=0.0, warmup=0)
        assert run.advance(20).result().posterior.attrs["engine"] != "compiled"
        assert made() >= 16 * 20
    assert not engine.is_traced(seen)


def test_code_that_is_called_without_twins_is_watched_too():
    class Counting(pk.Distribution):
        def __init__(self):
            self.seen = []

        def log_prob(self, x):
            self.seen.append(x)
            return -x * x

    target = Counting()
    # A partial of probkit's own function is not copied, and calls its argument as it is.
    function = functools.partial(engine.tree.map_leaves, target.log_prob)
    with pytest.raises(CompileError, match="seen"):
        compiled(function, POINTS)
    assert target.seen == []


def test_columns_that_pandas_would_align_are_refused():
    first, second = pd.Series([1.0, 2.0]), pd.Series([1.0, 5.0], index=[1, 0])
    with pytest.raises(CompileError, match="align"):
        compiled(lambda x: (first * x * second).sum(), POINTS)


def test_two_hundred_guards_compile():
    def guarded(x):
        for value in x:
            if not -3 < value < 3:
                return -np.inf
        return -x @ x

    assert_matches_numpy(guarded, np.random.default_rng(0).normal(size=(20, 200)))


def test_past_the_budget_of_paths_it_runs_as_python():
    def tangled(x):
        total = 0.0
        for value in x:
            total += value if value > 0 else -2 * value
        return total

    points = np.random.default_rng(0).normal(size=(4, 40))
    with engine.Session() as session:
        np.testing.assert_array_equal(engine.vmap(tangled)(points), [*map(tangled, points)])
    assert "too many paths" in str(session.reasons)


def test_a_long_python_loop_runs_as_python():
    data = np.random.default_rng(0).normal(size=200_000).tolist()

    def looping(x):
        total = 0.0
        for y in data:
            total -= (y - x) ** 2
        return total

    with engine.Session() as session:
        np.testing.assert_array_equal(engine.vmap(looping)([0.5]), [looping(0.5)])
    assert "operations" in str(session.reasons)


def test_a_huge_captured_array_compiles():
    data = np.linspace(0, 1, 10_000_000)
    assert_matches_numpy(lambda x: data[::1000].dot(data[1::1000] * x) + data[int(x * 1e6)], POINTS)


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_benchmarks_densities_compile_and_equal_python(name):
    function, start, args = PROBLEMS[name]
    rng = np.random.default_rng(0)
    spread = np.repeat([0.01, 0.2, 1.0], 8)[:, None] * (np.abs(start) + 0.1)
    assert_matches_numpy(lambda x: function(x, *args), rng.normal(start, spread))
