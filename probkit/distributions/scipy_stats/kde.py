"""The distribution that a ``scipy.stats.gaussian_kde`` estimates."""

from typing import Any

import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.support import Real
from probkit.distributions.families.counts import Categorical
from probkit.distributions.families.multivariate import MultivariateNormal
from probkit.distributions.maths.arrays import as_values, take
from probkit.engine import Array, Rng


class KernelDensity(Distribution):
    """A mixture of normal distributions of one covariance, with one at each datum."""

    vectorized = True

    def __init__(self, kde: Any) -> None:
        self._centres = np.array(kde.dataset.T, float, order="C")
        self._choice = Categorical(kde.weights)
        self._kernel = MultivariateNormal(0, kde.covariance)
        self.support = Real(kde.d if kde.d > 1 else ())

    def __repr__(self) -> str:
        return f"KernelDensity({len(self._centres)} points)"

    def log_prob(self, x: Any) -> Array:
        x = as_values(x, "x")
        offsets = (x[..., None, :] if self.shape else x[..., None, None]) - self._centres
        return engine.logsumexp(self._choice.log_p + self._kernel.log_prob(offsets), -1)

    def sample(self, rng: Rng, size: Any = None) -> Array:
        x = take(self._centres, self._choice.sample(rng, size)) + self._kernel.sample(rng, size)
        return x if self.shape else x[..., 0][()]
