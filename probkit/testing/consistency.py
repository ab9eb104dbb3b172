"""Whether the methods of a distribution all describe the same one."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from probkit import engine
from probkit.core.distribution import CAPABILITIES, Distribution
from probkit.core.errors import ArgumentError, SamplingError
from probkit.core.prepared import Prepared
from probkit.core.support import Support, Variables
from probkit.engine import Array, Rng
from probkit.samplers import IID, Gibbs, MetropolisHastings
from probkit.testing.behaviour import find_bias
from probkit.testing.problems import Problem

_CAUSES = (
    "Likely causes: a variance used as a standard deviation, a rate used as a scale, or a missing "
    "Jacobian."
)


def _exact_method(distribution: Distribution) -> str | None:
    return next(filter(distribution.provides, ("quantile", "sample")), None)


def _points(distribution: Distribution, rng: Rng, count: int = 40) -> list[Any]:
    """Return points as the distribution itself gives them, or else ones of its support."""
    if distribution.provides("sample"):
        return [distribution.sample(rng) for _ in range(count)]
    if distribution.provides("quantile"):
        return [distribution.quantile(rng.random(distribution.shape)) for _ in range(count)]
    support = distribution.support
    free = rng.normal(size=(count, support.free_size)) * 2
    points = [support.constrain(np.rint(u) if support.discrete else u)[0] for u in free]
    return [x for x in points if support.contains(x)]


def check_contract(distribution: Distribution, rng: Rng) -> None:
    """Points have the support's shape and lie in it, and each has one log-density."""
    name, support = type(distribution).__name__, distribution.support
    if not isinstance(support, Support):
        raise AssertionError(f"{name}.support must be one such as Real(3), not {support!r}.")
    if not any(map(distribution.provides, CAPABILITIES)):
        raise AssertionError(f"{name} defines none of {', '.join(CAPABILITIES)}.")
    points, drawn = _points(distribution, rng), _exact_method(distribution)
    for x in points:
        if not isinstance(support, Variables) and np.shape(x) != support.shape:
            raise AssertionError(
                f"{name} gave a point of shape {np.shape(x)}, but its support has shape "
                f"{support.shape}. Set its support attribute."
            )
        if not (np.all(np.isfinite(support.pack(x))) and support.contains(x)):
            raise AssertionError(f"{name} gave the point {x}, which is outside {support}.")
    if distribution.provides("sample"):
        _check_sample(distribution)
    if distribution.provides("log_prob"):
        density = Prepared(distribution, flat=True).log_prob
        values, again = (np.array([density(support.pack(x)) for x in points]) for _ in range(2))
        if not np.array_equal(values, again):
            raise AssertionError(f"{name}.log_prob gave two values for one point.")
        if not (np.all if drawn else np.any)(np.isfinite(values)):
            raise AssertionError(
                f"{name}.log_prob is -inf or NaN at {points[np.argmin(values)]}, a point of its "
                "own. Likely cause: a wrong support, or a logarithm of a negative number."
            )


def _check_sample(distribution: Distribution) -> None:
    name, support = type(distribution).__name__, distribution.support
    first, second = (
        [*map(support.pack, _points(distribution, np.random.default_rng(0), 20))] for _ in "12"
    )
    if not np.array_equal(first, second):
        raise AssertionError(
            f"{name}.sample gave different draws for one seed. Take all random numbers from rng."
        )
    sized = "size" in inspect.signature(distribution.sample).parameters
    if sized and not isinstance(support, Variables):
        shape = np.shape(distribution.sample(np.random.default_rng(0), size=7))
        if shape != (7, *support.shape):
            raise AssertionError(
                f"{name}.sample(rng, size=7) has shape {shape}, not {(7, *support.shape)}."
            )


def check_agreement(distribution: Distribution, rng: Rng) -> None:
    """Draws, quantiles, the cdf, the density and the conditionals agree with each other."""
    name, method = type(distribution).__name__, _exact_method(distribution)
    if method is None:
        return
    problem = Problem(distribution)
    if distribution.provides("cdf"):
        _check_cdf(problem, rng)
    others = {"log_prob": MetropolisHastings(), "conditional": Gibbs()}
    for other, sampler in {"sample": IID(), **others}.items():
        if other == method or not distribution.provides(other):
            continue
        try:
            bias = find_bias(sampler, problem, rng)
        except (ArgumentError, SamplingError) as error:
            bias = str(error).rstrip(".")
        if bias:
            raise AssertionError(
                f"{name}.{other} and {name}.{method} describe different distributions: by "
                f"{other}, {bias}. {_CAUSES}"
            )


def _check_cdf(problem: Problem, rng: Rng) -> None:
    distribution, count = problem.target, 2**18 // problem.target.support.size + 2**12
    (x,) = problem.draw(1, count, rng)["x"]
    # Hoeffding's bound for independent draws, which evenly spread ones also keep.
    allowed = np.sqrt(np.log(1e8 * problem.target.support.size) / (2 * count))
    for cut in np.quantile(x, [0.03, 0.16, 0.5, 0.84, 0.97], axis=0, method="lower"):
        stated, seen = distribution.cdf(cut), np.mean(x <= cut, axis=0)
        if np.shape(stated) != np.shape(seen) or not np.all(abs(stated - seen) <= allowed):
            raise AssertionError(
                f"{type(distribution).__name__}.cdf gives {stated} at {cut}, but a share of {seen} "
                f"of the draws from {problem.by} are no greater. {_CAUSES}"
            )
    if problem.by == "quantile" and distribution.shape == () and not distribution.support.discrete:
        for u in (0.01, 0.2, 0.5, 0.9):
            if not abs((back := distribution.cdf(distribution.quantile(np.float64(u)))) - u) < 1e-5:
                raise AssertionError(
                    f"{type(distribution).__name__}.cdf does not undo quantile: {u} comes back as "
                    f"{back}. {_CAUSES}"
                )


def check_engines(distribution: Distribution, rng: Rng) -> None:
    """Each method gives the same compiled, in plain Python, and for a batch if it takes one."""
    support = distribution.support
    points = np.array([support.pack(x) for x in _points(distribution, rng)])
    arguments = {"log_prob": points, "cdf": points, "quantile": rng.random(points.shape)}
    for method, xs in arguments.items():
        if distribution.provides(method):
            _compare(distribution, method, xs)
    if distribution.provides("sample"):
        problem = Problem(distribution, by="sample")
        draws = {
            name: x.reshape(64, -1, *x.shape[1:])
            for name, x in _plain_draws(distribution, rng).items()
        }
        compiled = problem.estimate(problem.draw(32, 1024, rng))
        if bias := problem.estimate(draws).difference(compiled):
            raise AssertionError(
                f"{type(distribution).__name__}.sample draws differently in plain Python than "
                f"compiled or with a size: {bias}."
            )


def _plain_draws(distribution: Distribution, rng: Rng) -> dict[str, Array]:
    named = [distribution.support.named(x) for x in _points(distribution, rng, 1024)]
    return engine.stack_rows(named)  # type: ignore[no-any-return]


def _compare(distribution: Distribution, method: str, xs: Array) -> None:
    def evaluate(compile: bool | None, apply: Callable[[Any, Array], Array]) -> Array:
        with engine.Session(compile=compile):
            prepared = Prepared(distribution)
            return apply(getattr(prepared, method), xs.reshape(len(xs), *prepared.shape))

    plain = evaluate(False, lambda function, rows: np.array([function(x) for x in rows]))
    for how, compile in (("compiled", None), ("for a batch", False)):
        other = evaluate(compile, lambda function, rows: engine.vmap(function)(rows))
        if not engine.agree(other, plain):
            i = next(i for i in range(len(xs)) if not engine.agree(other[i], plain[i]))
            raise AssertionError(
                f"{type(distribution).__name__}.{method} at {xs[i]} gives {other[i]} {how}, but "
                f"{plain[i]} in plain Python. Likely cause: code that tests its argument's type, "
                "or vectorized = True on code that mixes up the points of a batch."
            )
