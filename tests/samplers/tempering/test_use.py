"""What the tempering methods refuse and warn of, and how their runs repeat and go on."""

import attrs
import numpy as np
import pytest

import probkit as pk
from tests.engines import values
from tests.samplers.tempering import models

WALK = pk.MetropolisHastings(pk.RandomWalk(1.0))
PARENTS = [pk.SMC, pk.ParallelTempering, lambda kernel: pk.Gibbs({"x": kernel})]


@pytest.mark.parametrize("parent", PARENTS)
@pytest.mark.parametrize(
    ("child", "reason"),
    [
        (pk.ParallelTempering(), "hot replicas would be lost"),
        (pk.SMC(), "no step that moves one given point"),
        (pk.Ensemble(), "no step that moves one given point"),
        ("importance", "no step that moves one given point"),
        (pk.RandomWalk(1.0), "takes a kernel"),
        (pk.NUTS, "Call the class"),
    ],
)
def test_wrong_nestings_are_refused_when_built(parent, child, reason):
    with pytest.raises(pk.ArgumentTypeError, match=reason):
        parent(child)


def test_bad_settings():
    with pytest.raises(pk.ArgumentError, match="between 0 and 1"):
        pk.SMC(ess=500)
    with pytest.raises(pk.ArgumentError, match="temperatures must be at least 2"):
        pk.ParallelTempering(temperatures=1)


@pytest.mark.parametrize(
    "target", [lambda x: -x * x, pk.Model(x=pk.Flat(), y=lambda x: pk.Normal(x, 1)).observe(y=0)]
)
def test_smc_needs_a_proper_prior(target):
    with pytest.raises(pk.ArgumentTypeError, match="draws of a prior"):
        pk.SMC().sample(target)


@pytest.mark.parametrize("method", [pk.SMC, pk.ParallelTempering])
def test_a_gradient_kernel_needs_a_gradient(method):
    with pytest.raises(pk.ArgumentError, match="needs the gradient"):
        method(pk.NUTS()).sample(models.BLACK_BOX)


def test_smc_refuses_a_likelihood_that_it_cannot_find():
    model = pk.Model(x=pk.Normal(0, 1), f=lambda x: pk.Factor(np.where(x > 9, 0.0, -np.inf)))
    with pytest.raises(pk.SamplingError, match="zero or NaN at all of"):
        pk.SMC().sample(model, seed=1)


def test_smc_warns_of_a_kernel_that_does_not_move():
    sampler = pk.SMC(pk.MetropolisHastings(pk.RandomWalk(1e-6)))
    problems = pk.Run(models.ONE_DATUM, sampler, seed=1).advance().problems
    assert any("hardly moves" in problem for problem in problems)


def test_one_particle_does_not_claim_to_be_exact():
    problems = pk.Run(models.ONE_DATUM, pk.SMC(WALK), draws=1, chains=1, seed=1).advance().problems
    assert any("standard error" in problem for problem in problems)


def test_a_ladder_that_no_replica_climbs_is_warned_of():
    sampler = pk.ParallelTempering(WALK, temperatures=2)
    problems = pk.Run(models.regression(6, 50)[0], sampler, seed=1).advance().problems
    assert any("from the hottest temperature to the coldest" in problem for problem in problems)


@pytest.mark.parametrize("method", [pk.SMC, pk.ParallelTempering])
def test_a_seed_gives_the_same_draws_on_any_threads(method):
    sampler = method(WALK)
    a, b = (pk.Run(models.ONE_DATUM, sampler, seed=3, threads=n).advance() for n in (1, 2))
    np.testing.assert_array_equal(values(a.result()), values(b.result()))


def test_a_tuned_ladder_rejects_evenly_and_can_be_used_again():
    model = pk.Model(x=pk.Normal(0, 1e4), y=lambda x: pk.Normal(x, 1)).observe(y=0.0)
    first = pk.Run(model, pk.ParallelTempering("slice"), seed=1).advance()
    betas = first.tuned.betas
    assert betas[0] == 1
    assert betas[-1] == 0
    # For a normal, equal rejection means equal ratios of the tempered precisions.
    ratios = -np.diff(np.log(betas + 1e-8))
    assert ratios.max() < 2 * ratios.min()
    second = pk.Run(model, first.tuned, warmup=0, init=first.position, seed=2).advance(10)
    np.testing.assert_array_equal(second.tuned.betas, betas)


def test_parallel_tempering_resumes_from_a_checkpoint(tmp_path):
    def draws(count, **options):
        run = pk.Run(
            models.ONE_DATUM, pk.ParallelTempering(), warmup=40, seed=1, draws=count, **options
        )
        return values(run.advance().result())

    draws(30, checkpoint=tmp_path / "run")
    np.testing.assert_array_equal(draws(60, checkpoint=tmp_path / "run"), draws(60))


def test_a_cancel_ends_the_tuning_of_a_ladder_which_then_goes_on():
    runs, calls = [], []

    @attrs.frozen
    class Cancelling(pk.Kernel):
        scale: float = 1.0

        def step(self, target, state, rng):
            new = self.init(target, state.x + self.scale * rng.standard_normal(state.x.shape))
            return pk.metropolis_accept(state, new, 0.0, rng)

        def adapt(self, target, window):
            for run in runs:
                calls.append(window.done)
                run.cancel()
            return Cancelling(2.4 * window.x.std())

    def start():
        sampler = pk.ParallelTempering(Cancelling(), temperatures=4)
        return pk.Run(models.ONE_DATUM, sampler, warmup=10, draws=5, seed=1)

    whole = start().advance()
    runs.append(run := start())
    for turn in range(1, 7):
        assert run.advance().status == "cancelled"
        assert len(calls) == turn
    np.testing.assert_array_equal(values(run.advance().result()), values(whole.result()))
