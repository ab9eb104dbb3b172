"""Existing log-densities, passed unchanged to probkit and to emcee: smallest bulk ESS a second.

Run ``python -m tests.benchmarks.unchanged [NAME ...]``. probkit gets the function, its arguments
and a start, and the whole call is timed. emcee gets the better of its stretch and differential
moves. To keep the run short it starts from probkit's draws, and so pays nothing for warm-up.
"""

import argparse
import statistics
import time
import warnings

import arviz as az
import emcee
import numpy as np
import xarray as xr

import probkit as pk
from tests.benchmarks.unchanged_densities import PROBLEMS


def summary(draws):
    """Return the bulk ESS, mean and its standard error of each parameter of (chain, draw, d)."""
    data = xr.Dataset({"x": (("chain", "draw", "d"), draws)})
    ess = az.ess(data)["x"].values
    return ess, draws.mean((0, 1)), draws.std((0, 1)) / np.sqrt(ess)


def run_probkit(problem, seed):
    began = time.perf_counter()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", pk.SamplingWarning)
        idata = pk.sample(problem.log_prob, init=problem.start, args=problem.args, seed=seed)
    seconds = time.perf_counter() - began
    return idata.posterior, seconds, sum(w.category is pk.SamplingWarning for w in caught)


def run_emcee(problem, move, draws, steps, seconds):
    """Return emcee's draws and its seconds for them.

    Its ESS needs a long chain, which the compiled density gives quickly. Its time for a step comes
    from a short run with the Python function.
    """
    size = len(problem.start)
    walkers = max(32, 4 * size)
    start = draws[np.random.default_rng(0).choice(len(draws), walkers, replace=False)]
    start = start * (1 + 1e-9 * np.random.default_rng(1).standard_normal(start.shape))
    plain = emcee.EnsembleSampler(walkers, size, problem.log_prob, args=problem.args, moves=move)
    with np.errstate(all="ignore"):
        state, began = plain.run_mcmc(start, 1), time.perf_counter()
        while time.perf_counter() - began < seconds:
            state = plain.run_mcmc(state, 3, skip_initial_state_check=True)
        per_step = (time.perf_counter() - began) / (plain.iteration - 1)
        density = pk.Density(problem.log_prob, pk.Real(size), problem.args)
        compiled = pk.vmap(pk.engine.Function(density.log_prob))
        fast = emcee.EnsembleSampler(walkers, size, compiled, moves=move, vectorize=True)
        fast.random_state = np.random.RandomState(0).get_state()
        fast.run_mcmc(start, steps)
    return fast.get_chain().swapaxes(0, 1), per_step * steps


def compare(name, problem, options):
    runs = [run_probkit(problem, seed) for seed in range(4)]
    results = [summary(posterior["x"].values) for posterior, _, _ in runs]
    rates = [ess.min() / seconds for (ess, _, _), (_, seconds, _) in zip(results, runs)]
    posterior, ours = runs[-1][0], statistics.median(rates[1:])
    pool, theirs, gap = posterior["x"].values.reshape(-1, len(problem.start)), 0.0, 0.0
    for move in (emcee.moves.StretchMove(), emcee.moves.DEMove()):
        draws, seconds = run_emcee(problem, move, pool, options.steps, options.seconds)
        ess, mean, error = summary(draws)
        if ess.min() / seconds > theirs:
            theirs = ess.min() / seconds
            gap = np.max(abs(mean - results[-1][1]) / np.hypot(error, results[-1][2]))
    print(
        f"| `{name}` | {len(problem.start)} "
        f"| {posterior.attrs['sampler']} | {sum(run[2] for run in runs)} | {theirs:,.0f} "
        f"| {ours:,.0f} | {ours / theirs:.0f} | {rates[0] / theirs:.0f} | {gap:.1f} |",
        flush=True,
    )
    return ours / theirs, rates[0] / theirs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(PROBLEMS))
    parser.add_argument("--steps", type=int, default=1000, help="emcee's steps, for its ESS")
    parser.add_argument("--seconds", type=float, default=0.1, help="how long to time emcee for")
    options = parser.parse_args()
    pk.sample(pk.Normal(0, 1), seed=0)  # imports, which are no part of either's time
    print("| Density | Parameters | Sampler | Warnings | emcee | probkit | Ratio", end=" ")
    print("| First call | Gap in standard errors |\n" + "|---" * 9 + "|")
    ratios = [compare(name, PROBLEMS[name], options) for name in options.names]
    later, first = map(statistics.median, zip(*ratios))
    print(f"\nMedian ratio: {later:.0f}, and {first:.0f} on the first call.")


if __name__ == "__main__":
    main()
