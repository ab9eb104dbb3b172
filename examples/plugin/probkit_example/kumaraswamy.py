"""A distribution on the unit interval."""

import attrs
import numpy as np

import probkit as pk


@attrs.frozen
class Kumaraswamy(pk.Distribution):
    """The distribution whose cdf is ``1 - (1 - x**a)**b``, for positive ``a`` and ``b``."""

    a: float
    b: float

    support = pk.Interval(0, 1)

    def log_prob(self, x):
        a, b = self.a, self.b
        return np.log(a * b) + (a - 1) * np.log(x) + (b - 1) * np.log1p(-(x**a))

    def cdf(self, x):
        return 1 - (1 - np.clip(x, 0, 1) ** self.a) ** self.b

    def quantile(self, u):
        return (1 - (1 - u) ** (1 / self.b)) ** (1 / self.a)

    def sample(self, rng, size=None):
        return self.quantile(rng.random(size))
