"""The driver. It owns a run from its checked arguments to its result, whatever the sampler."""

import contextlib
import threading
import time
from collections.abc import Iterator
from typing import Any, Unpack

import numpy as np

from probkit import engine
from probkit.core.arguments import as_count
from probkit.core.errors import ProbkitError, SamplingError
from probkit.core.options import Options
from probkit.core.sampler import Sampler
from probkit.run import memory
from probkit.run.checkpoint import Checkpoint
from probkit.run.launch import launch
from probkit.run.pacing import make_room, next_milestone
from probkit.run.progress import Progress
from probkit.run.results import Results
from probkit.run.settings import PerChain, Settings
from probkit.run.stopping import Stopper

#: Iteration hands over chunks of about this many bytes at most.
_CHUNK_BYTES = 2**24


def _nothing() -> None:
    return None


class Run:
    """A run that an application advances, reads and cancels. It takes what :func:`sample` takes.

    One thread at a time may advance it. Any thread may read or cancel it meanwhile.

    >>> import probkit as pk
    >>> run = pk.Run(pk.Normal(0, 1), "metropolis_hastings", seed=1)
    >>> run.advance(300).advance(200).result().posterior["x"].shape
    (16, 500)
    """

    def __init__(
        self, target: Any, sampler: Sampler | str | None = None, **options: Unpack[Options]
    ) -> None:
        began, settings = time.monotonic(), Settings.of(options)
        path = settings.checkpoint
        self._checkpoint = checkpoint = Checkpoint(path) if path else None
        if checkpoint and options.get("seed") is None:
            settings = checkpoint.seeded(settings)
        self._settings, self._status = settings, "running"
        self._session = engine.Session(
            settings.compile, settings.threads, executor=settings.executor
        )
        self._stopper = Stopper(self._session)
        self._lock, self._queue, self._busy = threading.RLock(), threading.Lock(), threading.Lock()
        #: The draws aimed at, those that ``until`` has judged, and why the goal was missed.
        self._goal, self._judged, self._shortfall = settings.draws, 0, ""
        with self._turn(), self._holding():
            self._runner, sampler = launch(target, sampler, settings)
            self._results = Results(self._runner, checkpoint)
            if checkpoint and not checkpoint.attach(self._runner, sampler):
                self._save()
        self._reported = self._runner.total
        #: The time that setting up took, which counts towards the first timeout.
        self._spent = time.monotonic() - began

    def advance(self, draws: int | None = None) -> "Run":
        """Keep ``draws`` more draws from each chain; by default, what is left of the run's own.

        Warm-up comes first. It returns early on a timeout or :meth:`cancel`, or if ``until`` is
        met. If it raises, the exception's ``run`` attribute is this run, with its finished draws.
        """
        more = None if draws is None else as_count(draws, "draws")
        self._goal = self._settings.draws if more is None else self.draws + more
        with contextlib.closing(Progress(self._settings.progress)) as progress:
            self._advance(self._goal, self._deadline(), progress)
        return self

    def __iter__(self) -> Iterator[Any]:
        """Yield the draws in chunks of inference data, which the run does not keep.

        Draws that it holds come first. Those in a checkpoint stay there, and are not yielded again.
        """
        runner, deadline = self._runner, self._deadline()
        self._goal = goal = self._settings.draws
        with contextlib.closing(Progress(self._settings.progress)) as progress:
            while (start := runner.released) < goal or runner.count:
                size = min(max(start, 100), max(_CHUNK_BYTES // runner.draw_bytes(), 1))
                end = min(start + size, goal) if runner.sampler.extendable else goal
                self._advance(end, deadline, progress)
                status = self._status
                if runner.total > start:
                    with self._turn():
                        chunk = self._results.inference_data(start, status)
                        self._results.let_go()
                    yield chunk
                    del chunk
                if status != "running":
                    return

    def cancel(self) -> None:
        """Make the current or next :meth:`advance` return promptly. The run can go on later."""
        self._stopper.cancel()

    def result(self) -> Any:
        """Return the draws so far as ArviZ's inference data."""
        with self._turn():
            return self._results.inference_data(self._results.first, self._status)

    @property
    def status(self) -> str:
        """The result's attribute ``status``."""
        return self._status

    @property
    def draws(self) -> int:
        """How many draws each chain has made, including any that were resumed or iterated over."""
        return self._runner.total

    @property
    def progress(self) -> float:
        """The share of the steps to the current goal that are done, warm-up included."""
        done, total = self._effort()
        return min(done / total, 1.0)

    @property
    def problems(self) -> list[str]:
        """What :func:`sample` would warn of."""
        with self._turn():
            return self._results.problems() + ([self._shortfall] if self._shortfall else [])

    @property
    def tuned(self) -> Sampler:
        """The sampler as warm-up has left it, to start another run with ``warmup=0``."""
        return self._runner.sampler

    @property
    def position(self) -> PerChain | None:
        """Where the chains are, as ``init`` for another run; None if they are no Markov chains."""
        with self._turn():
            return self._runner.position

    def __repr__(self) -> str:
        name = type(self.tuned).__name__
        return f"<Run of {name}: {self._runner.chains} chains, {self.draws} draws, {self.status}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # Compiled code cannot be pickled, but an exception that carries a run must be.
        return _nothing, ()

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        """Enclose any use of the runner. The queue lets a reader in between two chunks of work."""
        with contextlib.ExitStack() as stack:
            with self._queue:
                stack.enter_context(self._lock)
            with self._session, np.errstate(all="ignore"):
                yield

    def _holding(self) -> contextlib.AbstractContextManager[None]:
        return self._checkpoint.held() if self._checkpoint else contextlib.nullcontext()

    def _save(self, ask_target: bool = True) -> None:
        if self._checkpoint:
            with self._turn():
                self._checkpoint.save(self._results.attributes(self._status), ask_target)

    def _deadline(self) -> float | None:
        timeout, spent, self._spent = self._settings.timeout, self._spent, 0.0
        return None if timeout is None else time.monotonic() + timeout - spent

    def _effort(self) -> tuple[int, int]:
        return self._runner.effort(self._goal - self._runner.released)

    def _advance(self, goal: int, deadline: float | None, progress: Progress) -> None:
        """Work towards ``goal`` draws in all, and leave the run in order however that ends."""
        if self._busy.locked():
            raise ProbkitError("This run is being advanced already. Wait for that call to return.")
        with self._busy, self._holding(), self._session:
            self._status, self._shortfall = "running", ""
            try:
                try:
                    with self._stopper.armed(deadline and deadline - time.monotonic()):
                        self._status = self._reach(goal, progress)
                except engine.Stopped:
                    self._status = self._stopper.reason()
                progress.update(*self._effort(), warming_up=not self.draws and self._runner.markov)
                self._save()
                self._report()
            except BaseException as error:
                self._status = "cancelled" if isinstance(error, KeyboardInterrupt) else "failed"
                with contextlib.suppress(AttributeError):  # a frozen exception takes no attribute
                    error.run = self  # type: ignore[attr-defined]
                with contextlib.suppress(Exception):  # the first error is the one to see
                    self._save(ask_target=False)
                raise

    def _reach(self, goal: int, progress: Progress) -> str:
        """Work until there are ``goal`` draws, or a reason to stop. Return the status."""
        runner, checkpoint, until = self._runner, self._checkpoint, self._settings.until
        while not self._converged():
            if runner.total >= goal:
                if until and goal >= self._goal:
                    self._shortfall = f"{until} was not met in {self.draws} draws. Allow more."
                return "complete" if runner.total >= self._goal else "running"
            self._session.poll()
            with self._turn():
                try:
                    end = make_room(runner, goal, checkpoint, self._results.weighted)
                except memory.TooLargeError as error:
                    if not (self._settings.open_ended and runner.count):
                        raise
                    self._shortfall = f"The run stopped at {self.draws} draws. {error}"
                    return "cancelled"
                runner.work(min(end, next_milestone(runner, runner.total)) - runner.released)
            progress.update(*self._effort(), warming_up=not self.draws and runner.markov)
            if self._report():
                return "cancelled"
            if checkpoint and (checkpoint.due or runner.total == end < goal):
                self._save()
        return "converged"

    def _converged(self) -> bool:
        """Judge by ``until``, at counts that do not depend on the clock or on resuming."""
        until, total = self._settings.until, self.draws
        at_stop = total >= self._goal or total == next_milestone(self._runner, total - 1)
        if until is None or total == self._judged or not at_stop:
            return False
        self._save()
        with self._turn():
            met = until.met(self._results.posterior_sample())
        self._judged = total
        return met

    def _report(self) -> bool:
        """Give the callback the new draws. Say whether it wants to stop."""
        callback, start = self._settings.callback, max(self._reported, self._results.first)
        if callback is None or start >= self.draws:
            return False
        try:
            with self._turn():
                chunk = self._results.inference_data(start, self._status)
        except SamplingError:  # no weight in so few draws: they wait for the next chunk
            return False
        self._reported = self.draws
        answer = callback(chunk)
        return isinstance(answer, bool | np.bool_) and bool(answer)
