"""The basic jobs as a careful user would write them with Numba, BlackJAX, NumPy and SciPy."""

import math
import os
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
from scipy.stats import qmc

K, SCALE, STEP = 5.0, 0.5, 0.2
Q_MEAN, Q_SD, BOUND = 0.46, 0.15, 1.6
CORES = len(os.sched_getaffinity(0))


@numba.njit(inline="always")
def _weibull(x):
    if x <= 0:
        return -np.inf
    z = math.log(x / SCALE)
    return (K - 1) * z - math.exp(K * z)


@numba.njit(nogil=True)
def _metropolis_chain(rng, out, accepted):
    x, lp = 0.5, _weibull(0.5)
    for i in range(len(out)):
        y = x + STEP * rng.standard_normal()
        new = _weibull(y)
        accepted[i] = rng.standard_exponential() > lp - new
        if accepted[i]:
            x, lp = y, new
        out[i] = x


@numba.njit(nogil=True)
def _gibbs_chain(rng, first, second):
    x2, sd1, sd2 = 3.0, math.sqrt(1 - 0.64 / 1.5), math.sqrt(0.86)
    for i in range(len(first)):
        x1 = -0.8 / 1.5 * (x2 - 1) + sd1 * rng.standard_normal()
        x2 = 1 - 0.8 * x1 + sd2 * rng.standard_normal()
        first[i], second[i] = x1, x2


def _chains(loop, dtype, chains, draws, seed):
    # NumPy allocates the output, with huge pages, and SFC64 is its fastest generator.
    first, second = np.empty((chains, draws)), np.empty((chains, draws), dtype)
    rngs = np.random.Generator(np.random.SFC64(seed)).spawn(chains)
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(loop, rngs, first, second))
    return first


def numba_metropolis(chains, draws, seed):
    return _chains(_metropolis_chain, bool, chains, draws, seed)


def numba_gibbs(chains, draws, seed):
    return _chains(_gibbs_chain, float, chains, draws, seed)


def blackjax_metropolis(chains, draws):
    """Return a function of a seed that runs the chains, spread over one device for each core."""
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_num_cpu_devices", CORES)
    import blackjax
    import jax.numpy as jnp

    def log_density(x):
        z = jnp.log(x / SCALE)
        return jnp.where(x > 0, (K - 1) * z - jnp.exp(K * z), -jnp.inf)

    walk = blackjax.additive_step_random_walk(
        log_density, lambda key, x: STEP * jax.random.normal(key)
    )

    def group(key):
        def step(states, key):
            states, _ = jax.vmap(walk.step)(jax.random.split(key, chains // CORES), states)
            return states, states.position

        states = jax.vmap(walk.init)(jnp.full(chains // CORES, 0.5))
        return jax.lax.scan(step, states, jax.random.split(key, draws))[1]

    run = jax.pmap(group)
    return lambda seed: run(jax.random.split(jax.random.key(seed), CORES)).block_until_ready()


def _quantile(u):
    return SCALE * (-np.log1p(-u)) ** (1 / K)


def _log_ratio(x, z):
    with np.errstate(invalid="ignore"):
        y = np.log(x / SCALE)
    constant = math.log(K / SCALE * Q_SD * math.sqrt(math.tau))
    return np.where(x > 0, (K - 1) * y - np.exp(K * y) + 0.5 * z * z + constant, -np.inf)


def numpy_iid(chains, draws, seed):
    return SCALE * np.random.default_rng(seed).weibull(K, (chains, draws))


def numpy_iid_in_place(chains, draws, seed):
    x = np.random.default_rng(seed).standard_exponential((chains, draws))
    x **= 1 / K
    x *= SCALE
    return x


def scipy_latin_hypercube(chains, draws, seed):
    rng = np.random.default_rng(seed)
    return np.stack(
        [_quantile(qmc.LatinHypercube(1, rng=rng).random(draws)[:, 0]) for _ in range(chains)]
    )


def numpy_rejection(chains, draws, seed):
    rng, out, filled = np.random.default_rng(seed), np.empty(chains * draws), 0
    while filled < len(out):
        z = rng.standard_normal(100_000)  # a batch that stays in the cache
        x = Q_MEAN + Q_SD * z
        kept = x[rng.standard_exponential(len(x)) > math.log(BOUND) - _log_ratio(x, z)]
        kept = kept[: len(out) - filled]
        out[filled : filled + len(kept)] = kept
        filled += len(kept)
    return out


def numpy_importance(chains, draws, seed):
    rng, out = np.random.default_rng(seed), np.empty((chains, draws))
    for row in out:
        z = rng.standard_normal(draws)
        x = Q_MEAN + Q_SD * z
        log_weight = _log_ratio(x, z)
        totals = np.cumsum(np.exp(log_weight - log_weight.max()))
        ends = (totals * (draws / totals[-1]) + rng.random()).astype(int)
        row[:] = np.repeat(x, np.diff(ends, prepend=0))[:draws]
    return out
