"""What a model says at the draws of a run: predictions and pointwise log-likelihoods."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.errors import ArgumentError, ArgumentTypeError
from probkit.core.executors import spread_rows
from probkit.core.support import Point
from probkit.distributions.model import Graph, Model
from probkit.distributions.model.batches import draws_like
from probkit.distributions.model.data import as_record
from probkit.engine import Array, Rng
from probkit.run import inference_data, memory
from probkit.run.settings import Settings

Names = str | Sequence[str]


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
    graph, redraw = model.graph, _among(redraw, model.graph.names("latent"), "redraw")
    stale = {*redraw, *graph.descendants(redraw)}
    given = _latent_draws(graph, {n: x for n, x in fitted.items() if n not in stale})
    drawn = [name for name in graph.names("latent", "observed") if name not in given]
    if posterior is not None:
        _refuse_lost(graph, set(drawn) - stale, given, inference_data.observed_names(idata))
    simulation = _Simulation(graph, drawn, settings.keep, list(given))
    shape = (settings.chains, settings.draws) if posterior is None else _counts(posterior)
    _require_memory(graph, simulation.outputs, shape, "The predictions")
    values = _at_each_draw(simulation, "the predictions", shape, given, settings, random=True)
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
    if not _among(names, graph.names("observed", "factor"), "keep"):
        raise ArgumentError(f"{model!r} has no likelihood. Pass the model that observe() returns.")
    needed = {name for term in names for name in graph.nodes[term].reads}
    if lost := sorted(needed - set(fitted)):
        raise ArgumentError(f"The likelihood needs {lost}, which the posterior does not hold.")
    given = _latent_draws(graph, {name: fitted[name] for name in needed})

    _require_memory(graph, names, _counts(posterior), "The log-likelihoods")

    def pointwise(x: Point) -> dict[str, Array]:
        values = graph.at(x)
        return {name: values.pointwise(name) for name in names}

    arrays = _at_each_draw(pointwise, "the likelihood", _counts(posterior), given, settings)
    return inference_data.add_group(idata, "log_likelihood", arrays, model.annotations())


@attrs.frozen(eq=False)
class _Simulation:
    """Draws some of a graph's variables, given the others, and returns the values to keep."""

    graph: Graph
    drawn: Sequence[str]
    keep: Sequence[str] | None
    given: Sequence[str]

    def __attrs_post_init__(self) -> None:
        for name in self.drawn:
            if "sample" not in self.graph.nodes[name].capabilities:
                raise ArgumentTypeError(
                    f"The distribution of {name!r} has no exact draws: it is improper or not "
                    "normalised, or defines no sample(). Change it, or pass draws of it as idata."
                )
        if not self.outputs:
            raise ArgumentError(
                "There is nothing to predict: the posterior holds every variable of the model, "
                "and it has no derived quantity."
            )

    @property
    def parents_of_variables(self) -> set[str]:
        return self.graph.ancestors(self.graph.names("latent", "observed"))

    @property
    def outputs(self) -> Sequence[str]:
        varying = self.graph.descendants([*self.given, *self.drawn])
        derived = (self.graph.nodes[n] for n in self.graph.names("derived") if n in varying)
        found = [*self.drawn, *(node.name for node in derived if node.recorded)]
        return found if self.keep is None else _among(self.keep, [*found, *self.given], "keep")

    def __call__(self, x: Point, rng: Rng) -> dict[str, Array]:
        values, fresh = self.graph.at(x), {}
        held = self.parents_of_variables.intersection(self.graph.names("observed"))
        for name in self.drawn:
            fresh[name] = draws_like(values.distribution(name), self.graph.nodes[name].shape, rng)
            if name not in held:
                values[name] = fresh[name]
        return {n: as_record(fresh[n] if n in fresh else values[n]) for n in self.outputs}


def _checked(model: Any, function: str) -> Model:
    if not isinstance(model, Model):
        raise ArgumentTypeError(f"{function} takes a Model first, not {type(model).__name__}.")
    return model


def _among(names: Names, allowed: Sequence[str], keyword: str) -> list[str]:
    names = [names] if isinstance(names, str) else list(names)
    if unknown := [name for name in names if name not in allowed]:
        raise ArgumentError(f"{keyword} names {unknown}, but must choose from {list(allowed)}.")
    return names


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


def _require_memory(graph: Graph, names: Sequence[str], shape: tuple[Any, int], what: str) -> None:
    size = 8 * math.prod(shape) * sum(math.prod(graph.nodes[name].shape or ()) for name in names)
    way_out = "Use fewer draws, as in idata.sel(draw=slice(0, None, 10)), or name less in keep."
    memory.require(size, what, way_out)


def _seeded_rows(function: Callable[[Point, Rng], Any]) -> Callable[..., Any]:
    """Run as Python with a seed for each row, so that it does not matter which worker gets it."""
    spread = spread_rows(lambda row: function(row[0], np.random.default_rng(row[1])))
    return lambda count, x, rng: spread(count, (x, rng.integers(2**63, size=(count, 2))))


def _at_each_draw(
    function: Callable[..., dict[str, Array]],
    name: str,
    shape: tuple[Any, int],
    given: Mapping[str, Array],
    settings: Settings,
    random: bool = False,
) -> dict[str, Array]:
    """Return a function's values as (chain, draw, ...) arrays."""
    args = (given, settings.rng("predict")) if random else (given,)
    batch = _seeded_rows(function) if random else spread_rows(function)
    session = engine.Session(settings.compile, settings.threads, executor=settings.executor)
    with session, np.errstate(all="ignore"):
        rows = engine.vmap(engine.Function(function, name, batch=batch), math.prod(shape))(*args)
    return {key: x.reshape(*shape, *x.shape[1:]) for key, x in rows.items()}
