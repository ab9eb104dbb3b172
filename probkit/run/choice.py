"""The sampler for a run that names none."""

from probkit.core.errors import ArgumentTypeError
from probkit.core.prepared import Prepared
from probkit.core.sampler import Sampler
from probkit.samplers import IID, Gibbs, LatinHypercube, MetropolisHastings


def choose_sampler(target: Prepared) -> Sampler:
    """Return exact draws if possible, else the best Markov chain that the target allows."""
    if target.provides("sample"):
        return IID()
    if target.provides("log_prob"):
        return MetropolisHastings()
    if target.provides("conditional"):
        return Gibbs()
    if target.provides("quantile"):
        return LatinHypercube()
    raise ArgumentTypeError(
        f"{type(target.source).__name__} defines none of log_prob, sample, quantile and "
        "conditional, so there is nothing to sample."
    )
