"""Advancing, reading and stopping a run."""

import gc
import threading
import tracemalloc
import weakref

import arviz as az
import numpy as np
import pytest

import probkit as pk
from probkit.engine.codegen import entry
from probkit.run import memory
from tests.run.helpers import WALK, AddOne, assert_same_draws, bowl, finish, values

NORMAL = pk.Normal(0, 1)
#: More steps than any test could wait for.
ENDLESS = 10**13


def test_a_run_reports_where_it_is():
    run = pk.Run(NORMAL, WALK, draws=300, seed=1)
    assert (run.draws, run.progress, values(run.result()).shape) == (0, 0, (16, 0))
    early = run.advance(100).result()
    kept = values(early).copy()
    assert run.advance().advance().draws == 300
    assert (run.status, run.progress) == ("complete", 1)
    assert np.array_equal(values(early), kept)
    assert values(run.advance(5).result()).shape == (16, 305)


@pytest.mark.parametrize("sampler", [WALK, pk.IID()], ids=["walk", "iid"])
def test_chunks_join_up_to_the_whole_run(sampler):
    chunks = list(pk.Run(NORMAL, sampler, seed=1).advance(30))
    whole = values(finish(NORMAL, sampler, seed=1))
    assert np.array_equal(np.concatenate([values(c) for c in chunks], axis=1), whole)
    assert np.concatenate([c.posterior["draw"] for c in chunks]).tolist() == list(range(1000))
    assert [c.posterior.attrs["status"] for c in chunks[-2:]] == ["running", "complete"]


def test_iteration_goes_on_where_it_was_left():
    run = pk.Run(NORMAL, WALK, seed=1)
    first = weakref.ref(values(next(iter(run))).base)
    assert next(iter(run)).posterior["draw"][0] == 100
    gc.collect()
    assert first() is None


def test_iteration_holds_bounded_memory():
    run = pk.Run(NORMAL, WALK, draws=1_000_000, seed=1)  # 400 MB in all
    tracemalloc.start()
    try:
        count = sum(chunk.posterior.sizes["draw"] for chunk in run)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 1_000_000
    assert peak < 130e6
    assert run.problems == []


def test_draws_that_were_let_go_are_still_judged():
    slow = pk.MetropolisHastings(pk.RandomWalk(0.01))
    run = pk.Run(NORMAL, slow, seed=1)
    assert len(list(run)) > 1
    assert "not converged" in run.problems[0]
    chunks = list(pk.Run(NORMAL, WALK, draws=10**6, until=pk.Converged(ess=5000), seed=1))
    assert chunks[-1].posterior.attrs["status"] == "converged"
    assert az.ess(np.concatenate([values(chunk) for chunk in chunks], axis=1)) >= 5000


def test_a_fixed_design_cannot_be_extended():
    run = pk.Run(NORMAL, pk.LatinHypercube(), draws=10).advance()
    with pytest.raises(pk.ArgumentError, match="cannot be extended"):
        run.advance(10)
    assert values(run.result()).shape == (4, 10)


@pytest.mark.parametrize("sampler", [WALK, pk.MetropolisHastings()], ids=["fixed", "tuning"])
def test_a_timeout_in_warm_up_returns_no_draws(sampler):
    idata = pk.sample(NORMAL, sampler, warmup=ENDLESS, timeout=0.1)
    assert idata.posterior.attrs["status"] == "timeout"
    assert values(idata).shape == (16, 0)


def test_a_run_goes_on_unharmed_after_timeouts():
    options = {"init": 0, "warmup": 10, "thin": 5000, "draws": 500}
    run, stops = pk.Run(lambda x: 0 * x, AddOne(), timeout=0.001, **options), 0
    while run.advance().status == "timeout":
        stops += 1
    assert stops
    assert np.all(values(run.result()) == 10 + 5000 * np.arange(1, 501))


def test_another_thread_reads_and_cancels():
    run = pk.Run(lambda x: 0 * x, AddOne(), init=0, warmup=0, thin=10**6, draws=10**6, chains=2)
    worker = threading.Thread(target=run.advance, daemon=True)
    worker.start()
    while not (seen := values(run.result())).size:
        pass
    with pytest.raises(pk.ProbkitError, match="being advanced"):
        run.advance()
    run.cancel()
    worker.join(60)
    assert run.status == "cancelled"
    for x in (seen, values(run.result())):
        assert np.all(x == 10**6 * np.arange(1, x.shape[1] + 1))


def test_an_early_cancel_stops_the_next_advance_only():
    run = pk.Run(NORMAL, pk.Importance(pk.Normal(0, 2)), seed=1).advance(100)
    run.cancel()
    assert values(run.result()).shape == (4, 100)
    assert (run.advance().status, run.draws) == ("cancelled", 100)
    assert (run.advance().status, run.draws) == ("complete", 1000)


@pytest.mark.parametrize("sampler", [WALK, pk.IID()], ids=["walk", "iid"])
def test_a_callback_sees_every_draw_once(sampler):
    chunks = []
    idata = finish(NORMAL, sampler, seed=1, callback=lambda c: chunks.append(values(c)) or 7)
    assert len(chunks) > 1
    assert np.array_equal(np.concatenate(chunks, axis=1), values(idata))
    assert_same_draws(idata, finish(NORMAL, sampler, seed=1))


def test_a_callback_may_read_and_stop_the_run():
    run = pk.Run(NORMAL, WALK, draws=ENDLESS, callback=lambda _: values(run.result()).size > 5000)
    assert run.advance().status == "cancelled"
    assert 5000 < run.draws * 16 < 10_000


def test_until_waits_for_the_slowest_element():
    target = pk.Normal(0, np.append(np.ones(3), 4))
    until = pk.Converged(ess=500)
    idata = pk.sample(target, pk.MetropolisHastings(pk.RandomWalk(1)), until=until, draws=ENDLESS)
    assert idata.posterior.attrs["status"] == "converged"
    assert az.ess(idata)["x"].min() >= 500
    with pytest.warns(pk.SamplingWarning, match="was not met in 1000 draws"):
        pk.sample(NORMAL, WALK, until=pk.Converged(ess=10**6), seed=1)


@pytest.mark.parametrize("sampler", ["metropolis_hastings", "nuts"])
def test_a_tuned_sampler_starts_the_next_run(sampler):
    def narrow(x):
        return bowl(1000 * x)

    first = pk.Run(narrow, sampler, init=[0, 0], seed=1).advance()
    second = finish(narrow, first.tuned, init=first.position, warmup=0, seed=2)
    rates = [float(r.sample_stats["acceptance_rate"].mean()) for r in (first.result(), second)]
    assert rates[1] == pytest.approx(rates[0], abs=0.03)
    assert az.ess(second)["x"].min() > 1000


def test_a_density_that_differs_when_traced_gets_a_sampler_without_gradients():
    def two_faced(x):
        return -((x - (3 if type(x).__module__ == "numpy" else 0)) ** 2) / 2

    idata = finish(two_faced, init=1.0, chains=4, seed=1)
    assert abs(values(idata).mean() - 3) < 5 * float(az.mcse(idata)["x"])
    with pytest.raises(pk.ArgumentError, match="NUTS needs the gradient"):
        finish(two_faced, "nuts", init=1.0)


def test_refitting_on_new_data_compiles_nothing():
    model = pk.Model(
        slope=pk.Normal(0, 10),
        sigma=pk.HalfNormal(1),
        y=lambda slope, sigma, x: pk.Normal(slope * x, sigma),
    )
    compiled = []
    for slope in (1, -2, 3):
        rng = np.random.default_rng(abs(slope))
        x = rng.normal(size=50)
        idata = finish(model.observe(x=x, y=rng.normal(slope * x, 0.1)), draws=100, seed=1)
        assert values(idata, "slope").mean() == pytest.approx(slope, abs=0.1)
        compiled.append(entry.build.cache_info().misses)
    assert len(set(compiled)) == 1


@pytest.mark.parametrize(
    ("sampler", "options"),
    [
        (WALK, {"draws": ENDLESS, "warmup": ENDLESS}),
        (WALK, {"chains": ENDLESS}),
        (pk.IID(), {"draws": ENDLESS}),
        (pk.LatinHypercube(), {"draws": ENDLESS, "timeout": 1}),
    ],
)
def test_a_request_beyond_memory_is_refused_at_once(sampler, options):
    with pytest.raises(MemoryError, match=r"would need [\d.]+ [TP]B of memory.* Use fewer"):
        pk.sample(NORMAL, sampler, **options)


def test_a_capped_run_keeps_its_draws_when_memory_runs_out(monkeypatch):
    monkeypatch.setattr(memory, "SMALL", 0)
    monkeypatch.setattr(memory, "available", lambda: 2_000_000)
    with pytest.warns(pk.SamplingWarning, match="stopped at .* of memory"):
        idata = pk.sample(NORMAL, WALK, draws=ENDLESS, timeout=600, seed=1)
    assert 0 < values(idata).nbytes < 2_000_000


def test_the_bar_shows_only_when_wanted(capfd, monkeypatch):
    monkeypatch.setattr("probkit.run.progress._DELAY", 0)
    finish(NORMAL, WALK)
    assert capfd.readouterr() == ("", "")
    finish(NORMAL, WALK, progress=True)
    out, err = capfd.readouterr()
    assert not out
    assert "Warm-up" in err
    assert "2000/2000" in err


@pytest.mark.parametrize(("draws", "most"), [(1000, 1000), (1100, 1200), (2300, 2500)])
def test_a_black_box_is_not_evaluated_for_many_more_draws_than_are_kept(draws, most):
    def box(x):
        return -(np.frombuffer(x.tobytes()) ** 2).sum() / 2

    idata = pk.Importance(pk.Normal(0, 2)).sample(box, draws=draws, chains=1, seed=1)
    assert draws <= idata.posterior.attrs["evaluations"] <= most
