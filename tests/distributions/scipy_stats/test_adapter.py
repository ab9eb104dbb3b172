"""SciPy's distributions become families where there is one, and are wrapped where not."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from probkit import distributions as d
from probkit.core.errors import ArgumentTypeError, ParameterError
from probkit.distributions.scipy_stats.adapter import FAMILIES
from probkit.distributions.scipy_stats.foreign import ScipyMultivariate, ScipyUnivariate
from tests.distributions.cases import COV, MEAN, MULTIVARIATE, assert_draws_follow

SHAPES = {
    "bernoulli": (0.3,),
    "binom": (7, 0.3),
    "geom": (0.3,),
    "nbinom": (2.5, 0.3),
    "randint": (2, 9),
    "triang": (0.3,),
}
U = np.array([0.01, 0.41, 0.93])


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_takes_scipys_parameters(name):
    generic = getattr(stats, name)
    discrete = isinstance(generic, stats.rv_discrete)
    shapes = SHAPES.get(name, (3.5, 4.5)[: generic.numargs])
    keywords = dict(zip((generic.shapes or "").split(", "), shapes))
    for frozen in (generic(**keywords), generic(*shapes, *((-2,) if discrete else (-2, 3)))):
        family = d.from_scipy(frozen)
        x = frozen.ppf(U)
        assert not isinstance(family, ScipyUnivariate)
        assert_allclose(family.support.bounds, frozen.support())
        assert_allclose(family.quantile(U), x)
        assert_allclose(family.cdf(x), frozen.cdf(x))
        assert_allclose(family.log_prob(x), frozen.logpmf(x) if discrete else frozen.logpdf(x))
        assert_allclose([family.mean(), family.var()], frozen.stats())


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        *((case.oracle, case.build()) for case in MULTIVARIATE if case.oracle),
        (stats.norm, d.Normal()),
        (stats.t(np.inf), d.Normal()),
        (stats.Normal(), d.Normal()),
        (stats.Normal(mu=[1, 2], sigma=3), d.Normal([1, 2], 3)),
        (stats.Uniform(a=1, b=3), d.Uniform(1, 3)),
        (stats.vonmises(2, 3), d.VonMises(3, 2)),
    ],
)
def test_other_objects_become_their_family(source, expected):
    family, x = d.from_scipy(source), expected.sample(np.random.default_rng(0))
    assert type(family) is type(expected)
    assert_allclose(family.log_prob(x), expected.log_prob(x))


@pytest.mark.parametrize(
    ("source", "bounds"),
    [
        (stats.skewnorm(3), (-np.inf, np.inf)),
        (stats.rayleigh(1, 2), (1, np.inf)),
        (stats.hypergeom(20, 7, 12), (0, 7)),
        (stats.rv_discrete(values=([1, 5], [0.4, 0.6])), (1, 5)),
        (2 * stats.Uniform(a=0, b=1) + 1, (1, 3)),
        (
            stats.Mixture([stats.Normal(mu=0, sigma=1), stats.Normal(mu=3, sigma=1)]),
            (-np.inf, np.inf),
        ),
    ],
)
def test_the_rest_are_wrapped(source, bounds):
    wrapped = d.from_scipy(source)
    assert isinstance(wrapped, ScipyUnivariate)
    assert wrapped.vectorized
    assert_allclose(wrapped.support.bounds, bounds)
    assert wrapped.sample(np.random.default_rng(0)).shape == ()
    assert_draws_follow(wrapped, wrapped.sample(np.random.default_rng(0), 5000))


def test_a_wrapped_distribution_takes_its_shape_from_its_parameters():
    wrapped = d.from_scipy(stats.skewnorm([1, 2]))
    assert wrapped.sample(np.random.default_rng(0), 3).shape == (3, 2)


@pytest.mark.parametrize(
    ("source", "shape"),
    [
        (stats.matrix_normal(np.ones((3, 2)), COV), (3, 2)),
        (stats.multivariate_hypergeom([4, 5], 3), (2,)),
    ],
)
def test_multivariate_distributions_without_a_family_are_wrapped(source, shape):
    wrapped = d.from_scipy(source)
    assert isinstance(wrapped, ScipyMultivariate)
    x = wrapped.sample(np.random.default_rng(0), 4)
    assert x.shape == (4, *shape)
    assert_allclose(
        wrapped.log_prob(x), getattr(source, "logpmf", None)(x) if x.ndim == 2 else source.logpdf(x)
    )


def test_a_users_class_is_not_mistaken_for_scipys_of_the_same_name():
    class Ramp(stats.rv_continuous):
        def _pdf(self, x):
            return 2 * x

    assert_allclose(d.from_scipy(Ramp(a=0, b=1, name="norm")).log_prob(0.25), np.log(0.5))


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        (stats.gamma, ArgumentTypeError, r"gamma\(a\)"),
        (stats.multivariate_normal, ArgumentTypeError, "needs its parameters"),
        (stats.Normal, ArgumentTypeError, "needs its parameters"),
        (stats.norm(0, -1), ParameterError, "scale"),
        (stats.rayleigh(0, -1), ParameterError, r"rayleigh\(0, -1\)"),
        (stats.poisson(2, loc=0.5), ParameterError, "whole"),
        (stats.rv_discrete(values=([0, 0.5], [0.5, 0.5])), ParameterError, "whole"),
    ],
)
def test_unusable_objects_are_refused(source, error, message):
    with pytest.raises(error, match=message):
        d.from_scipy(source)


@pytest.mark.parametrize("other", [np.sum, MEAN, None, float, d.Normal(), stats.norm().logpdf])
def test_anything_else_is_none(other):
    assert d.from_scipy(other) is None


def test_scipy_stats_is_never_imported():
    code = (
        "import sys; from probkit.distributions import from_scipy; "
        "assert from_scipy(1) is None and 'scipy.stats' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
