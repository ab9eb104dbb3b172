"""
Gibbs sampling from full conditionals
=====================================

The bivariate normal with mean (0, 1) and covariance [[1, -0.8], [-0.8, 1.5]], given only by the
distribution of each coordinate given the other.
"""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np

import probkit as pk

# %%
# ``Normal`` takes a standard deviation. Given the variances by mistake, these conditionals would
# fit no joint distribution, and ``Gibbs`` would refuse them.

target = pk.Conditionals(
    x1=lambda x2: pk.Normal(-0.8 / 1.5 * (x2 - 1), np.sqrt(1 - 0.64 / 1.5)),
    x2=lambda x1: pk.Normal(1 - 0.8 * x1, np.sqrt(1.5 - 0.64)),
)
start = {"x1": -3.5, "x2": 3.0}
idata = pk.Gibbs().sample(target, init=start, warmup=0, draws=1000, seed=1, compile=True)
print(az.summary(idata))

# %%
# A draw is a sweep: a move of ``x1``, then one of ``x2``. Repeating each value recovers the moves.

x1, x2 = (np.append(start[name], idata.posterior[name].values[0]) for name in start)
path = np.repeat(x1, 2)[1:27], np.repeat(x2, 2)[:26]

joint = pk.MultivariateNormal([0, 1], [[1, -0.8], [-0.8, 1.5]])
grid = np.stack(np.meshgrid(np.linspace(-4, 4, 120), np.linspace(-3.5, 5.5, 120)), axis=-1)
log_density = pk.vmap(joint.log_prob)(grid.reshape(-1, 2)).reshape(120, 120)
levels = log_density.max() + np.log([0.01, 0.05, 0.2, 0.5])  # these hold 99, 95, 80 and 50%

figure, axes = plt.subplots(1, 2, figsize=(9, 4.8), sharex=True, sharey=True, layout="constrained")
axes[0].plot(*path, marker="o", markersize=3, linewidth=1)
axes[0].plot(*start.values(), "s", color="tab:red", label="Start")
axes[0].set(title="The first 25 coordinate moves", ylabel="$x_2$")
axes[0].legend()
axes[1].scatter(x1[1:], x2[1:], s=6, alpha=0.5)
axes[1].set(title="1000 draws of one chain")
for ax in axes:
    ax.contour(grid[..., 0], grid[..., 1], log_density, levels, colors="gray", linestyles="solid")
    ax.set(xlabel="$x_1$", aspect="equal")
plt.show()
