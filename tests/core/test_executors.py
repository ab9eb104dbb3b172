"""An executor changes where a black box runs, and nothing else."""

import concurrent.futures
import multiprocessing
import os
import threading
import time

import numpy as np
import pytest

import probkit as pk
from tests.engines import opaque, values
from tests.run.helpers import WALK, assert_same_draws, finish, needs_fork

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
SHORT = {"init": [0.0, 0.0], "chains": 6, "warmup": 10, "draws": 10, "seed": 1}


def forking_pool():
    return concurrent.futures.ProcessPoolExecutor(2, multiprocessing.get_context("fork"))


@pytest.fixture(scope="module")
def pool():
    with forking_pool() as pool:
        pool.submit(int).result()  # so that the workers inherit no target
        yield pool


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with distributed.Client(n_workers=2, threads_per_worker=1, processes=True, **local) as client:
        yield client


def closure(centre=3.0):
    return lambda x: (-np.sum((opaque(x) - centre) ** 2) / 2, {"sum": x.sum()})


@needs_fork
@pytest.mark.parametrize("sampler", [None, "slice", "ensemble", "parallel_tempering"])
def test_a_closure_on_a_process_pool_gives_the_serial_draws(pool, sampler):
    spread = finish(closure(), sampler, executor=pool, **SHORT)
    assert_same_draws(spread, finish(closure(), sampler, **SHORT))


@needs_fork
@pytest.mark.parametrize("sampler", ["smc", "metropolis_hastings", pk.Importance(pk.Normal(0, 2))])
def test_a_factor_of_a_model_runs_on_the_workers(pool, sampler):
    def run(**options):
        here = []

        def likelihood(x):
            here.append(x)
            return -((opaque(x) - 1) ** 2) / 2

        model = pk.Model(x=pk.Normal(0, 1), data=lambda x: pk.Factor(likelihood(x)))
        return finish(model, sampler, chains=2, draws=100, seed=1, **options), len(here)

    (spread, calls_here), (serial, calls) = run(executor=pool), run()
    assert_same_draws(spread, serial)
    assert calls_here < calls / 5


class Logged:
    """A density that leaves a file each time that it is unpickled."""

    def __init__(self, folder):
        self.folder = folder

    def __setstate__(self, state):
        vars(self).update(state)
        (self.folder / f"{os.getpid()}-{time.perf_counter_ns()}").touch()

    def __call__(self, x):
        return -opaque(x) @ x / 2


@needs_fork
def test_each_worker_loads_the_target_once_and_later_tasks_are_small(pool, tmp_path):
    carried = []

    class Spy(concurrent.futures.Executor):
        def submit(self, function, task):
            carried.append(any(isinstance(part, bytes) for part in task))
            return pool.submit(function, task)

    finish(Logged(tmp_path), WALK, executor=Spy(), **{**SHORT, "draws": 100})
    workers = [path.name.split("-")[0] for path in tmp_path.iterdir()]
    assert 1 <= len(workers) == len(set(workers))
    assert sum(carried) < len(carried) / 10


@needs_fork
@pytest.mark.parametrize(
    "make", [forking_pool, lambda: multiprocessing.get_context("fork").Pool(2)]
)
def test_a_worker_that_dies_is_an_error_and_not_a_wait(make):
    parent, before = os.getpid(), set(multiprocessing.active_children())

    def fatal(x):
        if os.getpid() != parent and opaque(x)[0] > 1:
            os._exit(3)
        return -opaque(x) @ x / 2

    with make() as pool, pytest.raises((concurrent.futures.BrokenExecutor, pk.SamplingError)):
        finish(fatal, WALK, executor=pool, **SHORT)
    assert set(multiprocessing.active_children()) <= before


@needs_fork
def test_an_error_on_a_worker_arrives_as_itself(pool):
    with pytest.raises(ZeroDivisionError):
        finish(lambda x: 1 / int(opaque(x)[0] < 1), WALK, executor=pool, **SHORT)


@needs_fork
def test_only_processes_need_a_target_that_pickles(pool):
    lock = threading.Lock()

    def locked(x):
        with lock:
            return -opaque(x) @ x / 2

    with concurrent.futures.ThreadPoolExecutor(2) as threads:
        assert_same_draws(finish(locked, executor=threads, **SHORT), finish(locked, **SHORT))
    with pytest.raises(pk.ArgumentTypeError, match="cannot be sent"):
        finish(locked, executor=pool, **SHORT)


def test_any_object_with_map_will_do():
    class Serial:
        map = staticmethod(map)

    assert_same_draws(finish(closure(), executor=Serial(), **SHORT), finish(closure(), **SHORT))


@pytest.mark.slow
def test_dask_gives_the_serial_draws(client):
    serial = finish(closure(), **SHORT)
    for executor in (client, client.get_executor()):
        assert_same_draws(finish(closure(), executor=executor, **SHORT), serial)


@pytest.mark.slow
def test_whole_fits_run_as_dask_tasks(client):
    def fit(centre):
        return pk.sample(lambda x: -((x - centre) ** 2) / 2, init=0.0, seed=centre)

    for centre, idata in enumerate(client.gather(client.map(fit, range(6)))):
        np.testing.assert_array_equal(values(idata), values(fit(centre)))


@needs_fork
def test_workers_do_not_repeat_each_others_noise(pool):
    rng = np.random.default_rng(0)

    def noisy(x):
        time.sleep(0.001)  # so that both workers take part
        noise = rng.normal()
        return noise - opaque(x) @ x / 2, {"noise": noise, "worker": os.getpid()}

    posterior = finish(noisy, WALK, executor=pool, **{**SHORT, "draws": 40}).posterior
    noise, worker = posterior["noise"].values, posterior["worker"].values
    first, second = (set(noise[worker == pid]) for pid in set(worker.flat) - {os.getpid()})
    assert not first & second
