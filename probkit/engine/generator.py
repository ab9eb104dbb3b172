"""``numpy.random.Generator``'s methods, for traced code. The draws come from the lane's stream."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import numpy as np

from probkit.engine import variates
from probkit.engine.control import check
from probkit.engine.loops import scan
from probkit.engine.numpy_api.shapes import arange, as_shape, broadcast_to
from probkit.engine.numpy_api.ufuncs import real
from probkit.engine.primitives import triangular
from probkit.engine.primitives.effects import RANDOM
from probkit.engine.rows import take_rows
from probkit.engine.trace import bind, refuse
from probkit.engine.tracer import Tracer, lift
from probkit.engine.tree import is_traced


def _shape(size: Any, *parameters: Any) -> tuple[int, ...]:
    shape = tuple(np.broadcast_shapes(*(np.shape(p) for p in parameters)))
    if size is not None and np.broadcast_shapes(as_shape(size), shape) != as_shape(size):
        raise ValueError(f"size {size} does not hold parameters of shape {shape}")
    return shape if size is None else as_shape(size)


def _draw(variate: str, size: Any, *parameters: Any) -> Any:
    return Tracer(bind(RANDOM, (), variate, _shape(size, *parameters), "f"))


def _invalid(name: str, rule: str) -> Callable[[Any], None]:
    def fail(value: Any) -> None:
        raise ValueError(f"{name} must be {rule}, not {value}")

    return fail


def _within(value: Any, name: str, rule: str, test: Callable[[Any], Any]) -> Any:
    """Return a parameter as an array, refusing one that is out of range as NumPy does."""
    value = lift(value) if is_traced(value) else np.asarray(value)
    check(np.all(test(value)), _invalid(name, rule), value)
    return value


def non_negative(value: Any, name: str) -> Any:
    """Return a parameter as an array, refusing a negative one. NaN passes, as in NumPy."""
    return _within(value, name, "at least 0", lambda v: ~(v < 0))


def _positive(value: Any, name: str) -> Any:
    return _within(value, name, "above 0", lambda v: ~(v <= 0))


def _probability(p: Any, name: str = "p") -> Any:
    return _within(p, name, "from 0 to 1", lambda v: (v >= 0) & (v <= 1))


def each(draw: Callable[..., Any], size: Any, *parameters: Any) -> Any:
    """Apply a sampler of one number to each element, so that only that element's loop repeats."""
    shape = _shape(size, *parameters)
    if not shape:
        return draw(*parameters)
    columns = tuple(broadcast_to(p, shape).ravel() if np.ndim(p) else None for p in parameters)

    def body(_: None, row: tuple[Any, ...]) -> tuple[None, Any]:
        return None, draw(*(p if x is None else x for p, x in zip(parameters, row)))

    return scan(body, None, columns, math.prod(shape))[1].reshape(shape)


class TracedGenerator:
    """Stands in for a ``numpy.random.Generator`` while tracing."""

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(np.random.Generator, name):
            raise AttributeError(name)
        refuse(f"rng.{name} does not compile")

    def random(self, size: Any = None) -> Any:
        return _draw("uniform", size)

    def standard_normal(self, size: Any = None) -> Any:
        return _draw("normal", size)

    def standard_exponential(self, size: Any = None) -> Any:
        return _draw("exponential", size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        width = _within(
            np.subtract(high, low),
            "high - low",
            "finite and at least 0",
            lambda v: (v >= 0) & (v < np.inf),
        )
        return low + width * _draw("uniform", size, low, high)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return _draw("normal", size, loc, scale) * non_negative(scale, "scale") + loc

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        return np.exp(self.normal(mean, sigma, size))

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return _draw("exponential", size, scale) * non_negative(scale, "scale")

    def weibull(self, a: Any, size: Any = None) -> Any:
        return np.exp(np.log(_draw("exponential", size, a)) / non_negative(a, "a"))

    def pareto(self, a: Any, size: Any = None) -> Any:
        return np.expm1(_draw("exponential", size, a) / _positive(a, "a"))

    def rayleigh(self, scale: Any = 1.0, size: Any = None) -> Any:
        return np.sqrt(2 * _draw("exponential", size, scale)) * non_negative(scale, "scale")

    def gumbel(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return -np.log(_draw("exponential", size, loc, scale)) * non_negative(scale, "scale") + loc

    def laplace(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        u = _draw("uniform", size, loc, scale) - 0.5
        return np.copysign(np.log1p(-2 * abs(u)), u) * non_negative(scale, "scale") + loc

    def logistic(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        u = _draw("uniform", size, loc, scale)
        return np.log(u / (1 - u)) * non_negative(scale, "scale") + loc

    def standard_cauchy(self, size: Any = None) -> Any:
        return self.standard_normal(size) / self.standard_normal(size)

    def standard_gamma(self, shape: Any, size: Any = None) -> Any:
        shape = non_negative(shape, "shape")
        small = shape < 1
        x = each(partial(variates.gamma, self), size, shape + small)
        if is_traced(small) or small.any():
            x = x * np.where(small, np.exp(-self.standard_exponential(x.shape) / shape), 1.0)
        return x

    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        return self.standard_gamma(shape, _shape(size, shape, scale)) * non_negative(scale, "scale")

    def chisquare(self, df: Any, size: Any = None) -> Any:
        return 2 * self.standard_gamma(_positive(df, "df") * 0.5, size)

    def standard_t(self, df: Any, size: Any = None) -> Any:
        return _draw("normal", size, df) * np.sqrt(df / self.chisquare(df, size))

    def _log_gamma(self, a: Any, shape: tuple[int, ...]) -> Any:
        """The log of a gamma variate, which does not underflow for a tiny shape."""
        return np.log(self.standard_gamma(a + 1, shape)) - self.standard_exponential(shape) / a

    def beta(self, a: Any, b: Any, size: Any = None) -> Any:
        shape, b, a = _shape(size, a, b), _positive(b, "b"), _positive(a, "a")
        return 1 / (1 + np.exp(self._log_gamma(b, shape) - self._log_gamma(a, shape)))

    def dirichlet(self, alpha: Any, size: Any = None) -> Any:
        logs = self._log_gamma(non_negative(alpha, "alpha"), (*_shape(size), len(alpha)))
        parts = np.exp(logs - np.max(logs, -1, keepdims=True))
        return parts / np.sum(parts, -1, keepdims=True)

    def multivariate_normal(self, mean: Any, cov: Any, size: Any = None) -> Any:
        if np.shape(lift(mean)) * 2 != np.shape(lift(cov)):
            raise ValueError("mean must be a vector, and cov a square matrix of its length")
        if is_traced(cov):
            factor: Any = Tracer(triangular.cholesky(real(cov).node, singular=True))
            check(~np.isnan(factor[-1, -1]), _invalid("cov", "positive semidefinite"), lift(cov))
        else:
            factor = np.linalg.cholesky(cov)
        return self.standard_normal((*_shape(size), len(factor))) @ factor.T + mean

    def f(self, dfnum: Any, dfden: Any, size: Any = None) -> Any:
        shape = _shape(size, dfnum, dfden)
        return (self.chisquare(dfnum, shape) / dfnum) / (self.chisquare(dfden, shape) / dfden)

    def vonmises(self, mu: Any, kappa: Any, size: Any = None) -> Any:
        return each(partial(variates.vonmises, self), size, mu, non_negative(kappa, "kappa"))

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        lam = _within(lam, "lam", "from 0 to 9e18", lambda v: (v >= 0) & (v <= 9e18))
        return each(partial(variates.poisson, self), size, lam * 1.0).astype(int)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        n, p = non_negative(n, "n") * 1.0, _probability(p) * 1.0
        return each(partial(variates.binomial, self), size, np.floor(n), p).astype(int)

    def negative_binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        p = _probability(p)
        return self.poisson(self.gamma(n, (1 - p) / p, size))

    def geometric(self, p: Any, size: Any = None) -> Any:
        p = _within(p, "p", "above 0 and at most 1", lambda v: (v > 0) & (v <= 1))
        with np.errstate(divide="ignore"):
            failures = _draw("exponential", size, p) / -np.log1p(-p)
        return np.minimum(failures, 9e18).astype(int) + 1

    def multinomial(self, n: Any, pvals: Any, size: Any = None) -> Any:
        """Each count is binomial given those before it. The last takes what remains."""
        pvals = _probability(pvals, "pvals")
        shape = _shape(size, n, pvals[..., 0])
        before = np.cumsum(pvals, -1) - pvals
        check(np.all(before <= 1 + 1e-12), _invalid("the sum of pvals", "at most 1"), pvals)
        shares = np.where(pvals > 0, pvals / np.maximum(1 - before, pvals + (pvals == 0)), 0.0)
        last = np.arange(pvals.shape[-1]) == pvals.shape[-1] - 1

        def take_share(left: Any, share: Any) -> tuple[Any, Any]:
            count = self.binomial(left, share, shape)
            return left - count, count

        rows = np.moveaxis(np.where(last, 1.0, shares), -1, 0)
        return np.moveaxis(
            scan(take_share, broadcast_to(lift(n).astype(int), shape), rows)[1], 0, -1
        )

    def integers(self, low: Any, high: Any = None, size: Any = None, endpoint: bool = False) -> Any:
        low, high = (0, low) if high is None else (low, high)
        low, high = (lift(x).astype(int) if lift(x).dtype == float else x for x in (low, high))
        count = np.subtract(high, low) + int(endpoint)
        check(np.all(count > 0), _invalid("high - low", "above 0"), count)
        if not is_traced(count) and np.max(count) > 2**40:
            refuse("rng.integers() compiles only for ranges up to 2**40")
        return (_draw("uniform", size, low, high) * count).astype(int) + low

    def permutation(self, x: Any) -> Any:
        if np.ndim(x):
            return take_rows(x, self.permutation(len(x)))

        def swap(order: Any, i: Any) -> tuple[Any, None]:
            j = self.integers(i + 1)
            order[i], order[j] = order[j], order[i]
            return order, None

        return scan(swap, arange(x), arange(x))[0]

    def shuffle(self, x: Any) -> None:
        if not isinstance(x, Tracer | np.ndarray):
            refuse("rng.shuffle() compiles only for an array")
        x[...] = self.permutation(x)

    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Any:
        a = lift(a) if is_traced(a) else a
        count = len(a) if np.ndim(a) else int(a)
        if p is not None and lift(p).shape != (count,):
            raise ValueError("a and p must have the same size")
        if not replace:
            if p is not None:
                refuse("rng.choice() with p and without replacement does not compile")
            index = self.permutation(count)[: math.prod(_shape(size))].reshape(_shape(size))
        elif p is None:
            index = self.integers(count, size=size)
        else:
            totals = np.cumsum(non_negative(p, "p"))
            check(abs(totals[-1] - 1) < 1e-8, _invalid("the sum of p", "1"), totals[-1])
            index = np.searchsorted(totals[:-1], self.random(size) * totals[-1], "right")
        return take_rows(a, index) if np.ndim(a) else index


GENERATOR = TracedGenerator()


def is_generator(value: Any) -> bool:
    """Say whether a value is a source of random numbers, plain or traced."""
    return isinstance(value, TracedGenerator | np.random.Generator)
