"""Reading and writing arrays, and trees of them, a row at a time."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from probkit.engine import tree
from probkit.engine.graph import Shape
from probkit.engine.primitives.indexing import Part, update
from probkit.engine.primitives.views import UNSET, broadcast
from probkit.engine.trace import bind, tracing
from probkit.engine.tracer import Tracer, node_of


def row(batch: Any, i: int) -> Any:
    """Return a copy of one row of each leaf."""
    return tree.map_leaves(lambda leaf: leaf[i].copy(), batch)


def rows_of(batch: Any) -> Iterable[Any]:
    """Return the rows of a tree of arrays, as views."""
    if isinstance(batch, np.ndarray):
        return batch
    return (tree.rebuild(batch, leaves) for leaves in zip(*tree.leaves(batch)))


def stack_rows(rows: Sequence[Any]) -> Any:
    """Return one tree whose leaves have a row from each of many trees."""
    return tree.map_leaves(lambda *leaves: np.array(leaves), *rows)


def empty(shape: Shape) -> Any:
    """Return floats that must be written before they are read. As a loop's start they are free."""
    return (
        Tracer(broadcast(bind(UNSET, (), None, (), "f"), shape)) if tracing() else np.empty(shape)
    )


def take_rows(array: Any, index: Any) -> Any:
    """Return ``array[index]`` for indices that are known to be in range."""
    if not tracing():
        return np.asarray(array)[index]
    source, rows = node_of(array), node_of(index)
    return Tracer(Part((*rows.shape, *source.shape[1:]), None, (rows,)).of(source))


def put_row(array: Any, row: Any, index: Any) -> Any:
    """Write a row at an index that is known to be in range. Use only the array that is returned."""
    if not tracing():
        array[index] = row
        return array
    part = Part(array.shape[1:], None, (node_of(index),))
    return Tracer(update(node_of(array), part, node_of(row)))
