"""Distributions that are computed elsewhere, behind the interface of a family."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentTypeError, CompileError, ParameterError
from probkit.core.support import Real, Support
from probkit.distributions.families.family import Shape
from probkit.distributions.families.univariate import Univariate
from probkit.distributions.maths.arrays import as_values, spread
from probkit.distributions.supports import Integer
from probkit.engine import Array, Rng, is_traced

# SciPy's newer distribution objects have other names for these methods.
_RENAMED: Mapping[str, str] = {
    "sf": "ccdf",
    "logsf": "logccdf",
    "ppf": "icdf",
    "isf": "iccdf",
    "var": "variance",
}


def _from_traced(
    name: str, method: Callable[..., Array], x: Array, shape: Shape, formula: Any = None
) -> Array:
    """Trace ``formula`` at ``x``. Failing that, call ``method`` once for all the lanes."""

    def batch(count: int, xs: Array) -> Array:
        with np.errstate(all="ignore"):
            return method(xs)

    function = engine.Function(formula or method, f"SciPy's {name}", np.zeros(shape), batch)
    if formula is None:
        function.reject(CompileError("probkit has no formula for it"))
    return function(x)


@attrs.frozen(eq=False, repr=False)
class ScipyUnivariate(Univariate):
    """A frozen or new-style SciPy distribution that has no family."""

    source: Any
    discrete: bool

    def __attrs_post_init__(self) -> None:
        low, high = self._bounds()
        if np.any(np.isnan(low)):
            raise ParameterError(f"SciPy finds the parameters of {self._name()} out of range.")
        atoms = np.append(getattr(getattr(self.source, "dist", None), "xk", ()), low)
        if self.discrete and np.any(atoms != np.floor(atoms)):
            raise ParameterError(
                f"{self._name()} is discrete, so its values must be whole numbers. Sample an "
                "index with Categorical, and look the values up."
            )
        if self.shape is None:
            given = (*getattr(self.source, "args", ()), *getattr(self.source, "kwds", {}).values())
            if self._name().startswith("poisson_binom("):  # its one parameter is a vector
                given = ()
            shape = np.broadcast_shapes(*map(np.shape, (low, high, *given)))
            object.__setattr__(self, "shape", shape)

    def _name(self) -> str:
        if not hasattr(self.source, "dist"):
            return str(self.source)
        given = [*map(str, self.source.args), *(f"{k}={v}" for k, v in self.source.kwds.items())]
        return f"{self.source.dist.name}({', '.join(given)})"

    def __repr__(self) -> str:
        return f"ScipyUnivariate({self._name()})"

    def _method(self, name: str) -> Any:
        return getattr(self.source, name if hasattr(self.source, name) else _RENAMED[name])

    def _call(self, name: str, x: Array, formula: Any = None) -> Array:
        if not is_traced(x):
            return self._method(name)(x)
        x = spread(x, self.shape)
        return _from_traced(f"{self._name()}.{name}", self._method(name), x, x.shape, formula)

    @property
    def _discrete(self) -> bool:
        return self.discrete

    @cached_property
    def _ends(self) -> tuple[Array, Array]:
        low, high = self.source.support()
        return as_values(low, "low"), as_values(high, "high")

    def _bounds(self) -> tuple[Array, Array]:
        return self._ends

    def _log_prob(self, x: Array) -> Array:
        formula = self._formula if hasattr(self.source, "dist") else None
        return self._call("logpmf" if self.discrete else "logpdf", x, formula)

    def _formula(self, x: Array) -> Array:
        """Return the log-density from the standardised one that SciPy's subclasses define."""
        generic = self.source.dist
        shapes, loc, scale = generic._parse_args(*self.source.args, **self.source.kwds)
        loc, scale, *shapes = (as_values(v, "A parameter") for v in (loc, scale, *shapes))
        standard = generic._logpmf if self.discrete else generic._logpdf
        z = (x - loc) / scale
        inside = np.True_ if self.discrete else generic._support_mask(z, *shapes)
        return np.where(inside | np.isnan(z), standard(z, *shapes) - np.log(scale), -np.inf)

    def _sample(self, rng: Rng, shape: Shape) -> Array:
        if hasattr(self.source, "rvs"):
            return np.asarray(self.source.rvs(size=shape, random_state=rng))
        own = np.shape(self.source.support()[0])
        if shape[len(shape) - len(own) :] != own:  # wider than SciPy's way of drawing allows
            return Univariate._sample(self, rng, shape)
        return np.asarray(self.source.sample(shape[: len(shape) - len(own)], rng=rng))

    def _tail(self, x: Array, upper: bool) -> Array:
        return self._call("sf" if upper else "cdf", x)

    def _log_tail(self, x: Array, upper: bool) -> Array:
        return self._call("logsf" if upper else "logcdf", x)

    def _inverse(self, p: Array, upper: bool) -> Array:
        # At probability 0, SciPy's discrete quantile is one below the support.
        return np.maximum(self._call("isf" if upper else "ppf", p), self._bounds()[0])

    def _moments(self) -> tuple[Array, Array]:
        return self._method("mean")(), self._method("var")()


@attrs.frozen(eq=False)
class ScipyMultivariate(Distribution):
    """A frozen SciPy distribution of vectors or matrices that has no family."""

    vectorized = True

    source: Any
    _support: Support = attrs.field(init=False, repr=False)

    @_support.default
    def _find_support(self) -> Support:
        if hasattr(self.source, "rvs"):
            example = self.source.rvs(size=2, random_state=np.random.default_rng(0))
        else:
            example = np.stack(2 * [self.source.mean()])
        if not isinstance(example, np.ndarray) or example.dtype.kind == "c":
            raise ArgumentTypeError(
                f"A draw of {type(self.source).__name__} is not one real array. Write it as a "
                "Model or a Density."
            )
        shape = example.shape[1:]
        return Integer(0, None, shape) if hasattr(self.source, "logpmf") else Real(shape)

    @property  # type: ignore[misc]
    def support(self) -> Support:
        """A set that holds all the mass."""
        return self._support

    def provides(self, capability: str) -> bool:
        needs = {"log_prob": ("logpdf", "logpmf"), "sample": ("rvs",)}.get(capability, ())
        return any(hasattr(self.source, name) for name in needs)

    def log_prob(self, x: Any) -> Array:
        if not self.provides("log_prob"):
            raise self._lacks("log_prob")
        if is_traced(x):
            batch = x.shape[: x.ndim - len(self.shape)]
            return _from_traced(type(self.source).__name__, self.log_prob, x, batch)
        x = np.asarray(as_values(x, "x"))
        method = self.source.logpmf if self.support.discrete else self.source.logpdf
        points = x.reshape(-1, *self.shape)  # SciPy's classes disagree on where a batch goes
        points = points.astype(np.int64) if self.support.discrete and np.all(x % 1 == 0) else points
        values = np.array([method(point) for point in points], dtype=float)
        return values.reshape(x.shape[: x.ndim - len(self.shape)])[()]

    def sample(self, rng: Rng, size: Any = None) -> Array:
        if not self.provides("sample"):
            raise self._lacks("sample")
        lengths = () if size is None else tuple(np.atleast_1d(size).astype(int))
        draws = self.source.rvs(size=int(np.prod(lengths)), random_state=rng)
        return np.reshape(draws, (*lengths, *self.shape))
