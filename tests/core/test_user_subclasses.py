"""Users' own distributions, kernels and samplers get all that the built-in ones get."""

import dataclasses

import attrs
import numpy as np
import pytest
from scipy.special import expit

import probkit as pk
from tests.engines import assert_covariance, assert_mean, assert_moments, opaque, values

MEAN, COV = np.array([0.0, 1.0]), np.array([[1, -0.8], [-0.8, 1.5]])


@attrs.frozen
class Barker(pk.Kernel):
    scale: float = 0.5
    uses_gradient = True

    def step(self, target, state, rng):
        z = self.scale * rng.standard_normal(state.x.shape)
        z = np.where(rng.random(z.shape) < expit(z * state.grad), z, -z)
        new = self.init(target, state.x + z)
        log_hastings = np.sum(np.logaddexp(0, -z * state.grad) - np.logaddexp(0, z * new.grad))
        return pk.metropolis_accept(state, new, log_hastings, rng)

    def adapt(self, target, window):
        rate = window.stats["acceptance_rate"].mean()
        return attrs.evolve(self, scale=self.scale * np.exp(rate - 0.57))


class Antithetic(pk.Sampler):
    requires = ("quantile",)

    def draw(self, target, n, rng):
        u = rng.random(((n + 1) // 2, *target.shape))
        return pk.Draws(pk.vmap(target.quantile)(np.concatenate([u, 1 - u])[:n]))


def test_a_kernel_with_a_gradient_and_tuning():
    idata = Barker().sample(pk.MultivariateNormal(MEAN, COV), draws=5000, seed=1, compile=True)
    assert_covariance(values(idata), MEAN, COV)
    assert_mean(idata.sample_stats["acceptance_rate"], 0.57, known_to=0.03)
    assert idata.posterior.attrs["sampler"] == "Barker"


@pytest.mark.parametrize(("compile", "draws"), [(True, 5000), (False, 300)])
def test_a_kernel_works_through_a_constraint(compile, draws):
    target = pk.Gamma(3, rate=1)
    run = pk.Run(target, Barker(1.2), draws=draws, chains=4, warmup=20, seed=1, compile=compile)
    idata = run.advance().result()
    assert_mean(values(idata), 3)
    np.testing.assert_allclose(idata.sample_stats["lp"], target.log_prob(values(idata)))


def test_a_gradient_kernel_refuses_a_black_box():
    with pytest.raises(ValueError, match="Barker needs the gradient"):
        Barker().sample(lambda x: -(opaque(x) ** 2), init=0.0)


@pytest.mark.parametrize("target", [pk.Normal(2, 1), pk.MultivariateNormal(MEAN, COV)])
def test_a_sampler_that_is_no_markov_chain(target):
    x = values(Antithetic().sample(target, seed=1))
    np.testing.assert_allclose(x.mean(axis=1), [target.mean()] * 4, atol=1e-9)
    assert Antithetic().sample(target, draws=7).posterior.sizes["draw"] == 7


class PlainWalk(pk.Kernel):
    def __init__(self, scale):
        self.scale = scale

    def step(self, target, state, rng):
        new = self.init(target, state.x + rng.normal(0, self.scale, state.x.shape))
        state, stats = pk.metropolis_accept(state, new, 0.0, rng)
        return state, {**stats, "scale": self.scale, "both": np.stack([state.x, new.x])}


class CopiedInTuning(PlainWalk):
    def adapt(self, target, window):
        return type(self)(2.4 * window.x.std())


class ChangedInTuning(PlainWalk):
    def adapt(self, target, window):
        self.scale = 2.4 * window.x.std()
        return self


@dataclasses.dataclass(frozen=True)
class DataclassWalk(PlainWalk):
    scale: float

    def adapt(self, target, window):
        return dataclasses.replace(self, scale=2.4 * window.x.std())


@attrs.frozen
class StartsFromAnInteger(PlainWalk):
    scale: float

    def adapt(self, target, window):
        return attrs.evolve(self, scale=2.4 * window.x.std())


@pytest.mark.parametrize(
    "kind", [CopiedInTuning, ChangedInTuning, DataclassWalk, StartsFromAnInteger]
)
def test_tuning_reaches_the_compiled_step_however_the_class_is_written(kind):
    idata = kind(1).sample(pk.Normal(0, 10), warmup=60, seed=1, compile=True)
    assert_moments(values(idata), 0, 10)
    (scale,) = np.unique(idata.sample_stats["scale"])
    assert 10 < scale < 40
    assert idata.sample_stats["both"].shape == (16, 1000, 2, 1)


class WithItsOwnAcceptRule(pk.Kernel):
    def step(self, target, state, rng):
        y = state.x + 2 * rng.normal()
        log_prob = target.log_prob(y)
        if np.log(rng.uniform()) < log_prob - state.log_prob:
            return pk.State(y, log_prob), {"accepted": True}
        return state, {"accepted": False}


def test_a_kernel_may_branch(each_engine):
    idata = each_engine.sample(pk.Normal(1, 1), WithItsOwnAcceptRule(), init=0, warmup=20)
    assert_moments(values(idata), 1, 1)


def test_a_step_that_cannot_be_traced_runs_as_python(caplog):
    class Opaque(PlainWalk):
        def step(self, target, state, rng):
            return super().step(target, attrs.evolve(state, x=opaque(state.x)), rng)

    with caplog.at_level("INFO", "probkit"):
        run = pk.Run(pk.Normal(1, 1), Opaque(2.4), chains=2, warmup=20, seed=1).advance()
    assert run.result().posterior.attrs["engine"] == "python"
    assert "Opaque.step" in caplog.text
    assert_moments(values(run.result()), 1, 1)
    with pytest.raises(pk.CompileError, match=r"engines\.py|test_user_subclasses\.py"):
        Opaque(2.4).sample(pk.Normal(1, 1), compile=True)


@attrs.frozen
class Rayleigh(pk.Distribution):
    sigma: float
    support = pk.Positive()

    def log_prob(self, x):
        return np.log(x / self.sigma**2) - x**2 / (2 * self.sigma**2)

    def quantile(self, u):
        return self.sigma * np.sqrt(-2 * np.log1p(-u))

    def sample(self, rng, size=None):
        return self.quantile(rng.random(size))


class PlainRayleighs(pk.Distribution):
    def __init__(self, sigma):
        self.sigma, self.support = np.array(sigma), pk.Positive(len(sigma))

    def log_prob(self, x):
        return np.sum(np.log(x) - x**2 / (2 * self.sigma**2))

    def quantile(self, u):
        return self.sigma * np.sqrt(-2 * np.log1p(-u))

    def sample(self, rng):
        return self.quantile(rng.random(self.shape))


@pytest.mark.parametrize("target", [Rayleigh(2), PlainRayleighs([1, 2])], ids=["attrs", "plain"])
@pytest.mark.parametrize("sampler", [None, "latin_hypercube", "metropolis_hastings", Barker()])
def test_a_distribution_compiles_under_each_sampler(target, sampler):
    idata = pk.sample(target, sampler, draws=3000, seed=1, compile=True)
    assert_mean(values(idata), np.multiply(target.sigma, np.sqrt(np.pi / 2)))


def test_a_distribution_serves_as_a_proposal():
    target = pk.Gamma(9, rate=4)
    for sampler in (
        pk.Importance(Rayleigh(3)),
        pk.MetropolisHastings(pk.IndependentProposal(Rayleigh(3))),
    ):
        assert_mean(values(sampler.sample(target, seed=1, compile=True)), 2.25)
