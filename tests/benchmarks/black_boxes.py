"""Beside emcee: ``python -m tests.benchmarks.black_boxes [ess|cost|processes|dask]``."""

import concurrent.futures
import multiprocessing
import sys
import time
import warnings

import numpy as np

import probkit as pk
from tests.benchmarks.black_box_problems import PROBLEMS

GOAL, SEEDS, WALKERS = 2000, (1, 2, 3), 32


class Counted:
    """A function that counts its calls, which also keeps probkit from compiling it."""

    def __init__(self, function):
        self.function, self.calls = function, 0

    def __call__(self, x):
        self.calls += 1
        return self.function(x)


def least_ess(x):
    import arviz as az

    return min(float(az.ess(x[..., i])) for i in range(x.shape[-1]))


def run_probkit(problem, seed, draws=3000):
    """Return the ESS per evaluation of a run that would stop at the goal, and the draws."""
    box = Counted(problem.log_prob)
    x = pk.sample(box, init=problem.init, draws=draws, seed=seed).posterior["x"].values
    kept = len(x) * draws
    return GOAL / (box.calls - kept + kept * GOAL / least_ess(x)), x


def run_emcee(problem, seed, move, steps=3000):
    """Like :func:`run_probkit`. Hindsight picks the shortest burn-in, and the kinder ESS counts."""
    import emcee

    init, rng = np.array(problem.init, float), np.random.default_rng(seed)
    ball = init + 1e-3 * np.where(init, init, 1) * rng.standard_normal((WALKERS, len(init)))
    sampler = emcee.EnsembleSampler(WALKERS, len(init), problem.log_prob, moves=move)
    sampler.random_state = np.random.RandomState(seed).get_state()
    sampler.run_mcmc(ball, steps)
    chain, level = sampler.get_chain(), np.median(sampler.get_log_prob(), axis=1)
    late = chain[steps // 3 :]
    spread = chain.std(axis=1) > 0.7 * np.median(late.std(axis=1), axis=0)
    burn_in = np.argmax(spread.all(axis=1) & (level > np.quantile(level[steps // 3 :], 0.05)))
    own = 1 / emcee.autocorr.integrated_time(late, tol=0).max()
    x = late.swapaxes(0, 1)
    return GOAL / (WALKERS * burn_in + GOAL / max(own, least_ess(x) / late[..., 0].size)), x


def ess():
    import emcee

    print("| Problem | Parameters | probkit | Stretch | DE | / stretch | / better | Gap |")
    print("|---|---|---|---|---|---|---|---|")
    ratios = []
    for problem in (make() for make in PROBLEMS):
        runs = [
            [run_probkit(problem, seed) for seed in SEEDS],
            [run_emcee(problem, seed, emcee.moves.StretchMove()) for seed in SEEDS],
            [run_emcee(problem, seed, emcee.moves.DEMove()) for seed in SEEDS],
        ]
        ours, stretch, de = (np.median([rate for rate, _ in each]) for each in runs)
        a, _, b = (np.concatenate([x for _, x in each]) for each in runs)
        gap = np.max(abs(np.median(a, (0, 1)) - np.median(b, (0, 1))) / a.std((0, 1)))
        ratios.append((ours / stretch, ours / max(stretch, de)))
        print(
            f"| {problem.name} | {len(problem.init)} | {ours:.3f} | "
            f"{stretch:.4f} | {de:.4f} | {ratios[-1][0]:.1f} | {ratios[-1][1]:.1f} | {gap:.2f} |",
            flush=True,
        )
    print("| Median | | | | | {:.1f} | {:.1f} | |".format(*np.median(ratios, axis=0)))


def cost():
    """Time whole calls on a cheap black box, less the time inside it."""
    import emcee

    def own_cost(run):
        box, rows = Counted(lambda x: -0.5 * x.dot(x)), np.ones((20_000, 5))
        began = time.perf_counter()
        for row in rows:
            box(row)
        inside, box.calls = (time.perf_counter() - began) / len(rows), 0
        began = time.perf_counter()
        run(box)
        return 1e6 * ((time.perf_counter() - began) / box.calls - inside)

    ball = np.random.default_rng(0).standard_normal((WALKERS, 5))
    runs = {
        "emcee": lambda box: emcee.EnsembleSampler(WALKERS, 5, box).run_mcmc(ball, 2000),
        "probkit, default": lambda box: pk.sample(box, init=ball[0]),
        "probkit, 4000 draws": lambda box: pk.sample(box, init=ball[0], draws=4000),
        "probkit, Ensemble": lambda box: pk.sample(box, "ensemble", init=ball[0]),
        "probkit, Slice": lambda box: pk.sample(box, "slice", init=ball[0], draws=200),
    }
    least_ess(np.ones((2, 10, 1)))  # both libraries' users import ArviZ anyway
    print("| Sampler | First call, µs an evaluation | Later calls | Share of emcee's |")
    print("|---|---|---|---|")
    theirs = None
    for name, run in runs.items():
        first, later = own_cost(run), np.median([own_cost(run) for _ in SEEDS])
        theirs = theirs or later
        print(f"| {name} | {first:.1f} | {later:.1f} | {later / theirs:.2f} |")


def ten_milliseconds(x):
    end = time.thread_time() + 0.01
    while time.thread_time() < end:
        pass
    return -0.5 * x.dot(x)


def seconds(executor, steps=25):
    def run(steps):
        began = time.perf_counter()
        pk.sample(ten_milliseconds, init=[0, 0], warmup=steps, draws=steps, executor=executor)
        return time.perf_counter() - began

    pk.sample(Counted(lambda x: -x @ x), init=[0, 0], warmup=steps, draws=steps)  # lazy imports
    run(2)  # workers start, and the step compiles
    return run(steps)


def report(name, pool_of):
    times = [seconds(None)]
    for workers in (1, 2):
        with pool_of(workers) as pool:
            times.append(seconds(pool))
    serial, one, two = times
    print("| Executor | None, s | One worker | Two | One / two | None / two |")
    print("|---|---|---|---|---|---|")
    print(
        f"| {name} | {serial:.2f} | {one:.2f} | {two:.2f} | {one / two:.2f} | {serial / two:.2f} |"
    )


def processes():
    context = multiprocessing.get_context("spawn")
    report("Processes", lambda n: concurrent.futures.ProcessPoolExecutor(n, context))


def dask():
    from distributed import Client

    local = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    report("Dask", lambda n: Client(n_workers=n, threads_per_worker=1, processes=True, **local))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in (ess, cost, processes, dask):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
            print()
