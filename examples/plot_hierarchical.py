"""
A hierarchical model, from a DataFrame to predictions
=====================================================

Twelve sites measured how yield grows with dose, some of them only a few times. The data is
simulated. A model that gives each site its own baseline is compared with one that does not.
"""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import probkit as pk

rng = np.random.default_rng(4)
frame = pd.DataFrame({"site": np.repeat(list("ABCDEFGHIJKL"), np.arange(3, 27, 2))})
codes, sites = pd.factorize(frame["site"])
frame["dose"] = rng.uniform(0, 4, len(frame))
frame["crop"] = rng.normal(5, 1, len(sites))[codes] + rng.normal(0.8 * frame["dose"], 0.7)

# %%
# Each function's parameter names say what it depends on. ``index`` and ``dose`` are no variables,
# so they are data.

shared = {"level": pk.Normal(5, 5), "slope": pk.Normal(0, 2), "noise": pk.HalfNormal(2)}
by_site = pk.Model(
    **shared,
    spread=pk.HalfNormal(2),
    baseline=lambda level, spread: pk.Normal(level, spread, shape=len(sites)),
    crop=lambda baseline, slope, noise, index, dose: pk.Normal(
        baseline[index] + slope * dose, noise
    ),
).label({"site": sites}, baseline="site")
pooled = pk.Model(
    **shared, crop=lambda level, slope, noise, dose: pk.Normal(level + slope * dose, noise)
)
models = {
    "by site": by_site.observe(crop=frame["crop"], dose=frame["dose"], index=codes),
    "pooled": pooled.observe(crop=frame["crop"], dose=frame["dose"]),
}
fits = {name: pk.sample(model, draws=500, seed=1) for name, model in models.items()}
print(az.summary(fits["by site"], var_names=["level", "slope", "noise", "spread"]))

# %%
# Leave-one-out cross-validation prefers the hierarchical model by many standard errors.

for name, model in models.items():
    pk.log_likelihood(model, fits[name])
print(az.loo(fits["by site"]))
print(az.compare(fits))

# %%
# The same model, given a grid of new doses, predicts new measurements at three of the sites.

shown, doses = np.array([0, 5, 11]), np.linspace(0, 5, 21)
grid = by_site.observe(index=shown[:, None], dose=doses)
crop = pk.predict(grid, fits["by site"], seed=1).posterior_predictive["crop"]
bands = crop.quantile([0.05, 0.5, 0.95], ("chain", "draw")).transpose("crop_dim_0", ...).values

figure, axes = plt.subplots(1, 3, figsize=(9, 3.2), sharey=True, layout="constrained")
for ax, site, (low, median, high) in zip(axes, sites[shown], bands):
    rows = frame[frame["site"] == site]
    ax.fill_between(doses, low, high, alpha=0.3, label="90% prediction")
    ax.plot(doses, median)
    ax.plot(rows["dose"], rows["crop"], "k.", label="Measured")
    ax.set(title=f"Site {site}", xlabel="Dose")
axes[0].set_ylabel("Yield")
axes[0].legend(loc="upper left")
plt.show()
