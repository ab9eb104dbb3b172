"""NumPy's functions that make, reshape and join arrays."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from probkit.engine.dispatch import HANDLERS, implements
from probkit.engine.graph import Shape
from probkit.engine.primitives import views
from probkit.engine.primitives.indexing import concatenate as join
from probkit.engine.tracer import Tracer, lift, node_of


def as_shape(shape: Any) -> Shape:
    return tuple(map(operator.index, shape if isinstance(shape, tuple | list) else (shape,)))


def arange(length: int) -> Any:
    """Return a traced range, which takes no memory."""
    return Tracer(views.iota(length))


def _reshapes_in_place(array: np.ndarray, shape: Shape) -> bool:
    return array.flags.c_contiguous or np.may_share_memory(array, array.reshape(shape))


@implements(np.reshape)
def reshape(x: Any, shape: Any) -> Any:
    x, shape = lift(x), as_shape(shape)
    if -1 in shape:
        shape = tuple(x.size // -math.prod(shape) if n == -1 else n for n in shape)
    node = views.reshape(x.node, shape)
    if not x.shape or (x.ndim > 1 and not _reshapes_in_place(x.layout(), shape)):
        return Tracer(node)
    return x.shared(node, lambda array: array.reshape(shape))


@implements(np.ravel)
def ravel(x: Any) -> Any:
    flat = reshape(x, -1)
    return flat if lift(x).layout().flags.c_contiguous else flat.copy()


@implements(np.flip)
def flip(x: Any, axis: Any = None) -> Any:
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
    return x[tuple(slice(None, None, -1 if i in axes else 1) for i in range(x.ndim))]


@implements(np.transpose)
def transpose(x: Any, axes: Any = None) -> Any:
    order = range(x.ndim)[::-1] if axes is None else normalize_axis_tuple(axes, x.ndim)
    return x.shared(views.transpose(x.node, order), lambda array: array.transpose(tuple(order)))


def broadcast_to(x: Any, shape: Any) -> Any:
    """Return anything array-like as a new traced array of a shape."""
    return Tracer(views.broadcast(node_of(x), as_shape(shape)))


@implements(np.broadcast_to)
def broadcast_view(x: Any, shape: Any) -> Any:
    x, result = lift(x), broadcast_to(x, shape)
    own = result.shape
    return x.shared(result.node, lambda array: np.broadcast_to(array, own)) if x.shape else result


@implements(np.broadcast_arrays)
def broadcast_arrays(*arrays: Any) -> tuple[Any, ...]:
    shape = np.broadcast_shapes(*(lift(x).shape for x in arrays))
    return tuple(broadcast_to(x, shape) for x in arrays)


@implements(np.moveaxis)
def moveaxis(x: Any, source: Any, destination: Any) -> Any:
    moved = dict(zip(*(normalize_axis_tuple(axes, x.ndim) for axes in (destination, source))))
    rest = (axis for axis in range(x.ndim) if axis not in moved.values())
    return transpose(x, [moved[i] if i in moved else next(rest) for i in range(x.ndim)])


@implements(np.swapaxes)
def swapaxes(x: Any, axis1: int, axis2: int) -> Any:
    order = list(range(x.ndim))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return transpose(x, order)


def _reshaping(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a handler that lets NumPy work out the new shape, on an array without memory."""

    def handler(x: Any, *args: Any, **kwargs: Any) -> Any:
        return reshape(x, function(np.broadcast_to(0, lift(x).shape), *args, **kwargs).shape)

    return handler


def _rearranging(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a handler that lets NumPy work out, on their positions, where the elements go."""

    def handler(x: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(x, Tracer):
            raise TypeError("only its first argument may be traced")
        return x.ravel()[function(np.arange(x.size).reshape(x.shape), *args, **kwargs)]

    return handler


_function: Any
for _function in (np.squeeze, np.expand_dims, np.atleast_1d, np.atleast_2d):
    HANDLERS[_function] = _reshaping(_function)
for _function in (np.repeat, np.tile, np.roll, np.delete):
    HANDLERS[_function] = _rearranging(_function)


@implements(np.full_like)
def full_like(x: Any, fill_value: Any, dtype: Any = None, shape: Any = None) -> Any:
    x = lift(x)
    value = lift(fill_value).astype(x.dtype if dtype is None else dtype)
    return broadcast_to(value, x.shape if shape is None else shape)


@implements(np.concatenate)
def concatenate(arrays: Sequence[Any], axis: int | None = 0) -> Any:
    nodes = [node_of(x if axis is not None else lift(x).ravel()) for x in arrays]
    return Tracer(join(nodes, normalize_axis_index(axis or 0, len(nodes[0].shape))))


@implements(np.stack)
def stack(arrays: Sequence[Any], axis: int = 0) -> Any:
    parts = [lift(x) for x in arrays]
    shape, axis = parts[0].shape, normalize_axis_index(axis, parts[0].ndim + 1)
    if any(part.shape != shape for part in parts):
        raise ValueError("all input arrays must have the same shape")
    longer = (*shape[:axis], 1, *shape[axis:])
    return Tracer(join([views.reshape(part.node, longer) for part in parts], axis))


@implements(np.hstack)
def hstack(arrays: Sequence[Any]) -> Any:
    parts = [np.atleast_1d(lift(x)) for x in arrays]
    return concatenate(parts, 0 if parts[0].ndim == 1 else 1)


@implements(np.split, np.array_split)
def split(x: Any, sections: Any, axis: int = 0) -> list[Any]:
    ends = np.cumsum([len(part) for part in np.array_split(np.arange(x.shape[axis]), sections)])
    before = (slice(None),) * (axis % x.ndim)
    return [x[(*before, slice(start, end))] for start, end in zip([0, *ends], ends)]


@implements(np.diagonal)
def diagonal(x: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    x = moveaxis(x, (axis1, axis2), (-2, -1))
    lead, row, column = x.ndim - 2, max(-offset, 0), max(offset, 0)
    length = max(min(x.shape[-2] - row, x.shape[-1] - column), 0)
    mapping = (*views.identity(lead), (lead, row, 1), (lead, column, 1))
    node = views.view(x.node, mapping, (*x.shape[:-2], length))
    return x.shared(node, lambda array: np.diagonal(array, offset, -2, -1))


def _band(x: Any) -> Any:
    """Return each element's column less its row."""
    return arange(x.shape[-1]) - arange(x.shape[-2])[:, None]


@implements(np.diag)
def diag(x: Any, k: int = 0) -> Any:
    if x.ndim == 2:
        return diagonal(x, k)
    padded = concatenate([x, np.zeros(abs(k), x.dtype)])
    square = broadcast_to(padded[:, None] if k > 0 else padded, padded.shape * 2)
    return np.where(_band(square) == k, square, x.dtype.type(0))


@implements(np.linspace)
def linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Any:
    fraction = np.linspace(0, 1, num, endpoint).reshape(-1, *[1] * np.ndim(stop - start))
    return np.where(fraction == 1, stop, start + fraction * (stop - start))


HANDLERS.update(
    {
        np.shape: lambda x: x.shape,
        np.ndim: lambda x: x.ndim,
        np.size: lambda x, axis=None: x.size if axis is None else x.shape[axis],
        np.result_type: lambda *xs: np.result_type(*(getattr(x, "dtype", x) for x in xs)),
        np.iscomplexobj: lambda x: False,
        np.copy: lambda x: Tracer(x.node),
        np.flipud: lambda x: flip(x, 0),
        np.fliplr: lambda x: flip(x, 1),
        np.matrix_transpose: lambda x: swapaxes(x, -1, -2),
        np.zeros_like: lambda x, *args, **kwargs: full_like(x, 0, *args, **kwargs),
        np.empty_like: lambda x, *args, **kwargs: full_like(x, 0, *args, **kwargs),
        np.ones_like: lambda x, *args, **kwargs: full_like(x, 1, *args, **kwargs),
        np.vstack: lambda arrays: concatenate([np.atleast_2d(lift(x)) for x in arrays]),
        np.column_stack: lambda xs: concatenate([reshape(x, (len(x), -1)) for x in xs], 1),
        np.append: lambda arr, values, axis=None: concatenate([arr, values], axis),
        np.tril: lambda x, k=0: np.where(_band(x) <= k, x, x.dtype.type(0)),
        np.triu: lambda x, k=0: np.where(_band(x) >= k, x, x.dtype.type(0)),
    }
)
