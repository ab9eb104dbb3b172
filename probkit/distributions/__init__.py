"""Everything that can be sampled.

Users' own targets are a ``density``, ``conditionals`` or a ``model``, whose exact conditionals come
from ``conjugacy``. They are built from ``families`` and ``supports``, which rest on ``maths``.
``scipy_stats`` lets SciPy's distributions stand wherever a family can.
"""

from probkit.distributions.conditionals import Conditionals
from probkit.distributions.density import Density
from probkit.distributions.families.bounded import Beta, LogUniform, Triangular, Uniform, VonMises
from probkit.distributions.families.counts import Categorical, DiscreteUniform, Multinomial, Poisson
from probkit.distributions.families.family import Family
from probkit.distributions.families.lifetimes import Exponential, Pareto, Weibull
from probkit.distributions.families.location_scale import (
    Cauchy,
    Flat,
    Gumbel,
    Laplace,
    Logistic,
    Normal,
    StudentT,
)
from probkit.distributions.families.matrices import LKJ, InverseWishart, Wishart
from probkit.distributions.families.mixture import Mixture
from probkit.distributions.families.multivariate import (
    Dirichlet,
    MultivariateNormal,
    MultivariateStudentT,
)
from probkit.distributions.families.positive import (
    ChiSquared,
    Gamma,
    HalfCauchy,
    HalfNormal,
    InverseGamma,
    LogNormal,
)
from probkit.distributions.families.trials import Bernoulli, Binomial, Geometric, NegativeBinomial
from probkit.distributions.families.truncated import Truncated
from probkit.distributions.model import Factor, Model
from probkit.distributions.scipy_stats import twins  # noqa: F401 - hands the engine its twins
from probkit.distributions.scipy_stats.adapter import from_scipy
from probkit.distributions.supports import (
    CorrelationMatrix,
    CovarianceMatrix,
    Integer,
    Interval,
    Ordered,
    Positive,
    Simplex,
)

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
