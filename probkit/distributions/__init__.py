"""Families of distributions, the supports that they live on, and the SciPy adapter."""

from probkit.distributions import scipy_twins  # noqa: F401 - hands the engine its twins
from probkit.distributions.bounded import Beta, LogUniform, Triangular, Uniform, VonMises
from probkit.distributions.conditionals import Conditionals
from probkit.distributions.counts import Categorical, DiscreteUniform, Multinomial, Poisson
from probkit.distributions.density import Density
from probkit.distributions.family import Family
from probkit.distributions.lifetimes import Exponential, Pareto, Weibull
from probkit.distributions.location_scale import (
    Cauchy,
    Flat,
    Gumbel,
    Laplace,
    Logistic,
    Normal,
    StudentT,
)
from probkit.distributions.matrices import LKJ, InverseWishart, Wishart
from probkit.distributions.matrix_supports import CorrelationMatrix, CovarianceMatrix
from probkit.distributions.mixture import Mixture
from probkit.distributions.model import Factor, Model
from probkit.distributions.multivariate import Dirichlet, MultivariateNormal, MultivariateStudentT
from probkit.distributions.positive import (
    ChiSquared,
    Gamma,
    HalfCauchy,
    HalfNormal,
    InverseGamma,
    LogNormal,
)
from probkit.distributions.scipy_adapter import from_scipy
from probkit.distributions.supports import Integer, Interval, Ordered, Positive, Simplex
from probkit.distributions.trials import Bernoulli, Binomial, Geometric, NegativeBinomial
from probkit.distributions.truncated import Truncated

__all__ = [
    "LKJ",
    "Bernoulli",
    "Beta",
    "Binomial",
    "Categorical",
    "Cauchy",
    "ChiSquared",
    "Conditionals",
    "CorrelationMatrix",
    "CovarianceMatrix",
    "Density",
    "Dirichlet",
    "DiscreteUniform",
    "Exponential",
    "Factor",
    "Family",
    "Flat",
    "Gamma",
    "Geometric",
    "Gumbel",
    "HalfCauchy",
    "HalfNormal",
    "Integer",
    "Interval",
    "InverseGamma",
    "InverseWishart",
    "Laplace",
    "LogNormal",
    "LogUniform",
    "Logistic",
    "Mixture",
    "Model",
    "Multinomial",
    "MultivariateNormal",
    "MultivariateStudentT",
    "NegativeBinomial",
    "Normal",
    "Ordered",
    "Pareto",
    "Poisson",
    "Positive",
    "Simplex",
    "StudentT",
    "Triangular",
    "Truncated",
    "Uniform",
    "VonMises",
    "Weibull",
    "Wishart",
    "from_scipy",
]
