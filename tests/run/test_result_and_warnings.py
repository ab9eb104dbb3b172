"""What a run hands back, on either generation of ArviZ, and when it warns."""

import arviz as az
import numpy as np
import pandas as pd
import pytest

import probkit as pk
from tests.engines import values

WALK = pk.MetropolisHastings(pk.RandomWalk(2.4))
SAMPLERS = {
    "iid": pk.IID(),
    "latin_hypercube": pk.LatinHypercube(),
    "quasi_monte_carlo": pk.QuasiMonteCarlo(),
    "importance": pk.Importance(pk.Normal(0, 1.5, shape=2)),
    "rejection": pk.Rejection(pk.Normal(0, 1.5, shape=2), c=2.25),
    "metropolis_hastings": WALK,
    "gibbs": pk.Gibbs(),
}
PAIR = pk.MultivariateNormal([0, 0], np.eye(2))


@pytest.mark.parametrize("name", SAMPLERS)
def test_arviz_summarises_and_saves_the_result(name, tmp_path, capfd):
    idata = pk.sample(PAIR, SAMPLERS[name], seed=2**100)
    assert capfd.readouterr() == ("", "")
    chains = 16 if isinstance(SAMPLERS[name], pk.Kernel) else 4
    assert idata.posterior["x"].shape == (chains, 1000, 2)
    assert list(az.summary(idata, kind="stats").index) == ["x[0]", "x[1]"]
    idata.to_netcdf(tmp_path / "run.nc")
    saved = az.from_netcdf(tmp_path / "run.nc")
    np.testing.assert_array_equal(values(saved), values(idata))
    expected = {"sampler": name, "seed": str(2**100), "status": "complete", "engine": "compiled"}
    assert {key: saved.posterior.attrs[key] for key in expected} == expected


@pytest.mark.parametrize("name", SAMPLERS)
@pytest.mark.parametrize(("chains", "draws"), [(1, 1), (3, 5), (17, 2)])
def test_any_size_works(name, chains, draws):
    run = pk.Run(PAIR, SAMPLERS[name], chains=chains, draws=draws, seed=1).advance()
    x = values(run.result())
    assert x.shape == (chains, draws, 2)
    assert np.all(np.isfinite(x))
    assert all("heavy-tailed" in problem or "never" in problem for problem in run.problems)


def test_an_unseeded_run_can_be_repeated_from_its_attributes():
    first = WALK.sample(PAIR, draws=5, chains=2)
    again = WALK.sample(PAIR, draws=5, chains=2, seed=int(first.posterior.attrs["seed"]))
    np.testing.assert_array_equal(values(first), values(again))


@pytest.mark.parametrize(
    "hold", [list, tuple, np.array, pd.Series, lambda v: np.repeat(v, 2)[::2], np.float32]
)
def test_the_container_of_an_argument_does_not_matter(hold):
    def run(hold):
        sampler = pk.MetropolisHastings(pk.RandomWalk(hold([2, 3])))
        target = pk.Normal(hold([1, 2]), hold([1, 2]))
        return values(sampler.sample(target, init=hold([0, 1]), seed=1))

    np.testing.assert_array_equal(run(hold), run(lambda v: np.array(v, float)))


def test_each_chain_starts_exactly_at_its_own_point():
    sampler, starts = pk.MetropolisHastings(pk.RandomWalk(1e-9)), [-1.0, 0.0, 2.0]
    idata = sampler.sample(pk.Normal(0, 1), init=pk.PerChain(starts), warmup=0, draws=1)
    np.testing.assert_allclose(values(idata)[:, 0], starts, atol=1e-7)


@pytest.mark.parametrize(
    ("target", "sampler", "options"),
    [
        (pk.Weibull(5, 0.5), pk.MetropolisHastings(pk.RandomWalk(0.2)), {"init": 0, "warmup": 50}),
        (pk.Normal(0, 1), WALK, {"chains": 1, "draws": 5000}),
        (pk.Normal(1e9, 1), WALK, {"chains": 4, "draws": 2500}),
        (pk.MultivariateNormal(np.zeros(20), np.eye(20)), pk.Gibbs(), {"warmup": 5}),
        (pk.Bernoulli(0.02), pk.MetropolisHastings(pk.RandomWalk(1)), {}),
        (pk.Normal(1, 1), pk.Importance(pk.Normal(0, 2)), {}),
        (pk.Normal(0, 1), pk.Importance(pk.Normal(0.01, 1)), {}),
        (pk.Weibull(5, 0.5), pk.Importance(pk.Uniform(0, 1)), {}),
    ],
)
def test_good_runs_raise_no_alarm(target, sampler, options):
    for seed in range(8):
        assert pk.Run(target, sampler, seed=seed, **options).advance().problems == []


def two_modes(a, b):
    return -(a**2) / 2 + np.logaddexp(-((b - 20) ** 2) / 2, -((b + 20) ** 2) / 2)


@pytest.mark.parametrize(
    ("target", "options", "culprit"),
    [
        (two_modes, {"init": pk.PerChain({"a": [0] * 8, "b": [20] * 7 + [-20]})}, "b"),
        (pk.Normal(0, [1, 1000]), {"init": [0, 0]}, r"x\[1\]"),
        (pk.Normal(0, 1), {"init": 300, "warmup": 0}, "x"),
        (pk.Normal(0, 100), {"init": 0, "chains": 1}, "x"),
        (lambda x: 0 * x, {"init": 0}, "x"),
    ],
    ids=["modes", "slow", "transient", "one chain", "improper"],
)
def test_bad_runs_name_the_variable(target, options, culprit):
    with pytest.warns(pk.SamplingWarning, match=f"not converged: {culprit} has R-hat"):
        WALK.sample(target, seed=1, **options)
