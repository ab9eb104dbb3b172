"""What embedding costs: imports, stopping, refitting and checkpoints.

Run as ``python -m tests.benchmarks.applications [imports stops refits checkpoints] [SECONDS]``.
"""

import statistics
import subprocess
import sys
import tempfile
import threading
import time

import numpy as np

import probkit as pk
from probkit.run.checkpoint import Checkpoint

IMPORT = """
import time, numpy, scipy.special
began = time.perf_counter()
import probkit
print(time.perf_counter() - began)
"""


def logistic(rows, size=20, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, size))
    y = 1.0 * (rng.logistic(size=rows) < x @ rng.normal(size=size) / 3)

    def log_prob(beta):
        eta = x @ beta
        return np.sum(y * eta - np.logaddexp(0, eta)) - beta @ beta / 2

    return pk.Density(log_prob, pk.Real(size))


def seconds(function):
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


def spread(times):
    return f"{1000 * statistics.median(times):.1f} ms (at most {1000 * max(times):.1f})"


def imports():
    with tempfile.TemporaryDirectory() as cache:  # with bytecode, as in an installed package
        command = [sys.executable, "-E", "-X", f"pycache_prefix={cache}", "-c", IMPORT]
        times = [float(subprocess.check_output(command)) for _ in range(8)][1:]
    yield "`import probkit`, after NumPy and `scipy.special`", spread(times)


def stops():
    jobs = {
        "NUTS on 10,000 rows": (logistic(10_000), "nuts", {"warmup": 10**9}),
        "Metropolis-Hastings": (pk.Weibull(5, 0.5), "metropolis_hastings", {"thin": 10**4}),
        "Independent draws": (pk.Weibull(5, 0.5), "iid", {}),
    }
    for name, (target, sampler, options) in jobs.items():
        run = pk.Run(target, sampler, draws=10**9, timeout=0.1, **options).advance().advance()
        late = [seconds(run.advance) - 0.1 for _ in range(7)]
        yield f"From a timeout to the return: {name}", spread(late)
        run, late = pk.Run(target, sampler, draws=10**9, timeout=60, **options), []
        for _ in range(7):
            worker = threading.Thread(target=run.advance)
            worker.start()
            time.sleep(0.1)
            run.cancel()
            late.append(seconds(worker.join))
        yield f"From `cancel` to the return: {name}", spread(late)


def refits():
    pk.sample(pk.Normal(0, 1), "metropolis_hastings")
    times = [seconds(lambda i=i: pk.sample(logistic(100, 3, i), draws=200)) for i in range(11)]
    yield "A first fit: NUTS, 100 rows, 200 draws", f"{1000 * times[0]:.0f} ms"
    yield "A refit on new data", spread(times[1:])


def checkpoints():
    """Time the checkpoint's own work inside a run, which a machine's drift would hide in two."""
    spent, duration = [], int(next(filter(str.isdigit, sys.argv), 60))
    with tempfile.TemporaryDirectory() as path:  # imports are no part of it
        pk.sample(pk.Normal(0, 1), checkpoint=path)

    def timed(method):
        return lambda *args: spent.append(seconds(lambda: method(*args)))

    Checkpoint.save, Checkpoint.put = timed(Checkpoint.save), timed(Checkpoint.put)
    jobs = {
        "NUTS on 2000 rows": (logistic(2000), "nuts", {}),
        "Metropolis-Hastings, thinned by 100": (
            logistic(5, 2),
            "metropolis_hastings",
            {"thin": 100},
        ),
        "Metropolis-Hastings, every step kept": (logistic(5, 2), "metropolis_hastings", {}),
    }
    for name, (target, sampler, options) in jobs.items():
        with tempfile.TemporaryDirectory() as path:
            limit = duration if options or sampler == "nuts" else 2  # or it would fill the disk
            spent.clear()
            run = pk.Run(target, sampler, draws=10**12, timeout=limit, checkpoint=path, **options)
            whole = seconds(run.advance)
            size = sum(
                x.nbytes for g in ("posterior", "sample_stats") for x in run.result()[g].values()
            )
        share = sum(spent) / (whole - sum(spent))
        yield f"Checkpoints: {name} ({whole:.0f} s, {size / 1e6:.0f} MB)", f"{share:.1%} more time"


if __name__ == "__main__":
    parts = [f for f in (imports, stops, refits, checkpoints) if f.__name__ in sys.argv]
    print("| Measure | Result |\n|---|---|")
    for part in parts or (imports, stops, refits, checkpoints):
        for row in part():
            print("| {} | {} |".format(*row), flush=True)
