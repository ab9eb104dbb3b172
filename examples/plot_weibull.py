"""
One distribution, five methods
==============================

A Weibull distribution with shape 5 and scale 0.5 has mean 0.4591 and standard deviation 0.1052.
Every sampler is called in the same way, and gives the same kind of result.
"""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np

import probkit as pk

target = pk.Weibull(5, 0.5)
options = {"draws": 1000, "chains": 4, "seed": 1, "compile": True}

# %%
# The density peaks at 3.76, so 3.8 times the uniform density bounds it. The Markov chains start at
# 0, where the density is zero, and warm-up carries them inside. Thinning by 50 makes their draws
# nearly independent.

uniform = pk.Uniform(0, 1)
walk = pk.MetropolisHastings(pk.RandomWalk(0.2))
results = {
    "Independent draws": pk.IID().sample(target, **options),
    "Latin hypercube": pk.LatinHypercube().sample(target, **options),
    "Importance": pk.Importance(uniform).sample(target, **options),
    "Rejection": pk.Rejection(uniform, c=3.8).sample(target, **options),
    "Metropolis-Hastings": walk.sample(target, init=0.0, warmup=50, **options),
    "The same, thinned by 50": walk.sample(target, init=0.0, warmup=300, thin=50, **options),
}
for name, idata in results.items():
    print(f"{name} ({idata.posterior.attrs['engine']})\n{az.summary(idata)}\n")

# %%
# The Latin hypercube follows the curve most closely, since each of its draws has a bin of its own.

grid = np.linspace(0, 0.8, 200)
figure, axes = plt.subplots(2, 3, figsize=(9, 5), sharex=True, sharey=True, layout="constrained")
for ax, (name, idata) in zip(axes.flat, results.items()):
    ax.hist(idata.posterior["x"].values.ravel(), bins=40, range=(0, 0.8), density=True, alpha=0.6)
    ax.plot(grid, np.exp(target.log_prob(grid)), color="black")
    ax.set_title(name)
figure.supxlabel("x")
figure.supylabel("Density")
plt.show()
