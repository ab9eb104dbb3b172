"""Random programs give NumPy's values and gradients, on every processor, in any lanes."""

import random

import numpy as np
import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st

from tests.engine.helpers import (
    PROCESSORS,
    assert_gradient_matches_differences,
    assert_matches_numpy,
    compiled,
)
from tests.engine.programs import INPUT, Writer, load

POINTS = np.random.default_rng(0).normal(size=(37, INPUT))
each_processor = pytest.mark.parametrize("processor", PROCESSORS)
seeds = st.integers(0, 2**32)


def program(seed, smooth, processor=None, statements=4):
    """Return a random function. Each processor gets programs of its own."""
    choices = random.Random(f"{seed} {processor and processor.lanes}")
    source = Writer(lambda options: choices.choice(list(options)), smooth).write(statements)
    note(source)
    return load(source)


@each_processor
@settings(max_examples=20)
@given(seed=seeds)
def test_values(processor, seed):
    function = program(seed, False, processor)
    assert_matches_numpy(function, POINTS[:7], processor=processor)


@each_processor
@settings(max_examples=10)
@given(seed=seeds)
def test_gradients(processor, seed):
    function = program(seed, True, processor)
    assert_gradient_matches_differences(function, POINTS[:2], processor=processor)


@settings(max_examples=8)
@given(seed=seeds)
def test_the_bits_do_not_depend_on_lanes(seed):
    function = program(seed, smooth=False)
    widest = compiled(function, POINTS, threads=1)
    for rows in (1, 2, 5):
        np.testing.assert_array_equal(compiled(function, POINTS[:rows]), widest[:rows])


@pytest.mark.slow
@each_processor
@settings(max_examples=300)
@given(seed=seeds, smooth=st.booleans())
def test_many_long_programs(processor, seed, smooth):
    function = program(seed, smooth, processor, statements=8)
    assert_matches_numpy(function, POINTS[:7], processor=processor)
    if smooth:
        assert_gradient_matches_differences(function, POINTS[:1], processor=processor)
