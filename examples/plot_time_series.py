"""
A time series with ``pk.scan``
==============================

In a GARCH(1, 1) model each day's variance follows from the day before. ``pk.scan`` is that ``for``
loop in a form that compiles at any length and has a gradient. The returns are simulated.
"""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np

import probkit as pk

rng = np.random.default_rng(2)


def simulate_day(variance, shock):
    change = np.sqrt(variance) * shock
    return 0.1 + 0.2 * change**2 + 0.7 * variance, (change, np.sqrt(variance))


returns, true_volatility = pk.scan(simulate_day, 1.0, rng.standard_normal(800))[1]

# %%
# The step takes the carry and one row, and returns the next carry and what to collect. The bound of
# ``memory`` moves with ``reaction``, which keeps the process stationary.


def volatility(floor, reaction, memory, history):
    def day(variance, change):
        return floor + reaction * change**2 + memory * variance, np.sqrt(variance)

    return pk.scan(day, history.var(), history)[1]


model = pk.Model(
    floor=pk.LogNormal(-2, 1),
    reaction=pk.Beta(2, 5),
    memory=lambda reaction: pk.Uniform(0, 1 - reaction),
    volatility=volatility,
    returns=lambda volatility: pk.Normal(0, volatility),
)
idata = pk.sample(model.observe(returns=returns, history=returns), draws=500, seed=1, compile=True)
print(az.summary(idata, var_names=["floor", "reaction", "memory"]))

# %%
# The volatility is a derived quantity, so every draw of it is in the result.

low, high = idata.posterior["volatility"].quantile([0.05, 0.95], ("chain", "draw"))
days = np.arange(len(returns))
figure, (top, bottom) = plt.subplots(2, figsize=(9, 4.5), sharex=True, layout="constrained")
top.plot(days, returns, color="black", linewidth=0.6)
top.set_ylabel("Return (%)")
bottom.fill_between(days, low, high, alpha=0.6, label="90% posterior interval")
bottom.plot(days, true_volatility, color="black", linewidth=0.6, label="Truth")
bottom.set(xlabel="Day", ylabel="Volatility (%)")
bottom.legend()
plt.show()
