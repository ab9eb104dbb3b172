"""Families of real vectors.

Formulas are from Gelman et al., *Bayesian Data Analysis*, 3rd edition, appendix A.
"""

import operator
from functools import cached_property
from typing import Any

import attrs
import numpy as np
from scipy import special

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError, ArgumentTypeError, ParameterError
from probkit.core.registry import register
from probkit.core.support import Support
from probkit.distributions.families.family import Family, Shape
from probkit.distributions.families.location_scale import Normal, StudentT, student_moments
from probkit.distributions.families.parameters import COVARIANCE, LOCATION, POSITIVE, parameter
from probkit.distributions.maths.arrays import as_values, take
from probkit.distributions.maths.linear_algebra import (
    apply,
    cholesky,
    diagonal,
    gram,
    half_log_det,
    invert_lower,
    transpose,
)
from probkit.distributions.maths.logs import (
    LOG_2PI,
    is_large,
    log_dirichlet_density,
    log_rising_excess,
)
from probkit.distributions.supports import Simplex
from probkit.distributions.supports.vectors import on_simplex
from probkit.engine import Array, Rng, is_traced

_VECTOR = LOCATION.vectors()


@attrs.frozen(eq=False, repr=False)
class Elliptical(Family):
    """The distribution of ``loc + L z``, for a spherical ``z`` and a Cholesky factor ``L``."""

    loc: Array = attrs.field(metadata=parameter(_VECTOR))
    _matrix: Array = attrs.field(metadata=parameter(COVARIANCE))

    def __attrs_post_init__(self) -> None:
        if np.isscalar(self.loc) or getattr(self.loc, "shape", None) == ():  # for every coordinate
            rows = as_values(self._matrix, "The matrix").shape[-1:] or 1
            object.__setattr__(self, "loc", as_values(self.loc, "The centre") + np.zeros(rows))
        Family.__attrs_post_init__(self)

    def _event_shape(self) -> Shape:
        if self.loc.shape[-1] != self._matrix.shape[-1]:
            raise ParameterError(
                f"{type(self).__name__} has a centre of length {self.loc.shape[-1]} but a matrix "
                f"of shape {self._matrix.shape}. They must agree."
            )
        return (self.loc.shape[-1],)

    @cached_property
    def _factor(self) -> Array:
        return cholesky(self._matrix)

    @cached_property
    def _whitener(self) -> Array:
        return invert_lower(self._factor)

    def _outside(self, x: Array) -> Array:
        return np.any(np.isinf(x), axis=-1)

    def _squared_distance(self, x: Array) -> Array:
        offset = x - self.loc
        if is_traced(self._factor) and self._factor.ndim == 2 and offset.ndim == 1:
            z = engine.solve_lower(self._factor, offset)
        else:
            z = apply(self._whitener, offset)
        return np.sum(np.square(z), axis=-1)

    def _place(self, z: Array) -> Array:
        return self.loc + apply(self._factor, z)


@register("multivariate_normal")
@attrs.frozen(eq=False, repr=False)
class MultivariateNormal(Elliptical):
    """The normal distribution of vectors. The parameter ``mean`` is kept as the attribute ``loc``.

    >>> from probkit import MultivariateNormal
    >>> joint = MultivariateNormal(mean=[0, 1], cov=[[1, -0.8], [-0.8, 1.5]])
    >>> print(joint.conditional(0, [0.0, 1.0]).std().round(6))
    0.757188
    """

    loc: Array = attrs.field(alias="mean", metadata=parameter(_VECTOR))
    _matrix: Array = attrs.field(alias="cov", metadata=parameter(COVARIANCE))

    @property
    def cov(self) -> Array:
        """The covariance matrix."""
        return self._matrix

    @cached_property
    def _precision(self) -> Array:
        return gram(transpose(self._whitener))

    @cached_property
    def _regressions(self) -> Array:
        """Row i holds coordinate i's slopes on the others, then its mean and residual sd."""
        own = diagonal(self._precision)[:, None]
        slopes = np.where(np.eye(self.shape[-1], dtype=bool), 0.0, -self._precision / own)
        return np.concatenate([slopes, self.loc[:, None], 1 / np.sqrt(own)], axis=1)

    def _log_prob(self, x: Array) -> Array:
        constant = half_log_det(self._factor) + 0.5 * self.shape[-1] * LOG_2PI
        return -0.5 * self._squared_distance(x) - constant

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        return self._place(rng.standard_normal(shape))

    def quantile(self, u: Any) -> Array:
        """Map the unit cube to vectors, each coordinate given those before it."""
        with np.errstate(all="ignore"):
            return self._as_draws(self._place(special.ndtri(self._probabilities(u))))

    def provides(self, capability: str) -> bool:
        batched = capability == "conditional" and len(self.shape) > 1
        return not batched and Family.provides(self, capability)

    def conditional(self, block: Any, x: Any) -> Distribution:
        """Return the normal distribution of one coordinate, or a sequence of them, given the rest.

        Rue and Held (2005), *Gaussian Markov Random Fields*, theorem 2.5.
        """
        if len(self.shape) > 1:
            raise ArgumentError(f"conditional needs one vector, but the shape is {self.shape}.")
        offset = self._points(x, "x") - self.loc
        index = block if is_traced(block) else self._coordinates(block)
        if np.ndim(index) == 0:
            row = take(self._regressions, index)
            return Normal(row[-2] + np.sum(row[:-2] * offset), row[-1])
        rows = self._precision[index]
        cov = gram(transpose(invert_lower(cholesky(rows[:, index]))))
        others = np.where(np.isin(np.arange(self.shape[0]), index), 0.0, rows)
        return MultivariateNormal(self.loc[index] - (cov @ others) @ offset, cov)

    def _coordinates(self, block: Any) -> Array:
        n = self.shape[0]
        try:
            index = [operator.index(i) for i in (block if np.ndim(block) else [block])]
        except TypeError:
            raise ArgumentTypeError(f"A block is an int or several, not {block!r}.") from None
        if not index or len({i % n for i in index if -n <= i < n}) < len(index):
            raise ArgumentError(f"A block needs distinct coordinates below {n}, not {block!r}.")
        return np.array(index) % n if np.ndim(block) else index[0] % n

    def _moments(self) -> tuple[Array, Array]:
        return self.loc, diagonal(self._matrix)


@register("multivariate_student_t")
@attrs.frozen(eq=False, repr=False)
class MultivariateStudentT(Elliptical):
    """Student's t distribution of vectors. Its covariance is ``scale * df / (df - 2)``."""

    df: Array = attrs.field(metadata=parameter(POSITIVE))
    loc: Array = attrs.field(metadata=parameter(_VECTOR))
    _matrix: Array = attrs.field(alias="scale", metadata=parameter(COVARIANCE))

    @property
    def scale(self) -> Array:
        """The scale matrix."""
        return self._matrix

    def _log_prob(self, x: Array) -> Array:
        df, half = self.df, 0.5 * self.shape[-1]
        constant = log_rising_excess(0.5 * df, half) - half * LOG_2PI - half_log_det(self._factor)
        return constant - (0.5 * df + half) * np.log1p(self._squared_distance(x) * (1 / df))

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        stretch = np.sqrt(0.5 * self.df / rng.standard_gamma(0.5 * self.df, shape[:-1]))
        return self._place(rng.standard_normal(shape) * stretch[..., None])

    def quantile(self, u: Any) -> Array:
        """Map the unit cube to vectors, each coordinate given those before it.

        Each is again Student's t: Ding (2016), "On the conditional distribution of the
        multivariate t distribution".
        """
        df = self.df[..., None] + np.arange(self.shape[-1])
        with np.errstate(all="ignore"):
            t = StudentT(df).quantile(self._probabilities(u)) * np.sqrt(1 / df)
            log_growth = np.log1p(np.square(t)) @ np.tri(self.shape[-1], k=-1).T
            z = t * np.sqrt(self.df[..., None]) * np.exp(0.5 * log_growth)
            return self._as_draws(self._place(z))

    def _moments(self) -> tuple[Array, Array]:
        return student_moments(self.df[..., None], self.loc, diagonal(self._matrix))


@register("dirichlet")
@attrs.frozen(eq=False, repr=False)
class Dirichlet(Family):
    """Vectors of proportions, with density proportional to the product of x**(alpha - 1)."""

    alpha: Array = attrs.field(metadata=parameter(POSITIVE.vectors()))

    def _event_shape(self) -> Shape:
        if self.alpha.shape[-1] < 2:
            raise ParameterError(f"Dirichlet's alpha needs at least 2 elements, not {self.alpha}.")
        return (self.alpha.shape[-1],)

    def _support(self) -> Support:
        return Simplex(self.shape[-1], self.shape[:-1])

    def _outside(self, x: Array) -> Array:
        return ~(on_simplex(x) | np.any(np.isnan(x), axis=-1))

    def _log_prob(self, x: Array) -> Array:
        return log_dirichlet_density(self.alpha, np.log(x), is_large(self.alpha))

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        # Gamma(a) is Gamma(a + 1) U**(1 / a), whose log survives a tiny a (Stuart 1962).
        log_gamma = np.log(rng.standard_gamma(self.alpha + 1, shape))
        log_gamma = log_gamma - rng.standard_exponential(shape) * (1 / self.alpha)
        weights = np.exp(log_gamma - np.max(log_gamma, axis=-1, keepdims=True))
        return weights / np.sum(weights, axis=-1, keepdims=True)

    def quantile(self, u: Any) -> Array:
        """Map the unit cube to the simplex by breaking a stick. The last of ``u`` is not used."""
        u, n = self._probabilities(u), self.shape[-1]
        later = self.alpha @ np.tri(n, k=-1)
        last = np.arange(n) == n - 1
        with np.errstate(all="ignore"):
            share = special.betaincinv(self.alpha, np.where(last, 1.0, later), u)
            rest = special.betainccinv(np.where(last, 1.0, later), self.alpha, u)
            log_stick = np.maximum(np.log(rest), -1e300) @ np.tri(n, k=-1).T
            return self._as_draws(np.where(last, 1.0, share) * np.exp(log_stick))

    def _moments(self) -> tuple[Array, Array]:
        total = np.sum(self.alpha, axis=-1, keepdims=True)
        mean = self.alpha / total
        return mean, mean * ((total - self.alpha) / total) / (total + 1)
