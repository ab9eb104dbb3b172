"""Traced arrays that carry more than their values, and which of them rules a call."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from probkit.engine.dispatch import (
    HANDLERS,
    Wrapper,
    array_function,
    array_ufunc,
    dispatch,
    dispatch_unwrapped,
    implements,
    is_series,
)
from probkit.engine.trace import refuse
from probkit.engine.tracer import Tracer

_ELEMENTWISE = {
    np.where, np.clip, np.round, np.around, np.astype, np.copy, np.nan_to_num, np.isclose,
    np.zeros_like, np.ones_like, np.empty_like, np.full_like, np.real, np.sinc,
    np.isposinf, np.isneginf,
}  # fmt: skip
_METHODS = {"all", "any", "astype", "clip", "copy", "dot", "max", "mean", "min", "prod", "round"}
_METHODS |= {"std", "sum", "var"}


class Annotated(Wrapper, NDArrayOperatorsMixin):
    """Values with an annotation, which elementwise functions pass on and reductions heed."""

    __pandas_priority__ = Tracer.__pandas_priority__
    #: Of several kinds among a call's arguments, the highest rules.
    rank: ClassVar[int]
    #: What to call it in messages.
    noun: ClassVar[str]
    values: Any

    @classmethod
    def elementwise(cls, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        """Apply an elementwise function to arguments of which some are of this class."""
        raise NotImplementedError

    @classmethod
    def other(cls, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """Apply any other of NumPy's functions."""
        raise NotImplementedError

    __array_ufunc__, __array_function__ = array_ufunc, array_function

    @property
    def dtype(self) -> Any:
        return self.values.dtype

    @property
    def ndim(self) -> Any:
        return self.values.ndim

    def assign(self, value: Any) -> None:
        """Overwrite all elements."""
        self.values = self.elementwise(lambda _, new: new, (self, value), {}).values

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("assign", "unit"):
            raise AttributeError(name)
        if name not in _METHODS:
            refuse(f".{name} of {self.noun} does not compile")
        return lambda *args, **kwargs: dispatch(getattr(np, name), (self, *args), kwargs)

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        return np.asarray(self.unwrapped())

    def __bool__(self) -> bool:
        return bool(self.unwrapped())

    def __iter__(self) -> Any:
        return iter(self.unwrapped())

    def __len__(self) -> int:
        return len(self.unwrapped())

    def __repr__(self) -> str:
        return repr(self.values)


def annotate(value: Any) -> Any:
    """Return a pandas column as a traced one, and a wrapper without annotation as its tracer."""
    if isinstance(value, Annotated | Tracer):
        return value
    if isinstance(value, Wrapper):
        return value.unwrapped()
    return HANDLERS[is_series](value) if is_series(value) else value


def _ruled(args: Any, kwargs: dict[str, Any]) -> tuple[Any, list[Any], dict[str, Any]]:
    args, kwargs = [*map(annotate, args)], {key: annotate(x) for key, x in kwargs.items()}
    kinds = [type(x) for x in (*args, *kwargs.values()) if isinstance(x, Annotated)]
    return max(kinds, key=lambda kind: kind.rank, default=None), args, kwargs


def elementwise(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Apply an elementwise function of tracers to arguments that may be annotated."""
    ruler, values, keywords = _ruled(args, kwargs)
    if ruler is None:
        return function(*values, **keywords)
    return ruler.elementwise(lambda *a, **k: elementwise(function, *a, **k), values, keywords)


@implements(Wrapper)
def _call(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    pointwise = function in _ELEMENTWISE and not (function is np.where and len(args) == 1)
    if pointwise or (isinstance(function, np.ufunc) and function.signature is None):
        result = elementwise(lambda *a, **k: dispatch_unwrapped(function, a, k), *args, **kwargs)
        # np.where gives an array, even of columns.
        return result.values if function is np.where and hasattr(type(result), "iloc") else result
    ruler, args, kwargs = _ruled(args, kwargs)
    return (
        ruler.other(function, args, kwargs) if ruler else dispatch_unwrapped(function, args, kwargs)
    )
