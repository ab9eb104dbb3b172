"""The sampler for a run that names none."""

from probkit.core.errors import ArgumentTypeError
from probkit.core.prepared import Prepared
from probkit.core.sampler import Sampler
from probkit.distributions.guards import hinders_gradients
from probkit.run.settings import Settings
from probkit.run.starts import Starts
from probkit.samplers import HMC, IID, Gibbs, LatinHypercube, MetropolisHastings


def choose_sampler(target: Prepared, settings: Settings) -> Sampler:
    """Return exact draws if possible, else the best Markov chain that the target allows."""
    if target.provides("sample"):
        return IID()
    if target.provides("log_prob"):
        if target.support.discrete or getattr(target.source, "conditionals", None):
            return Gibbs()
        starts = Starts(target, settings, 1, free=False)
        target.try_out(starts.example)
        smooth = settings.compile is not False and target.missing_gradient(starts.example) is None
        if smooth and not hinders_gradients(target, starts.example, starts.given):
            return HMC()
        return MetropolisHastings()
    if target.provides("conditional"):
        return Gibbs()
    if target.provides("quantile"):
        return LatinHypercube()
    raise ArgumentTypeError(
        f"{type(target.source).__name__} defines none of log_prob, sample, quantile and "
        "conditional, so there is nothing to sample."
    )
