"""Every sampler through every way of giving a target, with 1, 4 and 64 chains, small and large.

Each cell is the least, over those six cases, of a plain NumPy program's time for an evaluation or a
draw over probkit's, in whole repeat calls: below 1, NumPy is faster. For Markov samplers and SMC
the program is a random walk over all chains at once, which takes a black box a point at a time.
Run ``python -m tests.benchmarks.ways_in [SAMPLER...]``.
"""

import functools
import itertools
import sys
import time
import warnings

import arviz  # noqa: F401 - or a warning would import it inside a timed call
import numpy as np
from scipy import stats
from scipy.stats import qmc

import probkit as pk

CHAINS, SIZES = (1, 4, 64), (3, 100)
#: Roughly how many numbers a call draws; a tenth of this for a black box.
NUMBERS = 600_000


def log_density(x):
    return np.sum(-x - 2 * np.logaddexp(0, -x), axis=-1)  # the logistic distribution


def black_box(x):
    return log_density(np.frombuffer(x.tobytes()))


class Plugin(pk.Distribution):
    def __init__(self, size):
        self.support = pk.Real(size)

    def log_prob(self, x):
        return log_density(x)

    def quantile(self, u):
        return np.log(u / (1 - u))

    def sample(self, rng, size=None):
        return self.quantile(rng.random(self.shape if size is None else (size, *self.shape)))


def model(size, whole):
    if whole:
        return pk.Model(x=pk.Logistic(0, 1, shape=size))
    rest = lambda x: pk.Factor(log_density(x) + x @ x / 18)  # noqa: E731
    return pk.Model(x=pk.Normal(0, 3, shape=size), rest=rest)


WAYS = {
    "Family": lambda size, exact: pk.Logistic(0, 1, shape=size),
    "SciPy": lambda size, exact: stats.logistic(np.zeros(size)),
    "Function": lambda size, exact: log_density,
    "Density": lambda size, exact: pk.Density(log_density, {"x": pk.Real(size)}),
    "Model": model,
    "Black box": lambda size, exact: pk.Density(black_box, pk.Real(size)),
    "Plugin": lambda size, exact: Plugin(size),
}


def evaluate(x, way):
    return np.array([black_box(row) for row in x]) if way == "Black box" else log_density(x)


def numpy_walk(way, chains, draws, size, rng):
    x, out = np.zeros((chains, size)), np.empty((draws, chains, size))
    level = evaluate(x, way)
    for t in range(draws):
        y = x + 4 / np.sqrt(size) * rng.standard_normal(x.shape)
        new = evaluate(y, way)
        accept = rng.standard_exponential(chains) > level - new
        x[accept], level[accept] = y[accept], new[accept]
        out[t] = x


def numpy_weights(way, chains, draws, size, rng):
    x = rng.logistic(size=(chains * draws, size))
    weights = np.exp(evaluate(x, way) - log_density(x))
    return x[rng.random(len(x)) < weights]


def numpy_design(engine, way, chains, draws, size, rng):
    return [stats.logistic.ppf(engine(size, rng=rng).random(draws)) for _ in range(chains)]


PEERS = {
    "iid": lambda way, chains, draws, size, rng: rng.logistic(size=(chains, draws, size)),
    "latin_hypercube": functools.partial(numpy_design, qmc.LatinHypercube),
    "quasi_monte_carlo": functools.partial(numpy_design, qmc.Sobol),
    "importance": numpy_weights,
    "rejection": numpy_weights,
}


def make_sampler(name, size):
    proposal = pk.Logistic(0, 1, shape=size)
    if name == "importance":
        return pk.Importance(proposal)
    if name == "rejection":
        return pk.Rejection(proposal, c=1.0)
    return pk.registry.samplers[name]()


def seconds(run):
    start = time.perf_counter()
    result = run()
    return time.perf_counter() - start, result


def ratio(name, way, chains, size):
    sampler, exact = make_sampler(name, size), name in PEERS
    numbers = NUMBERS // (10 if way == "Black box" else 1)
    draws = max(numbers // (chains * size), 50) if exact else 1000
    options = {"init": np.zeros(size)} if way == "Function" and not exact else {}
    target = WAYS[way](size, exact)
    if way == "Function" and exact:
        target = pk.Density(target, pk.Real(size))
    options.update(chains=chains, seed=1, **({} if exact else {"timeout": 0.25}))
    brief = {"warmup": 5, "draws": 5} if isinstance(sampler, pk.Kernel) else {"draws": draws}
    pk.sample(target, sampler, **options, **brief)  # to compile
    ours, result = seconds(lambda: pk.sample(target, sampler, draws=draws, **options))
    count = chains * draws if exact else result.posterior.attrs["evaluations"]
    draws = draws if exact else max(2000 // chains, 20)
    peer = functools.partial(PEERS.get(name, numpy_walk), way, chains, draws, size)
    theirs = min(seconds(lambda: peer(np.random.default_rng(0)))[0] for _ in range(2))
    return theirs / (chains * draws) / (ours / count)


def cell(name, way):
    found = []
    for chains, size in itertools.product(CHAINS, SIZES):
        try:
            found.append((ratio(name, way, chains, size), chains, size))
        except (pk.ArgumentError, pk.ArgumentTypeError):  # this sampler does not take such a target
            continue
    return "{:.2g} ({}x{})".format(*min(found)) if found else "-"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(f"| Sampler | {' | '.join(WAYS)} |\n|---|{'--:|' * len(WAYS)}")
    for name in sys.argv[1:] or pk.registry.samplers:
        print(f"| {name} | {' | '.join(cell(name, way) for way in WAYS)} |", flush=True)
