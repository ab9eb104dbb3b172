"""Both tempering methods, against exact posteriors and evidence."""

import concurrent.futures

import attrs
import numpy as np
import pytest
from scipy import stats

import probkit as pk
from tests.engines import assert_mean, values
from tests.samplers.tempering import models
from tests.samplers.tempering.models import assert_evidence, assert_posterior, run

both = pytest.mark.parametrize("method", [pk.SMC, pk.ParallelTempering])
short_chains = pytest.mark.filterwarnings("ignore:The chains have not converged")


@attrs.frozen
class Stubborn(pk.Kernel):
    """A user's kernel, which tunes a float and an integer, the latter changing its code."""

    scale: float = 1.0
    repeats: int = 1

    def step(self, target, state, rng):
        for _ in range(self.repeats):
            new = self.init(target, state.x + self.scale * rng.standard_normal(state.x.shape))
            state, stats = pk.metropolis_accept(state, new, 0.0, rng)
        return state, stats

    def adapt(self, target, window):
        return Stubborn(2.4 * window.x.std(), 2 if target.beta > 0.3 else 1)


@both
def test_one_datum(method):
    idata = run(models.ONE_DATUM, method())
    assert idata.posterior.attrs["engine"] == "compiled"
    assert_evidence(idata, models.ONE_DATUM_EVIDENCE, 0.03)
    assert_posterior(idata, 2.4, 0.2)
    if method is pk.ParallelTempering:
        fresh = stats.norm.logpdf(values(idata)) + stats.norm.logpdf(3, values(idata), 0.5)
        np.testing.assert_allclose(idata.sample_stats["lp"], fresh, rtol=1e-8)


@both
def test_a_likelihood_that_is_mostly_zero(method):
    idata = run(models.TAIL, method())
    assert_evidence(idata, models.TAIL_EVIDENCE, 0.3)
    assert_posterior(idata, models.TAIL_MEAN)


def test_a_replicate_whose_particles_all_die_counts_as_zero():
    idata = run(models.TAIL, pk.SMC(), chains=300, draws=5)
    own = idata.sample_stats["log_evidence"].values[:, 0]
    assert 0.3 < np.mean(own == -np.inf) < 0.7
    assert_evidence(idata, models.TAIL_EVIDENCE)
    assert values(idata).min() > 3
    assert_posterior(idata, models.TAIL_MEAN)


def test_small_replicates_are_pooled_by_their_evidence():
    idata = run(models.ONE_DATUM, pk.SMC(pk.MetropolisHastings(pk.RandomWalk(0.5))), draws=200)
    own = np.exp(idata.sample_stats["log_evidence"].values[:, 0])
    raw, kept = idata["weighted"]["x"].values, values(idata)
    copies = [np.isin(kept, chain).sum() for chain in raw]
    np.testing.assert_allclose(copies, own / own.sum() * raw.size, atol=1)


@both
def test_far_modes_get_their_weights_by_default(method):
    idata = run(models.TWO_MODES, method(), **({"chains": 16} if method is pk.SMC else {}))
    assert_evidence(idata, models.TWO_MODES_EVIDENCE)
    shares = (values(idata)[..., 0] > 0).mean(axis=1)
    assert abs(shares.mean() - 0.7) < 5 * shares.std(ddof=1) / 4 < 0.1


def test_far_modes_of_a_bare_density_from_a_start_in_one():
    idata = run(models.two_modes, pk.ParallelTempering(), init=np.full(10, -5.0))
    assert "log_evidence" not in idata.posterior.attrs
    shares = (values(idata)[..., 0] > 0).mean(axis=1)
    assert abs(shares.mean() - 0.7) < 5 * shares.std(ddof=1) / 4 < 0.1


@pytest.mark.slow
def test_a_bare_density_with_integer_and_positive_variables():
    def log_prob(k, s):
        return np.logaddexp(-((k - 40) ** 2) / 2, np.log(3) - (k + 40) ** 2 / 2) + 2 * np.log(s) - s

    target = pk.Density(log_prob, {"k": pk.Integer(), "s": pk.Positive()})
    idata = run(target, pk.ParallelTempering(), init={"k": 40, "s": 1})
    assert values(idata, "k").dtype.kind == "i"
    assert_mean(values(idata, "k") > 0, 0.25)
    assert_posterior(idata, 3, 3, "s")


@pytest.mark.slow
def test_heavy_tails_stay_proper_when_hot():
    assert_mean(abs(values(run(pk.Cauchy(0, 1), pk.ParallelTempering()))) < 1, 0.5)


@pytest.mark.slow
def test_an_improper_prior_gives_draws_but_no_evidence():
    model = pk.Model(x=pk.Flat(), y=lambda x: pk.Normal(x**2, 0.5)).observe(y=25)
    idata = run(model, pk.ParallelTempering())
    assert "log_evidence" not in idata.posterior.attrs
    assert_mean(values(idata) > 0, 0.5)


@both
@pytest.mark.parametrize(
    "kernel",
    [
        pk.MetropolisHastings(pk.RandomWalk(1.5)),
        Stubborn(),
        *(
            pytest.param(kernel, marks=pytest.mark.slow)
            for kernel in ("hmc", "nuts", "slice", "elliptical_slice", "gibbs")
        ),
    ],
    ids=lambda kernel: kernel if isinstance(kernel, str) else type(kernel).__name__,
)
def test_any_kernel_on_a_positive_variable(method, kernel):
    model, evidence, mean = models.gamma_poisson(2, 1)
    idata = run(model, method(kernel))
    assert idata.posterior.attrs["engine"] == "compiled"
    assert_evidence(idata, evidence)
    assert_posterior(idata, mean, mean / 6)


@pytest.mark.slow
@both
def test_a_prior_so_vague_that_its_draws_underflow(method):
    model, evidence, mean = models.gamma_poisson(0.001, 0.001)
    idata = run(model, method())
    assert_evidence(idata, evidence)
    assert_posterior(idata, mean)


@pytest.mark.slow
@both
def test_a_simplex(method):
    model = pk.Model(x=pk.Dirichlet([1, 1, 1]), y=lambda x: pk.Multinomial(14, x))
    idata = run(model.observe(y=[10, 3, 1]), method())
    assert_evidence(idata, -np.log(15 * 16 / 2))
    assert_posterior(idata, np.array([11, 4, 2]) / 17)


@pytest.mark.parametrize(
    "method", [pk.SMC, pytest.param(pk.ParallelTempering, marks=pytest.mark.slow)]
)
def test_latent_labels(method):
    model, evidence = models.labelled_mixture()
    idata = run(model, method(), **({"chains": 8} if method is pk.SMC else {}))
    assert_evidence(idata, evidence)
    assert values(idata, "z").dtype.kind == "i"
    shares = values(idata, "z")[..., 0].mean(axis=1)
    assert abs(shares.mean() - 0.5) < 8 * shares.std(ddof=1) / np.sqrt(len(shares)) < 0.2


@short_chains
@both
def test_a_black_box_gives_the_same_draws_on_an_executor(method):
    options = {"chains": 4, "draws": 100, **({} if method is pk.SMC else {"warmup": 40})}
    serial = run(models.BLACK_BOX, method(), **options)
    with concurrent.futures.ThreadPoolExecutor(2) as executor:
        spread = run(models.BLACK_BOX, method(), executor=executor, **options)
    assert serial.posterior.attrs["engine"] == "callback"
    assert_evidence(serial, models.ONE_DATUM_EVIDENCE, 0.25)
    np.testing.assert_array_equal(values(serial), values(spread))


@short_chains
@both
def test_plain_python(method):
    options = {
        "chains": 2,
        "draws": 30,
        **({} if method is pk.SMC else {"warmup": 10, "chains": 1}),
    }
    model, evidence, _ = models.gamma_poisson(8, 2)
    idata = run(model, method(pk.MetropolisHastings(pk.RandomWalk(2.0))), compile=False, **options)
    assert idata.posterior.attrs["engine"] == "python"
    assert_evidence(idata, evidence, 0.5)


def coverage(target, sampler, expected, runs, **options):
    """Assert that errors in units of the claimed error have unit mean square, and cover 95%."""
    results = (pk.Run(target, sampler, seed=seed, **options).advance() for seed in range(runs))
    figures = [result.result().posterior.attrs for result in results]
    z = np.array([(f["log_evidence"] - expected) / f["log_evidence_se"] for f in figures])
    low, high = stats.chi2.ppf([3e-7, 1 - 3e-7], runs)
    assert low < z @ z < high
    assert np.sum(abs(z) < 1.96) >= stats.binom.ppf(3e-7, runs, 0.95)


def test_smc_errors_cover_with_one_replicate():
    kernel = pk.MetropolisHastings(pk.RandomWalk(1.0))
    coverage(models.ONE_DATUM, pk.SMC(kernel), models.ONE_DATUM_EVIDENCE, 40, chains=1)


@pytest.mark.slow
@both
@pytest.mark.parametrize(
    "case", [(models.ONE_DATUM, models.ONE_DATUM_EVIDENCE), models.regression(6, 50)]
)
def test_errors_cover_as_often_as_they_claim(method, case):
    coverage(case[0], method(), case[1], 100)
