"""What a model says at the draws of a run: predictions and pointwise log-likelihoods."""

import contextlib
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, cast

import numpy as np

from probkit import engine
from probkit.core.errors import ArgumentError, ArgumentTypeError
from probkit.core.support import Point
from probkit.distributions.model import Graph, Model
from probkit.engine import Array
from probkit.run import inference_data, memory
from probkit.run.settings import Settings
from probkit.run.simulation import Names, Simulation, among, pointwise_rows


def predict(
    model: Model,
    idata: Any = None,
    *,
    draws: int | None = None,
    chains: int | None = None,
    keep: Names | None = None,
    redraw: Names = (),
    seed: Any = None,
    threads: int | None = None,
    executor: Any = None,
    compile: bool | None = None,
) -> Any:
    """Simulate a model's variables, from the prior or once for each posterior draw.

    Each variable that the posterior lacks is drawn given its parents, and derived quantities are
    computed anew, so the model may hold new covariates. An observed variable is replicated in the
    shape of its data; variables that depend on it still see the data. Factors play no part.

    Args:
        model: The model, with the data that its functions take.
        idata: The result of a run; without it, every variable is drawn from its prior.
        draws: Prior draws for each chain, by default 1000.
        chains: How many chains of prior draws, by default 4.
        keep: The variables and derived quantities to return; by default all.
        redraw: Variables to draw afresh although they were fitted, such as new groups' effects.
        seed: As for :func:`sample`, like ``threads``, ``executor`` and ``compile``.

    Returns:
        New inference data, with the model's data. Given ``idata``, it has that ``posterior`` and
        ``posterior_predictive``. Without, it has ``prior`` and ``prior_predictive``: the latter
        holds the observed variables and those on which no other variable depends.

    >>> import probkit as pk
    >>> model = pk.Model(slope=pk.Normal(0, 10), y=lambda slope, x: pk.Normal(slope * x, 0.1))
    >>> idata = pk.sample(model.observe(x=[1, 2, 3], y=[2.1, 3.9, 6.0]), seed=1)
    >>> y = pk.predict(model.observe(x=[10, 20]), idata, seed=1).posterior_predictive["y"]
    >>> y.mean(("chain", "draw")).values.round()
    array([20., 40.])
    """
    if idata is not None and (draws is not None or chains is not None):
        raise ArgumentError("There is one prediction for each draw of idata. Select from it first.")
    counts = {"draws": 1000 if draws is None else draws, "chains": 4 if chains is None else chains}
    how = {"threads": threads, "executor": executor, "compile": compile}
    settings = Settings.of({**counts, **how, "keep": keep, "seed": seed})
    posterior = None if idata is None else inference_data.posterior_of(idata)
    fitted = {} if posterior is None else inference_data.arrays_of(posterior)
    model = _checked(model, "predict").for_prediction(_first(fitted))
    graph, redraw = model.graph, among(redraw, model.graph.names("latent"), "redraw")
    stale = {*redraw, *graph.descendants(redraw)}
    given = _latent_draws(graph, {n: x for n, x in fitted.items() if n not in stale})
    drawn = [name for name in graph.names("latent", "observed") if name not in given]
    if posterior is not None:
        _refuse_lost(graph, set(drawn) - stale, given, inference_data.observed_names(idata))
    simulation = Simulation(graph, drawn, settings.keep, list(given))
    shape = (
        (cast(int, settings.chains), settings.draws) if posterior is None else _counts(posterior)
    )
    _require_memory(graph, simulation.outputs, shape, "The predictions")
    with _session(settings):
        values = _by_chain(simulation.rows(math.prod(shape), given, settings.rng("predict")), shape)
    if posterior is None:
        last = [n for n in drawn if n in values and n not in simulation.parents_of_variables]
        observed = [name for name in graph.names("observed") if name in values]
        groups = {
            "prior": {name: x for name, x in values.items() if name not in observed},
            "prior_predictive": {name: values[name] for name in (*observed, *last)},
        }
    else:
        groups = {"posterior_predictive": values}
    attributes = {"seed": settings.seed_text}
    return inference_data.build(groups, model.annotations(), attributes, posterior=posterior)


def log_likelihood(
    model: Model,
    idata: Any,
    *,
    keep: Names | None = None,
    threads: int | None = None,
    executor: Any = None,
    compile: bool | None = None,
) -> Any:
    """Add the group ``log_likelihood``, which ``az.loo`` and ``az.compare`` need, to ``idata``.

    It holds the log-density of each independent observation at each posterior draw.

    Args:
        model: The model with its observations, which need not be those that it was fitted to.
        idata: The result of a run. It is changed, and also returned.
        keep: The observed variables and factors to evaluate. By default these are the observed
            variables, or the factors if there are none.
        threads: As for :func:`sample`, like ``executor`` and ``compile``.

    >>> import probkit as pk
    >>> model = pk.Model(mu=pk.Normal(0, 10), y=lambda mu: pk.Normal(mu, 1)).observe(y=[1, 2, 4])
    >>> pk.log_likelihood(model, pk.sample(model, seed=1)).log_likelihood["y"].shape
    (16, 1000, 3)
    """
    settings = Settings.of(
        {"keep": keep, "threads": threads, "executor": executor, "compile": compile}
    )
    posterior = inference_data.posterior_of(idata)
    fitted = inference_data.arrays_of(posterior)
    model = _checked(model, "log_likelihood").with_start(_first(fitted))
    graph = model.graph
    names = settings.keep or graph.names("observed") or graph.names("factor")
    if not among(names, graph.names("observed", "factor"), "keep"):
        raise ArgumentError(f"{model!r} has no likelihood. Pass the model that observe() returns.")
    needed = {name for term in names for name in graph.nodes[term].reads}
    if lost := sorted(needed - set(fitted)):
        raise ArgumentError(f"The likelihood needs {lost}, which the posterior does not hold.")
    given = _latent_draws(graph, {name: fitted[name] for name in needed})
    shape = _counts(posterior)
    _require_memory(graph, names, shape, "The log-likelihoods")

    with _session(settings):
        arrays = _by_chain(pointwise_rows(graph, names, math.prod(shape), given), shape)
    return inference_data.add_group(idata, "log_likelihood", arrays, model.annotations())


def _checked(model: Any, function: str) -> Model:
    if not isinstance(model, Model):
        raise ArgumentTypeError(f"{function} takes a Model first, not {type(model).__name__}.")
    return model


def _first(fitted: Mapping[str, Array]) -> Point:
    return {name: x[0, 0] for name, x in fitted.items()}


def _counts(posterior: Any) -> tuple[int, int]:
    return posterior.sizes["chain"], posterior.sizes["draw"]


def _latent_draws(graph: Graph, fitted: Mapping[str, Array]) -> dict[str, Array]:
    """Return the posterior's draws of the model's latent variables, one a row."""
    rows = {}
    for name in (name for name in graph.names("latent") if name in fitted):
        x, support = fitted[name], graph.nodes[name].support
        assert support is not None
        if x.shape[2:] != support.shape:
            raise ArgumentError(
                f"{name!r} has shape {x.shape[2:]} in the posterior, but {support.shape} in this "
                f"model. To predict with new values of it, pass redraw={name!r}."
            )
        kind = np.int64 if support.discrete else float
        rows[name] = np.ascontiguousarray(x, kind).reshape(-1, *support.shape)
    return rows


def _refuse_lost(
    graph: Graph, drawn: Collection[str], given: Collection[str], observed: Collection[str]
) -> None:
    """Refuse to draw from the prior a variable that the run's data had something to say about."""
    informed = graph.ancestors([*given, *observed, *graph.names("factor")])
    lost = [n for n in graph.names("latent") if n in drawn and n in informed and n not in observed]
    if lost:
        raise ArgumentError(
            f"The posterior holds no draws of {lost}. Sample again and keep them; or, if they are "
            f"new and should come from their priors, pass redraw={lost}."
        )


def _require_memory(graph: Graph, names: Sequence[str], shape: tuple[int, int], what: str) -> None:
    size = 8 * math.prod(shape) * sum(math.prod(graph.nodes[name].shape or ()) for name in names)
    way_out = "Use fewer draws, as in idata.sel(draw=slice(0, None, 10)), or name less in keep."
    memory.require(size, what, way_out)


@contextlib.contextmanager
def _session(settings: Settings) -> Iterator[None]:
    session = engine.Session(settings.compile, settings.threads, executor=settings.executor)
    with session, np.errstate(all="ignore"):
        yield


def _by_chain(rows: Mapping[str, Array], shape: tuple[int, int]) -> dict[str, Array]:
    return {name: x.reshape(*shape, *x.shape[1:]) for name, x in rows.items()}
