"""How time and memory grow with rows and parameters.

Run ``python -m tests.benchmarks.scaling [rows] [parameters]``.
"""

import sys
import time
import tracemalloc
import warnings

import arviz  # noqa: F401 - or a warning would import it inside a timed call
import numpy as np

import probkit as pk


def regression(rows, logistic):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(rows, 5))
    eta = design @ rng.normal(size=5) / 2
    if logistic:
        y = rng.random(rows) < 1 / (1 + np.exp(-eta))
        nodes = {"y": lambda X, b: pk.Bernoulli(logits=X @ b)}
    else:
        y = rng.normal(eta)
        nodes = {"sd": pk.HalfNormal(1), "y": lambda X, b, sd: pk.Normal(X @ b, sd)}
    return pk.Model(b=pk.Normal(0, 2, shape=5), **nodes).observe(X=design, y=y)


def random_effects(groups):
    rng = np.random.default_rng(0)
    group = np.arange(groups).repeat(10)
    y = rng.normal(2 * rng.normal(size=groups)[group])
    return pk.Model(
        spread=pk.HalfNormal(2),
        sd=pk.HalfNormal(2),
        effect=lambda spread: pk.Normal(0, spread, shape=groups),
        y=lambda effect, group, sd: pk.Normal(effect[group], sd),
    ).observe(group=group, y=y)


def report(label, size, model, **options):
    start = time.perf_counter()
    result = pk.sample(model, seed=1, **options)
    seconds = time.perf_counter() - start
    evaluations = result.posterior.attrs["evaluations"]
    del result
    tracemalloc.start()
    pk.sample(model, seed=1, **{**options, "draws": 10, "warmup": 20})
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    each = seconds / evaluations / size * 1e9
    print(f"| {label} | {size:,} | {seconds:.2f} | {each:.3f} | {peak:.0f} |", flush=True)


def _header(unit):
    print(f"| Model | {unit}s | First call, s | ns per gradient and {unit.lower()} | Working MB |")
    print("|---|--:|--:|--:|--:|")


def rows():
    _header("Row")
    for logistic in (False, True):
        for count in (10_000, 100_000, 1_000_000):
            label = "Logistic regression, 100 draws" if logistic else "Linear regression, 100 draws"
            report(label, count, regression(count, logistic), draws=100)


def parameters():
    _header("Parameter")
    for count in (100, 1000, 10_000):
        report("Random effects, 100 draws", count, random_effects(count), draws=100)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    pk.sample(pk.Normal(0, 1), "hmc")
    parts = {part.__name__: part for part in (rows, parameters)}
    for name in sys.argv[1:] or parts:
        parts[name]()
