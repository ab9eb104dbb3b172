"""Randomised quasi-Monte Carlo."""

import attrs
import numpy as np

from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError
from probkit.core.registry import register
from probkit.core.sampler import Draws, Sampler
from probkit.engine import Rng, vmap


@register("quasi_monte_carlo")
@attrs.frozen
class QuasiMonteCarlo(Sampler):
    """A scrambled ``"sobol"`` or ``"halton"`` sequence, through the target's ``quantile``.

    Each chain is scrambled by itself, so the spread of the chains' means gives the error (Owen
    1997). Sobol points are best balanced when ``draws`` is a power of two.

    >>> import probkit as pk
    >>> x = pk.QuasiMonteCarlo().sample(pk.Normal(0, 1), draws=1024).posterior["x"]
    >>> abs(float(x.mean())) < 0.005
    True
    """

    sequence: str = attrs.field(default="sobol")

    requires = ("quantile",)
    extendable = False

    @sequence.validator
    def _known(self, _: object, sequence: str) -> None:
        if sequence not in ("sobol", "halton"):
            raise ArgumentError(f'The sequence must be "sobol" or "halton", not {sequence!r}.')

    def draw(self, target: Distribution, n: int, rng: Rng) -> Draws:
        from scipy.stats import qmc

        size = target.support.size
        if self.sequence == "halton":
            u = qmc.Halton(size, rng=rng).random(n)
        elif size > qmc.Sobol.MAXDIM:
            raise ArgumentError(f"Sobol points have at most {qmc.Sobol.MAXDIM} dimensions.")
        else:
            sobol = qmc.Sobol(size, rng=rng)
            first = 1 << (n.bit_length() - 1)  # SciPy warns unless it starts with a power of two
            u = np.concatenate([sobol.random(first), sobol.random(n - first)])
            u += rng.random(u.shape) * 2.0**-sobol.bits  # or the tails would end at that resolution
        u = np.clip(u, 2.0**-53, 1 - 2.0**-53, out=u)
        return Draws(vmap(target.quantile)(u.reshape(n, *target.shape)))
