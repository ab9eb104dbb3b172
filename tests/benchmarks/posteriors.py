"""Eleven real posteriors, in smallest bulk ESS a second, beside nutpie and stanli.

Set POSTERIORDB to a clone of posteriordb, and run
``python -m tests.benchmarks.posteriors [NAME...]``. A row counts only if probkit's means agree
with the better peer's.
"""

import contextlib
import io
import sys
import time
import warnings

import arviz as az
import numpy as np

import probkit as pk
from tests.benchmarks import posteriordb, posteriors_pymc, posteriors_stan
from tests.benchmarks.posteriors_probkit import POSTERIORS

SEEDS = (1, 2, 3)
#: A peer's setting that takes longer than this is run once, and not for each seed.
PATIENCE = 4.0


def scalars(arrays):
    """Split arrays of shape (chain, draw, ...) into (chain, draw) ones, by name and position."""
    flat = {name: np.reshape(x, (*np.shape(x)[:2], -1)) for name, x in arrays.items()}
    return {(name, i): x[..., i] for name, x in flat.items() for i in range(x.shape[-1])}


def probkit_runs(model):
    def run(seed, options):
        posterior = pk.sample(model, seed=seed, **options).posterior
        return lambda: {name: x.values for name, x in posterior.data_vars.items()}

    return run


def nutpie_runs(define, data):
    import nutpie
    import pymc as pm

    with pm.Model() as model:
        define(data)
    compiled = nutpie.compile_pymc_model(model)

    def run(seed, adaptation):
        options = {"chains": 4, "draws": 4000, "cores": 2, "progress_bar": False}
        fit = nutpie.sample(
            compiled, seed=seed, adaptation=adaptation, save_warmup=False, **options
        )
        return lambda: {name: x.values for name, x in fit.posterior.data_vars.items()}

    return run


def stanli_runs(define, data):
    import stanli

    program, values = define(data)
    values = {name: np.asarray(value).tolist() for name, value in values.items()}
    model = stanli.Model(stan_code=program, data=values, fast_math=True)

    def run(seed, metric):
        with contextlib.redirect_stderr(io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
            fit = model.sample(chains=4, samples=4000, seed=seed, metric=metric, refresh=0)
        return lambda: {name: fit.draws(name) for name in fit.variables}

    return run


def measure(run, setting, names=None):
    """Return the median ESS a second, and the last seed's draws."""
    rates = []
    for seed in SEEDS:
        start = time.perf_counter()
        read = run(seed, setting)
        seconds = time.perf_counter() - start
        draws = scalars({name: x for name, x in read().items() if names is None or name in names})
        rates.append(min(float(az.ess(x)) for x in draws.values()) / seconds)
        if seconds > PATIENCE:
            break
    return float(np.median(rates)), draws


def check_agreement(ours, theirs):
    for key in ours.keys() & theirs.keys():
        error = np.hypot(*(float(az.mcse(draws[key])) for draws in (ours, theirs)))
        assert abs(ours[key].mean() - theirs[key].mean()) < 5 * error, key


def row(name):
    define, data_name, _ = POSTERIORS[name]
    data = posteriordb.data(data_name)
    run = probkit_runs(define(data))
    start = time.perf_counter()
    names = set(run(0, {})())
    first = time.perf_counter() - start
    rate, draws = measure(run, {})
    nuts, four = (measure(run, o)[0] for o in ({"sampler": "nuts"}, {"chains": 4, "draws": 4000}))
    peers = []
    for runs, module, settings in [
        (nutpie_runs, posteriors_pymc, ("diag", "low_rank")),
        (stanli_runs, posteriors_stan, ("diag_e", "dense_e")),
    ]:
        peer = runs(getattr(module, define.__name__), data)
        peers.append(max((measure(peer, s, names) for s in settings), key=lambda found: found[0]))
    best, reference = max(peers, key=lambda found: found[0])
    check_agreement(draws, reference)
    rates = " | ".join(
        f"{float(f'{r:.3g}'):,.0f}" for r in (rate, nuts, four, peers[0][0], peers[1][0])
    )
    print(f"| {name} | {first:.2f} | {rates} | {rate / best:.1f} |", flush=True)
    return rate / best


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    az.ess(np.random.default_rng(0).random((2, 10)))
    print("| Posterior | First call, s | Default | NUTS | 4 chains | nutpie | stanli | Ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    ratios = [row(name) for name in sys.argv[1:] or POSTERIORS]
    print(f"| Geometric mean | | | | | | | {np.exp(np.mean(np.log(ratios))):.1f} |")
