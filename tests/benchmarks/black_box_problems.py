"""Log-densities of the kind that cannot be compiled, with simulated data and a rough start each.

All but the drug levels were looked at while the default sampler was tuned.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import integrate, linalg, special


class Problem(NamedTuple):
    name: str
    log_prob: Callable[[np.ndarray], float]
    init: list[float]


def _misfit(observed, predicted, sd):
    return -0.5 * np.sum(((observed - predicted) / sd) ** 2) - np.size(observed) * np.log(sd)


def banana():
    """Rosenbrock's curved valley."""
    return Problem("banana", lambda x: -((x[0] - 1) ** 2) / 2 - 2 * (x[1] - x[0] ** 2) ** 2, [0, 0])


def line_fit():
    """A straight line whose error bars are too small by an unknown share."""
    rng = np.random.default_rng(1)
    x, err = np.sort(rng.uniform(0, 10, 50)), rng.uniform(0.1, 0.6, 50)
    y = (4.3 - 0.96 * x) * (1 + 0.5 * rng.standard_normal(50)) + rng.normal(0, err)

    def log_prob(theta):
        slope, offset, log_f = theta
        if not (-5 < slope < 0.5 and 0 < offset < 10 and -10 < log_f < 1):
            return -np.inf
        line = slope * x + offset
        variance = err**2 + line**2 * np.exp(2 * log_f)
        return -0.5 * np.sum((y - line) ** 2 / variance + np.log(variance))

    return Problem("line fit", log_prob, [-1, 4, -1])


def predator_prey():
    """Lotka and Volterra's equations, with unknown rates and initial numbers."""
    times = np.linspace(0, 10, 15)

    def solve(a, b, c, d, prey, predators):
        def slope(z, _):
            u, v = z.tolist()
            return a * u - b * u * v, d * u * v - c * v

        return integrate.odeint(slope, (prey, predators), times, rtol=1e-5, atol=1e-6)

    truth = np.array([0.55, 0.028, 0.8, 0.024, 33.0, 6.0])
    data = np.log(solve(*truth)) + np.random.default_rng(2).normal(0, 0.2, (15, 2))

    def log_prob(theta):
        if np.any(theta < truth / 5) or np.any(theta > truth * 5):
            return -np.inf
        return _misfit(data, np.log(np.maximum(solve(*theta), 1e-9)), 0.2) - np.log(theta).sum()

    return Problem("predator-prey ODE", log_prob, [0.5, 0.03, 0.7, 0.03, 30, 5])


def drug_levels():
    """A dose that passes through two compartments, solved by a matrix exponential."""

    def solve(absorb, clear, out, back):
        rates = [[-absorb, 0, 0], [absorb, -clear - out, back], [0, out, -back]]
        step, state, levels = linalg.expm(np.array(rates)), np.array([100.0, 0, 0]), []
        for _ in range(16):
            state = step @ state
            levels.append(state[1])
        return np.log(np.maximum(levels, 1e-12))

    truth = np.log([1.2, 0.25, 0.4, 0.2])
    data = solve(*np.exp(truth)) + np.random.default_rng(3).normal(0, 0.1, 16)

    def log_prob(theta):
        if np.any(abs(theta) > 8):
            return -np.inf
        prior = -0.5 * np.sum((theta - [0, -1, -1, -1, -2]) ** 2)
        return prior + _misfit(data, solve(*np.exp(theta[:4])), np.exp(theta[4]))

    return Problem("drug levels", log_prob, [0, -1, -1, -1, -2])


def interaction():
    """A regression on uncentred columns, whose coefficients are almost collinear."""
    rng = np.random.default_rng(4)
    group, score = rng.random(400) < 0.8, rng.normal(100, 15, 400)
    design = np.column_stack([np.ones(400), group, score, group * score])
    y = design @ [-11, 51, 0.97, -0.48] + rng.normal(0, 18, 400)

    def log_prob(theta):
        return _misfit(y, design @ theta[:4], theta[4]) if theta[4] > 0 else -np.inf

    return Problem("collinear regression", log_prob, [0, 0, 0, 0, 10])


def two_decays():
    """Counts from two overlapping exponential decays: a curved ridge."""
    times = np.linspace(0, 8, 40)

    def rate(a, fast, b, slow):
        return a * np.exp(-fast * times) + b * np.exp(-slow * times)

    counts = np.random.default_rng(5).poisson(rate(600, 1.5, 300, 0.4))

    def log_prob(theta):
        if not (0 < theta[3] < theta[1] < 10 and 0 < theta[0] < 5000 and 0 < theta[2] < 5000):
            return -np.inf
        mean = rate(*theta)
        return np.sum(special.xlogy(counts, mean) - mean)

    return Problem("two decays", log_prob, [500, 2, 500, 0.5])


def spectrum():
    """Three spectral lines with Voigt profiles on a sloping background."""
    grid = np.linspace(-10, 10, 120)

    def model(theta):
        area, centre, width = theta[:9].reshape(3, 3).T[..., None]
        lines = area * special.voigt_profile(grid - centre, width, 0.2)
        return lines.sum(axis=0) + theta[9] + theta[10] * grid

    truth = np.array([10, -4, 0.8, 6, 0, 0.6, 8, 2.5, 1.0, 2, 0.05])
    data = model(truth) + np.random.default_rng(6).normal(0, 0.25, 120)

    def log_prob(theta):
        ordered = -10 < theta[1] < theta[4] < theta[7] < 10
        if not (ordered and np.all(theta[[0, 2, 3, 5, 6, 8, 11]] > 0) and theta.max() < 50):
            return -np.inf
        return _misfit(data, model(theta), theta[11])

    return Problem("spectral lines", log_prob, [8, -4.2, 1, 8, 0.2, 1, 8, 2.3, 1, 1.5, 0, 0.5])


def orbit():
    """A planet's pull on its star, through Kepler's equation, with a drift and extra noise."""
    rng = np.random.default_rng(7)
    times = np.sort(rng.uniform(0, 100, 45))

    def model(period, amplitude, eccentricity, angle, phase, offset, drift):
        mean = anomaly = 2 * np.pi * (times - 50) / period + phase
        while abs(error := anomaly - eccentricity * np.sin(anomaly) - mean).max() > 1e-8:
            anomaly = anomaly - error / (1 + eccentricity**2 - eccentricity * np.cos(anomaly))
        ratio = np.sqrt((1 + eccentricity) / (1 - eccentricity))
        true = 2 * np.arctan(ratio * np.tan(anomaly / 2))
        wave = np.cos(true + angle) + eccentricity * np.cos(angle)
        return amplitude * wave + offset + drift * times

    data = model(17.0, 25.0, 0.3, 1.0, 2.0, 5.0, 0.05) + rng.normal(0, 4, 45)
    low, high = [14, 0, 0, -2, -1, -50, -1, 0], [20, 100, 0.7, 4, 5, 50, 1, 30]

    def log_prob(theta):
        if np.any(theta <= low) or np.any(theta >= high):
            return -np.inf
        return _misfit(data, model(*theta[:7]), np.hypot(2, theta[7]))

    return Problem("Kepler orbit", log_prob, [17.1, 20, 0.2, 1.2, 1.8, 0, 0, 3])


PROBLEMS = [banana, line_fit, predator_prey, drug_levels, interaction, two_decays, spectrum, orbit]
