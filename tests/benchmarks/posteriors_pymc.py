"""The eleven posteriors in PyMC, for nutpie. Each function fills the model that is open."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from tests.benchmarks.posteriors_probkit import centred, kidiq_design, lags, wells_design

_ORDERED = pm.distributions.transforms.ordered


def eight_schools(d):
    mu, tau, z = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), pm.Normal("z", shape=8)
    pm.Normal("y", pm.Deterministic("theta", mu + tau * z), d["sigma"], observed=d["y"])


def kidiq(d):
    beta, sigma = pm.Flat("beta", shape=4), pm.HalfCauchy("sigma", 2.5)
    pm.Normal("y", kidiq_design(d) @ beta, sigma, observed=d["kid_score"])


def ar_k(d):
    alpha, beta = pm.Normal("alpha", 0, 10), pm.Normal("beta", 0, 10, shape=d["K"])
    pm.Normal("y", alpha + lags(d) @ beta, pm.HalfCauchy("sigma", 2.5), observed=d["y"][d["K"] :])


def diamonds(d):
    b, intercept = pm.Normal("b", shape=d["K"] - 1), pm.StudentT("Intercept", nu=3, mu=8, sigma=10)
    sigma = pm.HalfStudentT("sigma", nu=3, sigma=10)
    pm.Normal("y", intercept + centred(d) @ b, sigma, observed=d["Y"])


def gauss_mix(d):
    mu = pm.Normal("mu", 0, 2, shape=2, transform=_ORDERED, initval=[-1.0, 1.0])
    sigma, theta = pm.HalfNormal("sigma", 2, shape=2), pm.Beta("theta", 5, 5)
    pm.NormalMixture("y", pt.stack([theta, 1 - theta]), mu, sigma, observed=d["y"])


def garch(d):
    mu, alpha0, alpha1 = pm.Flat("mu"), pm.HalfFlat("alpha0"), pm.Uniform("alpha1", 0, 1)
    beta1 = pm.Deterministic("beta1", pm.Uniform("share", 0, 1) * (1 - alpha1))
    first = pt.as_tensor(np.float64(d["sigma1"] ** 2))
    later = pytensor.scan(
        lambda push, variance, beta1: push + beta1 * variance,
        alpha0 + alpha1 * (d["y"][:-1] - mu) ** 2,
        first,
        beta1,
        return_updates=False,
    )
    pm.Potential("jacobian", pt.log1p(-alpha1))
    pm.Normal("y", mu, pt.sqrt(pt.concatenate([first[None], later])), observed=d["y"])


def gp_poisson(d):
    rho, alpha = pm.Gamma("rho", 25, 4), pm.HalfNormal("alpha", 2)
    squares = np.subtract.outer(d["x"], d["x"]) ** 2.0
    cov = alpha**2 * pt.exp(-0.5 * squares / rho**2) + 1e-10 * np.eye(d["N"])
    f = pm.Deterministic("f", pt.linalg.cholesky(cov) @ pm.Normal("z", shape=d["N"]))
    pm.Poisson("k", pt.exp(f), observed=d["k"])


def hmm(d):
    rows = pt.log(pt.stack([pm.Dirichlet(name, np.ones(2)) for name in ("theta1", "theta2")]))
    positive = pm.distributions.transforms.Ordered(positive=True)
    mu = pm.Normal("mu", [3, 10], 1, transform=positive, initval=[3.0, 10.0])
    emissions = -0.5 * (d["y"][:, None] - mu) ** 2
    forward = pytensor.scan(
        lambda emission, a, rows: pt.logaddexp(a[0] + rows[0], a[1] + rows[1]) + emission,
        emissions[1:],
        emissions[0],
        rows,
        return_updates=False,
    )
    pm.Potential("y", pm.math.logsumexp(forward[-1]))


def radon(d):
    m, b, z = pm.Normal("m", 0, 10), pm.Normal("b", 0, 10, shape=2), pm.Normal("z", shape=d["J"])
    level = (m + pm.HalfNormal("sa", 1) * z)[d["county_idx"] - 1]
    mean = level + b[0] * d["log_uppm"] + b[1] * d["floor_measure"]
    pm.Normal("y", mean, pm.HalfNormal("sy", 1), observed=d["log_radon"])


def irt(d):
    st, sa, sb = (pm.HalfCauchy(name, 2) for name in ("st", "sa", "sb"))
    theta, a = pm.Normal("theta", 0, st, shape=d["J"]), pm.LogNormal("a", 0, sa, shape=d["I"])
    b = pm.Normal("b", pm.Normal("mb", 0, 5), sb, shape=d["I"])
    pm.Bernoulli("y", logit_p=a[:, None] * (theta - b[:, None]), observed=d["y"])


def wells(d):
    pm.Bernoulli("y", logit_p=wells_design(d) @ pm.Flat("beta", shape=4), observed=d["switched"])
