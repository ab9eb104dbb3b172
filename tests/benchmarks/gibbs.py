"""Gibbs sampling against JAGS, and the cost of a sweep as the labels grow.

Run ``python -m tests.benchmarks.gibbs [MODEL ...]``, or with ``scaling`` for the second table. The
rats are posteriordb's if the variable POSTERIORDB gives its folder, and else simulated.
"""

import sys
import time
import warnings

import arviz as az
import numpy as np

import probkit as pk
from tests.samplers.gibbs import models

SEEDS = (1, 2, 3)

#: For each model: its data, probkit's version, the variables to compare, and JAGS's version.
MODELS = {
    "rats": (
        models.rats_data,
        models.rats,
        ["ma", "mb", "ta", "tb", "ty", "a", "b"],
        """ma ~ dnorm(0, 1e-6); mb ~ dnorm(0, 1e-6)
        ta ~ dgamma(0.001, 0.001); tb ~ dgamma(0.001, 0.001); ty ~ dgamma(0.001, 0.001)
        for (j in 1:(max(rat) + 1)) { a[j] ~ dnorm(ma, ta); b[j] ~ dnorm(mb, tb) }
        for (i in 1:length(y)) { y[i] ~ dnorm(a[rat[i] + 1] + b[rat[i] + 1] * x[i], ty) }""",
    ),
    "gamma_poisson": (
        models.exposure_data,
        models.gamma_poisson,
        ["alpha", "beta", "theta"],
        """alpha ~ dexp(1); beta ~ dgamma(0.1, 1)
        for (i in 1:length(y)) { theta[i] ~ dgamma(alpha, beta); y[i] ~ dpois(theta[i] * t[i]) }""",
    ),
    "change_point": (
        models.change_data,
        models.change_point,
        ["early", "late", "k"],
        """early ~ dgamma(1, 1); late ~ dgamma(1, 1); rate[1] <- early; rate[2] <- late
        k ~ dcat(rep(1, length(y) - 1))
        for (i in 1:length(y)) { y[i] ~ dpois(rate[1 + step(i - 1 - k)]) }""",
    ),
    "mixture": (
        models.mixture_data,
        models.mixture,
        ["w", "mu", "tau"],
        """w ~ ddirch(rep(1, 3))
        for (j in 1:3) { mu[j] ~ dnorm(4 * (j - 2), 1); tau[j] ~ dgamma(2, 2) }
        for (i in 1:length(y)) { z[i] ~ dcat(w); y[i] ~ dnorm(mu[z[i]], tau[z[i]]) }""",
    ),
    "spike_and_slab": (
        models.sparse_data,
        models.spike_and_slab,
        ["share", "tau", "beta"],
        """share ~ dbeta(1, 1); tau ~ dgamma(1, 1)
        for (j in 1:length(X[1,])) {
          used[j] ~ dbern(share); beta[j] ~ dnorm(0, ifelse(used[j], 1, 100))
        }
        for (i in 1:length(y)) { y[i] ~ dnorm(inprod(X[i,], beta), tau) }""",
    ),
}


def run_probkit(name, data, seed):
    _, build, names, _ = MODELS[name]
    began = time.perf_counter()
    posterior = pk.Gibbs().sample(build(**data), seed=seed, keep=names).posterior
    seconds = time.perf_counter() - began
    return seconds, np.dstack([posterior[n].values.reshape(16, 1000, -1) for n in names])


def run_jags(name, data, seed):
    import pyjags

    pyjags.load_module("glm")
    _, _, names, code = MODELS[name]
    began = time.perf_counter()
    model = pyjags.Model(
        f"model {{ {code} }}",
        data,
        adapt=500,
        threads=2,
        chains_per_thread=2,
        progress_bar=False,
        seed=seed,
    )
    model.update(500)
    draws = model.sample(4000, names)
    seconds = time.perf_counter() - began
    return seconds, np.dstack([draws[n].reshape(-1, 4000, 4).T for n in names])


def summary(draws):
    """Return the smallest bulk ESS, and each column's mean and its standard error."""
    columns = np.moveaxis(draws, -1, 0)
    ess = min(float(az.ess(column)) for column in columns)
    return ess, draws.mean(axis=(0, 1)), np.array([float(az.mcse(column)) for column in columns])


def compare(names):
    print("| Model | probkit | JAGS | Ratio | Seconds | First call | JAGS seconds | Largest z |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    ratios = []
    for name in names:
        data = MODELS[name][0]()
        first, rows = run_probkit(name, data, 0)[0], []
        for seed in SEEDS:
            (seconds, ours), (slow, theirs) = (f(name, data, seed) for f in (run_probkit, run_jags))
            (ess, mean, error), (jags_ess, jags_mean, jags_error) = summary(ours), summary(theirs)
            z = np.max(np.abs(mean - jags_mean) / np.hypot(error, jags_error))
            rows.append([ess / seconds, jags_ess / slow, seconds, slow, z])
        rate, jags_rate, seconds, slow, _ = np.median(rows, axis=0)
        ratios.append(rate / jags_rate)
        print(
            f"| {name} | {rate:,.0f} | {jags_rate:,.0f} | {ratios[-1]:.1f} | {seconds:.3f} | "
            f"{first:.2f} | {slow:.2f} | {np.max(rows, axis=0)[-1]:.1f} |",
            flush=True,
        )
    print(f"\nGeometric mean of the ratios: {np.exp(np.mean(np.log(ratios))):.1f}")


def scaling():
    print("| Labels | Milliseconds a sweep of 16 chains | Nanoseconds a label and chain |")
    print("|--:|--:|--:|")
    for n in (1_000, 10_000, 100_000):
        model, sweeps = models.mixture(**models.mixture_data(n)), 10_000_000 // n
        run = pk.Run(model, pk.Gibbs(), warmup=5, seed=1, keep=["w", "mu", "tau"]).advance(5)
        began = time.perf_counter()
        run.advance(sweeps)
        each = (time.perf_counter() - began) / sweeps
        print(f"| {n:,} | {1e3 * each:.3f} | {1e9 * each / n / 16:.2f} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", pk.SamplingWarning)
    scaling() if sys.argv[1:] == ["scaling"] else compare(sys.argv[1:] or MODELS)
