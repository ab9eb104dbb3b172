"""The boundary with ArviZ, and the one place that knows how its two generations differ."""

import functools
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import numpy as np

from probkit.core.distribution import Annotations
from probkit.core.errors import ArgumentError, ArgumentTypeError
from probkit.engine import Array
from probkit.run.imports import quietly


@functools.cache
def _before_one() -> bool:
    return version("arviz").startswith("0.")


def _dataset(arrays: Mapping[str, Array], leading: Mapping[str, Any], notes: Annotations) -> Any:
    """Return arrays with their labels. ``leading`` labels the first axes, or says where from."""
    import pandas as pd
    import xarray as xr

    variables, coords, labels = {}, {}, {**notes.coords, **leading}
    for name, array in arrays.items():
        count, given = np.ndim(array) - len(leading), notes.dims.get(name, ())
        own = (given[i] if i < len(given) else f"{name}_dim_{i}" for i in range(count))
        variables[name] = xr.Variable((*leading, *own), array)
        for dim, size in variables[name].sizes.items():
            if dim not in coords:
                known = labels.get(str(dim), 0)
                fits = np.shape(known) == (size,)  # old labels do not fit new covariates
                start = 0 if np.ndim(known) else known
                coords[dim] = known if fits else pd.RangeIndex(start, start + size)
    return xr.Dataset(variables, coords)


def _leading(posterior: Any) -> dict[str, Any]:
    return {dim: posterior.indexes.get(dim, 0) for dim in ("chain", "draw")}


def build(
    groups: Mapping[str, Mapping[str, Array]],
    notes: Annotations,
    attributes: Mapping[str, Any],
    first_draw: int = 0,
    posterior: Any = None,
) -> Any:
    """Return inference data for groups of (chain, draw, ...) arrays, which are not copied.

    Groups that were computed from an earlier ``posterior`` stand beside it, and share its labels.
    """
    leading = {"chain": 0, "draw": first_draw} if posterior is None else _leading(posterior)
    datasets = {name: _dataset(arrays, leading, notes) for name, arrays in groups.items() if arrays}
    next(iter(datasets.values())).attrs.update(inference_library="probkit", **attributes)
    fixed = {name: _dataset(arrays, {}, notes) for name, arrays in notes.groups.items() if arrays}
    earlier = {} if posterior is None else {"posterior": posterior}
    return from_datasets({**earlier, **datasets, **fixed})


def _group(idata: Any, name: str) -> Any:
    group: Any = getattr(idata, name, None)
    return group.to_dataset() if hasattr(group, "to_dataset") else group


def posterior_of(idata: Any) -> Any:
    """Return the posterior of a user's inference data, as a dataset."""
    posterior = _group(idata, "posterior")
    if posterior is None:
        raise ArgumentTypeError(
            f"idata must be a run's result, which has a posterior, not {type(idata).__name__}."
        )
    if not all(posterior.sizes.get(dim) for dim in ("chain", "draw")):
        raise ArgumentError(
            f"The posterior needs at least one chain and draw, but has {dict(posterior.sizes)}. "
            "Select with lists or slices, which keep a dimension."
        )
    return posterior


def arrays_of(posterior: Any) -> dict[str, Array]:
    """Return a dataset's variables as (chain, draw, ...) arrays."""
    return {
        name: array.variable.transpose("chain", "draw", ...).values
        for name, array in posterior.data_vars.items()
        if {"chain", "draw"} <= set(array.dims)
    }


def observed_names(idata: Any) -> list[str]:
    """Return the variables that were observed in a run."""
    observed = _group(idata, "observed_data")
    return [] if observed is None else list(observed.data_vars)


def add_group(idata: Any, name: str, arrays: Mapping[str, Array], notes: Annotations) -> Any:
    """Put a group of arrays, with one row for each posterior draw, in ``idata`` and return it."""
    dataset = _dataset(arrays, _leading(posterior_of(idata)), notes)
    if _before_one():
        idata.extend(from_datasets({name: dataset}), join="right")
    else:
        idata[name] = dataset
    return idata


def from_datasets(datasets: Mapping[str, Any]) -> Any:
    """Return what the installed ArviZ calls inference data."""
    if _before_one():
        return quietly("arviz").InferenceData(**datasets)
    import xarray as xr

    root = xr.DataTree()  # the constructor would copy its children
    root.children = {name: xr.DataTree(data) for name, data in datasets.items()}
    return root


def rhat_and_ess(draws: Array) -> tuple[float, float]:
    """Return the rank-normalised split R-hat and bulk ESS of one scalar's (chain, draw) array."""
    az, draws = quietly("arviz"), np.asarray(draws, float)
    if len(draws) == 1:  # ArviZ wants two chains, and the halves of one are the next best thing
        draws = draws[:, : draws.shape[1] // 2 * 2].reshape(2, -1)
    return float(az.rhat(draws)), float(az.ess(draws))


def pareto_k(log_weights: Array) -> float:
    """Return the shape of the tail of some importance weights."""
    if _before_one():
        return float(quietly("arviz").psislw(log_weights)[1])
    return float(quietly("arviz_stats.base").array_stats.psislw(-log_weights)[1])
