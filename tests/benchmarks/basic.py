"""The basic samplers beside their peers, on whole calls that keep 16 million draws.

Run ``python -m tests.benchmarks.basic [speed] [blackjax] [startup] [memory]``.
"""

import functools
import subprocess
import sys
import time
import tracemalloc

import arviz  # noqa: F401 - a first call is timed once ArviZ is imported
import attrs
import numpy as np

import probkit as pk

TOTAL = 16_000_000
WEIBULL, PROPOSAL = pk.Weibull(5, 0.5), pk.Normal(0.46, 0.15)
CONDITIONALS = pk.Conditionals(
    x1=lambda x2: pk.Normal(-0.8 / 1.5 * (x2 - 1), (1 - 0.64 / 1.5) ** 0.5),
    x2=lambda x1: pk.Normal(1 - 0.8 * x1, 0.86**0.5),
)
WEIBULL_MOMENTS, NORMAL_MOMENTS = (0.459084, 0.105155), (0.0, 1.0)


@attrs.frozen
class OwnProposal(pk.Proposal):
    scale: float

    def propose(self, x, rng):
        return x + self.scale * rng.standard_normal(np.shape(x)), 0.0


@attrs.frozen
class OwnKernel(pk.Kernel):
    scale: float

    def step(self, target, state, rng):
        new = self.init(target, state.x + self.scale * rng.standard_normal(state.x.shape))
        return pk.metropolis_accept(state, new, 0.0, rng)


_WALK = {"warmup": 50, "init": 0.5}
JOBS = {
    "Metropolis-Hastings": (pk.MetropolisHastings(pk.RandomWalk(0.2)), WEIBULL, _WALK),
    "A user's proposal": (pk.MetropolisHastings(OwnProposal(0.2)), WEIBULL, _WALK),
    "A user's kernel": (OwnKernel(0.2), WEIBULL, _WALK),
    "Gibbs": (pk.Gibbs(), CONDITIONALS, {"warmup": 50, "init": {"x1": -3.5, "x2": 3.0}}),
    "IID": (pk.IID(), WEIBULL, {}),
    "Latin hypercube": (pk.LatinHypercube(), WEIBULL, {}),
    "Rejection": (pk.Rejection(PROPOSAL, 1.6), WEIBULL, {}),
    "Importance": (pk.Importance(PROPOSAL), WEIBULL, {}),
}


def call(job, chains, draws, seed):
    sampler, target, options = JOBS[job]
    return sampler.sample(target, chains=chains, draws=draws, seed=seed, **options)


def ours(job, chains, draws, seed):
    return next(iter(call(job, chains, draws, seed).posterior.data_vars.values())).values


def best_rate(run, moments, repeats=6):
    """Return million draws a second: the best of some calls in a row, as page faults swing."""
    best = np.inf
    for seed in range(repeats):
        draws = None  # free the last ones first
        start = time.perf_counter()
        draws = run(seed)
        best = min(best, time.perf_counter() - start)
    draws = np.asarray(draws)
    np.testing.assert_allclose([draws.mean(), draws.std()], moments, atol=0.003 * moments[1])
    return TOTAL / best / 1e6


def compare(job, chains, peer_name, peer):
    moments = NORMAL_MOMENTS if job == "Gibbs" else WEIBULL_MOMENTS
    mine = functools.partial(ours, job, chains, TOTAL // chains)
    a, b = best_rate(mine, moments), best_rate(peer, moments)
    print(f"| {job} | {chains} | {a:.0f} | {peer_name} | {b:.0f} | {a / b:.2f} |", flush=True)


def speed():
    from tests.benchmarks import basic_peers as peers

    print("| Job | Chains | M draws/s | Peer | M draws/s | Ratio |\n|---|--:|--:|---|--:|--:|")
    built_in = functools.partial(ours, "Metropolis-Hastings")
    for job, chains, name, peer in [
        ("Metropolis-Hastings", 32, "Numba, both cores", peers.numba_metropolis),
        ("Gibbs", 32, "Numba, both cores", peers.numba_gibbs),
        ("Metropolis-Hastings", 1, "Numba, one core", peers.numba_metropolis),
        ("Gibbs", 1, "Numba, one core", peers.numba_gibbs),
        ("IID", 4, "NumPy's `weibull`", peers.numpy_iid),
        ("IID", 4, "NumPy, a power of exponentials in place", peers.numpy_iid_in_place),
        ("Latin hypercube", 4, "SciPy", peers.scipy_latin_hypercube),
        ("Rejection", 4, "NumPy", peers.numpy_rejection),
        ("Importance", 4, "NumPy", peers.numpy_importance),
        ("A user's proposal", 32, "the built-in", built_in),
        ("A user's kernel", 32, "the built-in", built_in),
    ]:
        compare(job, chains, name, functools.partial(peer, chains, TOTAL // chains))


def blackjax():
    from tests.benchmarks.basic_peers import blackjax_metropolis

    for chains in (256, 1024, 4096):
        peer = blackjax_metropolis(chains, TOTAL // chains)
        compare("Metropolis-Hastings", 32, f"BlackJAX, {chains} chains", peer)


def first_calls(job):
    seconds = []
    for seed in range(6):
        start = time.perf_counter()
        call(job, None, 1000, seed)
        seconds.append(time.perf_counter() - start)
    print(f"| {job} | {seconds[0] * 1e3:.0f} | {np.median(seconds[1:]) * 1e3:.1f} |")


def startup():
    print("| Job | First call, ms | Repeat, ms |\n|---|--:|--:|", flush=True)
    for job in JOBS:
        code = f"from tests.benchmarks.basic import first_calls; first_calls({job!r})"
        subprocess.run([sys.executable, "-c", code], check=True)


def memory():
    print("| Job | Peak over the arrays returned |\n|---|--:|")
    for job, (sampler, _, _) in JOBS.items():
        chains = 32 if isinstance(sampler, pk.Kernel) else 4
        tracemalloc.start()
        result = call(job, chains, TOTAL // chains, 0)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        groups = [getattr(result, name, {}) for name in ("posterior", "sample_stats", "weighted")]
        returned = sum(
            group[name].nbytes for group in groups for name in getattr(group, "data_vars", ())
        )
        print(f"| {job} | {peak / returned:.2f} |")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, blackjax, startup, memory)}
    for name in sys.argv[1:] or parts:
        parts[name]()
