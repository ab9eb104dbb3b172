"""Monte Carlo sampling: plain NumPy in, compiled samplers, ArviZ out."""

from probkit import distributions, proposals, samplers
from probkit.api import sample
from probkit.core import registry
from probkit.core.distribution import Distribution
from probkit.core.errors import (
    ArgumentError,
    ArgumentTypeError,
    CompileError,
    ParameterError,
    ProbkitError,
    SamplingError,
    SamplingWarning,
)
from probkit.core.kernel import Kernel, State, Window, metropolis_accept
from probkit.core.options import Options
from probkit.core.population import Population
from probkit.core.proposal import Proposal
from probkit.core.registry import register
from probkit.core.sampler import Draws, Sampler
from probkit.core.support import Real, Support
from probkit.distributions import *  # noqa: F403
from probkit.distributions import conjugacy
from probkit.engine import logsumexp, scan, take, vmap, while_loop
from probkit.proposals import *  # noqa: F403
from probkit.run.checkpoint import CheckpointError
from probkit.run.convergence import Converged
from probkit.run.driver import Run
from probkit.run.explain import explain
from probkit.run.prediction import log_likelihood, predict
from probkit.run.settings import PerChain
from probkit.samplers import *  # noqa: F403

__version__ = "0.1.0"

__all__ = [
    "ArgumentError",
    "ArgumentTypeError",
    "CheckpointError",
    "CompileError",
    "Converged",
    "Distribution",
    "Draws",
    "Kernel",
    "Options",
    "ParameterError",
    "PerChain",
    "Population",
    "ProbkitError",
    "Proposal",
    "Real",
    "Run",
    "Sampler",
    "SamplingError",
    "SamplingWarning",
    "State",
    "Support",
    "Window",
    "conjugacy",
    "explain",
    "log_likelihood",
    "logsumexp",
    "metropolis_accept",
    "predict",
    "register",
    "registry",
    "sample",
    "scan",
    "take",
    "vmap",
    "while_loop",
]
__all__ += distributions.__all__
__all__ += proposals.__all__
__all__ += samplers.__all__
