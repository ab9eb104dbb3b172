"""Reading a run: its draws, wherever they are, as inference data and as reasons for doubt."""

import gc
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from probkit import engine
from probkit.core import registry
from probkit.engine import Array
from probkit.run import inference_data, memory
from probkit.run.checkpoint import Checkpoint
from probkit.run.convergence import mixing_problems
from probkit.run.runner import Groups, Runner
from probkit.run.sanity import broken_draws
from probkit.run.weights import Weighted

#: A checkpoint's draws are read into memory up to this many bytes, and else when they are used.
LOADED = 2**28
#: About how many numbers stand in for draws that memory no longer holds, when they are judged.
_SAMPLE_NUMBERS = 8_000_000
#: The most bytes of released draws that may wait for the garbage collector.
GARBAGE = 2**26


class _Loading(Mapping[str, Array]):
    """Arrays that are read only if they are asked for."""

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        self._arrays = arrays

    def __getitem__(self, name: str) -> Array:
        return np.asarray(self._arrays[name])

    def __contains__(self, name: object) -> bool:
        return name in self._arrays

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)


def _joined(first: Mapping[str, Array], second: Mapping[str, Array]) -> dict[str, Array]:
    return {name: np.concatenate([first[name], x], axis=1) for name, x in second.items()}


class Results:
    """A runner's draws: those on its tape, in its checkpoint, and let go by iteration."""

    def __init__(self, runner: Runner, checkpoint: Checkpoint | None) -> None:
        self._runner = runner
        self._storage = checkpoint.storage if checkpoint else None
        self._weighted: tuple[tuple[int, int], Weighted] | None = None
        self._loaded: tuple[tuple[int, int], Groups] | None = None
        #: Of the draws that were let go: every ``_stride``-th, and the first problems in any chunk.
        self._sample: dict[str, Array] = {}
        self._stride = 1
        self._past_problems: list[str] = []
        self._collected = runner.released

    @property
    def first(self) -> int:
        """The number of the first draw that can still be read."""
        return 0 if self._storage else self._runner.released

    @property
    def weighted(self) -> bool:
        stored = self._storage.names if self._storage else ()
        return "weighted" in stored or ("weighted", "log_weight") in self._runner.tape.arrays

    def attributes(self, status: str) -> dict[str, Any]:
        """Return the attributes that every result has."""
        session, kinds = engine.current_session(), ("python", "callback", "compiled")
        return {
            "sampler": registry.name_of(self._runner.sampler),
            "seed": self._runner.settings.seed_text,
            "engine": next((kind for kind in kinds if kind in session.engines), "python"),
            "evaluations": int(session.counts["target evaluations"]),
            "status": status,
        }

    def inference_data(self, start: int, status: str) -> Any:
        """Return the draws from number ``start`` on."""
        runner, groups, attributes = self._runner, self._raw(start), self.attributes(status)
        gone = runner.released - self._collected
        if gone and gone * runner.draw_bytes() > GARBAGE:
            self._collected = runner.released
            gc.collect()  # a DataTree is a cycle, so dropping a chunk does not free its draws
        if start < runner.total:
            if self.weighted:
                weighted = self._weigh(start)
                groups, attributes = weighted.groups, attributes | weighted.figures
            attributes |= runner.sampler.summarize(_Loading(groups["sample_stats"]))
        return inference_data.build(groups, runner.target.source.annotations(), attributes, start)

    def problems(self) -> list[str]:
        """Return a warning for each reason not to trust the draws."""
        runner, counts, found = self._runner, engine.current_session().counts, []
        # Tuning tries steps so wild that a sound density overflows, and they touch no draw.
        if counts["target NaN"] > counts["target NaN while tuning"]:
            found.append(
                f"The log-density was NaN at {counts['target NaN']} of "
                f"{counts['target evaluations']} evaluations, and those points were rejected. If "
                "they lie outside the support, return -inf there."
            )
        found += self._own_problems() or self._past_problems
        if runner.markov and runner.total and not self.weighted:
            whole = self._raw(0)["sample_stats"] if self.first == 0 else {}
            draws, stats = self.posterior_sample(), _Loading(whole)
            free = getattr(runner.sampler, "unconstrained", False)
            broken = next(broken_draws(draws, stats, runner.target.support, free), None)
            found += [broken] if broken else mixing_problems(draws, stats)
        return found

    def _own_problems(self) -> list[str]:
        if self.first == self._runner.total:
            return []
        found = self._runner.sampler.problems(_Loading(self._raw(self.first)["sample_stats"]))
        return found + (self._weigh(self.first).problems if self.weighted else [])

    def let_go(self) -> None:
        """Free the draws on the tape, keeping a bounded sample by which to judge the whole run."""
        if not self._storage:
            self._past_problems = self._past_problems or self._own_problems()
            if self._runner.markov or self._runner.settings.until:
                self._sample = {name: x.copy() for name, x in self.posterior_sample().items()}
                self._stride = self._stride_now()
            self._runner.release()
        self._weighted = self._loaded = None

    def posterior_sample(self) -> dict[str, Array]:
        """Return the posterior draws of the whole run, evenly thinned if memory lacks them."""
        runner, stride, first = self._runner, self._stride_now(), self.first
        if self._storage and self._on_disk_only(0):
            return self._storage.read(slice(0, runner.total, stride), "posterior")["posterior"]
        weigh = self.weighted and first < runner.total
        held = (self._weigh(first).groups if weigh else self._raw(first))["posterior"]
        if not self._sample:
            return held
        past = {name: x[:, :: stride // self._stride] for name, x in self._sample.items()}
        new = {name: x[:, -first % stride :: stride] for name, x in held.items()}
        return _joined(past, new) if runner.count else past

    def _stride_now(self) -> int:
        runner, until = self._runner, self._runner.settings.until
        rows = min(_SAMPLE_NUMBERS // runner.target.support.size, 100_000)
        length = max(max(rows, 12 * until.ess if until else 0) / runner.chains, 300)
        stride = 1
        while (runner.total if self._storage or self._sample else 0) > stride * length:
            stride *= 3  # odd, or antithetic draws alias
        return stride

    def _on_disk_only(self, start: int) -> bool:
        runner = self._runner
        large = self._storage is not None and self._storage.size(runner.total - start) > LOADED
        return large and not runner.count and not self.weighted

    def _raw(self, start: int) -> Groups:
        runner, span = self._runner, (start, self._runner.total)
        if not self._storage or start >= runner.released:
            return runner.groups(start - runner.released)
        if self._on_disk_only(start):
            return self._storage.lazy(slice(*span))
        if self._loaded is None or self._loaded[0] != span:
            size = self._storage.size(runner.total - start) * (1 + self.weighted)
            memory.require(size, "The result", "Open the checkpoint with xarray to read parts.")
            groups = self._storage.read(slice(start, runner.released))
            if runner.count:
                groups = {name: _joined(groups[name], x) for name, x in runner.groups().items()}
            self._loaded = span, groups
        return self._loaded[1]

    def _weigh(self, start: int) -> Weighted:
        span = start, self._runner.total
        if self._weighted is None or self._weighted[0] != span:
            rng = self._runner.settings.rng("resample", start)
            self._weighted = span, Weighted.of(self._raw(start), rng, self._runner.sampler.pooled)
        return self._weighted[1]
