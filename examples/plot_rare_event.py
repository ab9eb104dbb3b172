"""
Uncertainty propagation and a rare event
========================================

A rod of uncertain strength and diameter carries an uncertain load. A Latin hypercube shows the
usual safety margin, and importance sampling finds the small probability that the rod breaks.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import probkit as pk


def margin(load, strength, diameter):
    """Return the strength that is left, in MPa, for a load in kN and a diameter in mm."""
    return strength - 1000 * load / (np.pi * diameter**2 / 4)


rod = {
    "load": stats.gumbel_r(50, 4),
    "strength": pk.LogNormal(np.log(360), 0.06),
    "diameter": pk.Normal(20, 0.2),
    "margin": margin,
}
usual = pk.sample(pk.Model(**rod), "latin_hypercube", draws=2500, seed=1).posterior
margins = usual["margin"].values.ravel()
print(f"Margin {margins.mean():.1f} ± {margins.std():.1f} MPa; {np.sum(margins < 0)} rods broke")

# %%
# Too few rods break to count them. With the failure as a ``Factor``, its probability is the model's
# evidence. The proposal is a model too, of heavy loads on weak rods.

broken = pk.Model(**rod, breaks=lambda margin: pk.Factor(margin < 0))
proposal = pk.Model(
    strength=pk.LogNormal(np.log(330), 0.07),
    diameter=pk.Normal(19.9, 0.22),
    load=lambda strength: pk.StudentT(5, 0.31 * strength + 3, 5),
)
failures = pk.sample(broken, pk.Importance(proposal), draws=2500, seed=1).posterior
probability = np.exp(failures.attrs["log_evidence"])
error = probability * failures.attrs["log_evidence_se"]
print(f"P(failure) = {probability:.2e} ± {error:.0e}")

# %%
# The weighted run's draws show how rods fail: mostly through an extreme load.

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
left.hist(margins, bins=60, density=True)
left.axvline(0, color="black")
left.set(xlabel="Margin (MPa)", ylabel="Density")
for label, draws in {"All rods": usual, "Rods that break": failures}.items():
    right.plot(draws["load"][0], draws["strength"][0], ".", markersize=3, alpha=0.5, label=label)
right.set(xlabel="Load (kN)", ylabel="Strength (MPa)")
right.legend(markerscale=4)
plt.show()
