"""Running a sampler whose chains are independent replicates, each made by ``draw``."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from probkit import engine
from probkit.core.errors import ArgumentError, ArgumentTypeError
from probkit.core.prepared import Prepared
from probkit.core.sampler import Draws
from probkit.engine import Array
from probkit.run.runner import Runner
from probkit.run.settings import Settings

#: The most numbers in one block of independent draws, so that a block stays in the cache.
_BLOCK = 500_000


def _block_ends(largest: int) -> Iterator[int]:
    """Yield 10, 20, 50, 100, ... until blocks reach their largest: round totals waste nothing."""
    end = 0
    while True:
        unit = 10 ** (len(str(end)) - 1)
        following = 10 if not end else 5 * unit if end == 2 * unit else 2 * end
        if end >= 1000:
            following = end + unit
        end = min(following, end + largest)
        yield end


class Replicates(Runner):
    """Calls ``draw`` for each chain and block, with a seed that belongs to the two."""

    default_chains = 4
    markov = False

    def __init__(self, sampler: Any, target: Prepared, settings: Settings) -> None:
        super().__init__(sampler, target, settings)
        self.sampler = sampler.prepare(target, settings.rng("prepare"))
        #: The draws made so far; any beyond those asked for wait in ``_spare``.
        self.made = 0
        self._spare: dict[Any, Array] = {}
        largest = max(_BLOCK // target.support.size, 1)
        self._largest = 10 ** (len(str(largest)) - 1) * (5 if str(largest) >= "5" else 1)

    def work(self, goal: int) -> None:
        self.tape.reserve(goal, self.count)
        have = self.made - self.released
        if have > self.count:
            self._use_spare(min(have, goal) - self.count)
            return
        if self.made and not self.sampler.extendable:
            raise ArgumentError(
                f"{type(self.sampler).__name__} is a design of a fixed size, so its run cannot be "
                "extended. Start a new run with all the draws that you need."
            )
        size = goal - have
        if self.sampler.independent:
            size = next(end for end in _block_ends(self._largest) if end > self.made) - self.made
        for chain in range(self.chains):
            engine.current_session().poll()
            self._store(chain, self._draw(chain, size), min(size, goal - have))
        self.made += size
        self.count = min(have + size, goal)

    def _draw(self, chain: int, n: int) -> dict[Any, Array]:
        draws = self.sampler.draw(self.target, n, self.settings.rng("draw", chain, self.made))
        name = type(self.sampler).__name__
        if not isinstance(draws, Draws):
            raise ArgumentTypeError(f"{name}.draw must return Draws, not {type(draws).__name__}.")
        x, shape = np.asarray(draws.x), (n, *self.target.shape)
        if x.shape != shape:
            raise ArgumentError(f"{name}.draw gave points of shape {x.shape}, not {shape}.")
        entries = self.entries(self.target.record_rows(x), draws.stats or {})
        if draws.log_weight is not None:
            entries["weighted", "log_weight"] = np.asarray(draws.log_weight, float)
        for (_, key), value in entries.items():
            if np.shape(value)[:1] != (n,):
                raise ArgumentError(
                    f"{name}.draw gave {key} of shape {np.shape(value)}, for {n} draws."
                )
        return {key: np.asarray(value) for key, value in entries.items()}

    def _store(self, chain: int, entries: dict[Any, Array], used: int) -> None:
        for key, value in entries.items():
            if self.chains == 1 and len(value) == self.tape.capacity == used and value.base is None:
                self.tape.arrays[key] = value[None]  # the whole result: a copy would double memory
                continue
            array = self.tape.array(key, value.shape[1:], value.dtype)
            array[chain, self.count : self.count + used] = value[:used]
            if used < len(value):
                self._spare.setdefault(key, [None] * self.chains)[chain] = value[used:]

    def _use_spare(self, used: int) -> None:
        spare, self._spare = self._spare, {}
        for chain in range(self.chains):
            self._store(chain, {key: values[chain] for key, values in spare.items()}, used)
        self.count += used
