"""The boundary with ArviZ, and the one place that knows how its two generations differ."""

import functools
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import numpy as np

from probkit.core.distribution import Annotations
from probkit.engine import Array


@functools.cache
def _before_one() -> bool:
    return version("arviz").startswith("0.")


def _dataset(
    arrays: Mapping[str, Array], leading: tuple[str, ...], notes: Annotations, first_draw: int
) -> Any:
    import pandas as pd
    import xarray as xr

    variables, coords = {}, {}
    for name, array in arrays.items():
        own = range(np.ndim(array) - len(leading))
        dims = (*leading, *notes.dims.get(name, [f"{name}_dim_{i}" for i in own]))
        variables[name] = xr.Variable(dims, array)
        for dim, size in zip(dims, np.shape(array)):
            if dim not in coords:
                start = first_draw if dim == "draw" else 0
                coords[dim] = notes.coords.get(dim, pd.RangeIndex(start, start + size))
    return xr.Dataset(variables, coords)


def build(
    groups: Mapping[str, Mapping[str, Array]],
    notes: Annotations,
    attributes: Mapping[str, Any],
    first_draw: int = 0,
) -> Any:
    """Return inference data for groups of (chain, draw, ...) arrays, which are not copied."""
    datasets = {
        name: _dataset(arrays, ("chain", "draw"), notes, first_draw)
        for name, arrays in groups.items()
        if arrays
    }
    next(iter(datasets.values())).attrs.update(inference_library="probkit", **attributes)
    fixed = {
        name: _dataset(arrays, (), notes, 0) for name, arrays in notes.groups.items() if arrays
    }
    return from_datasets({**datasets, **fixed})


def from_datasets(datasets: Mapping[str, Any]) -> Any:
    """Return what the installed ArviZ calls inference data."""
    if _before_one():
        import arviz as az

        return az.InferenceData(**datasets)
    import xarray as xr

    return xr.DataTree(children={name: xr.DataTree(data) for name, data in datasets.items()})


def rhat_and_ess(draws: Array) -> tuple[float, float]:
    """Return the rank-normalised split R-hat and bulk ESS of one scalar's (chain, draw) array."""
    import arviz as az

    draws = np.asarray(draws, float)
    if len(draws) == 1:  # ArviZ wants two chains, and the halves of one are the next best thing
        draws = draws[:, : draws.shape[1] // 2 * 2].reshape(2, -1)
    return float(az.rhat(draws)), float(az.ess(draws))


def pareto_k(log_weights: Array) -> float:
    """Return the shape of the tail of some importance weights."""
    if _before_one():
        import arviz as az

        return float(az.psislw(log_weights)[1])
    from arviz_stats.base import array_stats

    return float(array_stats.psislw(-log_weights)[1])
