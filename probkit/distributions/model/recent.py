"""Keeping the derived values of recent points, so that recording a draw runs no black box again."""

import threading
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import numpy as np

from probkit.engine import Array

#: The oldest points are forgotten beyond about this many bytes, allowing 500 for each array.
_BUDGET, _OVERHEAD = 32_000_000, 500


def _key(x: Mapping[str, Array]) -> bytes:
    return b"".join(np.asarray(value).tobytes() for value in x.values())


class Recent:
    """Named arrays by point, for one run. A copy that is sent to another process starts empty."""

    def __init__(self) -> None:
        self._entries: OrderedDict[bytes, dict[str, Array]] = OrderedDict()
        self._lock, self._largest = threading.Lock(), 1

    def __reduce__(self) -> Any:
        return Recent, ()

    def recall(self, x: Mapping[str, Array]) -> dict[str, Array]:
        """Return copies of whatever is known at a point."""
        return {name: value.copy() for name, value in self._entries.get(_key(x), {}).items()}

    def keep(self, x: Mapping[str, Array], values: Mapping[str, Array]) -> None:
        """Keep copies, because a black box may overwrite the array that it returned."""
        key, entry = _key(x), {name: np.array(value)[()] for name, value in values.items()}
        size = len(key) + sum(value.nbytes + _OVERHEAD for value in entry.values())
        with self._lock:
            self._entries.setdefault(key, {}).update(entry)
            self._entries.move_to_end(key)
            self._largest = max(self._largest, size)
            while len(self._entries) * self._largest > _BUDGET:
                self._entries.popitem(last=False)
