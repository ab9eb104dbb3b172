"""
Comparing two models by evidence
================================

Does a spectrum hold one line or two? Sequential Monte Carlo gives each model's evidence with an
error bar, and is not troubled that the two lines can trade places.
"""

import matplotlib.pyplot as plt
import numpy as np

import probkit as pk

wavelength = np.linspace(0, 10, 60)


def spectrum(centres, heights):
    """Return the sum of lines of unit width."""
    return heights @ np.exp(-((wavelength - centres[:, None]) ** 2) / 2)


noise = np.random.default_rng(1).normal(0, 0.2, len(wavelength))
flux = spectrum(np.array([4.0, 6.5]), np.array([1.5, 0.5])) + noise


def with_lines(count):
    return pk.Model(
        centres=pk.Uniform(0, 10, shape=count),
        heights=pk.HalfNormal(2, shape=count),
        signal=spectrum,
        flux=lambda signal: pk.Normal(signal, 0.2),
    ).observe(flux=flux)


fits = {"One line": with_lines(1), "Two lines": with_lines(2)}
fits = {name: pk.sample(model, "smc", seed=1).posterior for name, model in fits.items()}
one, two = (fit.attrs for fit in fits.values())
log_bayes_factor = two["log_evidence"] - one["log_evidence"]
error = np.hypot(one["log_evidence_se"], two["log_evidence_se"])
print(f"Log Bayes factor for two lines: {log_bayes_factor:.2f} ± {error:.2f}")

# %%
# One line cannot follow the shoulder. With two, the posterior has a mode for each order of the
# lines, and the particles share themselves evenly between them.

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
left.plot(wavelength, flux, "k.", markersize=4)
for name, fit in fits.items():
    low, high = fit["signal"].quantile([0.05, 0.95], ("chain", "draw")).values
    label = f"{name}: log evidence {fit.attrs['log_evidence']:.1f}"
    left.fill_between(wavelength, low, high, alpha=0.5, label=label)
left.set(xlabel="Wavelength", ylabel="Flux", ylim=(-0.7, 2.5))
left.legend(loc="upper right")
right.plot(*fits["Two lines"]["centres"].values.reshape(-1, 2).T, "C1.", markersize=2, alpha=0.3)
right.set(xlabel="First centre", ylabel="Second centre")
plt.show()
