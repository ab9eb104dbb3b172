"""Saving a run as it goes, and taking it up again.

Beside the draws, the folder ``.resume`` holds NumPy archives without pickles. ``state.npz`` says
how many draws count and where the sampler was then. It is replaced after the draws are written, so
a process may die at any moment.
"""

import collections
import contextlib
import json
import logging
import shutil
import time
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.errors import ArgumentError, ProbkitError
from probkit.core.sampler import Sampler
from probkit.engine import Array
from probkit.run import fingerprint, memory
from probkit.run.imports import quietly
from probkit.run.runner import Notes, Runner
from probkit.run.settings import Settings

if TYPE_CHECKING:
    from probkit.run.storage import Storage

logger = logging.getLogger("probkit")

#: The version of the folder's layout. A release must read all versions up to its own.
FORMAT = 1
#: Saves are spaced to take this share of the time, within these bounds in seconds.
SHARE, INTERVALS = 1 / 50, (0.25, 30.0)
_WAY_OUT = "Use another path, or delete it to start afresh."


class CheckpointError(ProbkitError, OSError):
    """A checkpoint is in use or damaged, or cannot be written. What it held is left as it was."""


class Checkpoint(Notes):
    """One run's hold on a folder."""

    def __init__(self, root: Path) -> None:
        from filelock import FileLock

        self._disk = quietly("probkit.run.storage")
        self.root, self._folder = root, root / ".resume"
        if root.exists() and not self._folder.is_dir() and (root.is_file() or any(root.iterdir())):
            raise ArgumentError(f"{root} exists, and is no checkpoint. Use another path.")
        with self._writing():
            self._folder.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self._folder / "lock", timeout=0, thread_local=False)
        self._record, self._snapshot = self._read_state()
        self.storage: Storage = self._disk.Storage(root, self._record.get("arrays", {}))
        self._due, self._writes = 0.0, 0

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Enclose all work that writes. Between such blocks, another run may take over."""
        try:
            self._lock.acquire()
        except TimeoutError:
            raise CheckpointError(
                f"The checkpoint {self.root} is in use by another run. Wait for that to end, or "
                "use another path."
            ) from None
        try:
            if self._read_state(whole=False)[0].get("save") != self._record.get("save"):
                raise CheckpointError(
                    f"Another run has written to the checkpoint {self.root} since this one read "
                    "it. Make a new Run to go on from there."
                )
            yield
        finally:
            self._lock.release()

    def seeded(self, settings: Settings) -> Settings:
        """Return the settings with the stored seed, for a call that gives none."""
        if not self._record:
            return settings
        entropy, key = self._record["seed"]
        return attrs.evolve(settings, seed=np.random.SeedSequence(entropy, spawn_key=key))

    def attach(self, runner: Runner, sampler: Sampler) -> bool:
        """Bring a new runner to where the stored run was, if there is one. Say whether it was."""
        self._runner, runner.notes, settings = runner, self, runner.settings
        given = {
            "sampler": sampler,
            "seed": settings.seed_text,
            "chains": runner.chains,
            "warmup": runner.effort(0)[1],
            "thin": settings.thin,
            "keep": settings.keep and " ".join(sorted(settings.keep)),
            "init": settings.init,
            "draws": None if sampler.extendable else settings.draws,
            "the target's support": runner.target.layout,
        }
        self._outline = {k: v for name, x in given.items() for k, v in fingerprint.outline(x, name)}
        if not self._record:
            return False
        self._check_same_run()
        runner.released = self._record["draws"]
        with self._reading():
            if lost := self.storage.missing(runner.released):
                raise ValueError(f"{lost} is missing or cut short")
        with self._writing():  # the last save may have been killed just before this
            self.storage.publish(runner.released, self._record["attributes"])
        runner.restore(self._snapshot)
        session = engine.current_session()
        session.counts = collections.Counter(self._record["counts"])
        session.engines.update(self._record["engines"])
        logger.info("Resuming %s at step %d.", self.root, runner.effort(0)[0])
        return True

    def _check_same_run(self) -> None:
        for name, stored in self._record["outline"].items():
            if (now := self._outline.get(name, stored)) != stored:
                stored, now = (text.removesuffix(".0") for text in (stored, now))
                raise ArgumentError(
                    f"The checkpoint {self.root} belongs to another run: {name} was {stored}, but "
                    f"is now {now}. {_WAY_OUT}"
                )
        if (stored := self.get("target")) is not None:
            answers = fingerprint.responses(self._runner.target, stored.pop("points"))
            for name, value in stored.items():
                if name not in answers or not fingerprint.same(value, answers[name]):
                    raise ArgumentError(
                        f"The checkpoint {self.root} belongs to another target, or other data: the "
                        f"{name} at points that it visited changed from {value.ravel()[:3]} to "
                        f"{np.ravel(answers.get(name, []))[:3]}. {_WAY_OUT}"
                    )

    def require_room(self, size: int) -> None:
        """Raise unless ``size`` more bytes fit on the disk."""
        if size > (free := shutil.disk_usage(self.root).free):
            raise CheckpointError(
                f"The draws would need {memory.in_units(size)} in {self.root}, but the disk has "
                f"{memory.in_units(free)} free. Use another disk, fewer draws, thin or keep."
            )

    @property
    def due(self) -> bool:
        """Whether it is time to save again."""
        return time.monotonic() >= self._due

    def save(self, attributes: Mapping[str, Any], ask_target: bool = True) -> None:
        """Move the runner's draws to disk, and store its state with them."""
        runner, session = self._runner, engine.current_session()
        if ask_target:
            self._note_target()
        with self._writing():
            if runner.count and not self._record.get("draws"):
                notes = runner.target.source.annotations()
                self.storage.create(runner.groups(), notes, runner.settings.draws)
            began, new = time.monotonic(), runner.count
            if new:
                self.storage.write(runner.groups(), runner.released, runner.total)
            seed = runner.settings.seed
            record = {
                "format": FORMAT,
                "save": self._record.get("save", 0) + 1,
                "seed": [seed.entropy, seed.spawn_key],
                "outline": self._outline,
                "arrays": self.storage.names if runner.total else {},
                "draws": runner.total,
                "attributes": {"probkit_checkpoint": FORMAT, **attributes},
                "counts": session.counts,
                "engines": sorted(session.engines),
            }
            text = json.dumps(record, default=lambda number: number.tolist())
            try:
                self._store("state", {**runner.snapshot(), "record": np.array(text)})
            finally:  # Ctrl-C may strike on either side of the rename
                self._record = self._read_state(whole=False)[0]
            runner.release()
            self.storage.publish(runner.total, self._record["attributes"])
            for path in self._folder.glob("pending-*") if new else ():
                path.unlink()
        now = time.monotonic()
        self._due = now + min(max((now - began) / SHARE, INTERVALS[0]), INTERVALS[1])

    def _note_target(self) -> None:
        """Store the target's fingerprint, ever more rarely because evaluations may be dear."""
        target, counts = self._runner.target, engine.current_session().counts
        if not len(points := self._runner.visited()):
            return
        self._writes += 1
        if self._writes.bit_count() == 1:
            before = counts.copy()
            try:
                responses = fingerprint.steady_responses(target, points)
            finally:
                counts.clear()
                counts.update(before)
            self._store("target", {**responses, "points": np.array(points)})

    def put(self, name: str, arrays: Mapping[str, Array]) -> None:
        if not self._writes:
            self._note_target()
        self._store(name, arrays)

    def get(self, name: str) -> dict[str, Array] | None:
        path = self._folder / f"{name}.npz"
        if not path.exists():
            return None
        with self._reading(), np.load(path, allow_pickle=False) as archive:
            return {key[1:]: archive[key] for key in archive}

    def _store(self, name: str, arrays: Mapping[str, Array]) -> None:
        named: Any = {f"_{key}": x for key, x in arrays.items()}  # savez has keywords of its own
        with self._writing(), self._disk.replacing(self._folder / f"{name}.npz") as file:
            np.savez(file, allow_pickle=False, **named)

    def _read_state(self, whole: bool = True) -> tuple[dict[str, Any], dict[str, Array]]:
        path = self._folder / "state.npz"
        if not path.exists():
            with self._reading():
                if (self.root / ".zmetadata").exists():
                    raise FileNotFoundError(path)
            return {}, {}
        with self._reading(), np.load(path, allow_pickle=False) as archive:
            record = json.loads(archive["_record"].item())
            snapshot = {key[1:]: archive[key] for key in archive if whole and key != "_record"}
        if record["format"] > FORMAT:
            raise CheckpointError(
                f"The checkpoint {self.root} has format {record['format']}, but this release of "
                f"probkit reads only up to {FORMAT}. Resume it with a newer one."
            )
        return record, snapshot

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile) as error:
            raise CheckpointError(
                f"The checkpoint {self.root} is damaged ({error!r}). {_WAY_OUT}"
            ) from error

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except CheckpointError:
            raise
        except OSError as error:
            raise CheckpointError(
                f"Cannot write the checkpoint {self.root}: {error}. What it held is intact, and "
                "the same call goes on from there once it can be written."
            ) from error
