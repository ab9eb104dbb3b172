"""Running a sampler whose chains are independent replicates, each made by ``draw``."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from probkit import engine
from probkit.core.errors import ArgumentError
from probkit.core.prepared import Prepared
from probkit.engine import Array
from probkit.run.contract import checked_draws
from probkit.run.runner import Runner
from probkit.run.settings import Settings

#: The most numbers in one block of independent draws, so that a block stays in the cache.
_BLOCK = 500_000
#: Smaller blocks than this are not worth threads.
_THREADED = 20_000
#: Compiled draws are so cheap that a block of fewer numbers would be mostly overhead.
_WORTHWHILE = 60_000
#: Blocks end at these times a power of ten, so round totals waste nothing, and others little.
_ENDS = (100, 120, 150, 200, 250, 300, 400, 500, 600, 800)


def _block_ends(least: int, largest: int) -> Iterator[int]:
    """Yield the ends. A block has ``least`` draws, or doubles the run, or makes a power of ten."""
    end, later = 0, (n * 10**k for k in itertools.count() for n in _ENDS)
    for goal in itertools.chain((10, 20, 50), later):
        enough = goal - end >= min(least, largest, max(end, 1000)) or str(goal).rstrip("0") == "1"
        while enough and end < goal:
            end = min(goal, end + largest)
            yield end


def _owned(view: Array) -> bool:
    """Say whether a view is the whole of a writable array."""
    return bool(view.flags.writeable and np.size(view.base) == view.size)


class Replicates(Runner):
    """Calls ``draw`` for each chain and block, with a seed that belongs to the two."""

    default_chains = 4
    markov = False

    def __init__(self, sampler: Any, target: Prepared, settings: Settings) -> None:
        super().__init__(sampler, target, settings)
        self.sampler = sampler.prepare(target, settings.rng("prepare"))
        #: The draws made so far; any beyond those asked for wait in ``_spare``.
        self.made = 0
        self._spare: dict[int, dict[Any, Array]] = {}
        self._visited: Sequence[Array] = ()
        #: Whether the first block ran compiled.
        self._compiled = False
        largest = max(_BLOCK // target.support.size, 1)
        self._largest = 10 ** (len(str(largest)) - 1) * (5 if str(largest) >= "5" else 1)

    def work(self, goal: int) -> None:
        self.tape.reserve(goal, self.count)
        if self.made > self.total:
            self._use_spare(min(self.made - self.total, goal - self.count))
            return
        if self.made and not self.sampler.extendable:
            raise ArgumentError(
                f"{type(self.sampler).__name__} is a design of a fixed size, so its run cannot be "
                "extended. Start a new run with all the draws that you need."
            )
        size = goal - self.count
        if self.sampler.independent:
            size = next(end for end in self._ends() if end > self.made) - self.made
        session, used = engine.current_session(), min(size, goal - self.count)
        draw = self._draw if self.sampler.independent else self._draw_once

        firsts = range(0, self.chains, self._group(size))

        def fill(first: int) -> dict[Any, Array]:
            session.poll()
            count = min(firsts.step, self.chains - first)
            entries = draw(first, count * size)
            split = {key: x.reshape(count, size, *x.shape[1:]) for key, x in entries.items()}
            return self._store(first, split, used)

        jobs = [functools.partial(fill, first) for first in firsts]
        # Whole chains on threads share out NumPy's part of the work, and the copying, too.
        threaded = self.sampler.independent and session.engines == {"compiled"} and self.made
        if threaded and len(jobs) >= session.threads and size * firsts.step >= _THREADED:
            spare = dict(zip(firsts, session.spread(jobs)))
        else:
            spare = {first: fill(first) for first in firsts}
        if not self.made:
            self._compiled = session.engines == {"compiled"}
        self.made, self.count, self._spare = self.made + size, self.count + used, spare

    def _ends(self) -> Iterator[int]:
        least = _WORTHWHILE // (self.chains * self.target.support.size) if self._compiled else 0
        return _block_ends(least, self._largest)

    def _group(self, size: int) -> int:
        """Return how many chains share one call. It fixes the draws, so threads have no say."""
        if not self.sampler.independent:
            return 1
        halved = size * self.chains >= 2 * _THREADED
        return max(min(self._largest // size, -(-self.chains // (1 + halved))), 1)

    def visited(self) -> Sequence[Array]:
        return self._visited

    def snapshot(self) -> dict[str, Array]:
        return {"compiled": self._compiled}

    def restore(self, snapshot: Mapping[str, Array]) -> None:
        """Independent draws come in fixed blocks, so one that was saved in part is made again."""
        total = self.made = self.released
        self._compiled = bool(snapshot["compiled"])
        if self.sampler.independent:
            ends = itertools.takewhile(lambda end: end <= total, self._ends())
            self.made = self.released = max(ends, default=0)
        if self.made < total:
            self.work(total - self.made)
            self.release()

    def _draw_once(self, chain: int, n: int) -> dict[Any, Array]:
        """Like ``_draw``, but a chain that was finished before a resume is not drawn again."""
        name, counts = f"pending-{self.made}-{n}-{chain}", engine.current_session().counts
        if (noted := self.notes.get(name)) is not None:
            entries = {tuple(key.split("/", 1)): value for key, value in noted.items()}
            counts.update({k[1]: int(entries.pop(k)) for k in list(entries) if k[0] == "counts"})
            return entries
        before = counts.copy()
        entries = self._draw(chain, n)
        spent = {f"counts/{key}": count for key, count in (counts - before).items()}
        self.notes.put(name, {"/".join(key): value for key, value in entries.items()} | spent)
        return entries

    def _draw(self, chain: int, n: int) -> dict[Any, Array]:
        rng = self.settings.rng("draw", chain, self.made)
        draws = checked_draws(self.sampler, self.target, n, rng)
        self._visited = list(draws.x[-3:].copy())
        entries = self.entries(self.target.recorder.rows(draws.x), draws.stats or {})
        if draws.log_weight is not None:
            entries["weighted", "log_weight"] = draws.log_weight
        return entries

    def _store(self, first: int, entries: dict[Any, Array], used: int) -> dict[Any, Array]:
        """Put ``used`` draws of the chains from ``first`` on the tape, and return any others."""
        tape, draws = self.tape, slice(self.count, self.count + used)
        for key, x in entries.items():
            if x.shape[:2] == (self.chains, used) and used == tape.capacity and _owned(x):
                tape.arrays[key] = x  # the whole result: a copy would double memory
            else:
                tape.array(key, x.shape[2:], x.dtype)[first : first + len(x), draws] = x[:, :used]
        return {key: x[:, used:] for key, x in entries.items() if used < x.shape[1]}

    def _use_spare(self, used: int) -> None:
        spare = {first: self._store(first, entries, used) for first, entries in self._spare.items()}
        self.count, self._spare = self.count + used, spare
