"""Five classic models for Gibbs sampling, on simulated data unless data is given."""

import numpy as np

import probkit as pk
from tests.benchmarks import posteriordb


def growth_data(rats=30):
    rng, x = np.random.default_rng(1), np.array([8.0, 15, 22, 29, 36])
    a, b = rng.normal(240, 14, (rats, 1)), rng.normal(6, 0.5, (rats, 1))
    y = rng.normal(a + b * (x - 22), 6)
    return {"rat": np.repeat(np.arange(rats), 5), "x": np.tile(x - 22, rats), "y": y.ravel()}


def rats_data():
    """Return posteriordb's rats where there is a clone of it, and else simulated ones."""
    if not posteriordb.folder():
        return growth_data()
    data = posteriordb.data("rats_data")
    return {"rat": data["rat"] - 1, "x": 1.0 * data["x"] - data["xbar"], "y": 1.0 * data["y"]}


def rats(rat, x, y):
    vague, n = pk.Gamma(0.001, rate=0.001), rat.max() + 1
    return pk.Model(
        ma=pk.Normal(0, 1000),
        mb=pk.Normal(0, 1000),
        ta=vague,
        tb=vague,
        ty=vague,
        a=lambda ma, ta: pk.Normal(ma, 1 / np.sqrt(ta), shape=n),
        b=lambda mb, tb: pk.Normal(mb, 1 / np.sqrt(tb), shape=n),
        y=lambda a, b, ty, rat, x: pk.Normal(a[rat] + b[rat] * x, 1 / np.sqrt(ty)),
    ).observe(rat=rat, x=x, y=y)


def exposure_data(n=10):
    rng = np.random.default_rng(2)
    t = rng.uniform(1, 100, n)
    return {"t": t, "y": rng.poisson(rng.gamma(0.8, 1.0, n) * t)}


def gamma_poisson(t, y):
    return pk.Model(
        alpha=pk.Exponential(rate=1),
        beta=pk.Gamma(0.1, rate=1),
        theta=lambda alpha, beta: pk.Gamma(alpha, rate=beta, shape=len(t)),
        y=lambda theta, t: pk.Poisson(theta * t),
    ).observe(t=t, y=y)


def change_data(n=112):
    return {"y": np.random.default_rng(3).poisson(np.where(np.arange(n) < 0.36 * n, 3.1, 0.9))}


def change_point(y):
    return pk.Model(
        early=pk.Gamma(1, rate=1),
        late=pk.Gamma(1, rate=1),
        k=pk.DiscreteUniform(1, len(y) - 1),
        y=lambda early, late, k, t: pk.Poisson(np.where(t < k, early, late)),
    ).observe(t=np.arange(len(y)), y=y)


def mixture_data(n=300):
    rng = np.random.default_rng(4)
    return {"y": rng.normal(rng.choice([-4.0, 0.0, 4.0], n, p=[0.3, 0.5, 0.2]), 1)}


def mixture(y):
    return pk.Model(
        w=pk.Dirichlet(np.ones(3)),
        mu=pk.Normal([-4, 0, 4], 1),
        tau=pk.Gamma(2, rate=2, shape=3),
        z=lambda w: pk.Categorical(w, shape=len(y)),
        y=lambda mu, tau, z: pk.Normal(mu[z], (1 / np.sqrt(tau))[z]),
    ).observe(y=y)


def sparse_data(n=100, p=10):
    rng = np.random.default_rng(5)
    X = rng.standard_normal((n, p))
    return {"X": X, "y": rng.normal(X[:, :3] @ [1.0, -0.5, 0.25], 1)}


def spike_and_slab(X, y):
    p = X.shape[1]
    return pk.Model(
        share=pk.Beta(1, 1),
        tau=pk.Gamma(1, rate=1),
        used=lambda share: pk.Bernoulli(share, shape=p),
        beta=lambda used: pk.Normal(0, np.where(used, 1.0, 0.1)),
        y=lambda beta, tau, X: pk.Normal(X @ beta, 1 / np.sqrt(tau)),
    ).observe(X=X, y=y)
