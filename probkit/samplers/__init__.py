"""The built-in algorithms, one to a file."""

from probkit.samplers.elliptical_slice import EllipticalSlice
from probkit.samplers.ensemble import Ensemble
from probkit.samplers.gibbs import Gibbs
from probkit.samplers.hmc import HMC
from probkit.samplers.iid import IID
from probkit.samplers.importance import Importance
from probkit.samplers.latin_hypercube import LatinHypercube
from probkit.samplers.metropolis_hastings import MetropolisHastings
from probkit.samplers.moves import DifferentialEvolutionMove, Move, StretchMove
from probkit.samplers.nuts import NUTS
from probkit.samplers.parallel_tempering import ParallelTempering
from probkit.samplers.quasi_monte_carlo import QuasiMonteCarlo
from probkit.samplers.rejection import Rejection
from probkit.samplers.slice import Slice
from probkit.samplers.smc import SMC

__all__ = [
    "HMC",
    "IID",
    "NUTS",
    "SMC",
    "DifferentialEvolutionMove",
    "EllipticalSlice",
    "Ensemble",
    "Gibbs",
    "Importance",
    "LatinHypercube",
    "MetropolisHastings",
    "Move",
    "ParallelTempering",
    "QuasiMonteCarlo",
    "Rejection",
    "Slice",
    "StretchMove",
]
