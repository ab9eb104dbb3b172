"""Saving and resuming, with real kills and failing writes."""

import multiprocessing
import shutil
import threading
import time
import tracemalloc
from pathlib import Path

import attrs
import numpy as np
import pytest
import xarray as xr

import probkit as pk
from probkit.run import checkpoint, pacing, results
from probkit.run.checkpoint import CheckpointError
from tests.run.helpers import (
    WALK,
    AddOne,
    assert_same_draws,
    bowl,
    finish,
    forked,
    in_child,
    needs_fork,
    values,
)

NORMAL = pk.Normal(0, 1)
START = {"init": [0, 0]}
CASES = {
    "walk": (bowl, pk.MetropolisHastings(), {**START, "thin": 3}),
    "nuts": (bowl, pk.NUTS(), START),
    "python": (NORMAL, WALK, {"compile": False, "chains": 2, "warmup": 5}),
    "iid": (NORMAL, pk.IID(), {}),
    "importance": (NORMAL, pk.Importance(pk.Normal(0, 2)), {}),
    "rejection": (NORMAL, pk.Rejection(pk.Normal(0, 2), c=2), {}),
}


def stored(path):
    return xr.open_datatree(path, engine="zarr")


@pytest.mark.parametrize("name", CASES)
def test_a_resumed_run_equals_an_unbroken_one(name, tmp_path):
    target, sampler, options = CASES[name]
    options = {**options, "draws": 150}
    pk.Run(target, sampler, checkpoint=tmp_path, **options).advance(73)
    resumed = finish(target, sampler, checkpoint=tmp_path, **options)
    whole = finish(target, sampler, seed=int(resumed.posterior.attrs["seed"]), **options)
    assert_same_draws(resumed, whole)
    assert resumed.posterior.attrs == whole.posterior.attrs
    group = "weighted" if name == "importance" else "posterior"
    assert stored(tmp_path)[group]["x"].equals(whole[group]["x"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gibbs", "hmc", "slice", "ensemble", "parallel_tempering", "smc"])
def test_the_catalogue_resumes_after_timeouts(name, tmp_path):
    model = pk.Model(a=pk.Normal(0, 1), b=lambda a: pk.Normal(a, 1), y=lambda b: pk.Normal(b, 1))
    arguments, options, timeout = (model.observe(y=1.0), name), {"seed": 1, "draws": 3000}, 0.01
    while (
        pk.Run(*arguments, checkpoint=tmp_path, timeout=timeout, **options).advance().progress < 1
    ):
        timeout *= 1.2
    resumed = finish(*arguments, checkpoint=tmp_path, **options)
    assert_same_draws(resumed, finish(*arguments, **options))


@pytest.mark.parametrize("call", [40, 133, 300])
def test_warm_up_resumes_with_any_object_in_the_kernel(call, tmp_path):
    class Memory:
        def __init__(self, *means):
            self.means = means

    @attrs.frozen(eq=False)
    class Remembering(pk.Kernel):
        scale: float = 1.0
        memory: Memory = attrs.field(factory=Memory)

        def step(self, target, state, rng):
            new = self.init(target, state.x + self.scale * rng.standard_normal(1))
            return pk.metropolis_accept(state, new, 0.0, rng)

        def adapt(self, target, window):
            memory = Memory(*self.memory.means, window.stats["acceptance_rate"].mean())
            return Remembering(float(3 * np.mean(memory.means)), memory)

    calls = []

    def density(x):
        calls.append(None)
        if len(calls) == call:
            raise KeyboardInterrupt
        return -x * x / 2

    options = {"init": 0.0, "chains": 2, "warmup": 200, "draws": 20, "seed": 1}
    with pytest.raises(KeyboardInterrupt):
        finish(density, Remembering(), checkpoint=tmp_path, **options)
    run = pk.Run(density, Remembering(), checkpoint=tmp_path, **options)
    assert 0 < run.progress < 200 / 220
    assert_same_draws(run.advance().result(), finish(density, Remembering(), **options))


def test_a_fixed_design_resumes_by_chain(tmp_path):
    calls = []

    class Stratified(pk.Sampler):
        extendable = False

        def draw(self, target, n, rng):
            calls.append(None)
            if len(calls) == 3:
                raise KeyboardInterrupt
            return pk.Draws(pk.vmap(target.quantile)((np.arange(n) + rng.random(n)) / n))

    with pytest.raises(KeyboardInterrupt):
        finish(NORMAL, Stratified(), checkpoint=tmp_path, seed=1)
    with pytest.raises(pk.ArgumentError, match="another target"):
        finish(pk.Normal(1, 1), Stratified(), checkpoint=tmp_path, seed=1)
    resumed = finish(NORMAL, Stratified(), checkpoint=tmp_path, seed=1)
    assert len(calls) == 5
    assert_same_draws(resumed, finish(NORMAL, Stratified(), seed=1))


def test_a_converged_run_stays_converged(tmp_path):
    options = {"until": pk.Converged(ess=1000), "draws": 10**9, "seed": 1}
    for _ in range(2):
        idata = finish(NORMAL, WALK, checkpoint=tmp_path, **options)
        assert idata.posterior.attrs["status"] == "converged"
        assert_same_draws(idata, finish(NORMAL, WALK, **options))


@needs_fork
@pytest.mark.parametrize("kills", [8, pytest.param(50, marks=pytest.mark.slow)])
def test_kills_at_random_moments_lose_nothing_that_was_saved(kills, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "INTERVALS", (0, 0))  # so that most kills strike a save
    monkeypatch.setattr("probkit.run.chains._CHUNK_SECONDS", 0.0002)
    arguments = bowl, pk.MetropolisHastings()
    options = {**START, "warmup": 100 * kills, "thin": 20, "draws": 2000 * kills, "seed": 1}
    whole = pk.Run(*arguments, **options)
    pk.Run(*arguments, checkpoint=tmp_path / "imports", **{**options, "warmup": 0}).advance(1)
    path, done, rng = tmp_path / "run", [0.0], np.random.default_rng(1)

    def work(pipe):
        run = pk.Run(*arguments, checkpoint=path, **options)
        pipe.send(run.progress)
        run.advance()
        time.sleep(600)

    saved = np.empty((16, 0, 2))
    for _ in range(kills):
        receiver, sender = multiprocessing.Pipe(duplex=False)
        child = forked(work, sender)
        sender.close()
        done.append(receiver.recv())
        time.sleep(rng.uniform(0, 0.2))
        child.kill()
        child.join()
        now = values(tree) if "posterior" in (tree := stored(path)) else saved[:, :0]
        assert np.array_equal(now[:, : saved.shape[1]], saved)
        saved = now
    assert done == sorted(done)
    assert done[-1] > 0
    monkeypatch.undo()
    run = pk.Run(*arguments, checkpoint=path, **options).advance(10)
    assert_same_draws(run.result(), whole.advance(run.draws).result())
    assert np.array_equal(values(run.result())[:, : saved.shape[1]], saved)


def test_draws_of_an_unfinished_save_never_show(tmp_path, monkeypatch):
    run = pk.Run(NORMAL, WALK, checkpoint=tmp_path, seed=1).advance(10)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("probkit.run.chains.Chains.snapshot", lambda self: 1 / 0)
        run.advance(500)
    resumed = pk.Run(NORMAL, WALK, checkpoint=tmp_path)
    assert values(stored(tmp_path)).shape == values(resumed.result()).shape == (16, 10)
    assert_same_draws(resumed.advance(20).result(), finish(NORMAL, WALK, draws=30, seed=1))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("original")
    return path, finish(bowl, WALK, checkpoint=path, seed=1, draws=50, **START)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"target": lambda x: bowl(x * 1.0001)}, "another target, or other data"),
        ({"target": pk.Density(bowl, pk.Interval(-50, 50, 2))}, "support was Real"),
        ({"sampler": pk.MetropolisHastings(pk.RandomWalk(1))}, "scale was 1.5, but is now 1\\."),
        ({"sampler": "nuts"}, "sampler was MetropolisHastings, but is now NUTS"),
        ({"seed": 2}, "seed was '1', but is now '2'"),
        ({"init": [0, 1]}, "init was"),
        ({"chains": 3}, "chains was"),
        ({"warmup": 3}, "warmup was"),
        ({"thin": 2}, "thin was"),
    ],
)
def test_another_run_is_refused(original, change, message):
    path, idata = original
    with pytest.raises(pk.ArgumentError, match=message):
        pk.sample(**{"target": bowl, "sampler": WALK, "checkpoint": path, **START, **change})
    assert stored(path).posterior["x"].equals(idata.posterior["x"])


def test_other_conditionals_are_refused(tmp_path):
    def target(r):
        return pk.Conditionals(a=lambda b: pk.Normal(r * b, 1), b=lambda a: pk.Normal(r * a, 1))

    options = {"init": {"a": 0, "b": 0}, "checkpoint": tmp_path}
    finish(target(0.5), "gibbs", draws=10, **options)
    with pytest.raises(pk.ArgumentError, match="conditional of a"):
        finish(target(0.6), "gibbs", **options)
    assert pk.Run(target(0.5), "gibbs", **options).draws == 10


def test_a_noisy_density_resumes(tmp_path):
    rng = np.random.default_rng(1)
    options = {"init": 0.0, "chains": 2, "warmup": 0, "checkpoint": tmp_path}
    for total in (10, 20):
        assert pk.Run(lambda x: rng.normal() - x * x, WALK, **options).advance(10).draws == total


def test_two_runs_cannot_share_a_checkpoint(tmp_path):
    inside, done = threading.Event(), threading.Event()

    def wait(chunk):
        inside.set()
        done.wait(60)

    first = pk.Run(NORMAL, WALK, checkpoint=tmp_path, callback=wait)
    second = pk.Run(NORMAL, WALK, checkpoint=tmp_path)
    worker = threading.Thread(target=first.advance)
    worker.start()
    try:
        inside.wait(60)
        with pytest.raises(CheckpointError, match="in use by another run"):
            pk.sample(NORMAL, WALK, checkpoint=tmp_path)
    finally:
        done.set()
        worker.join()
    with pytest.raises(CheckpointError, match="Another run has written"):
        second.advance()
    assert values(stored(tmp_path)).shape == (16, 1000)


@needs_fork
def test_a_write_that_fails_leaves_the_checkpoint_whole(tmp_path):
    options = {"checkpoint": tmp_path, "seed": 1}
    pk.Run(NORMAL, WALK, **options).advance(100)

    def on_a_full_disk():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
        try:
            pk.sample(NORMAL, WALK, **options)
        except CheckpointError as error:
            return str(error), values(error.run.result())

    message, rescued = in_child(on_a_full_disk)
    whole = finish(NORMAL, WALK, seed=1)
    assert "Cannot write the checkpoint" in message
    assert rescued.shape[1] > 100
    assert np.array_equal(rescued, values(whole)[:, : rescued.shape[1]])
    assert values(stored(tmp_path)).shape == (16, 100)
    assert_same_draws(finish(NORMAL, WALK, **options), whole)


def test_a_run_beyond_the_disk_is_refused_at_once(tmp_path):
    with pytest.raises(CheckpointError, match=r"would need 4 PB .* the disk has"):
        pk.sample(NORMAL, WALK, draws=10**13, checkpoint=tmp_path)


def test_other_files_are_never_overwritten(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    for path in (tmp_path, tmp_path / "thesis.tex"):
        with pytest.raises(pk.ArgumentError, match="is no checkpoint"):
            pk.sample(NORMAL, checkpoint=path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


@pytest.mark.parametrize("file", ["posterior/x/0.0.0", ".resume/state.npz"])
@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"PK")])
def test_damage_is_noticed(original, file, harm, tmp_path):
    path = shutil.copytree(original[0], tmp_path / "copy")
    harm(path / file)
    with pytest.raises(CheckpointError, match="damaged"):
        pk.sample(bowl, WALK, checkpoint=path, **START)


def test_a_newer_format_is_refused(original, monkeypatch):
    monkeypatch.setattr(checkpoint, "FORMAT", 0)
    with pytest.raises(CheckpointError, match="has format 1"):
        pk.sample(bowl, WALK, checkpoint=original[0], **START)


def test_a_run_may_outgrow_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(pacing, "BUFFER", 2**22)
    monkeypatch.setattr(results, "LOADED", 2**22)
    target, options = pk.Normal(0, 1, shape=4), {"draws": 70_000, "seed": 1}  # 55 MB
    whole = finish(target, WALK, **options)
    tracemalloc.start()
    try:
        idata = pk.sample(target, WALK, checkpoint=tmp_path, **options)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 25e6
    assert_same_draws(idata, whole)


def test_labels_and_data_are_stored(tmp_path):
    model = pk.Model(z=pk.Normal(0, 1, shape=2), y=lambda z: pk.Normal(z, 1))
    target = model.label({"site": ["north", "süd"]}, z="site").observe(y=[1.0, 2.0])
    finish(target, WALK, draws=5, checkpoint=tmp_path)
    assert stored(tmp_path).posterior["site"].values.tolist() == ["north", "süd"]
    assert stored(tmp_path).observed_data["y"].values.tolist() == [1, 2]


def test_a_checkpoint_of_format_1_still_resumes(tmp_path):
    """The fixture is this run after 4 draws. It must never be made again."""
    path = shutil.copytree(Path(__file__).with_name("checkpoint_format_1"), tmp_path / "run")
    assert values(stored(path)).tolist() == [[10, 13, 16, 19]] * 2
    options = {"init": 0, "chains": 2, "warmup": 7, "thin": 3, "draws": 6}
    idata = finish(lambda x: -x, AddOne(), checkpoint=path, **options)
    assert values(idata).tolist() == [[10, 13, 16, 19, 22, 25]] * 2
    assert idata.posterior.attrs["seed"] == "1"


BUILT_IN = {
    "hmc": (pk.HMC(), {"init": [0, 0], "warmup": 12}),
    "metropolis_hastings": (pk.MetropolisHastings(), {"init": [0, 0], "warmup": 12}),
    "importance": (pk.Importance(pk.Normal(0, 4, shape=2)), {}),
}


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_samplers_checkpoints_of_format_1_still_resume(name, tmp_path):
    """The fixtures are these runs after 4 draws. They must never be made again."""
    shutil.unpack_archive(Path(__file__).with_name("built_in_checkpoints_format_1.zip"), tmp_path)
    (sampler, options), path = BUILT_IN[name], tmp_path / name
    group = "weighted" if name == "importance" else "posterior"
    before = stored(path)[group]["x"].values
    after = finish(bowl, sampler, checkpoint=path, chains=2, draws=9, **options)[group]["x"].values
    assert (before.shape, after.shape) == ((2, 4, 2), (2, 9, 2))
    np.testing.assert_array_equal(after[:, :4], before)
    assert np.isfinite(after).all()


def test_a_run_resumes_by_its_stored_schedule(tmp_path, monkeypatch):
    options = {**START, "seed": 1, "draws": 20}
    whole = finish(bowl, "metropolis_hastings", **options)
    pk.Run(bowl, "metropolis_hastings", checkpoint=tmp_path, **options).advance(5)
    monkeypatch.setattr(pk.Kernel, "schedule", lambda self, total: iter([7] * total))
    assert_same_draws(finish(bowl, "metropolis_hastings", checkpoint=tmp_path, **options), whole)
