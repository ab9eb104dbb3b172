"""An asymmetric proposal."""

import attrs
import numpy as np

import probkit as pk


@attrs.frozen
class Multiplier(pk.Proposal):
    """Multiplies each element by a log-normal factor. It is for positive variables."""

    sigma: float = attrs.field(default=0.7, validator=attrs.validators.gt(0))

    def propose(self, x, rng):
        log_factor = self.sigma * rng.standard_normal(np.shape(x))
        return x * np.exp(log_factor), np.sum(log_factor)  # q(x | y) / q(y | x) = y / x
