"""Log evidence by SMC, beside PyMC's sample_smc and dynesty, on models where it is known.

    python -m tests.benchmarks.evidence [--problems ...] [--samplers ...] [--seeds 3] [--scale 1]
    python -m tests.benchmarks.evidence --coverage smc --seeds 100

Error falls as one over the root of the work, so the time to reach a given error is in proportion
to seconds times squared error. That product is the last column. The error is the root mean square
distance from the exact value. --scale multiplies each sampler's particles or live points, which
shows how much of its time is a fixed cost.
"""

import argparse
import concurrent.futures
import logging
import os
import time
import warnings

import numpy as np
from scipy import integrate, special, stats

import probkit as pk

LOG_2PI = np.log(2 * np.pi)


class Regression:
    """100 observations with unit noise on 5 correlated predictors; coefficients N(0, 10)."""

    size = 5
    _rng = np.random.default_rng(0)
    design = _rng.normal(size=(100, 5)) + 0.7 * _rng.normal(size=(100, 1))
    y = design @ _rng.normal(size=5) + _rng.normal(size=100)

    def exact(self):
        cov = 100 * self.design @ self.design.T + np.eye(100)
        return stats.multivariate_normal.logpdf(self.y, cov=cov)

    def probkit(self):
        design = self.design
        model = pk.Model(b=pk.Normal(0, 10, shape=5), y=lambda b: pk.Normal(design @ b, 1))
        return model.observe(y=self.y)

    def pymc(self, pm):
        pm.Normal("y", self.design @ pm.Normal("b", 0, 10, shape=5), 1, observed=self.y)

    def quantile(self, u):
        return 10 * special.ndtri(u)

    def log_likelihood(self, b):
        residual = self.y - self.design @ b
        return -0.5 * (residual @ residual + 100 * LOG_2PI)


class Schools:
    """The eight schools, non-centred: mu N(0, 5) and tau half-Cauchy(5)."""

    size = 10
    y = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
    sd = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])

    def exact(self):
        def density(tau):
            cov = 25 + np.diag(self.sd**2 + tau**2)
            return stats.halfcauchy.pdf(tau, 0, 5) * stats.multivariate_normal.pdf(self.y, cov=cov)

        return np.log(integrate.quad(density, 0, 1000, points=[5, 30], epsabs=0)[0])

    def probkit(self):
        return pk.Model(
            mu=pk.Normal(0, 5),
            tau=pk.HalfCauchy(5),
            z=pk.Normal(0, 1, shape=8),
            y=lambda mu, tau, z, sd: pk.Normal(mu + tau * z, sd),
        ).observe(y=self.y, sd=self.sd)

    def pymc(self, pm):
        theta = pm.Normal("mu", 0, 5) + pm.HalfCauchy("tau", 5) * pm.Normal("z", shape=8)
        pm.Normal("y", theta, self.sd, observed=self.y)

    def quantile(self, u):
        x = special.ndtri(u)
        x[:2] = 5 * x[0], 5 * np.tan(np.pi / 2 * u[1])
        return x

    def log_likelihood(self, x):
        z = (self.y - x[0] - x[1] * x[2:]) / self.sd
        return -0.5 * (z @ z + 8 * LOG_2PI) - np.log(self.sd).sum()


class TwoModes:
    """Unit normals at -5 and 5 in ten dimensions, weighted 0.3 and 0.7; the prior is N(0, 10)."""

    size = 10

    def exact(self):
        return 10 * stats.norm.logpdf(5, 0, np.sqrt(101))

    def probkit(self):
        return pk.Model(x=pk.Normal(0, 10, shape=10), f=lambda x: pk.Factor(self.log_likelihood(x)))

    def pymc(self, pm):
        pm.Potential("f", self.log_likelihood(pm.Normal("x", 0, 10, shape=10), pm.math))

    def quantile(self, u):
        return 10 * special.ndtri(u)

    def log_likelihood(self, x, math=np):
        low, high = -((x + 5) ** 2).sum() / 2, -((x - 5) ** 2).sum() / 2
        return math.logaddexp(np.log(0.3) + low, np.log(0.7) + high) - 5 * LOG_2PI


def by_probkit(problem, seed, scale):
    return [
        pk.sample(problem.probkit(), "smc", draws=1000 * scale, seed=seed).posterior.attrs[
            "log_evidence"
        ]
    ]


def by_pymc(problem, seed, scale):
    """Return the estimate of each chain, one on each core. PyMC's default is 2000 particles."""
    import pymc as pm

    logging.getLogger("pymc").setLevel(logging.ERROR)
    with pm.Model():
        problem.pymc(pm)
        cores = os.cpu_count()
        idata = pm.sample_smc(
            draws=2000 * scale,
            chains=cores,
            cores=cores,
            random_seed=seed,
            progressbar=False,
            compute_convergence_checks=False,
        )
    chains = idata.sample_stats["log_marginal_likelihood"].values.reshape(cores, -1)
    return [[v for v in np.hstack(chain).astype(float) if np.isfinite(v)][-1] for chain in chains]


def nested_run(problem, seed, scale):
    import dynesty

    rng = np.random.default_rng(seed)
    sampler = dynesty.NestedSampler(
        problem.log_likelihood, problem.quantile, problem.size, nlive=250 * scale, rstate=rng
    )
    sampler.run_nested(print_progress=False)
    return sampler.results.logz[-1]


def by_dynesty(problem, seed, scale):
    """Return the estimate of an independent run on each core, which beats a pool here."""
    cores = os.cpu_count()
    with concurrent.futures.ProcessPoolExecutor(cores) as pool:
        return list(
            pool.map(
                nested_run, [problem] * cores, [(seed, i) for i in range(cores)], [scale] * cores
            )
        )


PROBLEMS = {"regression": Regression(), "schools": Schools(), "two_modes": TwoModes()}
SAMPLERS = {"probkit": by_probkit, "pymc": by_pymc, "dynesty": by_dynesty}


def measure(problem, sampler, seeds, scale):
    """Return the seconds of the first call and of later ones, and the error of one call."""
    seconds, errors = [], []
    for seed in range(seeds + 1):
        start = time.perf_counter()
        errors.append(np.array(sampler(problem, seed, scale)))
        seconds.append(time.perf_counter() - start)
    errors = np.array(errors) - problem.exact()
    # A call's replicates are averaged. Taking them for unbiased can only flatter a peer.
    return seconds[0], np.median(seconds[1:]), np.sqrt(np.mean(errors**2) / errors.shape[1])


def coverage(sampler, problems, seeds):
    """Print how often a sampler's own error bars cover the exact value."""
    print("| Problem | Sampler | Runs | Error | Claimed | Within 1 | Within 1.96 |")
    print("|---|---|---|---|---|---|---|")
    for name in problems:
        problem = PROBLEMS[name]
        runs = [pk.sample(problem.probkit(), sampler, seed=s).posterior.attrs for s in range(seeds)]
        errors = np.array([run["log_evidence"] for run in runs]) - problem.exact()
        claimed = np.array([run["log_evidence_se"] for run in runs])
        cells = [f"{np.sqrt(np.mean(x**2)):.3f}" for x in (errors, claimed)]
        cells += [f"{np.mean(abs(errors) < z * claimed):.0%}" for z in (1, 1.96)]
        print(f"| {name} | {sampler} | {seeds} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", default=list(PROBLEMS), choices=PROBLEMS)
    parser.add_argument("--samplers", nargs="+", default=list(SAMPLERS), choices=SAMPLERS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--scale", type=int, default=1)
    parser.add_argument("--coverage", choices=["smc", "parallel_tempering"])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.coverage:
        coverage(options.coverage, options.problems, options.seeds)
        return
    pk.sample(pk.Normal(0, 1), draws=10)  # importing ArviZ is no part of a first call
    print("| Problem | Sampler | First call, s | Later calls, s | Error | s x error^2 x 1000 |")
    print("|---|---|---|---|---|---|")
    for problem in options.problems:
        for name in options.samplers:
            seeds = options.seeds * (8 if name == "probkit" else 1)
            first, later, error = measure(PROBLEMS[problem], SAMPLERS[name], seeds, options.scale)
            cells = f"{first:.2f} | {later:.3g} | {error:.3f} | {1000 * later * error**2:.3g}"
            print(f"| {problem} | {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
