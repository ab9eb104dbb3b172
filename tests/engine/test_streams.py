"""The random streams are xoshiro256++ seeded by SplitMix64, whatever the lanes and threads."""

import numpy as np
import pytest

from probkit import engine
from probkit.engine.primitives.effects import RANDOM
from probkit.engine.program import Program
from probkit.engine.trace import bind
from probkit.engine.traced import trace_alone
from probkit.engine.tracer import Tracer
from tests.engine.helpers import PROCESSORS, compiled

MASK = 2**64 - 1
# The outputs of the authors' C programs, as recorded in the tests of Rust's rand_xoshiro.
XOSHIRO_FROM_1_2_3_4 = [41943041, 58720359, 3588806011781223, 3591011842654386]
XOSHIRO_FROM_1_2_3_4 += [9228616714210784205, 9973669472204895162, 14011001112246962877]
SPLITMIX_SEED = 1477776061723855037
SPLITMIX = [1985237415132408290, 2979275885539914483, 13511426838097143398, 8488337342461049707]


def words(count):
    def draw(_):
        return Tracer(bind(RANDOM, (), "bits", (count,), "u"))

    return trace_alone(draw, (0.0,))


@pytest.mark.parametrize("processor", PROCESSORS)
def test_xoshiro_known_answers(processor):
    states = np.tile(np.array([1, 2, 3, 4], np.uint64), (5, 1))
    with engine.Session(processor=processor):
        program = Program(words(len(XOSHIRO_FROM_1_2_3_4)), 1, own_streams=True)
        outputs, _ = program(5, [np.zeros(5)], states)
    assert outputs.tolist() == [XOSHIRO_FROM_1_2_3_4] * 5


@pytest.mark.parametrize("processor", PROCESSORS)
def test_splitmix_known_answers(processor):
    with engine.Session(processor=processor):
        (first,) = Program(words(1), 1)(4, [np.zeros(4)], np.full(4, SPLITMIX_SEED, np.uint64))
    # With four equal words z, xoshiro256++ first gives z plus 2 z rotated by 23 bits.
    doubled = [2 * z & MASK for z in SPLITMIX]
    assert first[:, 0].tolist() == [
        (z + (d << 23 | d >> 41)) & MASK for z, d in zip(SPLITMIX, doubled)
    ]


def wander(rng):
    """Use a different number of random numbers in each lane, inside and outside masks."""

    def body(x):
        x = engine.when(rng.random() < 0.3, lambda x: x + rng.gamma(0.7, size=2), x)
        return x + rng.normal(size=2) + 0.2

    x = engine.while_loop(lambda x: x @ x < 9, body, np.zeros(2))
    return np.append(x, rng.poisson(30 * rng.random()))


@pytest.mark.parametrize("processor", PROCESSORS)
def test_a_rows_draws_do_not_depend_on_lanes_or_threads(processor):
    def run(rows, threads):
        rng = np.random.default_rng(1)
        return compiled(wander, rng, size=rows, threads=threads, processor=processor)

    expected = run(1001, threads=1)
    assert len(np.unique(expected[:, 0])) == 1001
    for rows, threads in [(1001, 3), (1, 1), (3, 1), (17, 4)]:
        np.testing.assert_array_equal(run(rows, threads), expected[:rows])
