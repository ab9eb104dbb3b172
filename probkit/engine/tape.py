"""The arrays into which a recurrence records its rows."""

import math
import mmap
from collections.abc import Hashable
from typing import Any

import numpy as np


def _small_paged(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Like ``np.empty``, whose huge pages would stall the first write to every row."""
    size = max(math.prod(shape) * np.dtype(dtype).itemsize, 1)
    return np.ndarray(shape, dtype, mmap.mmap(-1, size, access=mmap.ACCESS_COPY))


class Tape:
    """Arrays of shape (row, position, ...), by key, each made when it is first written."""

    def __init__(self, rows: int, capacity: int) -> None:
        self.rows, self.capacity = rows, capacity
        #: Whether most of the capacity may never be used.
        self.sparse = False
        self.arrays: dict[Any, np.ndarray] = {}

    def array(self, key: Hashable, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        """Return the array for a key, wide enough to hold ``dtype``."""
        array = self.arrays.get(key)
        if array is None:
            empty = (_small_paged if self.sparse else np.empty)(
                (self.rows, self.capacity, *shape), dtype
            )
            array = self.arrays.setdefault(key, empty)  # threads that fill rows may race to it
        elif not np.can_cast(dtype, array.dtype):
            array = self.arrays[key] = array.astype(np.result_type(array.dtype, dtype))
        return array

    def reserve(self, capacity: int, used: int) -> None:
        """Make room for ``capacity`` positions, keeping the first ``used``."""
        if capacity > self.capacity:
            larger = Tape(self.rows, max(capacity, 2 * used))
            larger.sparse = self.sparse
            for key, array in self.arrays.items():
                larger.array(key, array.shape[2:], array.dtype)[:, :used] = array[:, :used]
            self.arrays, self.capacity = larger.arrays, larger.capacity
