"""What traced code calls in place of the densities and tails of ``scipy.stats``."""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from probkit.distributions.families.counts import Multinomial
from probkit.distributions.families.family import Family
from probkit.distributions.families.location_scale import Normal
from probkit.distributions.families.multivariate import (
    Dirichlet,
    MultivariateNormal,
    MultivariateStudentT,
)
from probkit.distributions.scipy_stats.adapter import _NEW_STYLE, FAMILIES, from_scipy
from probkit.engine import Array, is_traced
from probkit.engine.faults import fail_unless
from probkit.engine.numpy_api.wrappers import Annotated, elementwise
from probkit.engine.trace import refuse
from probkit.engine.tracer import lift
from probkit.engine.twins import METHODS, Twin
from probkit.engine.twins.library import ALWAYS, call_or_refuse, instead_of, original
from probkit.engine.twins.state import twin

_METHODS: dict[str, Callable[[Any, Array], Array]] = {
    "logpdf": lambda family, x: family.log_prob(x),
    "logpmf": lambda family, x: family.log_prob(x),
    "pdf": lambda family, x: np.exp(family.log_prob(x)),
    "pmf": lambda family, x: np.exp(family.log_prob(x)),
    "cdf": lambda family, x: family.cdf(x),
    "sf": lambda family, x: family.sf(x),
    "logcdf": lambda family, x: family.log_cdf(x),
    "logsf": lambda family, x: family.log_sf(x),
    "ppf": lambda family, p: _quantile(family, p),
}
_METHODS.update(ccdf=_METHODS["sf"], logccdf=_METHODS["logsf"], icdf=_METHODS["ppf"])


def _quantile(family: Any, p: Array) -> Array:
    if family.support.discrete:
        refuse("the quantiles of SciPy's discrete distributions do not compile")
    p = lift(p).astype(float)
    x = np.where((p >= 0) & (p <= 1), family._inverse(p, False), np.nan)
    return family._guard(x, everything=True)


def _evaluate(family: Any, method: str, x: Array) -> Array:
    if not isinstance(family, Family) or method not in _METHODS:
        refuse(f"SciPy's {method}() does not compile for this distribution. Write out its formula")
    value = _METHODS[method](family, x)
    # SciPy gives NaN for parameters out of range, even where the point is outside the support.
    return value if type(family) is Normal else family._guard(value, everything=True)


class _Frozen(Twin):
    """A SciPy distribution that has been given traced parameters."""

    def __init__(self, generic: Any, args: Any, kwargs: dict[str, Any]) -> None:
        self._generic, self._args, self._kwargs = generic, args, kwargs

    def _original(self) -> Family:
        return _builder(self._generic)(*self._args, **self._kwargs)

    def __getattr__(self, name: str) -> Any:
        if name in ("mean", "var", "std"):
            return getattr(self._original(), name)
        call = _univariate if hasattr(self._generic, "shapes") else _multivariate
        evaluate = functools.partial(call_or_refuse, call, name, self._generic, name)
        return lambda x=None: evaluate(original(x), *self._args, **self._kwargs)


class _NewStyle(Twin):
    """One of SciPy's newer distribution objects, with traced parameters."""

    def __init__(self, family: Family) -> None:
        self._family = family

    def _original(self) -> Family:
        return self._family

    def __getattr__(self, name: str) -> Any:
        return lambda x=None: _evaluate(self._family, name, original(x))


@instead_of("scipy.stats.Normal", "scipy.stats.Uniform", "scipy.stats.Binomial", table=ALWAYS)
def _new_style(cls: Any, **parameters: Any) -> Any:
    parameters = original(parameters)
    if not is_traced(parameters):
        return twin(cls(**parameters))
    given = SimpleNamespace(**{"mu": 0.0, "sigma": 1.0, **parameters})
    return _NewStyle(_NEW_STYLE[cls.__name__](given))


def _builder(generic: Any) -> Callable[..., Family]:
    name = getattr(generic, "name", type(generic).__name__.removesuffix("_gen"))
    builder = FAMILIES.get(name) or _MULTIVARIATE.get(name)
    if builder is None or not type(generic).__module__.startswith("scipy.stats."):
        refuse(f"scipy.stats.{name} does not compile. Write out its formula")
    return builder


def _univariate(generic: Any, method: str, /, *args: Any, **kwargs: Any) -> Any:
    build = _builder(generic)
    if method in ("__call__", "freeze"):
        return _Frozen(generic, args, kwargs)
    if not args:
        args = (kwargs.pop("x", kwargs.pop("k", None)),)
    if method not in _METHODS:
        _evaluate(None, method, None)
    result = elementwise(lambda x, *a, **k: _evaluate(build(*a, **k), method, x), *args, **kwargs)
    return result.values if isinstance(result, Annotated) and result.rank > 1 else result


def _frozen(frozen: Any, method: str, /, *args: Any, **kwargs: Any) -> Any:
    return _univariate(frozen.dist, method, *args, *frozen.args, **kwargs, **frozen.kwds)


def _normal(mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> Family:
    if allow_singular and is_traced(cov):
        refuse("allow_singular=True does not compile for a traced covariance. Add a small diagonal")
    mean, cov = (
        lift(v) if is_traced(v) else np.asarray(v, float)
        for v in (mean if mean is not None else 0, cov)
    )
    n = max((mean.size, *cov.shape[:1]))
    cov = cov if cov.ndim == 2 else np.eye(n) * cov
    if is_traced(cov):
        definite = np.all(np.diagonal(np.linalg.cholesky(cov)) > 0)
        fail_unless(
            definite, ValueError("The input matrix must be symmetric positive semidefinite.")
        )
    return MultivariateNormal(mean + np.zeros(n), cov)


_MULTIVARIATE: dict[str, Callable[..., Family]] = {
    "multivariate_normal": _normal,
    "multivariate_t": lambda loc, shape, df=1: MultivariateStudentT(df, loc, shape),
    "dirichlet": Dirichlet,
    "multinomial": Multinomial,
}


def _joint(family: Any, method: str, x: Any) -> Any:
    if method not in ("logpdf", "logpmf", "pdf", "pmf"):
        _evaluate(None, method, None)
    x = lift(x)
    if isinstance(family, Dirichlet):
        if x.shape != family.shape:
            refuse("scipy.stats.dirichlet compiles for one whole point at a time")
        inside = np.all((x >= 0) & (x <= 1)) & (abs(x.sum() - 1) <= 1e-9)
        fail_unless(inside, ValueError("The input vector 'x' must lie within the normal simplex."))
    elif getattr(family, "shape", ()) == (1,) and x.ndim < 2:
        x = x.reshape(-1, 1)
    return np.squeeze(_evaluate(family, method, x))


def _multivariate(generic: Any, method: str, /, *args: Any, **kwargs: Any) -> Any:
    build = _builder(generic)
    if method == "__call__":
        return _Frozen(generic, args, kwargs)
    x, *args = args or (kwargs.pop("x", None),)  # type: ignore[assignment]
    return _joint(build(*args, **kwargs), method, x)


_TWINS: dict[str, Any] = {
    "scipy.stats.rv_generic": _univariate,
    "scipy.stats.rv_frozen": _frozen,
    "scipy.stats.multi_rv_generic": _multivariate,
    "scipy.stats.multi_rv_frozen": lambda d, name, x: _joint(from_scipy(d), name, x),
    "scipy.stats._ProbabilityDistribution": lambda d, name, x: _evaluate(from_scipy(d), name, x),
}
METHODS.update(_TWINS)
