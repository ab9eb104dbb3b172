"""Turning ``scipy.stats`` distributions into probkit's, so that the common ones compile."""

import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import numpy as np

from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentTypeError
from probkit.distributions.families.bounded import Beta, LogUniform, Triangular, Uniform, VonMises
from probkit.distributions.families.counts import DiscreteUniform, Multinomial, Poisson
from probkit.distributions.families.family import Family
from probkit.distributions.families.lifetimes import Exponential, Pareto, Weibull
from probkit.distributions.families.location_scale import (
    Cauchy,
    Gumbel,
    Laplace,
    Logistic,
    Normal,
    StudentT,
)
from probkit.distributions.families.matrices import InverseWishart, Wishart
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
from probkit.distributions.families.shifted import shifted
from probkit.distributions.families.trials import Bernoulli, Binomial, Geometric, NegativeBinomial
from probkit.distributions.families.truncated import Truncated
from probkit.distributions.maths.arrays import always, as_values
from probkit.distributions.maths.linear_algebra import is_covariance
from probkit.distributions.scipy_stats.foreign import ScipyMultivariate, ScipyUnivariate
from probkit.distributions.scipy_stats.kde import KernelDensity


def _student_t(df: Any, loc: Any = 0, scale: Any = 1) -> Family:
    df = as_values(df, "df")
    if df.shape == () and always(df == np.inf):
        return Normal(loc, scale)
    return StudentT(df, loc, scale)


def _log_normal(s: Any, loc: Any = 0, scale: Any = 1) -> Family:
    with np.errstate(all="ignore"):
        return shifted(LogNormal(np.log(as_values(scale, "scale")), s), loc)


def _at(z: Any, loc: Any, scale: Any) -> Any:
    """Return the point that SciPy describes as ``z`` in standard units."""
    z = as_values(z, "A bound")
    if always(np.isinf(z)):  # an infinite bound must stay plain
        return z
    return as_values(loc, "loc") + as_values(scale, "scale") * z


#: For each name in ``scipy.stats``, a function that takes that distribution's parameters, under
#: SciPy's names and in its order, and builds the family of the same density. They may be traced.
FAMILIES: Mapping[str, Callable[..., Family]] = {
    "beta": lambda a, b, loc=0, scale=1: shifted(Beta(a, b), loc, scale),
    "cauchy": Cauchy,
    "chi2": lambda df, loc=0, scale=1: shifted(ChiSquared(df), loc, scale),
    "expon": lambda loc=0, scale=1: shifted(Exponential(scale=scale), loc),
    "gamma": lambda a, loc=0, scale=1: shifted(Gamma(a, scale=scale), loc),
    "gumbel_r": Gumbel,
    "halfcauchy": lambda loc=0, scale=1: shifted(HalfCauchy(scale), loc),
    "halfnorm": lambda loc=0, scale=1: shifted(HalfNormal(scale), loc),
    "invgamma": lambda a, loc=0, scale=1: shifted(InverseGamma(a, scale), loc),
    "laplace": Laplace,
    "logistic": Logistic,
    "lognorm": _log_normal,
    "loguniform": lambda a, b, loc=0, scale=1: shifted(LogUniform(a, b), loc, scale),
    "norm": Normal,
    "pareto": lambda b, loc=0, scale=1: shifted(Pareto(b, scale), loc),
    "t": _student_t,
    "triang": lambda c, loc=0, scale=1: Triangular(loc, _at(c, loc, scale), _at(1, loc, scale)),
    "uniform": lambda loc=0, scale=1: Uniform(loc, _at(1, loc, scale)),
    "weibull_min": lambda c, loc=0, scale=1: shifted(Weibull(c, scale), loc),
    "truncnorm": lambda a, b, loc=0, scale=1: Truncated(
        Normal(loc, scale), _at(a, loc, scale), _at(b, loc, scale)
    ),
    "bernoulli": lambda p, loc=0: shifted(Bernoulli(p), loc),
    "binom": lambda n, p, loc=0: shifted(Binomial(n, p), loc),
    "geom": lambda p, loc=0: shifted(Geometric(p), loc),
    "nbinom": lambda n, p, loc=0: shifted(NegativeBinomial(n, p), loc),
    "poisson": lambda mu, loc=0: shifted(Poisson(mu), loc),
    "randint": lambda low, high, loc=0: DiscreteUniform(_at(low, loc, 1), _at(high, loc, 1) - 1),
}

_MULTIVARIATE: Mapping[str, Callable[[Any], Family | None]] = {
    "dirichlet_frozen": lambda d: Dirichlet(d.alpha),
    "multivariate_normal_frozen": lambda d: (
        MultivariateNormal(d.mean, d.cov) if is_covariance(d.cov) else None
    ),
    "multivariate_t_frozen": lambda d: (
        MultivariateStudentT(d.df, d.loc, d.shape) if is_covariance(d.shape) else None
    ),
    "invwishart_frozen": lambda d: InverseWishart(d.df, d.scale),
    "multinomial_frozen": lambda d: Multinomial(d.n, d.p),
    "wishart_frozen": lambda d: Wishart(d.df, d.scale),
}

_NEW_STYLE: Mapping[str, Callable[[Any], Family]] = {
    "Binomial": lambda d: Binomial(d.n, d.p),
    "Logistic": lambda d: Logistic(),
    "Normal": lambda d: Normal(d.mu, d.sigma),
    "StandardNormal": lambda d: Normal(),
    "Uniform": lambda d: Uniform(d.a, d.b),
}


def from_scipy(obj: Any) -> Distribution | None:
    """Return the distribution that a SciPy object describes, or ``None`` if it describes none.

    One that probkit has a family for becomes that family. Any other is wrapped: its density
    compiles if SciPy writes it in plain NumPy, and else is called on whole batches of points.

    >>> from scipy import stats
    >>> from_scipy(stats.weibull_min(5, scale=0.5))
    Weibull(k=5.0, scale=0.5)
    """
    stats = sys.modules.get("scipy.stats")
    if stats is None:  # then nothing can have come from it, and importing it is slow
        return None
    cls = obj if isinstance(obj, type) else type(obj)
    lineage = {base.__name__ for base in cls.__mro__ if base.__module__.startswith("scipy.stats.")}
    own_name = cls.__name__ if cls.__module__.startswith("scipy.stats.") else ""
    if lineage & {"rv_generic", "multi_rv_generic", "_ProbabilityDistribution"}:
        if obj is cls or "multi_rv_generic" in lineage or getattr(obj, "shapes", None):
            name = getattr(obj, "name", cls.__name__.removesuffix("_gen"))
            raise ArgumentTypeError(
                f"SciPy's {name} needs its parameters. Call it with them, as in "
                f"{name}({getattr(obj, 'shapes', None) or '...'})."
            )
        if "rv_generic" in lineage:
            return _from_frozen(obj(), stats)
        if own_name in _NEW_STYLE:
            return _NEW_STYLE[own_name](obj)
        return ScipyUnivariate(obj, "DiscreteDistribution" in lineage)
    if obj is not cls and "gaussian_kde" in lineage:
        return KernelDensity(obj)
    if obj is not cls and "rv_frozen" in lineage:
        return _from_frozen(obj, stats)
    if obj is not cls and "multi_rv_frozen" in lineage:
        family = _MULTIVARIATE[own_name](obj) if own_name in _MULTIVARIATE else None
        return family or ScipyMultivariate(obj)
    return None


def _from_frozen(frozen: Any, stats: ModuleType) -> Distribution:
    name = frozen.dist.name
    if type(frozen.dist) is type(getattr(stats, name, None)):  # not a user's class of that name
        if name in FAMILIES:
            return FAMILIES[name](*frozen.args, **frozen.kwds)
        if name == "vonmises":
            return _von_mises(*frozen.args, **frozen.kwds)
    return ScipyUnivariate(frozen, isinstance(frozen.dist, stats.rv_discrete))


def _von_mises(kappa: Any, loc: Any = 0, scale: Any = 1) -> Family:
    """Keep one period of a density that SciPy repeats along the whole line."""
    scale = as_values(scale, "scale")
    return shifted(VonMises(as_values(loc, "loc") / scale, kappa), 0, scale)
