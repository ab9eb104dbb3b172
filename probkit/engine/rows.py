"""Arrays that a loop reads or fills a row at a time, for plain and traced code alike."""

from typing import Any

import numpy as np

from probkit.engine.graph import Shape
from probkit.engine.numpy_api import indexing
from probkit.engine.primitives.indexing import Part, update
from probkit.engine.primitives.views import UNSET, broadcast
from probkit.engine.trace import bind, tracing
from probkit.engine.tracer import Tracer, node_of


def empty(shape: Shape) -> Any:
    """Return floats that must be written before they are read. As a loop's start they are free."""
    return (
        Tracer(broadcast(bind(UNSET, (), None, (), "f"), shape)) if tracing() else np.empty(shape)
    )


def take_rows(array: Any, index: Any) -> Any:
    """Return ``array[index]`` for indices that are known to be in range."""
    return indexing.take_rows(array, index) if tracing() else np.asarray(array)[index]


def put_row(array: Any, row: Any, index: Any) -> Any:
    """Write a row at an index that is known to be in range. Use only the array that is returned."""
    if not tracing():
        array[index] = row
        return array
    part = Part(array.shape[1:], None, (node_of(index),))
    return Tracer(update(node_of(array), part, node_of(row)))
