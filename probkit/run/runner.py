"""What the driver asks of each kind of sampler: a chunk of work at a time, onto a tape."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError
from probkit.core.prepared import Prepared
from probkit.core.sampler import Sampler
from probkit.core.support import check_names
from probkit.engine import Array, Tape
from probkit.run.settings import PerChain, Settings

#: Arrays of shape (chain, draw, ...), by group of the result and then by name.
Groups = dict[str, dict[str, Array]]


class Notes:
    """Arrays that a runner will need only if it is resumed. Without a checkpoint they are dropped.

    Those whose name starts with ``pending-`` last until the next draws are saved.
    """

    def put(self, name: str, arrays: Mapping[str, Array]) -> None:
        """Store arrays under a name, at once."""

    def get(self, name: str) -> dict[str, Array] | None:
        """Return the arrays that were stored under a name, if any were."""
        return None


class Runner(ABC):
    """Runs all the chains of one sampler. The tape's keys are pairs of a group and a name.

    A stop, an error or Ctrl-C may end :meth:`work` anywhere, and :meth:`snapshot` or more work may
    follow. So a runner computes first, and then assigns its new state in one statement.
    """

    default_chains: ClassVar[int]
    #: Whether the draws are those of Markov chains, which may not have converged.
    markov: ClassVar[bool]

    def __init__(self, sampler: Any, target: Prepared, settings: Settings) -> None:
        self.sampler: Sampler = sampler
        self.target, self.settings = target, settings
        self.chains = settings.chains or self.default_chains
        self.tape = Tape(self.chains, 0)
        #: How many draws the tape holds, and how many came before them and were let go.
        self.count = self.released = 0
        self.notes = Notes()
        self._draw_bytes = 0

    @property
    def total(self) -> int:
        """How many draws each chain has made."""
        return self.released + self.count

    @classmethod
    def prepare_target(cls, target: Distribution) -> Prepared:
        """Return the target as this kind of sampler sees it."""
        return Prepared(target, flat=cls.markov)

    @abstractmethod
    def work(self, goal: int) -> None:
        """Do some hundredths of a second of the work that brings ``count`` to ``goal``."""

    def effort(self, goal: int) -> tuple[int, int]:
        """Return the steps that each chain has taken, and will have taken at ``goal``."""
        return self.total, self.released + goal

    @property
    def position(self) -> PerChain | None:
        """Where the chains are, if they are anywhere."""
        return None

    def snapshot(self) -> dict[str, Array]:
        """Return the numbers that :meth:`restore` needs to go on after ``total`` draws."""
        return {}

    def restore(self, snapshot: Mapping[str, Array]) -> None:
        """Bring a new runner, whose ``released`` has been set, to where it was at a snapshot."""
        raise NotImplementedError(f"{type(self.sampler).__name__} cannot be resumed.")

    def visited(self) -> Sequence[Array]:
        """Return a few points where the run has been, by which to recognise its target later."""
        points = position.points[:3] if (position := self.position) else ()
        return [self.target.support.convert(point, "init") for point in points]

    def draw_bytes(self) -> int:
        """Return the bytes of one draw of all chains; a lower bound until there has been one."""
        arrays = self.tape.arrays.values() or (
            () if self._draw_bytes else self.groups()["posterior"].values()
        )
        size = sum(x.itemsize * math.prod(x.shape[2:]) for x in arrays) * self.chains
        self._draw_bytes = max(self._draw_bytes, size, self.chains)
        return self._draw_bytes

    def release(self) -> None:
        """Let go of the draws so far."""
        if self.count:
            self.draw_bytes()
            self.tape, self.released, self.count = Tape(self.chains, 0), self.total, 0

    def groups(self, start: int = 0) -> Groups:
        """Return views of the draws from ``start`` on."""
        groups: Groups = {"posterior": {}, "sample_stats": {}}
        for (group, name), array in self.tape.arrays.items():
            groups.setdefault(group, {})[name] = array[:, start : self.count]
        if not groups["posterior"]:
            for name, part in self.target.support.variables.items():
                if name in (self.settings.keep or [name]):
                    groups["posterior"][name] = np.empty((self.chains, 0, *part.shape))
        return groups

    def entries(self, values: Mapping[str, Array], stats: Mapping[str, Array]) -> dict[Any, Array]:
        """Return the variables to keep, and the statistics, by their keys on the tape."""
        keep = self.settings.keep or tuple(values)
        if unknown := [name for name in keep if name not in values]:
            raise ArgumentError(f"keep names {unknown}, but the variables are {list(values)}.")
        check_names([*values, *stats])
        kept = {("posterior", name): value for name, value in values.items() if name in keep}
        return {**kept, **{("sample_stats", name): value for name, value in stats.items()}}
