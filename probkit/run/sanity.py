"""Signs that the draws of Markov chains are wrong, however well the chains mix."""

from collections.abc import Iterator, Mapping

import numpy as np

from probkit.core.support import Support
from probkit.engine import Array
from probkit.run.convergence import thinned

#: How many draws of each element are looked at.
_SAMPLE = 4000


def broken_draws(
    variables: Mapping[str, Array], stats: Mapping[str, Array], support: Support, free: bool
) -> Iterator[str]:
    """Yield warnings for (chain, draw, ...) arrays. ``free`` says that they were transformed."""
    own = {n: thinned(variables[n], _SAMPLE) for n in support.variables if n in variables}
    lp = stats["lp"] if "lp" in stats else np.zeros((1, 1))
    for name in (name for name, x in own.items() if np.isnan(x.min())):
        yield f"Some draws of {name} are NaN. Does a step or a conditional return NaN?"
    if not thinned(lp, _SAMPLE).min() > -np.inf:
        yield (
            "Some draws lie where the target's density is zero or NaN. Does a step or a "
            "conditional leave the support?"
        )
    if np.spacing(level := np.abs(lp[:, -1]).min()) > 0.01:
        yield (
            f"The log-density is as large as {level:.3g}, where floats are {np.spacing(level):g} "
            "apart, so rounding hides its changes and the draws are wrong. Drop its constant terms."
        )
    for name, x in variables.items():
        if np.ptp(x[:, -1] * 1.0) > 1e150 and np.median(np.abs(x[:, -1])) > 1e150:
            yield f"{name} has drifted beyond 1e150, so the target is probably improper."
    for name, x in own.items() if free else ():
        counts = on_bounds(x, support.variables[name]).sum(axis=(0, 1))
        if np.any((counts > 1) & (counts < x[..., 0].size)):  # a matrix has fixed elements
            yield (
                f"{name} has mass closer to a bound than floats can tell apart, and the draws miss "
                "it. Use Gibbs() if its prior is conjugate, or a less extreme prior, or sample its "
                "logarithm or logit instead."
            )


def on_bounds(x: Array, support: Support) -> Array:
    """Say which elements of flat points lie within rounding of a bound."""
    found = np.zeros(x.shape, bool)
    for bound in () if support.discrete else support.bounds:
        if np.isfinite(bound).any():
            edge = np.broadcast_to(bound, support.shape).ravel()
            found |= abs(x - edge) <= np.where(np.isfinite(edge), 2.0**-52 * abs(edge) + 2e-300, -1)
    return found
