"""Loops, conditions and counters mean the same compiled as in Python."""

import numpy as np
import pytest

from probkit import engine
from probkit.engine.errors import CompileError
from tests.engine.helpers import assert_matches_numpy, compiled

POINTS = np.random.default_rng(0).normal(size=(24, 5))


def test_a_for_loop_takes_a_count_that_differs_between_rows():
    assert_matches_numpy(lambda n: engine.for_loop(n, lambda i, t: 2 * t + i, 1), np.arange(-1, 9))


def test_a_gradient_alone_still_counts_under_a_guard_that_it_does_not_need():
    def counted(x):
        engine.tally("calls")
        return x * x

    def guarded(x):
        return engine.only_if(np.log1p(x * x) > -np.inf, lambda: counted(x), 0.0)

    with engine.Session(compile=True) as session:
        gradients = engine.vmap(engine.grad(guarded))(POINTS[:, 0])
    np.testing.assert_array_equal(gradients, 2 * POINTS[:, 0])
    assert session.counts["calls"] == len(POINTS)


def test_a_python_if_inside_only_if_keeps_its_path():
    def function(x):
        if x[4] > 0:
            return 1.0
        return engine.only_if(x[0] > 0, lambda: x[1] if x[2] > 0 else x[3], 0.0)

    assert_matches_numpy(function, POINTS)


def test_a_scan_may_update_its_carry_in_place():
    def function(x):
        def body(carry, row):
            carry += row
            return carry, carry

        start = x * 2
        return engine.scan(body, start, x), start

    assert_matches_numpy(function, POINTS)


def adds_to_an_array(x):
    total = np.zeros(5)

    def body(carry, row):
        total[:] += x
        return carry, None

    engine.scan(body, 0.0, x)
    return total


def counts_its_steps(x):
    steps = 0

    def body(carry):
        nonlocal steps
        steps += 1
        return carry + steps

    return engine.while_loop(lambda carry: carry < 9, body, x[0])


@pytest.mark.parametrize("function", [adds_to_an_array, counts_its_steps])
def test_a_body_that_changes_its_surroundings_does_not_compile(function):
    with pytest.raises(CompileError, match="Put it in the carry"):
        compiled(function, POINTS)


def test_a_recurrence_whose_state_starts_as_an_integer_keeps_its_fractions():
    def step(settings, state, rng):
        return {"x": state["x"] + np.full(2, 0.25)}, None

    state, streams = {"x": np.zeros(3, int)}, np.ones((3, 4), np.uint64)
    with engine.Session(compile=True):
        recurrence = engine.Recurrence(step, [lambda state, extra: {}], "step", tunable=False)
        for _ in range(3):
            state, streams = recurrence(None, state, streams, 1, 0, engine.Tape(3, 1))
    np.testing.assert_array_equal(state["x"], np.full((3, 2), 0.75))


def test_a_recurrence_records_each_row_from_its_own_path():
    def step(settings, x, rng):
        x[1] += 1
        return (x + 1, 0.5) if x[0] % 2 else (3 * x + 1, 2)

    def view(x, extra):
        return {"x": x if x[1] % 3 else -x, "extra": extra}

    tapes = engine.Tape(7, 4), engine.Tape(7, 4)
    for compile, tape in zip((True, False), tapes):
        with engine.Session(compile=compile):
            recurrence = engine.Recurrence(step, [view], "step", tunable=False)
            start = np.arange(21.0).reshape(7, 3)
            recurrence(None, start, np.ones((7, 4), np.uint64), 4, 0, tape)
    np.testing.assert_equal(tapes[0].arrays, tapes[1].arrays)


def test_a_long_row_that_all_lanes_pick_keeps_its_values_when_its_table_is_overwritten():
    def function(x):
        def body(i, both):
            table, last = both
            row = engine.take_rows(table, i % 3).copy()
            table[(i + 1) % 3] = row[::-1] + last
            table[i % 3, 0] += 1
            return table, row

        table = np.outer(x[:3], np.linspace(0, 1, 300))
        return engine.for_loop(5, body, (table, table[0].copy()))

    assert_matches_numpy(function, POINTS)
