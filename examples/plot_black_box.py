"""
An ODE model as a black box
===========================

An epidemic follows the SIR equations, and each day's count of the sick is Poisson. SciPy solves
the equations, so the log-density cannot be compiled. probkit samples it as it is. The figure needs
``pip install corner``.
"""

import arviz as az
import corner
import matplotlib.pyplot as plt
import numpy as np
from scipy import integrate

import probkit as pk

population, days = 800, np.arange(14.0)


def sick(infection, recovery, first):
    def slope(state, _):
        healthy, ill = state.tolist()
        new = infection * healthy * ill / population
        return -new, new - recovery * ill

    return integrate.odeint(slope, (population - first, first), days, rtol=1e-5)[:, 1]


counts = np.random.default_rng(1).poisson(sick(1.7, 0.45, 2.0))

# %%
# The function is written as it would be for emcee. What it returns after the log-density is
# recorded with the draws, at no further cost.


def log_probability(theta, counts):
    infection, recovery, first = theta
    if not (0 < infection < 5 and 0 < recovery < 2 and 0 < first < 20):
        return -np.inf
    mean = np.maximum(sick(infection, recovery, first), 1e-9)
    return np.sum(counts * np.log(mean) - mean), {"peak": mean.max()}


variables = {"infection": pk.Real(), "recovery": pk.Real(), "first": pk.Real()}
target = pk.Density(log_probability, variables, args=(counts,), flat=True)
idata = pk.sample(target, init=[1.0, 0.5, 1.0], draws=600, seed=1)
print(az.summary(idata))
print(idata.posterior.attrs["evaluations"], "evaluations")

# %%
# A faster spread from fewer first cases explains the counts almost equally well.

truths = [1.7, 0.45, 2.0, sick(1.7, 0.45, 2.0).max()]
corner.corner(idata, var_names=[*variables, "peak"], truths=truths, show_titles=True)
plt.show()
