"""Sample from a distribution and from a function, and summarise both with ArviZ."""

import arviz as az
import numpy as np

import probkit as pk

print("A Weibull distribution, by Metropolis-Hastings (mean 0.459, sd 0.105):")
sampler = pk.MetropolisHastings(pk.RandomWalk(0.2))
idata = sampler.sample(pk.Weibull(5, 0.5), draws=1000, warmup=50, init=0.0, seed=1)
print(az.summary(idata))


def log_prob(theta, x, y):
    intercept, slope = theta
    return -np.sum((y - intercept - slope * x) ** 2) / (2 * 0.5**2)


x = np.linspace(-1, 1, 50)
y = np.random.default_rng(1).normal(1 + 2 * x, 0.5)
idata = pk.sample(log_prob, init=[0.0, 0.0], args=(x, y), seed=1)
attrs = idata.posterior.attrs
print(f"\nA line through noisy data near 1 + 2x, by {attrs['sampler']} ({attrs['engine']}):")
print(az.summary(idata))
