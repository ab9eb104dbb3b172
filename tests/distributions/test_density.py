"""A user's function is called as they wrote it, and all that it returns is used."""

import numpy as np
import pytest

import probkit as pk
from tests.engines import assert_mean, assert_moments, opaque, values
from tests.run.helpers import WALK, assert_same_draws, finish

VARIABLES = {"mu": pk.Real(), "tau": pk.Positive()}
POINT = {"mu": 2.0, "tau": 3.0}


@pytest.mark.parametrize(
    "fn",
    [
        lambda mu, tau, x, y: mu + 10 * tau + 100 * x + 1000 * y,
        lambda x, y, tau, mu: mu + 10 * tau + 100 * x + 1000 * y,
        lambda tau, x, mu, y, z=0: mu + 10 * tau + 100 * x + 1000 * y + z,
        lambda mu, tau, *data: mu + 10 * tau + 100 * data[0] + 1000 * data[1],
        lambda x, y, **v: v["mu"] + 10 * v["tau"] + 100 * x + 1000 * y,
    ],
)
def test_variables_go_by_name_and_args_in_order(fn):
    assert pk.Density(fn, VARIABLES, args=(4, 5)).with_start(None).log_prob(POINT) == 5432


def test_flat_passes_one_vector_and_a_misfit_suggests_it():
    def fn(theta, y):
        return theta @ [1, 10] + y

    assert pk.Density(fn, VARIABLES, args=(100,), flat=True).log_prob(POINT) == 132
    with pytest.raises(pk.ArgumentTypeError, match="flat=True"):
        pk.sample(pk.Density(fn, VARIABLES), args=(100,))


def test_conditionals_may_cover_some_variables():
    given = {"mu": lambda tau: pk.Normal(0, tau)}
    target = pk.Density(lambda mu, tau: -((mu / tau) ** 2) / 2 - tau, VARIABLES, conditionals=given)
    assert target.provides("conditional")
    assert not pk.Density(abs).provides("conditional")
    assert [target.has_conditional(name) for name in VARIABLES] == [True, False]
    assert target.conditional("mu", POINT).scale == 3
    with pytest.raises(pk.ArgumentError, match="sigma"):
        pk.Density(abs, VARIABLES, conditionals={"sigma": pk.Normal(0, 1)})


def normal_gamma(mu, tau, centre):
    return -((mu - centre) ** 2) / 2 + 2 * np.log(tau) - tau


def slopes(mu, tau, centre):
    return {"mu": centre - mu, "tau": 2 / tau - 1}


def hidden(function):
    return lambda mu, tau, centre: function(opaque(mu), tau, centre)


@pytest.mark.parametrize(
    ("fn", "grad"),
    [
        (hidden(normal_gamma), slopes),
        (normal_gamma, hidden(slopes)),
        (hidden(normal_gamma), lambda mu, tau, c: tuple(slopes(opaque(mu), tau, c).values())),
    ],
)
def test_a_given_gradient_is_used_even_for_a_black_box(fn, grad):
    target = pk.Density(fn, VARIABLES, args=(3.0,), grad=grad)
    idata = finish(target, chains=8, warmup=100, draws=200, seed=1)
    assert idata.posterior.attrs["sampler"] in ("nuts", "hmc")
    assert idata.posterior.attrs["engine"] == "callback"
    assert_moments(values(idata, "mu"), 3, 1)
    assert_mean(values(idata, "tau"), 3)


@pytest.mark.parametrize(
    ("factor", "scale"), [(-1.0, 1.0), (0.0, 1.0), (2.0, 1e-6), (np.array([1, 1.1]), 1e6)]
)
def test_a_wrong_gradient_is_refused_even_at_the_mode(factor, scale):
    def run(factor):
        target = pk.Density(lambda x: -x @ x / 2 / scale**2, grad=lambda x: -factor * x / scale**2)
        return pk.Run(target, init=[0, 0], seed=1)

    with pytest.raises(pk.ArgumentError, match="finite differences"):
        run(factor)
    assert run(1.0).tuned.uses_gradient


def test_a_sampler_without_gradients_never_calls_grad():
    calls = []
    target = pk.Density(lambda x: -x * x / 2, grad=lambda x: calls.append(x) or -x)
    finish(target, WALK, init=0.0, warmup=10, draws=10)
    assert not calls


def test_a_vectorized_function_gets_all_chains_at_once():
    shapes = []

    def many(mu, z):
        shapes.append((mu.shape, z.shape))
        return -(mu**2) / 2 - np.sum(z**2, axis=1) / 2, {"total": z.sum(axis=1)}

    def one(mu, z):
        return -(opaque(mu) ** 2) / 2 - np.sum(z**2) / 2, {"total": z.sum()}

    variables, options = {"mu": pk.Real(), "z": pk.Real(2)}, {"warmup": 0, "draws": 50, "seed": 1}
    idata = finish(pk.Density(many, variables, vectorized=True), WALK, **options)
    assert shapes.count(((16,), (16, 2))) == 51
    assert len(shapes) < 60
    plain = finish(pk.Density(one, variables), WALK, **options)
    np.testing.assert_allclose(values(idata, "total"), values(plain, "total"))


def test_a_vectorized_function_that_sums_over_points_is_refused():
    with pytest.raises(pk.ArgumentError, match="row for each of its 16 points"):
        finish(pk.Density(lambda x: -np.sum(opaque(x) ** 2), vectorized=True), init=[0.0, 0.0])


@pytest.mark.parametrize("sampler", [WALK, "slice", "ensemble"])
def test_extras_cost_no_evaluations(sampler):
    calls, scratch = [], np.empty(2)

    def fn(x):
        calls.append(x)
        if x[0] < 0:
            return -np.inf
        np.multiply(x, 2, out=scratch)
        return -x @ x / 2, {"double": scratch, "far": x @ x > 1}

    idata = finish(fn, sampler, init=[1.0, 1.0], warmup=20, draws=30, thin=2, seed=1)
    np.testing.assert_array_equal(values(idata, "double"), 2 * values(idata))
    np.testing.assert_array_equal(values(idata, "far"), np.sum(values(idata) ** 2, axis=-1) > 1)
    assert len(calls) <= idata.posterior.attrs["evaluations"] + 20


def test_blobs_are_recorded_from_a_start_that_returns_none(each_engine):
    def fn(x):
        if x < 0:
            return -np.inf, None, None
        return -x, 2 * x, x + 1

    idata = each_engine.sample(fn, WALK, init=-0.1, warmup=100)
    np.testing.assert_allclose(values(idata, "blob_0"), 2 * values(idata))
    np.testing.assert_allclose(values(idata, "blob_1"), values(idata) + 1)


@pytest.mark.parametrize(
    ("extras", "message"),
    [
        (lambda x: {"note": "text"}, "only numbers"),
        (lambda x: {"x": x}, "also a variable"),
        (lambda x: {"v": np.zeros(1 + (opaque(x) > 0))}, "shape must be fixed"),
        (lambda x: {"a" if opaque(x) > 0 else "b": x}, "same names"),
    ],
)
def test_extras_that_cannot_be_stored_are_refused(extras, message):
    with pytest.raises(pk.ProbkitError, match=message):
        finish(lambda x: (-x * x / 2, extras(x)), WALK, init=0.0, warmup=0, draws=20, seed=1)


def noisy_normal(calls):
    """An unbiased estimate of a standard normal density, which is noisier to the right."""
    rng = np.random.default_rng(1)

    def fn(x):
        calls.append(float(x))
        sd = 0.5 + (x > 0)
        return -x * x / 2 + sd * rng.standard_normal() - sd**2 / 2

    return fn


@pytest.mark.parametrize("sampler", [None, WALK])
def test_a_noisy_density_is_exact_in_metropolis_hastings(sampler):
    calls = []
    idata = finish(noisy_normal(calls), sampler, init=0.0, draws=1500, seed=1)
    assert_moments(values(idata), 0, 1)
    proposals = [x for x in calls if x != 0]
    assert len(set(proposals)) == len(proposals)


@pytest.mark.parametrize("compile", [None, False])
@pytest.mark.parametrize("sampler", ["slice", "ensemble", "parallel_tempering"])
def test_other_samplers_refuse_a_noisy_density(sampler, compile):
    with pytest.raises(pk.ArgumentError, match="noisy"):
        finish(noisy_normal([]), sampler, init=0.0, compile=compile, seed=1)


def test_a_black_box_may_work_in_shared_scratch_and_change_its_argument():
    scratch = np.empty(2)

    def fn(x):
        scratch[:] = opaque(x)
        x -= 3
        return -scratch @ scratch / 2

    options = {"init": [0, 0], "chains": 32, "warmup": 50, "draws": 50, "seed": 1, "threads": 2}
    clean = finish(lambda x: -opaque(x) @ x / 2, **options)
    assert_same_draws(finish(fn, **options), clean)


@pytest.mark.parametrize("sampler", ["metropolis_hastings", "ensemble"])
def test_a_compiled_run_keeps_the_data_that_it_started_with(sampler):
    data = np.zeros(1)
    run = pk.Run(lambda x, m: -((x - m[0]) ** 2) / 2, sampler, init=0.0, args=(data,), seed=1)
    run.advance(500)
    data[0] = 6
    assert_moments(values(run.advance(2000).result()), 0, 1)


def test_an_invalid_parameter_rejects_in_a_black_box_as_it_does_compiled():
    run = pk.Run(lambda x: pk.Normal(0, opaque(x)).log_prob(0.5) - x, WALK, init=1.0, warmup=0)
    assert values(run.advance(50).result()).min() > 0
    assert any("NaN" in problem for problem in run.problems)
