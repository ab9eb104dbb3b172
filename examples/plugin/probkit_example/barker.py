"""A gradient-based kernel that tunes itself."""

import attrs
import numpy as np
from scipy.special import expit

import probkit as pk


@attrs.frozen(eq=False)
class Barker(pk.Kernel):
    """Draws a normal step, and turns each element uphill with a probability set by the gradient.

    It tolerates a badly chosen step size better than the Langevin algorithm does (Livingstone and
    Zanella 2022, "The Barker proposal"). It learns no correlations, so strong ones slow it down.
    """

    step_size: float = 1.0
    #: Each element's standard deviation, as warm-up has estimated it.
    scales: np.ndarray | float = 1.0

    uses_gradient = True

    def prepare(self, target, rng):
        return attrs.evolve(self, scales=self.scales * np.ones(target.shape))

    def step(self, target, state, rng):
        z = self.step_size * self.scales * rng.standard_normal(state.x.shape)
        z = np.where(rng.random(z.shape) < expit(z * state.grad), z, -z)
        new = self.init(target, state.x + z)
        log_hastings = np.sum(np.logaddexp(0, -z * state.grad) - np.logaddexp(0, z * new.grad))
        return pk.metropolis_accept(state, new, log_hastings, rng)

    def adapt(self, target, window):
        rate = window.stats["acceptance_rate"].mean()
        step_size, scales = self.step_size * np.exp(2 * (rate - 0.57)), self.scales
        if window.done < 0.8 * window.total:  # the rest of warm-up fits the step to the scales
            spread = window.x.std(axis=(0, 1))
            scales = np.where(spread > 0, np.sqrt(scales * spread), scales)
        return attrs.evolve(self, step_size=step_size, scales=scales)
