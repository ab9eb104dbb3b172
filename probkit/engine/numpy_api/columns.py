"""What a pandas column becomes in arithmetic with a traced value.

It keeps what sets a column apart from an array: labels must agree, reductions skip NaN, and
``var`` and ``std`` divide by n - 1.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from probkit.engine.dispatch import dispatch, implements, is_series
from probkit.engine.numpy_api import masked
from probkit.engine.numpy_api.wrappers import Annotated, annotate
from probkit.engine.trace import refuse
from probkit.engine.tracer import lift

_SKIPPING = {np.sum, np.prod, np.mean, np.var, np.std, np.max, np.min, np.amax, np.amin}


class Column(Annotated):
    """A traced ``pandas.Series``: a vector, or a masked one, with the labels ``index``."""

    rank, noun = 2, "a pandas column"

    def __init__(self, values: Any, index: Any) -> None:
        self.values, self.labels = values, index

    def unwrapped(self) -> Any:
        return lift(self.values)

    def _aligned(self, other: Any) -> Any:
        if not isinstance(other, Column):
            return other
        if other.labels is not self.labels and not other.labels.equals(self.labels):
            refuse("pandas would align columns whose labels differ. Use .to_numpy() on both")
        return other.values

    @classmethod
    def elementwise(cls, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        first = next(x for x in (*args, *kwargs.values()) if isinstance(x, cls))
        keywords = {key: first._aligned(x) for key, x in kwargs.items()}
        values = function(*map(first._aligned, args), **keywords)
        return cls(values, first.labels) if np.ndim(values) == 1 else values

    @classmethod
    def other(cls, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        first = next(x for x in (*args, *kwargs.values()) if isinstance(x, cls))
        if function is np.matmul:
            args = [*map(first._aligned, args)]
        values, *rest = (x.values if isinstance(x, cls) else x for x in args)
        if first is args[0] and function in _SKIPPING:
            values = values[values == values]
        elif first is args[0] and function in (np.argmax, np.argmin):
            values = np.where(
                values == values, values, -np.inf if function is np.argmax else np.inf
            )
        result = dispatch(
            function, (values, *rest), {k: first._aligned(x) for k, x in kwargs.items()}
        )
        if first is args[0] and function in (np.cumsum, np.cumprod):
            skipped = function(np.where(values == values, values, function is np.cumprod))
            return cls(np.where(values == values, skipped, values), first.labels)
        return result

    @property
    def shape(self) -> Any:
        return self.values.shape

    @property
    def size(self) -> Any:
        return self.values.size

    @property
    def iloc(self) -> Any:
        return _Positions(self)

    def to_numpy(self) -> Any:
        return self.values

    def abs(self) -> Any:
        return np.abs(self)

    def pow(self, exponent: Any) -> Any:
        return self**exponent

    def var(self, ddof: int = 1) -> Any:
        return np.var(self, ddof=ddof)

    def std(self, ddof: int = 1) -> Any:
        return np.std(self, ddof=ddof)

    def _key(self, key: Any) -> Any:
        if isinstance(key, int | str | np.integer):
            key = self.labels.get_loc(key)
        elif not isinstance(key, slice):
            if is_series(key) and key.index.equals(self.labels):
                key = np.asarray(key)
            key = self._aligned(key)
            if getattr(key, "dtype", None) != np.dtype(bool):
                refuse("a pandas column is indexed by its labels. Use .to_numpy() first")
        return key

    def __getitem__(self, key: Any) -> Any:
        return self.iloc[self._key(key)]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.values[self._key(key)] = self._aligned(annotate(value))


class _Positions:
    def __init__(self, column: Column) -> None:
        self._column = column

    def __getitem__(self, key: Any) -> Any:
        values, labels = self._column.values[key], self._column.labels
        if not np.ndim(values):
            return values
        return Column(values, labels if masked.selects(key) else labels[key])


@implements(is_series)
def _as_column(series: Any) -> Column:
    return Column(lift(np.asarray(series)), series.index)
