"""The sampler for a run that names none."""

import contextlib

import numpy as np

from probkit.core.errors import ArgumentTypeError, ParameterError
from probkit.core.prepared import Prepared
from probkit.core.sampler import Sampler
from probkit.distributions.guards import has_many_walls, hinders_gradients
from probkit.distributions.model import Model
from probkit.engine import Array
from probkit.run.sanity import on_bounds
from probkit.run.settings import Settings
from probkit.run.starts import Starts
from probkit.samplers import HMC, IID, Gibbs, LatinHypercube, MetropolisHastings


def _prior_touches_bounds(target: Prepared, x: Array) -> bool:
    """Say whether a model's prior has mass within rounding of a bound, which a transform loses."""
    if not isinstance(target.source, Model):
        return False
    values = target.source.graph.at(target.point(x))
    for name, support in target.source.support.variables.items():
        with contextlib.suppress(ParameterError):  # the parents at x give it no prior
            bounded = any(np.isfinite(bound).any() for bound in support.bounds)
            if bounded and (prior := values.distribution(name)).provides("quantile"):
                tails = [prior.quantile(np.full(support.shape, u)) for u in (1e-3, 1 - 1e-3)]
                if on_bounds(np.reshape(tails, (2, -1)), support).any():
                    return True
    return False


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
        if _prior_touches_bounds(target, starts.example) and Gibbs().is_exact(target):
            return Gibbs()
        if not smooth or hinders_gradients(target, starts.example, starts.given):
            return MetropolisHastings()
        return Gibbs() if has_many_walls(target, starts.example) else HMC()
    if target.provides("conditional"):
        return Gibbs()
    if target.provides("quantile"):
        return LatinHypercube()
    raise ArgumentTypeError(
        f"{type(target.source).__name__} defines none of log_prob, sample, quantile and "
        "conditional, so there is nothing to sample."
    )
