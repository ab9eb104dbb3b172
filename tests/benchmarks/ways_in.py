"""Every sampler through every way of giving a target, with 1, 4 and 64 chains, small and large.

Each cell is the least, over those six cases, of a plain NumPy program's time for an evaluation or a
draw over probkit's, in whole repeat calls: below 1, NumPy is faster. For Markov samplers and SMC
the program moves all chains at once by a random walk, whose best step it is given; for tempering
it does so at twelve temperatures. Where a Markov sampler is slower by that measure, those cases
are compared by effective draws. Run ``python -m tests.benchmarks.ways_in [SAMPLER...]``.
"""

import functools
import itertools
import sys
import time
import warnings

import arviz as az
import numpy as np
from scipy import stats
from scipy.stats import qmc

import probkit as pk

CHAINS, SIZES = (1, 4, 64), (3, 100)
#: Roughly how many numbers a call draws; a tenth of this for a black box.
NUMBERS = 600_000
#: A Markov sampler's call is cut short after so many seconds, unless its draws are needed.
TIMEOUT = 1.5
BETAS = np.geomspace(1, 0.01, 12)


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
    x, out = np.zeros((chains, size)), np.empty((chains, draws, size))
    level, step = evaluate(x, way), 4 / np.sqrt(size)
    for t in range(draws):
        y = x + step * rng.standard_normal(x.shape)
        new = evaluate(y, way)
        accept = rng.standard_exponential(chains) > level - new
        x[accept], level[accept] = y[accept], new[accept]
        out[:, t] = x
    return out


def numpy_tempering(way, chains, draws, size, rng):
    beta = np.repeat(BETAS, chains)
    x, out = np.zeros((len(beta), size)), np.empty((chains, draws, size))
    level, step = evaluate(x, way), 4 / np.sqrt(size) / beta[:, None]
    rows = np.arange(len(beta) - chains)
    pairs = [rows[rows // chains % 2 == parity] for parity in (0, 1)]
    for t in range(draws):
        y = x + step * rng.standard_normal(x.shape)
        new = evaluate(y, way)
        accept = rng.standard_exponential(len(x)) > beta * (level - new)
        x[accept], level[accept] = y[accept], new[accept]
        a, b = pairs[t % 2], pairs[t % 2] + chains
        swap = rng.standard_exponential(len(a)) > (beta[a] - beta[b]) * (level[a] - level[b])
        a, b = a[swap], b[swap]
        x[a], x[b], level[a], level[b] = x[b], x[a], level[b], level[a]
        out[:, t] = x[:chains]
    return out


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
    """Return the time of a call, the best of three if it is short, and its result."""
    times = []
    while len(times) < 3 and sum(times) < 0.5:
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    return min(times), result


def ours(name, way, chains, size, **options):
    """Return the time and the result of a repeat call."""
    sampler, exact = make_sampler(name, size), name in PEERS
    target = WAYS[way](size, exact)
    if way == "Function" and exact:
        target = pk.Density(target, pk.Real(size))
    elif way == "Function":
        options["init"] = np.zeros(size)
    call = functools.partial(pk.sample, target, sampler, chains=chains, seed=1, **options)
    call(**({"warmup": 5, "draws": 5} if isinstance(sampler, pk.Kernel) else {}))  # to compile
    return seconds(call)


def theirs(name, way, chains, size, draws):
    peer = PEERS.get(name, numpy_tempering if name == "parallel_tempering" else numpy_walk)
    return seconds(lambda: peer(way, chains, draws, size, np.random.default_rng(0)))


def by_cost(name, way, chains, size):
    if name in PEERS:
        draws = max(NUMBERS // (10 if way == "Black box" else 1) // (chains * size), 50)
        case = name, way, chains, size
        return theirs(*case, draws)[0] / ours(*case, draws=draws)[0]
    spent, result = ours(name, way, chains, size, timeout=TIMEOUT)
    rows = chains * (len(BETAS) if name == "parallel_tempering" else 1)
    draws = max(2000 // rows, 20)
    each = theirs(name, way, chains, size, draws)[0] / (rows * draws)
    return each * result.posterior.attrs["evaluations"] / spent


def by_effective_draws(name, way, chains, size):
    """Both keep 1000 draws a chain. The NumPy program drops 1000 before them."""

    def ess(x):
        return np.mean([az.ess(x[..., i]) for i in range(size)])

    spent, result = ours(name, way, chains, size)
    other, x = theirs(name, way, chains, size, 2000)
    return ess(result.posterior["x"].values) / spent / (ess(x[:, 1000:]) / other)


def cell(name, way):
    found = []
    for chains, size in itertools.product(CHAINS, SIZES):
        try:
            found.append((by_cost(name, way, chains, size), chains, size))
        except (pk.ArgumentError, pk.ArgumentTypeError):  # this sampler does not take such a target
            continue
    if not found:
        return "-"
    text = "{:.2g} ({}x{})".format(*min(found))
    if name not in PEERS and (slower := [case for ratio, *case in found if ratio < 1]):
        text += " [{:.2g} ({}x{})]".format(
            *min((by_effective_draws(name, way, *case), *case) for case in slower)
        )
    return text


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(f"| Sampler | {' | '.join(WAYS)} |\n|---|{'--:|' * len(WAYS)}")
    for name in sys.argv[1:] or pk.registry.samplers:
        print(f"| {name} | {' | '.join(cell(name, way) for way in WAYS)} |", flush=True)
