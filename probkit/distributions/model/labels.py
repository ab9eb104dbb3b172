"""Names for the dimensions of a model's variables, and labels along them."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from probkit.core.distribution import Annotations
from probkit.core.errors import ArgumentError, ArgumentTypeError
from probkit.core.support import check_names
from probkit.engine import Array


def _as_labels(dim: str, labels: Any) -> Array:
    array = np.array(list(labels) if isinstance(labels, Mapping | range) else labels)
    if array.ndim != 1:
        raise ArgumentTypeError(f"The labels of {dim!r} must be a sequence, not {labels!r:.80}.")
    if array.dtype == object:  # netCDF holds no objects
        plain = np.array(array.tolist())
        array = plain if plain.ndim == 1 and plain.dtype != object else np.array([*map(str, array)])
    return array


@attrs.frozen(eq=False)
class Labels:
    """The dimensions of each variable, and the labels of each dimension."""

    dims: Mapping[str, tuple[str, ...]] = attrs.field(factory=dict)
    coords: Mapping[str, Array] = attrs.field(factory=dict)

    def extended(self, coords: Mapping[str, Any], dims: Mapping[str, Any]) -> "Labels":
        """Return these labels with a user's further ones, which win."""
        if not isinstance(coords, Mapping):
            raise ArgumentTypeError(
                f'label takes a dict first, such as {{"school": names}}, not {coords!r:.80}.'
            )
        named = {n: tuple(d) if isinstance(d, tuple | list) else (d,) for n, d in dims.items()}
        check_names([*coords, *(dim for own in named.values() for dim in own)])
        for name, own in named.items():
            if len(set(own)) < len(own):
                raise ArgumentError(
                    f"The dimensions of {name!r} must differ, unlike {own}. Give the same labels "
                    "under a second name."
                )
        labels = {dim: _as_labels(dim, values) for dim, values in coords.items()}
        return Labels({**self.dims, **named}, {**self.coords, **labels})

    def check(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        """Refuse labels that do not fit arrays of these shapes."""
        lengths = {dim: (len(labels), "its labels") for dim, labels in self.coords.items()}
        for name, shape in shapes.items():
            dims = self.dims.get(name, [f"{name}_dim_{i}" for i in range(len(shape))])
            if len(dims) != len(shape):
                raise ArgumentError(
                    f"{name!r} has shape {shape}, but is labelled with the dimensions {dims}."
                )
            for dim, length in zip(dims, shape):
                known, source = lengths.setdefault(dim, (length, repr(name)))
                if length != known:
                    raise ArgumentError(
                        f"The dimension {dim!r} has length {length} in {name!r}, but {known} in "
                        f"{source}. Call label again with labels that fit."
                    )

    def annotate(self, groups: Mapping[str, Mapping[str, Array]]) -> Annotations:
        """Return these labels with groups of fixed arrays. Data named as a dimension gives way."""
        taken = {dim for dims in self.dims.values() for dim in dims}
        groups = {
            g: {n: a for n, a in arrays.items() if n not in taken} for g, arrays in groups.items()
        }
        return Annotations(self.dims, self.coords, groups)
