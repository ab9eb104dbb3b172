"""What the driver asks of each kind of sampler: a chunk of work at a time, onto a tape."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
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


class Runner(ABC):
    """Runs all the chains of one sampler. The tape's keys are pairs of a group and a name."""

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

    @classmethod
    def prepare_target(cls, target: Distribution) -> Prepared:
        """Return the target as this kind of sampler sees it."""
        return Prepared(target, flat=cls.markov)

    @abstractmethod
    def work(self, goal: int) -> None:
        """Do some hundredths of a second of the work that brings ``count`` to ``goal``."""

    def effort(self, goal: int) -> tuple[int, int]:
        """Return the steps that each chain has taken, and will have taken at ``goal``."""
        return self.released + self.count, self.released + goal

    @property
    def position(self) -> PerChain | None:
        """Where the chains are, if they are anywhere."""
        return None

    def release(self) -> None:
        """Let go of the draws so far."""
        self.released += self.count
        self.tape, self.count = Tape(self.chains, 0), 0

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
