"""Priors on constrained sets: narrowed, improper, and bounded by other variables."""

import numpy as np
import pytest
from scipy import stats

import probkit as pk
from tests.distributions.model.helpers import assert_mean

CAREFUL = pk.NUTS(target_accept=0.97)
TRIANGLE = pk.Model(b=lambda a: pk.Uniform(0, 1 - a), a=pk.Beta(1, 2))


def test_bounds_that_move_are_transformed_in_order():
    posterior = pk.sample(TRIANGLE, "nuts", seed=1, compile=True).posterior
    a, b = posterior["a"], posterior["b"]
    assert (a + b).max() <= 1
    assert_mean(np.stack([a, b, a * b, b * b], axis=-1), [1 / 3, 1 / 3, 1 / 12, 1 / 6])


def test_the_transform_has_an_inverse_and_its_jacobian():
    support, u = TRIANGLE.support, np.array([0.3, -1.2])
    x, log_jacobian = support.constrain(u)
    np.testing.assert_allclose(support.unconstrain(x), u)
    slopes = [support.pack(support.constrain(u + h)[0]) - support.pack(x) for h in 1e-7 * np.eye(2)]
    assert log_jacobian == pytest.approx(np.log(np.linalg.det(slopes) / 1e-14), abs=1e-5)
    assert not support.contains({"a": 0.6, "b": 0.6})


def test_only_bounds_that_a_variable_reaches_move():
    nodes = pk.Model(
        p=pk.Beta(1, 1),
        fixed=lambda p: pk.Binomial(7, p),
        counted=lambda fixed, p: pk.Binomial(fixed, p),
        forked=lambda p: pk.Uniform(0, 1) if p < 0.99 else pk.Uniform(0, 2),
        clipped=lambda p: pk.Truncated(pk.Normal(0, 1), np.minimum(0, 0.99 - p)),
    ).graph.nodes
    assert [name for name in nodes if nodes[name].moving] == ["counted", "forked", "clipped"]
    assert nodes["fixed"].support.bounds == (0, 7)
    assert nodes["counted"].support.bounds == (0, np.inf)


def test_an_index_beyond_its_moving_bound_is_rejected_before_it_is_used():
    model = pk.Model(
        n=pk.DiscreteUniform(0, 2),
        k=lambda n: pk.DiscreteUniform(0, n),
        y=lambda k, means: pk.Normal(means[k], 1),
    ).observe(means=[0, 0, 0], y=0)
    posterior = pk.sample(model, "metropolis_hastings", seed=1, draws=4000).posterior
    assert_mean(posterior["k"], 0.5)


def test_simplex_matrix_and_improper_priors():
    model = pk.Model(
        w=pk.Dirichlet([1, 1, 1]),
        counts=lambda w: pk.Multinomial(7, w),
        r=pk.LKJ(2, 2),
        m=pk.Flat(),
        s=pk.Flat(support=pk.Positive()),
        y=lambda m: pk.Normal(m, 1),
        waits=lambda s: pk.Exponential(rate=s),
    ).observe(counts=[1, 2, 4], y=[1, 2], waits=[1, 2, 2])
    posterior = pk.sample(model, seed=1, compile=True).posterior
    assert_mean(posterior["w"], [0.2, 0.3, 0.5])
    assert_mean(posterior["r"][..., 0, 1] ** 2, 1 / 5)
    assert_mean(posterior["m"], 1.5)
    assert_mean(posterior["s"], 4 / 5)
    assert not model.prior().provides("sample")


@pytest.mark.parametrize("sampler", ["iid", CAREFUL])
def test_narrowed_priors(sampler):
    model = pk.Model(
        half=pk.Normal(0, 1, shape=2, support=pk.Positive()),
        pair=pk.Normal(0, 1, support=pk.Ordered(2)),
        waits=pk.Exponential(rate=1, support=pk.Ordered(2)),
    )
    posterior = pk.sample(model, sampler, seed=1, compile=True).posterior
    assert_mean(posterior["half"], np.sqrt(2 / np.pi))
    assert_mean(posterior["pair"], np.array([-1, 1]) / np.sqrt(np.pi))
    assert_mean(posterior["waits"], [0.5, 1.5])


def test_an_ordered_prior_keeps_its_upper_bound():
    model = pk.Model(cuts=pk.Uniform(2, 6, support=pk.Ordered(3)))
    assert_mean(pk.sample(model, CAREFUL, seed=1, compile=True).posterior["cuts"], [3, 4, 5])


def test_a_narrowed_prior_is_normalised_where_that_takes_a_constant():
    model = pk.Model(
        s=pk.Normal(0, 1, support=pk.Positive()),
        pair=lambda s: pk.Normal(0, s, support=pk.Ordered(2)),
    )
    expected = stats.halfnorm.logpdf(2) + np.log(2) + stats.norm.logpdf([0, 1], 0, 2).sum()
    assert model.log_prob({"s": 2, "pair": [0, 1]}) == pytest.approx(expected)
    assert model.log_prob({"s": 2, "pair": [1, 0]}) == -np.inf


def test_narrowing_restricts_the_joint_density():
    model = pk.Model(m=pk.Normal(0, 1), x=lambda m: pk.Normal(m, 1, support=pk.Positive()))
    assert not model.provides("sample")
    assert_mean(pk.sample(model, CAREFUL, seed=1).posterior["m"], 1 / np.sqrt(np.pi))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: pk.Normal(0, 1, support=(0, 1)), "such as Positive"),
        (lambda: pk.Normal(0, 1, shape=3, support=pk.Ordered(2)), "shape"),
        (lambda: pk.Normal(0, 1, support=pk.Integer(0, 3)), "cannot be narrowed"),
        (lambda: pk.Poisson(3, support=pk.Simplex(2)), "cannot be narrowed"),
        (lambda: pk.Beta(1, 1, support=pk.Interval(2, 3)), "no room"),
    ],
)
def test_impossible_narrowing_is_refused(build, message):
    with pytest.raises(pk.ProbkitError, match=message):
        build()


def test_an_observed_variable_cannot_be_narrowed():
    model = pk.Model(m=pk.Normal(0, 1), y=lambda m: pk.Normal(m, 1, support=pk.Positive()))
    with pytest.raises(pk.ArgumentError, match="Truncated"):
        pk.Run(model.observe(y=1))


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (lambda k: pk.Normal(shape=k + 1), "has shape .* at one point"),
        (lambda k: pk.Normal() if k else pk.Poisson(2), "discrete at some points"),
        (lambda k: pk.Poisson(2) if k else pk.Normal(), "discrete at some points"),
    ],
)
def test_a_variable_keeps_its_shape_and_kind(prior, message):
    model = pk.Model(k=pk.Bernoulli(0.5), z=prior, y=lambda z: pk.Normal(np.sum(z))).observe(y=1)
    with pytest.raises(ValueError, match=message):
        pk.sample(model, seed=1)


def test_a_narrowed_density_is_elementwise_and_no_part_of_a_mixture():
    narrowed = pk.Normal(support=pk.Positive())
    np.testing.assert_array_equal(narrowed.log_prob([1, -1]), [pk.Normal().log_prob(1), -np.inf])
    with pytest.raises(TypeError, match="Use Truncated"):
        pk.Mixture([narrowed, pk.Normal()])


def test_a_discrete_variable_may_choose_a_priors_support():
    model = pk.Model(
        k=pk.Bernoulli(0.5),
        z=lambda k: pk.Normal(0, 1) if k else pk.Exponential(rate=1),
        y=lambda z: pk.Normal(z, 1),
    )
    posterior = pk.sample(model.observe(y=1), seed=1).posterior
    evidence = np.exp(pk.Normal(0, 2**0.5).log_prob(1)), 0.5 * np.exp(-0.5)
    assert_mean(posterior["k"], evidence[0] / sum(evidence))
    assert np.isfinite(posterior["z"]).all()
