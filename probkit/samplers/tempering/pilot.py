"""The pilot run of sequential Monte Carlo, which chooses its temperatures and tunes its moves.

Particles that chose their own path would bias the evidence, by more in more dimensions.
"""

import math

import attrs
import numpy as np

from probkit import engine
from probkit.core.errors import SamplingError
from probkit.core.kernel import Kernel, Window
from probkit.core.resampling import systematic
from probkit.engine import Array, Rng
from probkit.samplers.tempering.particles import Move, Particles, Path

_MOST_TEMPERATURES = 2000
#: The most prior draws for each particle, where the likelihood is often zero.
_MOST_OVERSAMPLING = 100
#: The windows of tuning at the first temperature and at later ones, and the steps in each.
_FIRST_WINDOWS, _WINDOWS, _WINDOW_STEPS = 10, 2, 2
#: Moves go on until no coordinate is more correlated than this with its start, noise aside.
_CORRELATION = 0.1
#: That is measured at one temperature in so many, and at the last. It changes slowly.
_MEASURED = 3


@attrs.frozen(eq=False)
class Stage:
    """A temperature, and the moves to make there."""

    beta: float
    move: Move
    steps: int


@attrs.frozen(eq=False)
class Plan:
    """All that a replicate needs besides random numbers."""

    path: Path
    #: How many draws from the prior to make for each particle.
    oversampling: int
    stages: tuple[Stage, ...]
    #: A point of the posterior, as the user sees it.
    point: Array
    #: Whether the kernel hardly moves the particles on the posterior.
    stuck: bool


def make_plan(path: Path, kernel: Kernel, n: int, ess: float, rng: Rng) -> Plan | None:
    """Run ``n`` particles to the posterior. Return None if the compiled density proved wrong."""
    particles, drawn = _survivors(path, n, rng)
    if not path.confirm(particles):
        return None
    oversampling = min(max(round(drawn / len(particles)), 1), _MOST_OVERSAMPLING)
    beta, stages, steps, stuck = 0.0, list[Stage](), 0, False
    while beta < 1:
        if len(stages) == _MOST_TEMPERATURES:
            raise SamplingError(
                f"After {len(stages)} temperatures SMC has only reached beta = {beta:.3g}. Is the "
                "likelihood unbounded, or the prior far wider than it need be?"
            )
        log_likelihood = particles.log_likelihood - particles.log_likelihood.max()
        gap = _next_gap(log_likelihood, 1 - beta, ess)
        beta = 1.0 if gap == 1 - beta else beta + gap
        particles = particles[systematic(gap * log_likelihood, n, rng)]
        kernel = kernel.prepare(path.at(beta), rng)  # which forgets the last temperature's draws
        if not stages:
            kernel.verify(path.at(beta), particles.x[0].copy(), rng)
        if kernel.tunes:
            windows = _WINDOWS if stages else _FIRST_WINDOWS
            particles, kernel = _tune(path, particles, kernel, beta, windows, rng)
        move = path.mover(kernel, beta, particles.x[0])
        if beta == 1 or len(stages) % _MEASURED == 0:
            most = 32 if kernel.uses_gradient else min(60 + 20 * particles.x.shape[1], 1000)
            particles, steps, stuck = _mix(particles, move, most, rng)
        elif (left := steps - kernel.tunes * _WINDOWS * _WINDOW_STEPS) > 0:
            particles = move(particles, left, rng)[0]
        stages.append(Stage(beta, move, steps))
    plan = Plan(path, oversampling, tuple(stages), path.restore(particles)[0], stuck)
    return plan if path.confirm(particles) else None


def _survivors(path: Path, n: int, rng: Rng) -> tuple[Particles, int]:
    """Draw from the prior until enough draws have any likelihood. Return those, and the count."""
    found, drawn = [path.draw(n, rng)], n
    while (alive := sum(map(len, found))) < n // 10:
        if drawn >= (_MOST_OVERSAMPLING if alive else 20 * _MOST_OVERSAMPLING) * n:
            break
        found.append(path.draw(size := min(drawn, 20 * n), rng))
        drawn += size
    if not alive:
        raise SamplingError(
            f"The likelihood is zero or NaN at all of {drawn} draws from the prior, so SMC cannot "
            "start. Narrow the prior, or soften the likelihood's hard edges."
        )
    return engine.tree.map_leaves(lambda *parts: np.concatenate(parts), *found), drawn


def _next_gap(log_likelihood: Array, most: float, ess: float) -> float:
    """Return the rise in beta that leaves the share ``ess`` of the effective sample size."""

    def enough(gap: float) -> bool:
        weights = np.exp(gap * log_likelihood)
        return bool(weights.sum() ** 2 >= ess * len(weights) * (weights @ weights))

    if enough(most):
        return most
    low, high = -700.0, math.log(most)
    while high - low > 0.01:
        middle = (low + high) / 2
        low, high = (middle, high) if enough(math.exp(middle)) else (low, middle)
    return math.exp(low)


def _tune(
    path: Path, particles: Particles, kernel: Kernel, beta: float, windows: int, rng: Rng
) -> tuple[Particles, Kernel]:
    """Give the kernel a short warm-up, with the particles as its chains."""
    for done in range(1, windows + 1):
        move, steps = path.mover(kernel, beta, particles.x[0]), []
        for _ in range(_WINDOW_STEPS):
            particles, *seen = move(particles, 1, rng)
            steps.append(seen)
        state, stats = engine.tree.map_leaves(lambda *rows: np.stack(rows, axis=1), *steps)
        progress = done * _WINDOW_STEPS, windows * _WINDOW_STEPS
        window = Window(state.x, state.log_prob, state.grad, stats, *progress)
        kernel = kernel.adapt(path.at(beta), window)
    return particles, kernel


def _mix(particles: Particles, move: Move, most: int, rng: Rng) -> tuple[Particles, int, bool]:
    """Move until the particles have forgotten their start, or all of it but their mode.

    Also return the steps taken, and whether ``most`` left their likelihoods much as they were.
    """
    start, done, lost = _ranks(particles), 0, dict[int, Array]()
    while True:
        steps = max(done // (3 if done % 3 == 0 else 2), 1)  # 1, 2, 3, 4, 6, 8, 12, ...
        particles, done = move(particles, steps, rng)[0], done + steps
        ranks = _ranks(particles)
        constant = ~start.any(axis=0) | ~ranks.any(axis=0)
        lost[done] = np.where(constant, 1.0, 1 - np.sum(start * ranks, axis=0))
        forgotten = lost[done] > 1 - _CORRELATION - 2.5 / math.sqrt(len(particles))
        settled = lost[done] < 1.15 * lost[done // 2] if done >= 4 else False
        mixed = bool(np.all(forgotten | settled))
        if mixed or done >= most:
            return particles, done, bool(not mixed and lost[done][-1] < 0.5)


def _ranks(particles: Particles) -> Array:
    """Return the ranks of each coordinate and of the log-likelihood, centred and of unit length."""
    columns = np.vstack([particles.x.T, particles.log_likelihood])
    order = np.argsort(columns)
    rises = np.diff(np.take_along_axis(columns, order, axis=1), prepend=-np.inf) > 0
    ranks = np.empty(columns.shape[::-1])  # ties share the first of their places
    places = np.maximum.accumulate(rises * np.arange(len(particles)), axis=1)
    np.put_along_axis(ranks.T, order, places, axis=1)
    ranks -= ranks.mean(axis=0)
    ranks[:, -1] *= np.ptp(particles.log_likelihood) > 1e-9  # a flat likelihood differs by rounding
    return ranks / np.maximum(np.linalg.norm(ranks, axis=0), 1e-300)
