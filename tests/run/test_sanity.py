"""Draws that cannot be right are warned of, and healthy ones are not."""

import attrs
import numpy as np
import pytest

import probkit as pk
from tests.run.helpers import finish, values


@attrs.frozen
class Slipping(pk.Kernel):
    """Draws a half-normal exactly, but now and then gives a wrong value."""

    wrong: float

    def step(self, target, state, rng):
        x = np.where(rng.random() < 0.1, self.wrong, abs(rng.standard_normal(1)))
        return self.init(target, x), {}


def problems(*args, **options):
    return pk.Run(*args, **{"seed": 1, **options}).advance().problems


@pytest.mark.parametrize(("wrong", "message"), [(np.nan, "are NaN"), (-1.0, "density is zero")])
def test_impossible_draws(wrong, message):
    (problem,) = problems(pk.HalfNormal(1), Slipping(wrong), warmup=0)
    assert message in problem


def test_mass_that_a_transform_cannot_reach():
    def found(a):
        model = pk.Model(w=pk.Beta(a, a), y=lambda w: pk.Bernoulli(w)).observe(y=[1, 1])
        return any("closer to a bound" in problem for problem in problems(model, "hmc"))

    assert found(0.01)
    assert not found(0.5)


@pytest.mark.parametrize("chains", [1, 2])
def test_few_healthy_chains_in_many_dimensions_are_rarely_warned_of(chains):
    options = {"init": np.zeros(50), "chains": chains}
    alarms = [problems(lambda x: -x @ x / 2, seed=seed, **options) for seed in range(10)]
    assert sum(map(bool, alarms)) <= 2


def test_two_chains_that_disagree_a_little_are_warned_of():
    class Stubborn(pk.Kernel):
        def step(self, target, state, rng):
            side = np.sign(state.x[0])
            return self.init(target, np.stack([side, 0.4 * side + rng.standard_normal()])), {}

    model = pk.Density(lambda side, x: -x * x / 2, {"side": pk.Real(), "x": pk.Real()})
    (problem,) = problems(model, Stubborn(), init=pk.PerChain([[1, 0], [-1, 0]]), keep="x")
    assert "x has R-hat" in problem


def test_a_derived_value_that_compiles_wrongly_is_recorded_by_python():
    def sly(m):
        return m * (0.0 if "Tracer" in repr(m.__class__) else 2.0)

    model = pk.Model(m=pk.Normal(0, 10), d=sly, y=lambda m: pk.Normal(m, 1)).observe(y=[5])
    idata = finish(model, seed=1, draws=50)
    np.testing.assert_allclose(values(idata, "d"), 2 * values(idata, "m"))
