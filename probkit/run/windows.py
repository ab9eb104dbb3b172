"""The windows of warm-up: where each ends, and what is recorded in it for a kernel to adapt to."""

import itertools
from collections.abc import Mapping
from typing import Any

from probkit.core.kernel import Kernel, State, Stats, Window
from probkit.engine import Array, Tape, tree

#: The most numbers of states that a window holds; a longer one is thinned.
_NUMBERS = 8_000_000
_STATS = "stats/"


def spans(kernel: Kernel, start: int, warmup: int) -> list[tuple[int, int]]:
    """Return the first step of each window and of the next. The last takes in any short rest."""
    edges, end = [start], 0
    for length in kernel.schedule(warmup) if kernel.tunes else ():
        end += max(length, 1)
        if end + length // 2 >= warmup:
            break
        if end - length // 2 > start:
            edges.append(end)
    return list(itertools.pairwise([*edges, warmup])) if start < warmup else []


def window_view(state: State, stats: Stats) -> dict[Any, Array]:
    """Return what a window records of one step."""
    view = {"x": state.x, "log_prob": state.log_prob, "grad": state.grad}
    view.update({_STATS + name: value for name, value in stats.items()})
    return {key: value for key, value in view.items() if value is not None}


class OpenWindow:
    """The record of the steps from ``begin`` to ``end``, of chains that are in such a state."""

    def __init__(self, begin: int, end: int, state: State) -> None:
        self.begin, self.end, length = begin, end, end - begin
        size = sum(leaf.size for leaf in tree.leaves(state))
        self.thin = min(-(-length * size // _NUMBERS), max(length // 2, 1))
        self.tape = Tape(len(state.x), length // self.thin)

    def recorded(self, step: int) -> dict[Any, Array]:
        """Return the arrays as far as ``step``."""
        count = (step - self.begin) // self.thin
        return {key: array[:, :count] for key, array in self.tape.arrays.items()}

    def filled(self, arrays: Mapping[str, Array]) -> "OpenWindow":
        """Take back what :meth:`recorded` gave."""
        for key, array in arrays.items():
            self.tape.array(key, array.shape[2:], array.dtype)[:, : array.shape[1]] = array
        return self

    def finished(self, warmup: int) -> Window:
        """Return the window as kernels see it."""
        arrays = self.recorded(self.end)
        stats = {k.removeprefix(_STATS): x for k, x in arrays.items() if k.startswith(_STATS)}
        return Window(arrays["x"], arrays["log_prob"], arrays.get("grad"), stats, self.end, warmup)
