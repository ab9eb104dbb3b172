"""Metropolis-Hastings gives known answers with every proposal, on every engine."""

import attrs
import numpy as np
import pytest
from scipy import stats

import probkit as pk
from tests.engines import assert_covariance, assert_mean, assert_moments, values

WEIBULL = pk.Weibull(5, 0.5)
MEAN, COV = np.array([0.0, 1.0]), np.array([[1, -0.8], [-0.8, 1.5]])


def walk(scale):
    return pk.MetropolisHastings(pk.RandomWalk(scale))


def test_weibull_from_a_point_of_zero_density(each_engine):
    idata = each_engine.sample(WEIBULL, walk(0.2), warmup=50, init=0.0)
    x, accepted = values(idata), idata.sample_stats["accepted"].values
    assert_moments(x, 0.459084, 0.105155)
    assert_mean(accepted, 0.518, known_to=5e-4)
    assert_mean(idata.sample_stats["acceptance_rate"], 0.518, known_to=5e-4)
    np.testing.assert_array_equal(x[:, 1:] != x[:, :-1], accepted[:, 1:])
    np.testing.assert_allclose(idata.sample_stats["lp"], WEIBULL.log_prob(x), atol=1e-9)


def test_thinning_leaves_independent_draws():
    idata = walk(0.2).sample(WEIBULL, warmup=300, thin=50, init=0.0, seed=1)
    x = values(idata)
    assert_moments(x, 0.459084, 0.105155)
    assert_mean((x[:, 1:] - 0.459084) * (x[:, :-1] - 0.459084), 0)
    assert 0 <= idata.posterior.attrs["evaluations"] - 16 * (300 + 50 * 1000) <= 100


class Multiplicative(pk.Proposal):
    def propose(self, x, rng):
        y = x * np.exp(0.7 * rng.standard_normal())
        return y, np.log(y / x)


@attrs.frozen
class Drifting(pk.Proposal):
    drift: float = 0.5

    def propose(self, x, rng):
        y = rng.normal(x + self.drift, 2.0)
        return y, ((y - x - self.drift) ** 2 - (x - y - self.drift) ** 2) / 8


PROPOSALS = {
    "plain class": Multiplicative(),
    "attrs class": Drifting(),
    "conditional": pk.ConditionalProposal(lambda x: pk.LogNormal(np.log(x), 0.7)),
    "conditional with no way back": pk.ConditionalProposal(lambda x: pk.Normal(x, 1.0 * x)),
    "independent": pk.IndependentProposal(pk.Exponential(rate=0.3)),
    "independent from scipy": pk.IndependentProposal(stats.expon(scale=3)),
    "mixture": pk.MixtureProposal([Multiplicative(), pk.RandomWalk(3), Drifting()], [1, 2, 3]),
    "tuned": pk.RandomWalk(),
}


@pytest.mark.parametrize("name", PROPOSALS)
def test_proposals_carry_their_hastings_term(name, each_engine):
    sampler = pk.MetropolisHastings(PROPOSALS[name])
    idata = each_engine.sample(pk.Gamma(3, rate=1), sampler, init=1.0, warmup=100)
    assert_mean(values(idata), 3)
    assert_mean(np.log(values(idata)), 0.9227843)


@pytest.mark.parametrize(
    "proposal",
    [
        pk.RandomWalk([1, 1.5]),
        pk.RandomWalk(cov=2 * COV),
        pk.RandomWalk(),
        pk.IndependentProposal(pk.StudentT(4, MEAN, 1.5)),
        pk.IndependentProposal(stats.multivariate_normal(MEAN, 2 * COV)),
        pk.ConditionalProposal(lambda x: pk.Normal(x / 2, 1)),
        pk.ConditionalProposal(lambda x: pk.MultivariateNormal(x / 2, COV)),
        pk.MixtureProposal([pk.RandomWalk(), pk.RandomWalk(0.5)]),
        pk.MixtureProposal([pk.RandomWalk(1), pk.IndependentProposal(pk.Normal(MEAN, 2))]),
    ],
    ids=lambda proposal: type(proposal).__name__,
)
def test_vector_target(proposal):
    sampler = pk.MetropolisHastings(proposal)
    idata = sampler.sample(pk.MultivariateNormal(MEAN, COV), draws=10_000, seed=1, compile=True)
    assert_covariance(values(idata), MEAN, COV)


def test_a_mixture_that_tunes_one_part_on_a_constrained_target():
    proposal = pk.MixtureProposal([pk.RandomWalk(), Multiplicative()])
    idata = pk.MetropolisHastings(proposal).sample(pk.Gamma(3, rate=1), draws=10_000, seed=1)
    assert_moments(values(idata), 3, 3**0.5)


def test_a_proposal_sees_a_matrix_in_its_shape():
    class OneRow(pk.Proposal):
        def propose(self, x, rng):
            assert x.shape == (2, 3)
            x[rng.integers(2)] += rng.normal(size=3)
            return x, 0.0

    loc = np.arange(6.0).reshape(2, 3)
    idata = pk.MetropolisHastings(OneRow()).sample(pk.Normal(loc, 1), draws=10_000, seed=1)
    assert idata.posterior.attrs["engine"] == "compiled"
    assert_moments(values(idata), loc, 1)


def test_integer_target():
    x = values(walk(3).sample(pk.Poisson(4), draws=10_000, seed=1))
    assert x.dtype.kind == "i"
    assert_moments(x, 4, 2)


def read_only(value):
    array = np.array(value)
    array.flags.writeable = False
    return array


@pytest.mark.parametrize("start", [0, np.array(0), read_only(0.0), np.float32(0), {"x": 0}])
def test_the_type_of_a_start_does_not_matter(start):
    def run(init):
        return values(walk(0.2).sample(pk.Normal(0.4, 0.1), init=init, seed=1))

    np.testing.assert_array_equal(run(start), run(0.0))


def test_a_density_may_overwrite_its_argument(each_engine):
    def log_prob(x):
        x -= 3
        return -x @ x / 2

    start = np.array([2.0, 4.0])
    idata = each_engine.sample(log_prob, walk(1.7), init=start, warmup=20)
    assert start.tolist() == [2, 4]
    assert_moments(values(idata), 3, 1)


def test_a_chain_that_never_reaches_the_support_is_an_error(each_engine):
    with pytest.raises(pk.SamplingError, match=r"chain 0 is at x = 0"):
        each_engine.sample(pk.Uniform(10, 11), walk(0.1), init=0, warmup=50)


@pytest.mark.parametrize(
    "sampler",
    [walk(1.5), pk.MetropolisHastings(), pk.Importance(pk.Normal(0, 2)),
     pk.Rejection(pk.Normal(0, 2), c=5.013257)],
    ids=["walk", "tuned", "importance", "rejection"],
)  # fmt: skip
def test_nan_rejects_and_is_counted_in_one_warning(sampler, each_engine):
    options = {"init": 1.0, "warmup": 100} if isinstance(sampler, pk.Kernel) else {}
    with pytest.warns(pk.SamplingWarning, match=r"NaN at \d+ of \d+") as caught:
        idata = each_engine.sample(lambda x: -x * x / 2 + 0 * np.sqrt(x), sampler, **options)
    assert len(caught) == 1
    assert caught[0].filename.endswith("engines.py")
    assert_mean(values(idata), 0.797885)


def test_infinite_density_is_an_error(each_engine):
    with pytest.raises(pk.SamplingError, match=r"\+inf at x = "):
        each_engine.sample(lambda x: np.where(x > 1, np.inf, -x * x), walk(1), init=0.0)


def test_a_density_may_test_for_nan_itself(each_engine):
    def log_prob(x):
        return np.where(np.isfinite(np.log(x)), -x, -np.inf)

    assert_mean(values(each_engine.sample(log_prob, walk(2), init=1.0, warmup=20)), 1)


def test_chains_that_never_accept_are_warned_of(each_engine):
    with pytest.warns(pk.SamplingWarning, match="never moved in x"):
        each_engine.sample(pk.Normal(0, 1e-9), walk(1e3), init=0.0, draws=50, warmup=0)


def test_each_run_uses_the_data_of_its_moment():
    class Centred(pk.Distribution):
        def __init__(self):
            self.m = np.zeros(1)

        def log_prob(self, x):
            return -((x - self.m[0]) ** 2) / 2

    def log_prob(x):
        return -((x - m[0]) ** 2) / 2

    def check(centre):
        for target in (log_prob, centred):
            idata = sampler.sample(target, init=0.0, seed=1, compile=True)
            assert_mean(values(idata), centre)

    m, centred, sampler = np.zeros(1), Centred(), walk(2.4)
    check(0)
    m[0] = centred.m[0] = 6
    check(6)
    m = centred.m = [-4]
    check(-4)


@pytest.mark.parametrize(
    ("target", "expected"),
    [(pk.Beta(1, 3), np.log(3)), (pk.Gamma(1, rate=4), np.log(4)), (pk.Weibull(1, 0.5), np.log(2))],
)
def test_the_density_on_a_bound_is_its_limit(target, expected):
    with pytest.warns(pk.SamplingWarning, match="never moved"):
        idata = walk(1e30).sample(target, init=0, warmup=0, draws=20, seed=1)
    np.testing.assert_allclose(idata.sample_stats["lp"], expected)
    assert WEIBULL.log_prob(np.inf) == -np.inf
