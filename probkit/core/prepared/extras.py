"""Keeping the values that a log-density returns besides itself, until their draw is recorded."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence

import numpy as np

from probkit import engine
from probkit.core.errors import ArgumentError, ArgumentTypeError
from probkit.core.prepared.evaluation import Extras
from probkit.core.support import Point, check_names
from probkit.engine import Array

#: The store forgets its oldest points beyond about this many bytes, allowing 500 for each value.
_BUDGET, _OVERHEAD = 64_000_000, 500


def keys_of(count: int, points: Point) -> list[bytes]:
    """Return a key for each row of ``points``."""
    rows = np.hstack([np.reshape(leaf, (count, -1)) for leaf in engine.tree.leaves(points)])
    return [row.tobytes() for row in rows]


class ExtrasStore:
    """The extras of the latest evaluations, by point.

    Any sampler's draw is a point that it evaluated not long ago, so none needs to carry extras.
    """

    def __init__(self, variables: Iterable[str]) -> None:
        self._variables = set(variables)
        #: NaNs in the extras' shapes, once a point with a density has shown what they are.
        self.blank: dict[str, Array] | None = None
        self._entries: OrderedDict[bytes, Extras | None] = OrderedDict()
        self._capacity = 0

    def learn(self, extras: Extras | None) -> None:
        """Take the names and shapes from the first point with a density."""
        extras = extras or {}
        check_names(extras)
        if taken := self._variables & set(extras):
            raise ArgumentError(
                f"The log-density returns {sorted(taken)}, which is also a variable. Rename it."
            )
        self.blank = {n: np.full(np.shape(_numbers(n, v)), np.nan)[()] for n, v in extras.items()}
        size = sum(value.nbytes + _OVERHEAD for value in self.blank.values())
        self._capacity = max(_BUDGET // (size + _OVERHEAD), 256)

    def add(self, keys: Sequence[bytes], extras: Sequence[Extras | None]) -> None:
        self._entries.update(zip(keys, extras))
        while len(self._entries) > self._capacity:
            self._entries.popitem(last=False)

    def __contains__(self, key: bytes) -> bool:
        return key in self._entries

    def __getitem__(self, key: bytes) -> Extras | None:
        self._entries.move_to_end(key)
        return self._entries[key]

    def conform(self, extras: Extras | None) -> dict[str, Array]:
        """Return extras as floats of the known shapes. A value that is left out is NaN."""
        result = dict(self.blank or {})
        for name, value in (extras or {}).items():
            if name not in result:
                raise ArgumentError(
                    f"The log-density returned {name!r} at one point, but only {list(result)} at "
                    "another. Return the same names wherever the density is not zero."
                )
            if value is None:
                continue
            value = _numbers(name, value)
            if np.shape(value) not in ((), np.shape(result[name])):
                raise ArgumentError(
                    f"The log-density returned {name!r} with shape {np.shape(value)} at one point "
                    f"and {np.shape(result[name])} at another. Its shape must be fixed."
                )
            result[name] = value + np.zeros(np.shape(result[name]))
        return result


def _numbers(name: str, value: Array) -> Array:
    if engine.is_traced(value):
        return np.stack(value) if isinstance(value, list | tuple) else value
    try:
        if (array := np.asarray(value)).dtype.kind in "fiub":
            return array
    except ValueError:  # ragged
        pass
    raise ArgumentTypeError(
        f"The log-density returned {value!r} as {name!r}, but only numbers and arrays of them can "
        'be recorded. Return lp, {"name": value, ...}.'
    )
