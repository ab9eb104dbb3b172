"""The table of conjugate pairs.

Formulas are from Gelman et al., *Bayesian Data Analysis*, 3rd edition, chapters 2 and 3.
"""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentTypeError
from probkit.distributions.families.bounded import Beta, Uniform
from probkit.distributions.families.counts import Categorical, Multinomial, Poisson
from probkit.distributions.families.lifetimes import Exponential, Pareto
from probkit.distributions.families.location_scale import Flat, Laplace, Normal
from probkit.distributions.families.matrices import InverseWishart, Wishart
from probkit.distributions.families.multivariate import Dirichlet, MultivariateNormal
from probkit.distributions.families.positive import (
    ChiSquared,
    Gamma,
    HalfNormal,
    InverseGamma,
    LogNormal,
)
from probkit.distributions.families.trials import Bernoulli, Binomial, Geometric, NegativeBinomial
from probkit.distributions.maths.linear_algebra import (
    apply,
    cholesky,
    gram,
    invert_lower,
    transpose,
)
from probkit.engine import Array, is_traced

Statistics = tuple[Array, ...]


@attrs.frozen
class Prior:
    """Says that a family of priors is a case of a family that is closed under updating."""

    #: The prior's class. Subclasses do not match, because they may have another density.
    prior: type[Distribution]
    #: The class of the conditional.
    family: type[Distribution]
    #: Takes the prior; returns the parameters that statistics add to, or None if it is no case.
    parameters: Callable[[Any], Statistics | None]
    #: Takes the updated parameters, and returns the conditional.
    conditional: Callable[..., Distribution]


@attrs.frozen
class Rule:
    """Says what a child adds to the parameters of its parent's conditional.

    It applies if each element of the child's ``parameter`` is ``c * v[i]**power`` for one element
    of the parent ``v``, or is free of ``v``, and nothing else in the child depends on ``v``.
    """

    #: The class of the conditional, as in :class:`Prior`.
    family: type[Distribution]
    child: type[Distribution]
    #: The attribute of the child that depends on the parent.
    parameter: str
    #: Takes the child, its value and ``c``. Returns what each element of the parameter adds.
    statistics: Callable[[Any, Array, Array], Statistics]
    #: None if the parameter must be the parent's elements themselves, perhaps indexed.
    power: float | None = None
    #: A function of the parent to stand in its place, such as a matrix inverse.
    through: Callable[[Array], Array] | None = None


@attrs.frozen
class Residual:
    """Says that a family's log-density is ``-sum(weight * residual**2) / 2`` plus a constant.

    Variables are jointly normal given the rest if, in every term that they touch, the residual is
    affine in them and the weight is free of them.
    """

    family: type[Distribution]
    #: Takes the distribution and its value, and returns the residual and the weight.
    form: Callable[[Any, Array], tuple[Array, Array]]


#: Every known entry. Later ones are tried first.
TABLE: list[Prior | Rule | Residual] = []


def register(*entries: Prior | Rule | Residual) -> None:
    """Add entries to the table that :class:`~probkit.Gibbs` derives conditionals from."""
    for entry in entries:
        if not isinstance(entry, Prior | Rule | Residual):
            raise ArgumentTypeError(f"An entry must be a Prior, Rule or Residual, not {entry!r}.")
    TABLE.extend(entries)


def _bounded(x: Array) -> Array:
    """Keep a parameter in range where a sum of squares has overflowed."""
    return np.minimum(x, 1e300)


def _gamma(a: Array, rate: Array) -> Distribution:
    return Gamma(a, rate=_bounded(rate))


def _unit_interval(prior: Uniform) -> Statistics | None:
    fixed = not is_traced(prior.low, prior.high)
    return (1.0, 1.0) if fixed and np.all(prior.low == 0) and np.all(prior.high == 1) else None


def _whitened(child: MultivariateNormal, y: Array, cov: Array) -> Array:
    return apply(invert_lower(cholesky(cov)), y - child.loc)


def _inverse(matrix: Array) -> Array:
    whitener = invert_lower(cholesky(matrix))
    return gram(transpose(whitener))


def _scatter(child: MultivariateNormal, y: Array, _: Array) -> Statistics:
    offset = y - child.loc
    return 1.0, offset[..., :, None] * offset[..., None, :]


def _half_square(x: Array, c: Array) -> Statistics:
    return 0.5, np.square(x) * (0.5 / np.square(c))


def _one_hot(child: Categorical, y: Array, c: Array) -> Statistics:
    return (np.expand_dims(y, -1) == np.arange(c.shape[-1]),)


register(
    Residual(Normal, lambda d, y: (y - d.loc, 1 / np.square(d.scale))),
    Residual(LogNormal, lambda d, y: (np.log(y) - d.mu, 1 / np.square(d.sigma))),
    Residual(MultivariateNormal, lambda d, y: (_whitened(d, y, d.cov), 1.0)),
    Residual(Flat, lambda d, y: (0.0, 0.0)),
    Prior(Gamma, Gamma, lambda d: (d.a, d.rate), _gamma),
    Prior(Exponential, Gamma, lambda d: (1.0, d.rate), _gamma),
    Prior(ChiSquared, Gamma, lambda d: (0.5 * d.df, 0.5), _gamma),
    Prior(
        InverseGamma,
        InverseGamma,
        lambda d: (d.a, d.scale),
        lambda a, scale: InverseGamma(a, _bounded(scale)),
    ),
    Prior(Beta, Beta, lambda d: (d.a, d.b), Beta),
    Prior(Uniform, Beta, _unit_interval, Beta),
    Rule(Beta, Bernoulli, "p", lambda d, y, c: (y, 1 - y)),
    Rule(Beta, Binomial, "p", lambda d, y, c: (y, d.n - y)),
    Rule(Beta, Geometric, "p", lambda d, y, c: (1.0, y - 1)),
    Rule(Beta, NegativeBinomial, "p", lambda d, y, c: (d.n, y)),
    Prior(Dirichlet, Dirichlet, lambda d: (d.alpha,), Dirichlet),
    Rule(Dirichlet, Categorical, "p", _one_hot),
    Rule(Dirichlet, Multinomial, "p", lambda d, y, c: (y,)),
    # Each element of a matrix carries its own copy of the degrees of freedom.
    Prior(
        InverseWishart,
        InverseWishart,
        lambda d: (d.df[..., None, None], d.scale),
        lambda df, scale: InverseWishart(df[..., 0, 0], scale),
    ),
    Prior(
        Wishart,
        Wishart,
        lambda d: (d.df[..., None, None], _inverse(d.scale)),
        lambda df, rate: Wishart(df[..., 0, 0], _inverse(rate)),
    ),
    Rule(InverseWishart, MultivariateNormal, "cov", _scatter),
    Rule(Wishart, MultivariateNormal, "cov", _scatter, through=np.linalg.inv),
)

# What suits a gamma variable suits the reciprocal of an inverse gamma one.
_SCALED: list[tuple[Any, str, float, Callable[..., Statistics]]] = [
    (Normal, "scale", -0.5, lambda d, y, c: _half_square(y - d.loc, c)),
    (LogNormal, "sigma", -0.5, lambda d, y, c: _half_square(np.log(y) - d.mu, c)),
    (HalfNormal, "scale", -0.5, lambda d, y, c: _half_square(y, c)),
    (Laplace, "scale", -1, lambda d, y, c: (1.0, np.abs(y - d.loc) / c)),
    (Poisson, "rate", 1, lambda d, y, c: (y, c)),
    (Exponential, "rate", 1, lambda d, y, c: (1.0, c * y)),
    (Gamma, "rate", 1, lambda d, y, c: (d.a, c * y)),
    (InverseGamma, "scale", 1, lambda d, y, c: (d.a, c / y)),
    (Pareto, "alpha", 1, lambda d, y, c: (1.0, c * np.log(y / d.scale))),
]
for _child, _parameter, _power, _statistics in _SCALED:
    register(
        Rule(Gamma, _child, _parameter, _statistics, _power),
        Rule(InverseGamma, _child, _parameter, _statistics, -_power),
    )
