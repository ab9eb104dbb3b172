"""The driver. It owns a run from its checked arguments to its result, whatever the sampler."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any, Unpack

import numpy as np

from probkit import engine
from probkit.core import registry
from probkit.core.arguments import as_count
from probkit.core.errors import ArgumentError
from probkit.core.kernel import Kernel
from probkit.core.options import Options
from probkit.core.sampler import Sampler
from probkit.run import inference_data
from probkit.run.chains import Chains
from probkit.run.choice import choose_sampler
from probkit.run.convergence import mixing_problems
from probkit.run.progress import Progress
from probkit.run.replicates import Replicates
from probkit.run.request import as_sampler, as_target, check_requirements
from probkit.run.runner import Groups, Runner
from probkit.run.settings import PerChain, Settings
from probkit.run.weights import Weighted

#: How each base class of sampler is run, the most specific first.
RUNNERS: list[tuple[type, type[Runner]]] = [(Kernel, Chains), (Sampler, Replicates)]
#: Iteration hands over chunks of about this many numbers at most.
_CHUNK_NUMBERS = 2_000_000


def _nothing() -> None:
    return None


class Run:
    """A run that an application advances, reads and cancels. It takes what :func:`sample` takes.

    One thread at a time may advance or read it; any thread may cancel it.

    >>> import probkit as pk
    >>> run = pk.Run(pk.Normal(0, 1), "metropolis_hastings", seed=1)
    >>> run.advance(300).advance(200).result().posterior["x"].shape
    (16, 500)
    """

    def __init__(
        self, target: Any, sampler: Sampler | str | None = None, **options: Unpack[Options]
    ) -> None:
        self._settings = settings = Settings.of(options)
        self._session = engine.Session(
            settings.compile, settings.threads, executor=settings.executor
        )
        self._status = "running"
        #: Why the run must stop, once that has been asked for.
        self._stop: str | None = None
        self._weighted: tuple[tuple[int, int], Weighted] | None = None
        with self._working():
            self._runner = self._start(as_target(target, settings), sampler)

    def _start(self, target: Any, given: Sampler | str | None) -> Runner:
        settings, flat = self._settings, Chains.prepare_target(target)
        sampler = choose_sampler(flat) if given is None else as_sampler(given)
        check_requirements(sampler, target)
        runner = next(runner for base, runner in RUNNERS if isinstance(sampler, base))
        markov_only = {
            "warmup": settings.warmup,
            "init": settings.init,
            "thin": settings.thin - 1 or None,
        }
        if given is not None and not runner.markov:
            for name in (name for name, value in markov_only.items() if value is not None):
                raise ArgumentError(
                    f"{type(sampler).__name__} is no Markov chain, so {name} means nothing to it. "
                    "Leave it out."
                )
        return runner(sampler, flat if runner.markov else runner.prepare_target(target), settings)

    def advance(self, draws: int | None = None) -> "Run":
        """Keep ``draws`` more draws from each chain, by default as many as the run was given.

        Warm-up comes first. It returns early on a timeout or :meth:`cancel`, or if ``until`` is
        met. If it raises, the exception's ``run`` attribute is this run, with its finished draws.
        """
        count = self._settings.draws if draws is None else as_count(draws, "draws")
        with self._advancing() as progress:
            self._status = self._reach(self._runner.count + count, progress)
        return self

    def __iter__(self) -> Iterator[Any]:
        """Yield the run's remaining draws in chunks of inference data, which it does not keep."""
        runner, total = self._runner, self._settings.draws
        runner.release()
        largest = max(_CHUNK_NUMBERS // (runner.chains * runner.target.support.size), 1)
        while (left := total - runner.released) > 0:
            size = min(left, largest, max(runner.released, 100))
            self.advance(size if runner.sampler.extendable else left)
            stopped = self._status != "complete"
            if not stopped and runner.released + runner.count < total:
                self._status = "running"
            if runner.count:
                yield self.result()
            if stopped:
                return
            runner.release()

    def cancel(self) -> None:
        """Make :meth:`advance` return within moments, keeping the draws so far."""
        self._ask_to_stop("cancelled")

    def result(self) -> Any:
        """Return the draws so far as ArviZ's inference data."""
        with self._working():
            return self._inference_data(0)

    @property
    def problems(self) -> list[str]:
        """What :func:`sample` would warn of."""
        runner, found = self._runner, []
        if count := self._session.counts["target NaN"]:
            found.append(
                f"The log-density was NaN at {count} of {self._evaluations} evaluations, and those "
                "points were rejected. If they lie outside the support, return -inf there."
            )
        if runner.count:
            with self._working():
                groups = runner.groups()
                found += runner.sampler.problems(groups["sample_stats"])
                if "weighted" in groups:
                    found += self._weigh(groups, 0).problems
                elif runner.markov:
                    found += mixing_problems(groups["posterior"], groups["sample_stats"])
        return found

    @property
    def tuned(self) -> Sampler:
        """The sampler as warm-up has left it, to start another run with ``warmup=0``."""
        return self._runner.sampler

    @property
    def position(self) -> PerChain | None:
        """Where the chains are, as ``init`` for another run; None if they are no Markov chains."""
        with self._working():
            return self._runner.position

    def __reduce__(self) -> tuple[Any, ...]:
        # Compiled code cannot be pickled, but an exception that carries a run must be.
        return _nothing, ()

    @contextlib.contextmanager
    def _working(self) -> Iterator[None]:
        with self._session, np.errstate(all="ignore"):
            yield

    @contextlib.contextmanager
    def _advancing(self) -> Iterator[Progress]:
        timeout, progress = self._settings.timeout, Progress(self._settings.progress)
        timer = threading.Timer(timeout or 0, self._ask_to_stop, ["timeout"])
        self._status = "running"
        try:
            if timeout is not None:
                timer.start()
            with self._working():
                yield progress
        except engine.Stopped:
            self._status = self._stop or "cancelled"
        except BaseException as error:
            self._status = "cancelled" if isinstance(error, KeyboardInterrupt) else "failed"
            with contextlib.suppress(AttributeError):  # a frozen exception takes no attribute
                error.run = self  # type: ignore[attr-defined]
            raise
        finally:
            timer.cancel()
            if timeout is not None:
                timer.join()
            progress.close()
            self._stop = None
            self._session.stop_flag[0] = 0

    def _ask_to_stop(self, reason: str) -> None:
        self._stop = reason
        self._session.stop()

    def _reach(self, goal: int, progress: Progress) -> str:
        """Work until there are ``goal`` draws, or a reason to stop. Return the status."""
        runner, callback, until = self._runner, self._settings.callback, self._settings.until
        while runner.count < goal:
            # Judging costs time, so it happens at counts that grow, the same in every run.
            checked = until is not None and runner.sampler.extendable
            milestone = min(goal, max(100, runner.count * 3 // 2)) if checked else goal
            while runner.count < milestone:
                self._session.poll()
                before = runner.count
                runner.work(milestone)
                progress.update(*runner.effort(goal))
                if callback and runner.count > before and callback(self._inference_data(before)):
                    return "cancelled"
            if until is not None and until.met(self._groups(0)[0]["posterior"]):
                return "converged"
        return "complete"

    @property
    def _evaluations(self) -> int:
        return self._session.counts["target evaluations"]

    def _weigh(self, groups: Groups, start: int) -> Weighted:
        runner = self._runner
        span = runner.released + start, runner.released + runner.count
        if self._weighted is None or self._weighted[0] != span:
            self._weighted = span, Weighted.of(groups, self._settings.rng("resample", span[0]))
        return self._weighted[1]

    def _groups(self, start: int) -> tuple[Groups, dict[str, Any]]:
        groups = self._runner.groups(start)
        if "weighted" not in groups or start == self._runner.count:
            return groups, {}
        weighted = self._weigh(groups, start)
        return weighted.groups, weighted.figures

    def _inference_data(self, start: int) -> Any:
        runner, engines = self._runner, self._session.engines
        groups, figures = self._groups(start)
        attributes = {
            "sampler": registry.name_of(runner.sampler),
            "seed": self._settings.seed_text,
            "engine": next(
                (e for e in ("python", "callback", "compiled") if e in engines), "python"
            ),
            "evaluations": self._evaluations,
            "status": self._status,
            **figures,
            **runner.sampler.summarize(groups["sample_stats"]),
        }
        notes = runner.target.source.annotations()
        return inference_data.build(groups, notes, attributes, runner.released + start)
