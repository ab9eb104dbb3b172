"""
A change point
==============

Yearly counts fall from one Poisson rate to another in an unknown year. The year is a discrete
variable, so probkit samples it by Gibbs, with conditionals that it derives itself.
"""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np

import probkit as pk

years = np.arange(1851, 1963)
counts = np.random.default_rng(3).poisson(np.where(years < 1891, 3.1, 0.9))

model = pk.Model(
    early=pk.Exponential(rate=1),
    late=pk.Exponential(rate=1),
    switch=pk.DiscreteUniform(1852, 1962),
    rate=lambda early, late, switch, years: np.where(years < switch, early, late),
    counts=lambda rate: pk.Poisson(rate),
).observe(years=years, counts=counts)

# %%
# Both rates are conjugate, and one pass over the data weighs every possible year.

print(pk.Gibbs().describe(model))
idata = pk.sample(model, seed=1)
print(az.summary(idata, var_names=["early", "late"]))

# %%
# The mean rate falls over a few years, because the year is uncertain.

rate = idata.posterior["rate"].values.reshape(-1, len(years))
switch = idata.posterior["switch"].values.ravel()

figure, (top, bottom) = plt.subplots(
    2, sharex=True, height_ratios=[2, 1], figsize=(9, 4.5), layout="constrained"
)
top.plot(years, counts, ".", color="0.4", label="Simulated counts")
top.plot(years, rate.mean(axis=0), label="Mean rate")
top.fill_between(years, *np.quantile(rate, [0.05, 0.95], axis=0), alpha=0.3, label="90% interval")
top.set_ylabel("Count")
top.legend()
bottom.bar(years, np.bincount(switch - years[0], minlength=len(years)) / len(switch))
bottom.set(xlabel="Year", ylabel="P(switch)")
plt.show()
