"""Families of distributions, the supports that they live on, and the SciPy adapter."""

from probkit.distributions.bounded import Beta, LogUniform, Triangular, Uniform, VonMises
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
from probkit.distributions.matrix_supports import CorrelationMatrix, CovarianceMatrix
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

__all__ = [
    "Beta",
    "Cauchy",
    "ChiSquared",
    "CorrelationMatrix",
    "CovarianceMatrix",
    "Dirichlet",
    "Exponential",
    "Family",
    "Flat",
    "Gamma",
    "Gumbel",
    "HalfCauchy",
    "HalfNormal",
    "Integer",
    "Interval",
    "InverseGamma",
    "Laplace",
    "LogNormal",
    "LogUniform",
    "Logistic",
    "MultivariateNormal",
    "MultivariateStudentT",
    "Normal",
    "Ordered",
    "Pareto",
    "Positive",
    "Simplex",
    "StudentT",
    "Triangular",
    "Uniform",
    "VonMises",
    "Weibull",
    "from_scipy",
]
