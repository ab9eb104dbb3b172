"""Log-densities as people write them for emcee, from several fields, on simulated data.

They were written by a model, in the styles that a model-labelled survey of public code found.
``PROBLEMS`` holds each with a start and its arguments.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import integrate, linalg, special, stats

rng = np.random.default_rng(2027)


class Problem(NamedTuple):
    log_prob: Any
    start: list[float]
    args: tuple[Any, ...]


PROBLEMS: dict[str, Problem] = {}


def problem(start, *args):
    def register(function):
        PROBLEMS[function.__name__] = Problem(function, start, args)
        return function

    return register


def noisy(values, sd):
    return values + sd * rng.standard_normal(np.shape(values))


def chi2(y, model, sd):
    return np.sum(((y - model) / sd) ** 2)


# Astronomy

_x = np.sort(10 * rng.random(50))
_yerr = 0.1 + 0.5 * rng.random(50)


def line_prior(theta):
    m, b, log_f = theta
    if -5.0 < m < 0.5 and 0.0 < b < 10.0 and -10.0 < log_f < 1.0:
        return 0.0
    return -np.inf


@problem([-1, 4, -1], _x, noisy(4.3 - _x, np.hypot(_yerr, 0.5 * (4.3 - _x))), _yerr)
def line_with_scatter(theta, x, y, yerr):
    lp = line_prior(theta)
    if not np.isfinite(lp):
        return -np.inf
    m, b, log_f = theta
    model = m * x + b
    sigma2 = yerr**2 + model**2 * np.exp(2 * log_f)
    return lp - 0.5 * np.sum((y - model) ** 2 / sigma2 + np.log(sigma2))


def distance_modulus(z, h0, omega_m):
    out = np.zeros(len(z))
    for i, zi in enumerate(z):
        grid = np.linspace(0, zi, 20)
        hubble = h0 * np.sqrt(omega_m * (1 + grid) ** 3 + 1 - omega_m)
        out[i] = 5 * math.log10((1 + zi) * 3e5 * integrate.trapezoid(1 / hubble, grid)) + 25
    return out


_z = np.linspace(0.03, 1.3, 25)


@problem([70, 0.3], _z, noisy(distance_modulus(_z, 70, 0.3), 0.1))
def supernovae(theta, z, mu):
    h0, omega_m = theta
    if h0 < 50 or h0 > 90 or not 0 < omega_m < 1:
        return -np.inf
    return -chi2(mu, distance_modulus(z, h0, omega_m), 0.1) / 2


class Orbit:
    """Radial velocities of a star, with Kepler's equation solved by Newton's method."""

    bounds = ((9.0, 11.0), (0.0, 50.0), (0.0, 0.8), (-1.0, 3.0), (-2.0, 4.0))

    def __init__(self, t):
        self.t = t
        self.rv = noisy(self.velocity([10, 20, 0.3, 1, 1]), 2.0)

    def anomaly(self, mean, e):
        eccentric = mean.copy()
        for _ in range(6):
            eccentric -= (eccentric - e * np.sin(eccentric) - mean) / (1 - e * np.cos(eccentric))
        return 2 * np.arctan(math.sqrt((1 + e) / (1 - e)) * np.tan(eccentric / 2))

    def velocity(self, theta):
        period, k, e, omega, t0 = theta
        f = self.anomaly(2 * math.pi * (self.t - t0) / period, e)
        return k * (np.cos(f + omega) + e * math.cos(omega))

    def radial_velocity(self, theta):
        for value, (low, high) in zip(theta, self.bounds):
            if not low < value < high:
                return -np.inf
        return -0.5 * chi2(self.rv, self.velocity(theta), 2.0)


problem([10, 20, 0.3, 1, 1])(Orbit(np.sort(rng.uniform(-20, 20, 40))).radial_velocity)


def trapezium(t, t0, depth, width):
    flux = np.ones_like(t)
    inside = np.abs(t - t0) < width
    flux[inside] -= depth * np.sqrt(1 - ((t[inside] - t0) / width) ** 2)
    return flux


_t = np.linspace(-1, 1, 200)


@problem([0.1, 0.01, 0.3], _t, noisy(trapezium(_t, 0.1, 0.01, 0.3), 0.002))
def transit(theta, t, flux):
    if np.any(theta < [-0.5, 0, 0.05]) or np.any(theta > [0.5, 0.1, 0.8]):
        return -np.inf
    return -0.5 * chi2(flux, trapezium(t, *theta), 0.002)


_luminosity = rng.gamma(0.7, 1.0, 600)


@problem([0.0, -0.3], _luminosity[_luminosity > 0.1])
def luminosity_function(theta, sample):
    log_star, alpha = theta
    if not (-1 < log_star < 1 and -2 < alpha < 1):
        return -np.inf

    def schechter(lum):
        return (lum / 10**log_star) ** alpha * np.exp(-lum / 10**log_star)

    grid = np.logspace(-1, 1.5, 101)
    return np.sum(np.log(schechter(sample) / integrate.simpson(schechter(grid), x=grid)))


def kernel(t, amplitude, scale):
    return amplitude**2 * np.exp(-0.5 * np.subtract.outer(t, t) ** 2 / scale**2)


_t = np.sort(rng.uniform(0, 10, 20))


@problem([0.0, 0.0, -1.5], _t, noisy(np.sin(_t), 0.2))
def gaussian_process(theta, t, y):
    if any(abs(p) > 4 for p in theta):
        return -np.inf
    amplitude, scale, jitter = np.exp(theta)
    cov = kernel(t, amplitude, scale)
    cov[np.diag_indices_from(cov)] += jitter**2
    try:
        factor = linalg.cho_factor(cov)
    except linalg.LinAlgError:
        return -np.inf
    return -0.5 * y.dot(linalg.cho_solve(factor, y)) - np.sum(np.log(np.diag(factor[0])))


# Physics and chemistry

_energy = np.linspace(100, 160, 60)


def spectrum(signal, mass, width, background, slope):
    peak = signal * stats.norm.pdf(_energy, mass, width)
    return peak + background * np.exp(-slope * (_energy - 100))


@problem([300, 125, 2, 200, 0.03], rng.poisson(spectrum(300, 125, 2, 200, 0.03)))
def bump_hunt(theta, counts):
    if min(theta) <= 0 or not 120 < theta[1] < 130 or theta[2] > 5:
        return -np.inf
    return stats.poisson.logpmf(counts, spectrum(*theta)).sum()


_kelvin = np.linspace(280, 400, 30)


@problem([20, 50, 0.1], list(zip(_kelvin, noisy(20 - 50e3 / 8.314 / _kelvin, 0.1))))
def arrhenius(params, measurements):
    log_a, energy, sd = (float(p) for p in params)
    if sd <= 0:
        return float("-inf")
    total = 0.0
    for kelvin, log_rate in measurements:
        residual = log_rate - (log_a - energy * 1e3 / (8.314 * kelvin))
        total += -0.5 * (residual / sd) ** 2 - math.log(sd)
    return total


def peaks(x, theta):
    y = np.zeros(x.shape)
    for height, centre, width in np.reshape(theta, (-1, 3)):
        y += height / (1 + ((x - centre) / width) ** 2)
    return y


_x, _peaks = np.linspace(0, 10, 150), [3, 2, 0.3, 2, 5, 0.5, 4, 8, 0.4]


@problem(_peaks, _x, noisy(peaks(_x, _peaks), 0.2))
def lorentzians(theta, x, y):
    if (theta <= 0).any() or not theta[1] < theta[4] < theta[7]:
        return -np.inf
    return -0.5 * chi2(y, peaks(x, theta), 0.2)


_t = np.linspace(0, 6, 80)
OSCILLATOR = {"t": _t, "y": noisy(2 * np.exp(-0.4 * _t) * np.cos(3 * _t + 0.5), 0.15)}
PRIORS = {
    "amplitude": stats.lognorm(1, scale=2),
    "damping": stats.expon(),
    "frequency": stats.uniform(2, 2),
    "phase": stats.norm(0, 1),
}


@problem([2, 0.4, 3, 0.5])
def oscillator(theta):
    p = dict(zip(PRIORS, theta))
    lp = sum(PRIORS[name].logpdf(value) for name, value in p.items())
    if np.isinf(lp):
        return -np.inf
    t = OSCILLATOR["t"]
    model = p["amplitude"] * np.exp(-p["damping"] * t) * np.cos(p["frequency"] * t + p["phase"])
    return lp + stats.norm.logpdf(OSCILLATOR["y"], model, 0.15).sum()


_cov = 0.04 * 0.6 ** np.abs(np.subtract.outer(np.arange(30), np.arange(30)))
_design = np.vander(np.linspace(-1, 1, 30), 4)


@problem([1, 0, -1, 2], _design, rng.multivariate_normal(_design @ [1, 0, -1, 2], _cov), _cov)
def calibration(theta, design, y, cov):
    residual = y - design.dot(theta)
    return -0.5 * np.dot(residual, np.linalg.solve(cov, residual))


# Biology and medicine


def epidemic(beta, gamma, days):
    s, i, cases = 9990.0, 10.0, []
    for _ in range(days):
        new = beta * s * i / 10000
        s, i = s - new, i + new - gamma * i
        cases.append(new)
    return np.array(cases)


@problem([0.4, 0.15], rng.poisson(epidemic(0.4, 0.15, 60)))
def sir(theta, cases):
    beta, gamma = theta
    if not (0 < gamma < 1 and 0 < beta < 1):
        return -np.inf
    expected = epidemic(beta, gamma, len(cases))
    return np.sum(cases * np.log(expected) - expected - special.gammaln(cases + 1))


def concentration(t, ka, ke, volume):
    return 100 * ka / (volume * (ka - ke)) * (np.exp(-ke * t) - np.exp(-ka * t))


_t = np.array([0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 18, 24])


@problem([1.5, 0.1, 10, 0.1], _t, np.exp(noisy(np.log(concentration(_t, 1.5, 0.1, 10)), 0.1)))
def pharmacokinetics(theta, t, observed):
    ka, ke, volume, sd = theta
    if ke <= 0 or ka <= ke or ka > 10 or volume <= 0 or sd <= 0:
        return -np.inf
    median = concentration(t, ka, ke, volume)
    return np.sum(stats.lognorm.logpdf(observed, sd, scale=median)) - np.log(sd)


_dose = np.logspace(-1, 2, 10)


@problem([1.0, 1.2], _dose, rng.binomial(20, 1 / (1 + (10 / _dose) ** 1.2)))
def dose_response(theta, dose, deaths, animals=20):
    log_ec50, hill = theta
    if hill < 0:
        return -np.inf
    p = np.clip(1 / (1 + (10**log_ec50 / dose) ** hill), 1e-12, 1 - 1e-12)
    return stats.binom.logpmf(deaths, animals, p).sum() + stats.norm(1, 2).logpdf(log_ec50)


_treated = rng.integers(0, 2, 150)
_life = rng.weibull(1.5, 150) * np.exp(1 + 0.5 * _treated)


@problem(
    [1.5, 1, 0.5], pd.DataFrame({"time": _life.clip(0, 5), "died": _life < 5, "arm": _treated})
)
def survival(theta, df):
    shape, intercept, effect = theta
    if shape <= 0:
        return -np.inf
    scale = np.exp(intercept + effect * df["arm"])
    hazard = np.log(shape / scale) + (shape - 1) * np.log(df["time"] / scale)
    return hazard[df["died"]].sum() - ((df["time"] / scale) ** shape).sum()


_substrate = np.repeat([0.5, 1, 2, 4, 8, 16], 4)


@problem([10, 2, 0.5], _substrate, noisy(10 * _substrate / (2 + _substrate), 0.5))
def enzyme(theta, substrate, rate):
    v_max, k_m, sd = theta
    try:
        prior = -math.log(v_max) - math.log(k_m) - math.log(sd)
    except ValueError:
        return -math.inf
    return (
        prior - len(rate) * math.log(sd) - chi2(rate, v_max * substrate / (k_m + substrate), sd) / 2
    )


@problem([0.6, 0.4], (rng.binomial(5, 0.4, 80) * (rng.random(80) < 0.6)).tolist())
def occupancy(theta, detections):
    psi, p = theta
    if not all(0 < value < 1 for value in theta):
        return -np.inf
    terms = []
    for seen in detections:
        chance = psi * math.comb(5, seen) * p**seen * (1 - p) ** (5 - seen)
        terms.append(math.log(chance + (1 - psi if seen == 0 else 0)))
    return np.sum(terms)


_age = rng.uniform(1, 15, 90)


class Growth:
    def __init__(self, age, length):
        self.data = pd.DataFrame({"age": age, "length": length})
        self.lower, self.upper = np.array([0, 0, -5, 0]), np.array([300, 2, 1, 50])

    def in_bounds(self, theta):
        return np.all((theta > self.lower) & (theta < self.upper))

    def __call__(self, theta):
        if not self.in_bounds(theta):
            return -1e100
        longest, k, t0, sd = theta
        expected = longest * (1 - np.exp(-k * (self.data.age.values - t0)))
        return stats.t.logpdf(self.data.length.values, 5, expected, sd).sum()


PROBLEMS["fish_growth"] = Problem(
    Growth(_age, noisy(80 * (1 - np.exp(-0.25 * (_age + 0.5))), 4)), [80, 0.25, -0.5, 4], ()
)

# Earth science and engineering


@problem([30, 8, 0.1], stats.genextreme.rvs(-0.1, 30, 8, size=70, random_state=rng))
def floods(theta, maxima):
    mu, sigma, xi = theta
    if sigma <= 0 or abs(xi) > 0.5:
        return -np.inf
    z = 1 + xi * (maxima - mu) / sigma
    if np.any(z <= 0):
        return -np.inf
    return -len(maxima) * np.log(sigma) - (1 + 1 / xi) * np.log(z).sum() - np.sum(z ** (-1 / xi))


STATIONS = [tuple(position) for position in rng.uniform(-40, 40, (12, 2))]


def arrivals(x, y, depth, origin):
    times = np.empty(len(STATIONS))
    for i, (east, north) in enumerate(STATIONS):
        times[i] = origin + np.linalg.norm(np.array([x - east, y - north, depth])) / 6.0
    return times


@problem([5, -3, 10, 1], noisy(arrivals(5, -3, 10, 1), 0.1))
def hypocentre(theta, picks):
    if theta[2] < 0 or theta[2] > 50:
        return -np.inf
    return -0.5 * chi2(picks, arrivals(*theta), 0.1)


def runoff(rain, capacity, rate):
    store, flow = 10.0, np.zeros(len(rain))
    for day in range(len(rain)):
        spill = max(store + rain[day] - capacity, 0.0)
        store = min(store + rain[day], capacity) * (1 - rate)
        flow[day] = spill + store * rate
    return flow


_rain = rng.exponential(12, 90) * (rng.random(90) < 0.4)


@problem([30, 0.1], _rain, noisy(runoff(_rain, 30, 0.1), 1.0))
def rainfall_runoff(theta, rain, flow):
    if not (5 < theta[0] < 100 and 0 < theta[1] < 1):
        return -np.inf
    return -0.5 * chi2(flow, runoff(rain, theta[0], theta[1]), 1.0)


def stress(strain, modulus, strength, hardening):
    if modulus * strain < strength:
        return modulus * strain
    return strength + hardening * (strain - strength / modulus)


_strain = np.linspace(0.1, 4, 30)


@problem([200, 250, 20], _strain, noisy([stress(e, 200, 250, 20) for e in _strain], 8))
def plasticity(theta, strains, measured):
    if any(theta <= 0):
        return -np.inf
    return -0.5 * chi2(measured, np.array([stress(e, *theta) for e in strains]), 8)


# Statistics, economics and psychology

_features = np.column_stack([np.ones(300), rng.standard_normal((300, 5))])
_beta = [0.5, 1, -1, 0, 0.5, 2]


@problem(_beta, _features, rng.random(300) < special.expit(_features @ _beta))
def logistic(beta, features, outcome):
    p = 1 / (1 + np.exp(-features.dot(beta)))
    prior = stats.multivariate_normal.logpdf(beta, mean=np.zeros(6), cov=25 * np.eye(6))
    return prior + np.sum(np.log(p[outcome])) + np.sum(np.log(1 - p[~outcome]))


@problem([0.3, -2, 2, 1], np.concatenate([rng.normal(-2, 1, 60), rng.normal(2, 1, 140)]))
def mixture(theta, y):
    weight, left, right, sd = theta
    if not (0 < weight < 1 and left < right and sd > 0):
        return -np.inf
    parts = [
        np.log(weight) + stats.norm.logpdf(y, left, sd),
        np.log(1 - weight) + stats.norm.logpdf(y, right, sd),
    ]
    return special.logsumexp(parts, axis=0).sum()


def simulate_garch(n):
    returns, variance = np.zeros(n), 1.0
    for t in range(1, n):
        variance = 0.2 + 0.3 * returns[t - 1] ** 2 + 0.5 * variance
        returns[t] = math.sqrt(variance) * rng.standard_normal()
    return returns


@problem([0.2, 0.3, 0.5], simulate_garch(250))
def garch(theta, returns):
    omega, alpha, beta = theta
    if omega <= 0 or alpha < 0 or beta < 0 or alpha + beta >= 1:
        return -np.inf
    variance = np.ones(len(returns))
    for t in range(1, len(returns)):
        variance[t] = omega + alpha * returns[t - 1] ** 2 + beta * variance[t - 1]
    return -0.5 * np.sum(np.log(variance) + returns**2 / variance)


_year = np.arange(100.0)


@problem([3, 1, 40], _year, rng.poisson(np.where(_year < 40, 3, 1)))
def change_point(theta, year, count):
    early, late, switch = theta
    if early <= 0 or late <= 0 or not 20 < switch < 60:
        return -np.inf
    before = year < switch
    return (
        stats.poisson.logpmf(count[before], early).sum()
        + stats.poisson.logpmf(count[~before], late).sum()
    )


_group = np.repeat(np.arange(12), 15)


@problem([0, 1, 1, *[0] * 12], _group, noisy(rng.standard_normal(12)[_group], 1.0))
def random_effects(theta, group, y):
    mu, tau, sigma = theta[:3]
    effects = theta[3:]
    if tau <= 0 or sigma <= 0:
        return -np.inf
    lp = stats.halfcauchy.logpdf(tau, scale=2) + stats.norm.logpdf(effects, mu, tau).sum()
    return lp + stats.norm.logpdf(y, effects[group], sigma).sum()


_gain, _loss = rng.uniform(5, 40, 200), rng.uniform(5, 20, 200)
_accepts = rng.random(200) < special.expit(0.8 * (_gain**0.8 - 1.8 * _loss**0.8))


@problem([0.8, 1.8, 0.8], list(zip(_gain, _loss, _accepts)))
def gambles(theta, trials):
    curvature, aversion, sharpness = theta
    if not (0.2 < curvature < 1.5 and 0 < aversion < 5 and 0 < sharpness < 5):
        return -np.inf
    log_likelihood = 0
    for gain, loss, accepted in trials:
        utility = gain**curvature - aversion * loss**curvature
        p = 1 / (1 + np.exp(-sharpness * utility))
        log_likelihood += np.log(max(p if accepted else 1 - p, 1e-10))
    return log_likelihood
