"""A user's step means the same compiled as in Python, though no run compares the two."""

import collections
import dataclasses

import attrs
import numpy as np
import pytest

import probkit as pk
from probkit import engine
from tests.engine.helpers import compiled


def run(kernel, compile=None, warmup=0):
    options = {"chains": 1, "draws": 6, "seed": 1, "progress": False}
    start = pk.PerChain([[0.3, -0.7]])
    job = pk.Run(
        lambda x: -x @ x / 2, kernel, init=start, warmup=warmup, compile=compile, **options
    )
    return job.advance(2).advance(4).result().sample_stats["out"].values[0]


def reporting(function):
    class Reporting(pk.Kernel):
        def step(self, target, state, rng):
            return self.init(target, 0.5 - state.x[::-1]), {"out": function(state, rng)}

    return Reporting()


def writes_to_the_state_in_a_loop(state, rng):
    x = state.x.copy()
    box = {"x": x}

    def bump():
        box["x"][0] += 1

    pk.while_loop(lambda i: i < 3, lambda i: bump() or i + 1, 0)
    return x


@dataclasses.dataclass
class Counter:
    n: int = 0


def carries_an_object(state, rng):
    def body(counter, row):
        counter.n += 1
        return counter, None

    return pk.scan(body, Counter(), state.x)[0].n


def updates_carry_and_rows_in_place(state, rng):
    def grow(x, row=None):
        x += 1
        return x

    x, rows = state.x.copy(), np.outer(state.x, state.x)
    pk.scan(lambda carry, row: (carry, grow(row)), 0.0, rows)
    return pk.while_loop(lambda x: x[0] < 3, grow, x) - x + rows


def aliases_an_array_of_no_dimensions(state, rng):
    first = second = np.where(state.x[0] > 0, state.x[0], 2.0)
    first += 1
    return second


def shuffles(state, rng):
    x = state.x.copy()
    rng.shuffle(x)
    return np.sort(x)


def indexes_by_an_array_of_no_dimensions(state, rng):
    table = np.outer(state.x, state.x)
    copy = table[np.where(state.x[0] > 0, 0, 1)]
    copy += 1
    return table


def repeats_by_written_counts(state, rng):
    counts = np.zeros(2, int)
    counts[np.argmax(state.x)] = 1
    return np.array([3.0, 4.0]).repeat(counts).sum()


def catches_an_index_error(state, rng):
    try:
        return state.x[np.argmax(state.x) + (state.x[0] > 0.5) * 2]
    except IndexError:
        return -9.0


def asks_which_state_it_got(state, rng):
    new, _ = pk.metropolis_accept(state, pk.State(-state.x, -np.inf), 0.0, rng)
    return new is state


@pytest.mark.parametrize(
    ("function", "compile"),
    [
        (writes_to_the_state_in_a_loop, None),
        (carries_an_object, None),
        (asks_which_state_it_got, None),
        (updates_carry_and_rows_in_place, True),
        (aliases_an_array_of_no_dimensions, True),
        (shuffles, True),
        (indexes_by_an_array_of_no_dimensions, True),
        (catches_an_index_error, True),
        (repeats_by_written_counts, None),
        (lambda state, rng: (rng.random() < 2) is True, None),
        (lambda state, rng: (rng.random() < 2) + (rng.random() < 2), True),
        (lambda state, rng: isinstance(rng, np.random.Generator), True),
        (lambda state, rng: rng.integers(0.5, 1.7, 20), True),
    ],
)
def test_a_step_gives_what_python_gives(function, compile):
    np.testing.assert_allclose(run(reporting(function), compile), run(reporting(function), False))


@pytest.mark.parametrize(
    "draw",
    [
        lambda x, rng: rng.normal(x, size=1),
        lambda x, rng: rng.choice(x, p=[0, 0, 1]),
        lambda x, rng: rng.multivariate_normal(x[:1], np.eye(2)),
        lambda x, rng: rng.multivariate_normal(x, -np.outer(x, x)),
        lambda x, rng: rng.uniform(0, abs(x[0]) / 0),
        lambda x, rng: rng.beta(0, 1),
        lambda x, rng: np.bincount((x * 2).astype(int), minlength=3),
    ],
)
def test_arguments_that_cannot_work_are_refused(draw):
    with pytest.raises(ValueError, match=r"size|length|must be"):
        run(reporting(lambda state, rng: draw(state.x, rng)))


def test_a_normal_draw_may_have_a_singular_covariance():
    factor = np.array([[1.0, 0.0], [0.3, 0.0], [-0.7, 2.0]])
    covs = np.broadcast_to(factor @ factor.T, (4000, 3, 3))
    draws = compiled(
        lambda cov, rng: rng.multivariate_normal(np.zeros(3), cov), covs, np.random.default_rng(0)
    )
    np.testing.assert_allclose(draws[:, 1], 0.3 * draws[:, 0])
    assert abs(draws[:, 2].var() / covs[0, 2, 2] - 1) < 5 * np.sqrt(2 / len(draws))


@attrs.define
class Tuning(pk.Kernel):
    counter: Counter = attrs.Factory(Counter)

    def adapt(self, target, window):
        self.counter.n = window.done
        return self

    def step(self, target, state, rng):
        return state, {"out": self.counter.n}


def test_tuning_may_change_an_object_in_place():
    np.testing.assert_array_equal(run(Tuning(), True, warmup=20), 20)


@attrs.define
class Counting(Tuning):
    counts: np.ndarray = attrs.Factory(lambda: np.zeros(1))

    def step(self, target, state, rng):
        self.counts[0] += 1
        return state, {"out": self.counts[0]}


def test_a_step_that_writes_to_a_tuned_array_runs_as_python():
    np.testing.assert_array_equal(np.diff(run(Counting())), 1)


@dataclasses.dataclass(frozen=True)
class WithExtra(pk.State):
    x: engine.Array
    log_prob: engine.Array
    extra: engine.Array
    grad: None = None


def keeping(first, following):
    class Keeping(pk.Kernel):
        def init(self, target, x):
            return WithExtra(x, target.log_prob(x), first)

        def step(self, target, state, rng):
            extra = following(state.extra, rng)
            return WithExtra(state.x, state.log_prob, extra), {"out": state.extra == 2}

    return Keeping()


@pytest.mark.parametrize("compile", [True, False])
def test_a_state_may_be_a_dataclass(compile):
    np.testing.assert_array_equal(run(keeping(0, lambda n, rng: n + 1), compile), np.arange(6) == 2)


def test_a_state_cannot_hold_an_object_that_chains_would_share():
    with pytest.raises(pk.ArgumentTypeError, match="cannot hold a deque"):
        run(keeping(collections.deque(), lambda queue, rng: queue))


def test_chains_cannot_differ_in_a_string():
    kernel = keeping("a", lambda name, rng: "a" if rng.random() < 0.5 else "b")
    with pytest.raises(pk.ArgumentError, match="more than their numbers"):
        pk.sample(lambda x: -x * x, kernel, init=0.0, seed=1, progress=False)


def test_a_statistic_cannot_be_missing_from_some_steps():
    class Uneven(pk.Kernel):
        def step(self, target, state, rng):
            return self.init(target, -state.x), {"out": 1.0} if state.x[0] > 0 else {}

    with pytest.raises(pk.ArgumentError, match="on some steps only"):
        run(Uneven())
