"""Families of covariance and correlation matrices.

Formulas are from Gelman et al., *Bayesian Data Analysis*, 3rd edition, appendix A.
"""

from abc import abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import attrs
import numpy as np
from scipy import special

from probkit.core.registry import register
from probkit.core.support import Support
from probkit.distributions.families.family import Family, Shape
from probkit.distributions.families.parameters import COVARIANCE, POSITIVE, Requirement, parameter
from probkit.distributions.maths.arrays import keep_nan
from probkit.distributions.maths.linear_algebra import (
    cholesky,
    diagonal,
    gram,
    half_log_det,
    invert_lower,
    is_covariance,
    transpose,
)
from probkit.distributions.maths.logs import LOG_2, LOG_PI, log_rising_excess
from probkit.distributions.supports.matrices import (
    CorrelationMatrix,
    CovarianceMatrix,
    correlation_from_partials,
    fill_lower,
    is_correlation,
)
from probkit.distributions.supports.vectors import as_two_or_more
from probkit.engine import Array, Rng

_MATRIX = (-2, -1)


@attrs.frozen(eq=False, repr=False)
class Bartlett(Family):
    """A family made from Bartlett's triangular factor of a standard Wishart matrix."""

    df: Array = attrs.field(metadata=parameter(POSITIVE))
    scale: Array = attrs.field(metadata=parameter(COVARIANCE))

    @abstractmethod
    def _from_triangle(self, triangle: Array) -> Array: ...

    @abstractmethod
    def _log_kernel(self, factor: Array) -> Array:
        """Return the log-density without its constant, from the Cholesky factor of the point."""

    @property
    def _n(self) -> int:
        return int(self.scale.shape[-1])

    @cached_property
    def _factor(self) -> Array:
        return cholesky(self.scale)

    def _requirements(self) -> Iterable[Requirement]:
        yield Requirement(f"df - {self._n - 1}", self.df - (self._n - 1), POSITIVE)

    def _event_shape(self) -> Shape:
        return (self._n, self._n)

    def _support(self) -> Support:
        return CovarianceMatrix(self._n, self.shape[:-2])

    def _outside(self, x: Array) -> Array:
        return ~(is_covariance(x) | np.any(np.isnan(x), axis=_MATRIX))

    def _gamma_shapes(self) -> Array:
        return 0.5 * (self.df[..., None] - np.arange(self._n))

    def _log_prob(self, x: Array) -> Array:
        n = self._n
        log_gamma = np.sum(special.gammaln(self._gamma_shapes()), axis=-1)
        constant = log_gamma + 0.25 * n * (n - 1) * LOG_PI + 0.5 * n * LOG_2 * self.df
        return keep_nan(self._log_kernel(cholesky(x)) - constant, np.sum(x, axis=_MATRIX))

    def _assemble(self, gammas: Array, normals: Array) -> Array:
        roots = np.sqrt(2 * np.maximum(gammas, np.finfo(float).tiny))
        below = fill_lower(normals, self._n, -1) if self._n > 1 else 0.0
        return self._from_triangle(below + roots[..., None] * np.eye(self._n))

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        pairs = max(self._n * (self._n - 1) // 2, 1)
        gammas = rng.standard_gamma(self._gamma_shapes(), shape[:-1])
        return self._assemble(gammas, rng.standard_normal((*shape[:-2], pairs)))

    def quantile(self, u: Any) -> Array:
        """Map the unit cube to matrices. Only the lower triangle of ``u`` is used."""
        u = self._probabilities(u)
        rows, columns = np.tril_indices(self._n, -1 if self._n > 1 else 0)
        with np.errstate(all="ignore"):
            gammas = special.gammaincinv(self._gamma_shapes(), diagonal(u))
            return self._as_draws(self._assemble(gammas, special.ndtri(u[..., rows, columns])))

    def _diagonal_products(self) -> Array:
        own = diagonal(self.scale)
        return own[..., :, None] * own[..., None, :]


@register("wishart")
@attrs.frozen(eq=False, repr=False)
class Wishart(Bartlett):
    """The distribution of the scatter matrix of ``df`` normal vectors of covariance ``scale``."""

    def _from_triangle(self, triangle: Array) -> Array:
        return gram(self._factor @ triangle)

    def _log_kernel(self, factor: Array) -> Array:
        trace = np.sum(np.square(invert_lower(self._factor) @ factor), axis=_MATRIX)
        volume = (self.df - self._n - 1) * half_log_det(factor)
        return volume - self.df * half_log_det(self._factor) - 0.5 * trace

    def _moments(self) -> tuple[Array, Array]:
        df = self.df[..., None, None]
        return df * self.scale, df * (np.square(self.scale) + self._diagonal_products())


@register("inverse_wishart")
@attrs.frozen(eq=False, repr=False)
class InverseWishart(Bartlett):
    """The distribution of matrices whose inverse is ``Wishart(df, inv(scale))``."""

    def _from_triangle(self, triangle: Array) -> Array:
        return gram(self._factor @ transpose(invert_lower(triangle)))

    def _log_kernel(self, factor: Array) -> Array:
        trace = np.sum(np.square(invert_lower(factor) @ self._factor), axis=_MATRIX)
        volume = (self.df + self._n + 1) * half_log_det(factor)
        return self.df * half_log_det(self._factor) - volume - 0.5 * trace

    def _moments(self) -> tuple[Array, Array]:
        m = self.df[..., None, None] - self._n
        mean = np.where(m > 1, self.scale / (m - 1), np.where(np.eye(self._n), np.inf, np.nan))
        spread = (m + 1) * np.square(self.scale) + (m - 1) * self._diagonal_products()
        return mean, np.where(m > 3, spread / (m * np.square(m - 1) * (m - 3)), np.inf)


@register("lkj")
@attrs.frozen(eq=False, repr=False)
class LKJ(Family):
    """Correlation matrices of ``n`` rows, with density proportional to det(x)**(eta - 1).

    Their partial correlations are independent, and beta on (-1, 1): Lewandowski, Kurowicka and Joe
    (2009), "Generating random correlation matrices based on vines and extended onion method".
    """

    n: int = attrs.field(converter=as_two_or_more)
    eta: Array = attrs.field(default=1.0, metadata=parameter(POSITIVE))

    def _event_shape(self) -> Shape:
        return (self.n, self.n)

    def _support(self) -> Support:
        return CorrelationMatrix(self.n, self.shape[:-2])

    def _outside(self, x: Array) -> Array:
        return ~(is_correlation(x) | np.any(np.isnan(x), axis=_MATRIX))

    def _beta_shapes(self, columns: Array) -> Array:
        return self.eta[..., None] + 0.5 * (self.n - 2 - columns)

    def _log_prob(self, x: Array) -> Array:
        columns = np.arange(self.n - 1)
        b = self._beta_shapes(columns)
        log_beta = 0.5 * (LOG_PI - np.log(b)) - log_rising_excess(b, 0.5)  # log B(1/2, b)
        constant = np.sum(log_beta * (self.n - 1 - columns), axis=-1)
        value = 2 * (self.eta - 1) * half_log_det(cholesky(x)) - constant
        return keep_nan(value, np.sum(x, axis=_MATRIX))

    def _assemble(self, betas: Array) -> Array:
        log_rest = np.log(np.maximum(4 * betas * (1 - betas), np.finfo(float).tiny))
        return correlation_from_partials(2 * betas - 1, log_rest, self.n)

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        b = self._beta_shapes(np.tril_indices(self.n, -1)[1])
        return self._assemble(rng.beta(b, b, (*shape[:-2], b.shape[-1])))

    def quantile(self, u: Any) -> Array:
        """Map the unit cube to matrices. Only what lies below the diagonal of ``u`` is used."""
        rows, columns = np.tril_indices(self.n, -1)
        u, b = self._probabilities(u), self._beta_shapes(columns)
        return self._as_draws(self._assemble(special.betaincinv(b, b, u[..., rows, columns])))

    def _moments(self) -> tuple[Array, Array]:
        identity = np.eye(self.n)
        return identity, (1 - identity) / (2 * self.eta[..., None, None] + self.n - 1)
