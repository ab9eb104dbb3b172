"""Living in someone else's process: errors, signals, threads, forks, memory and global state."""

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import probkit as pk
from tests.run.helpers import WALK, AddOne, bowl, finish, in_child, needs_fork, values

NORMAL = pk.Normal(0, 1)


@pytest.mark.parametrize("compile", [None, False])
def test_an_error_in_the_density_leaves_as_itself_with_the_finished_draws(compile):
    calls, failing = [], [500]

    def density(x):
        calls.append(None)
        if len(calls) in failing:
            raise KeyError("the simulator broke")
        return -x * x / 2

    options = {"init": 0.0, "chains": 2, "warmup": 10, "seed": 1, "compile": compile}
    with pytest.raises(KeyError, match="simulator") as caught:
        pk.sample(density, WALK, **options)
    assert len(calls) == 500
    assert traceback.extract_tb(caught.tb)[-1].name == "density"
    assert pickle.loads(pickle.dumps(caught.value)).args == caught.value.args
    run = caught.value.run
    assert run.result().posterior.attrs["status"] == "failed"
    saved, whole = values(run.result()), values(finish(density, WALK, **options))
    assert 200 < saved.shape[1] < 250
    assert np.array_equal(saved, whole[:, : saved.shape[1]])
    assert np.array_equal(values(run.advance().result()), whole)


def _endless_rejection():
    beyond = pk.Density(lambda x: np.where(x > 30, -x * x / 2, -np.inf), pk.Real())
    return pk.Run(beyond, pk.Rejection(NORMAL, c=3, budget=10**15))


def _black_box(x):
    return -(float(x) ** 2)


ENDLESS_RUNS = {
    "warm-up": lambda: pk.Run(NORMAL, WALK, warmup=10**12),
    "one draw": lambda: pk.Run(NORMAL, WALK, warmup=0, thin=10**12),
    "black box": lambda: pk.Run(_black_box, WALK, init=0.0, warmup=10**12),
    "rejection": _endless_rejection,
}


def _interrupted(run, seconds):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(seconds, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        run.advance()
    except KeyboardInterrupt as error:
        return error.run is run, run.status, values(run.result())


@needs_fork
@pytest.mark.parametrize("name", ENDLESS_RUNS)
def test_ctrl_c_ends_an_endless_run(name):
    finish(NORMAL, WALK)  # the child then finds the imports done
    attached, status, x = in_child(lambda: _interrupted(ENDLESS_RUNS[name](), 0.25))
    assert (attached, status, x.size) == (True, "cancelled", 0)


@needs_fork
def test_ctrl_c_pads_no_draws_and_the_run_can_go_on():
    def twice():
        run = pk.Run(lambda x: 0 * x, AddOne(), init=0, warmup=0, thin=10**6, draws=10**6)
        return _interrupted(run.advance(1), 0.1)[2], _interrupted(run, 0.1)[2]

    for x in in_child(twice):
        assert np.all(x == 10**6 * np.arange(1, x.shape[1] + 1))


def test_thinning_holds_only_the_kept_draws():
    run = pk.Run(NORMAL, WALK, chains=2, thin=10_000, draws=1000).advance(1)
    tracemalloc.start()
    try:
        run.advance()
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("fits", [20, pytest.param(1000, marks=pytest.mark.slow)])
def test_memory_levels_off_over_many_fits(fits):
    def footprint(count):
        for i in range(count):
            data = np.full(2000, i + 0.5)
            options = {"init": 0.0, "warmup": 0, "draws": 10}
            finish(lambda x, data=data: -np.sum(np.abs(data - x)), WALK, **options)
        gc.collect()
        return len(gc.get_objects()), psutil.Process().memory_info().rss

    before, after = footprint(fits // 4), footprint(fits)
    assert after[0] - before[0] < fits
    assert after[1] - before[1] < 10e6


def _fit(seed):
    return values(finish(bowl, "metropolis_hastings", init=[0, 0], seed=seed, draws=20_000))


def test_threads_that_sample_at_once_equal_their_serial_runs():
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(_fit, range(4)))
    assert all(np.array_equal(x, _fit(seed)) for seed, x in enumerate(together))


@needs_fork
def test_a_forked_child_equals_its_parent():
    assert np.array_equal(_fit(1), in_child(lambda: _fit(1)))


def test_a_density_may_call_probkit():
    def centre():
        return float(values(finish(pk.Normal(3, 1), draws=10, seed=1)).mean())

    options, fixed = {"init": 3.0, "chains": 2, "warmup": 0, "draws": 10, "seed": 1}, centre()
    nested = finish(lambda x: -((float(x) - centre()) ** 2), WALK, **options)
    plain = finish(lambda x: -((float(x) - fixed) ** 2), WALK, **options)
    assert np.array_equal(values(nested), values(plain))
    traced = finish(lambda x: -((x - centre()) ** 2), WALK, **options)
    np.testing.assert_allclose(values(traced), values(plain))


GLOBAL_STATE = """
import logging, multiprocessing, os, random, signal, sys, tempfile, threading, warnings
import numpy as np, scipy.special

def state():
    return {
        "generator": np.random.get_state()[1].tobytes(), "random": random.getstate(),
        "errors": np.geterr(), "printing": np.get_printoptions(), "filters": [*warnings.filters],
        "log": [(log.level, [*log.handlers]) for log in map(logging.getLogger, (None, "probkit"))],
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "environment": dict(os.environ), "recursion": sys.getrecursionlimit(),
        "hooks": (sys.excepthook, sys.unraisablehook), "threads": threading.active_count(),
        "start method": multiprocessing.get_start_method(allow_none=True),
    }

def unchanged(before):
    assert not (changed := [key for key, now in state().items() if now != before[key]]), changed

before = state()
import probkit as pk
unchanged(before)
heavy = {"arviz", "llvmlite.binding", "pandas", "scipy.stats", "tqdm", "xarray", "zarr"}
assert not heavy & {*sys.modules}, heavy & {*sys.modules}

import arviz, xarray  # what their own imports do is not probkit's doing

before = state()
pk.sample(pk.Normal(0, 1), "metropolis_hastings", draws=50_000, timeout=600, progress=True)
pk.sample(pk.Normal(0, 1), pk.Importance(pk.Normal(0, 2)))
try:
    pk.sample(lambda x: -float(x) ** 2 / int(x < 1), "metropolis_hastings", init=0.0)
except ZeroDivisionError:
    unchanged(before)
    with tempfile.TemporaryDirectory() as path:
        pk.sample(pk.Normal(0, 1), checkpoint=path)
    unchanged({**before, "threads": threading.active_count()})  # Zarr keeps some of its own
    print("checked")
"""


def test_imports_and_runs_change_no_global_state():
    done = subprocess.run([sys.executable, "-c", GLOBAL_STATE], capture_output=True, text=True)
    assert done.stdout == "checked\n", done.stderr
