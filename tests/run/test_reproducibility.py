"""One seed gives one run, and each step is counted once."""

import numpy as np
import pytest

import probkit as pk
from tests.run.helpers import WALK, AddOne, assert_same_draws, bowl, finish, values


@pytest.mark.parametrize("compile", [True, False])
def test_draws_are_the_last_of_every_few_steps_after_warm_up(compile):
    options = {"init": 0, "warmup": 7, "thin": 3, "draws": 4, "chains": 2, "compile": compile}
    assert values(finish(lambda x: 0 * x, AddOne(), **options)).tolist() == [[10, 13, 16, 19]] * 2
    run = pk.Run(lambda x: 0 * x, AddOne(), **options)
    assert values(run.advance(1).advance(3).result())[0].tolist() == [10, 13, 16, 19]


@pytest.mark.parametrize("sampler", [pk.MetropolisHastings(), pk.NUTS()], ids=repr)
def test_reuse_threads_and_pauses_change_nothing(sampler):
    options = {"init": [0, 0], "seed": 1, "draws": 200}
    first = finish(bowl, sampler, threads=1, **options)
    run = pk.Run(bowl, sampler, threads=2, **options).advance(1)
    tuned = run.tuned
    assert_same_draws(run.advance(76).advance().result(), first)
    assert run.tuned is tuned is not sampler


def test_a_sampler_nested_in_gibbs_can_be_reused():
    target = pk.Density(lambda a, b: -(a**2 + (b - a) ** 2) / 2, {"a": pk.Real(), "b": pk.Real()})
    inner = pk.MetropolisHastings()
    sampler = pk.Gibbs({"a": inner, "b": inner})
    runs = [finish(target, sampler, seed=1, draws=50, warmup=100, threads=n) for n in (1, 2)]
    assert_same_draws(*runs)


def test_a_kernel_that_changes_itself_leaves_the_users_object_alone():
    class Growing(pk.Kernel):
        stride = 1.0

        def step(self, target, state, rng):
            return self.init(target, state.x + self.stride), {}

        def adapt(self, target, window):
            self.stride = 2.0
            return self

    kernel = Growing()
    x = values(finish(lambda x: 0 * x, kernel, init=0, warmup=10, draws=3))
    np.testing.assert_allclose(np.diff(x), 2)
    assert kernel.stride == 1


@pytest.mark.parametrize("sampler", [pk.IID(), WALK], ids=["iid", "walk"])
def test_no_draw_is_shared_between_chains_or_seeds(sampler):
    runs = [finish(pk.Normal(0, 1), sampler, chains=4, seed=seed) for seed in (0, 1)]
    distinct = [np.unique(chain) for run in runs for chain in values(run)]
    assert len(np.unique(np.concatenate(distinct))) == sum(map(len, distinct)) > 3000


def test_independent_draws_do_not_depend_on_pauses_or_threads():
    whole = finish(pk.Normal(0, 1), draws=300_000, seed=1, threads=2)
    run = pk.Run(pk.Normal(0, 1), draws=300_000, seed=1, threads=1)
    assert_same_draws(run.advance(7).advance(1).advance(123_456).advance().result(), whole)
