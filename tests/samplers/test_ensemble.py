"""Each move of the ensemble is exact, and a run of walkers behaves as any other run does."""

import attrs
import numpy as np
import pytest

import probkit as pk
from tests.engines import assert_mean, assert_moments, opaque, values
from tests.run.helpers import assert_same_draws, bowl, finish


def normal(x):
    return -x @ x / 2


@pytest.mark.parametrize("moves", ["stretch", "differential_evolution", None])
def test_each_move_has_the_right_radius(moves):
    idata = pk.Ensemble(moves).sample(normal, init=np.zeros(5), chains=11, draws=50_000, seed=1)
    assert idata.posterior.attrs["engine"] == "compiled"
    assert_mean(np.sum(values(idata) ** 2, axis=-1).mean(axis=0)[None], 5)


def test_constrained_variables(each_engine):
    draws = min(each_engine.draws, 2000)
    idata = each_engine.sample(pk.Gamma(3, rate=1), "ensemble", chains=6, warmup=50, draws=draws)
    assert_moments(values(idata), 3, np.sqrt(3))
    np.testing.assert_allclose(
        idata.sample_stats["lp"], pk.Gamma(3, rate=1).log_prob(values(idata))
    )


@pytest.mark.parametrize("direction", [[1.0, 2.0, 0.3], [0.0, 0.0, 0.0]])
def test_walkers_on_a_line_are_refused(direction):
    line = 1 + np.linspace(0, 1, 8)[:, None] * direction
    with pytest.raises(pk.ArgumentError, match="subspace"):
        pk.Ensemble().sample(normal, init=pk.PerChain(line))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pk.Ensemble().sample(normal, init=np.zeros(5), chains=9), "at least 10 walkers"),
        (lambda: pk.Ensemble().sample(pk.Poisson(3.0)), "discrete"),
        (lambda: pk.Ensemble("walk"), "stretch"),
        (lambda: pk.Ensemble([("stretch", -1)]), "weights"),
        (lambda: pk.StretchMove(1), "above 1"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(pk.ArgumentError, match=message):
        call()


def test_a_black_box_gets_half_of_the_walkers_in_each_call():
    sizes = []

    def many(x):
        sizes.append(len(x))
        return -np.sum(x**2, axis=1) / 2

    finish(pk.Density(many, vectorized=True), "ensemble", init=[0, 0], warmup=0, draws=20)
    assert sizes.count(16) == 40


@pytest.mark.parametrize("target", [bowl, lambda x: bowl(opaque(x))])
def test_extending_and_resuming_give_the_same_draws(target, tmp_path):
    options = {"init": [0, 0], "warmup": 7, "thin": 3, "chains": 8, "seed": 1}
    whole = finish(target, "ensemble", draws=50, **options)
    assert_same_draws(pk.Run(target, "ensemble", **options).advance(13).advance(37).result(), whole)
    for draws in (20, 50):
        resumed = finish(target, "ensemble", draws=draws, checkpoint=tmp_path / "run", **options)
    np.testing.assert_array_equal(values(resumed), values(whole))


def test_a_users_population_is_stored_walker_by_walker():
    @attrs.frozen
    class March(pk.Population):
        def step(self, target, state, rng):
            return pk.State(state.x + 1, target.log_prob(state.x + 1)), {}

    init = pk.PerChain([0.0, 100.0])
    idata = finish(lambda x: -x * x, March(), init=init, warmup=7, thin=3, draws=4)
    np.testing.assert_array_equal(values(idata), [[10, 13, 16, 19], [110, 113, 116, 119]])
