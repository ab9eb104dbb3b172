"""The default gradient-free sampler is exact, and finds its own way on hard targets."""

import numpy as np
import pytest

import probkit as pk
from probkit.proposals.adaptation.clusters import StudentMixture
from tests.engines import assert_covariance, assert_mean, assert_moments, values

DEFAULT = pk.MetropolisHastings()


def sample(log_prob, init, **options):
    return values(DEFAULT.sample(log_prob, init=init, seed=1, **options))


def normal(x, mean, sd):
    return -np.sum(((x - mean) / sd) ** 2) / 2


@pytest.mark.parametrize("fresh", [True, False])
def test_moves_keep_their_mixture_invariant_and_report_its_density(fresh):
    rng = np.random.default_rng(1)
    roots = np.array([[[0.3, 0], [0.4, 0.2]], [[1.0, 0], [-0.5, 0.6]]])
    mixture = StudentMixture.of(2, np.array([0.3, 0.7]), np.array([[1.0, 0], [-1, 1]]), roots)
    move = pk.vmap(lambda u, anew, rng: mixture.move(u, rng.standard_normal(2), anew, 0.6, rng))
    before, _ = move(np.zeros((100_000, 2)), np.ones(100_000, bool), rng)
    after, log_ratio = move(before, np.full(100_000, fresh), rng)
    expected = mixture.log_prob(before) - mixture.log_prob(after)
    np.testing.assert_allclose(log_ratio, expected, atol=1e-9)
    assert_mean((np.tanh(after) - np.tanh(before))[None], 0)
    assert_mean(expected[None], 0)


def test_a_curved_target_gets_clusters_and_right_moments():
    def banana(x):
        return -(x[0] ** 2) / 2 - 2 * (x[1] - x[0] ** 2) ** 2

    run = pk.Run(banana, DEFAULT, init=[0, 0], draws=50_000, seed=1).advance()
    assert run.tuned.proposal._tuning.mixture.curved
    assert_covariance(values(run.result()), np.array([0, 1]), np.diag([1, 2.25]))


@pytest.mark.parametrize(
    ("mean", "sd", "init"),
    [
        ([3e-8, 3, 3e8], [1e-8, 1, 1e8], [0, 0, 0]),
        ([3e-8, 3, 3e8], [1e-8, 1, 1e8], [1, 1, 1]),
        ([1e6, 1e6, -1e6], [1, 0.01, 10], [0, 0, 0]),
    ],
)
def test_extreme_scales_and_poor_starts(mean, sd, init):
    x = sample(normal, init, args=(np.array(mean, float), np.array(sd, float)))
    assert_moments((x - mean) / sd, 0, 1)


@pytest.mark.parametrize("chains", [1, 16])
def test_strong_correlations(chains):
    whiten = np.linalg.qr(np.random.default_rng(1).normal(size=(6, 6)))[0] * np.geomspace(1, 1e3, 6)
    x = sample(
        lambda x: normal(x @ whiten, 0, 1), np.ones(6), chains=chains, draws=32_000 // chains
    )
    assert_covariance(x @ whiten, 0, np.eye(6))


@pytest.mark.slow
def test_hundreds_of_dimensions():
    sd = np.geomspace(0.01, 100, 200)
    z = (sample(normal, np.zeros(200), args=(1.0, sd)) - 1) / sd
    assert_mean(z[..., ::20], 0)
    assert_mean(np.mean(z**2, axis=-1), 1)


def test_walls_from_a_corner():
    x = sample(
        lambda x: np.where(np.all((x >= 0) & (x <= 1)), 0.0, -np.inf), np.zeros(3), draws=4000
    )
    assert_moments(x, 0.5, np.sqrt(1 / 12))


def test_modes_that_chains_start_in_get_their_true_weights():
    def two(x):
        return np.logaddexp(np.log(0.8) + normal(x, 10, 1), np.log(0.2) + normal(x, -10, 1))

    x = sample(two, pk.PerChain([[10.0, 10.0], [-10.0, -10.0]] * 8), draws=4000)
    assert_mean(x[..., 0] > 0, 0.8)


@pytest.mark.parametrize("proposal", [None, pk.RandomWalk()])
def test_integers_beside_reals(proposal):
    model = pk.Model(k=pk.Poisson(2.0), x=lambda k: pk.Normal(k, 0.5))
    idata = pk.MetropolisHastings(proposal).sample(model, draws=10_000, seed=1)
    assert_moments(values(idata, "k"), 2, np.sqrt(2))
    assert_moments(values(idata), 2, 1.5)


def test_a_given_scale_is_kept_beside_one_that_tunes():
    mixture = pk.MixtureProposal([pk.RandomWalk(1e-3), pk.RandomWalk()])
    run = pk.Run(pk.Gamma(3, rate=0.01), pk.MetropolisHastings(mixture), draws=8000, seed=1)
    idata = run.advance().result()
    steps = np.diff(values(idata))[idata.sample_stats["proposal"].values[:, 1:] == 0]
    assert_mean((steps[None] / 1e-3) ** 2, 1, known_to=1e-3)
    assert_mean(values(idata), 300)


def test_a_given_warm_up_is_never_lengthened_and_tuning_then_stops():
    starts = pk.PerChain(np.zeros((4, 3)))
    run = pk.Run(normal, DEFAULT, init=starts, args=(1e6, 1.0), warmup=50, seed=1).advance(10)
    tuned = run.tuned
    assert tuned.more_warmup > 0
    assert run.advance(10).tuned is tuned
    assert run.result().posterior.attrs["evaluations"] == 4 * (1 + 50 + 20)
