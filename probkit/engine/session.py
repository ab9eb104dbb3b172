"""What the engine needs to know about the run that it is working for."""

from __future__ import annotations

import logging
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any

import numpy as np

from probkit.engine.codegen.jit import Processor
from probkit.engine.errors import CompileError
from probkit.engine.trace import ACTIVE

logger = logging.getLogger("probkit")

_SESSION: ContextVar[Session | None] = ContextVar("session", default=None)


class Stopped(BaseException):
    """The session was asked to stop. Like an interrupt, it passes through user code."""


def _available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Session:
    """Settings, counters and threads that apply to all engine calls inside a ``with`` block.

    Args:
        compile: None to compile what can be, True to raise where not, False for plain Python.
        threads: How many threads compiled code may use; by default one for each core.
        processor: What to generate code for; by default this machine.
        executor: Where to evaluate a density that runs as Python; by default the calling thread.
    """

    def __init__(
        self,
        compile: bool | None = None,
        threads: int | None = None,
        processor: Processor | None = None,
        executor: Any = None,
    ) -> None:
        self.compile = compile
        self.executor = executor
        self.threads = threads or _available_cores()
        self.processor = processor or Processor.host()
        #: What :func:`tally` has counted.
        self.counts: Counter[str] = Counter()
        #: Which of "compiled", "callback" and "python" have run.
        self.engines: set[str] = set()
        #: Why each thing that runs as Python does so.
        self.reasons: dict[str, str] = {}
        #: Compiled loops return as soon as this is not zero.
        self.stop_flag = np.zeros(1, np.int64)
        self._pool: ThreadPoolExecutor | None = None
        #: For each ``with`` block that is open: its thread, and what to restore at its end.
        self._entered: list[tuple[int, Any, Any]] = []

    def __enter__(self) -> Session:
        self._entered.append((threading.get_ident(), _SESSION.set(self), ACTIVE.set(None)))
        return self

    def __exit__(self, *exception: object) -> None:
        entry = next(e for e in self._entered[::-1] if e[0] == threading.get_ident())
        self._entered.remove(entry)
        _, session, trace = entry
        ACTIVE.reset(trace)
        _SESSION.reset(session)
        if self._pool is not None and not self._entered:
            pool, self._pool = self._pool, None
            pool.shutdown()

    @contextmanager
    def compiling(self) -> Iterator[None]:
        """Enclose work that has no plain version, and so compiles even in a plain session."""
        setting, engines = self.compile, set(self.engines)
        self.compile = setting or None
        try:
            yield
        finally:
            self.compile, self.engines = setting, engines

    def stop(self) -> None:
        """Make the work in progress raise :class:`Stopped` soon. Any thread may call this."""
        self.stop_flag[0] = 1

    def poll(self) -> None:
        """Raise :class:`Stopped` if a stop was asked for."""
        if self.stop_flag[0]:
            raise Stopped

    def fall_back(self, what: str, error: CompileError) -> None:
        """Note that something must run as Python, or raise if that is forbidden."""
        if self.compile:
            raise CompileError(f"Cannot compile {what}: {error}.") from error.__cause__
        if what not in self.reasons:
            self.reasons[what] = str(error)
            logger.info("Running %s as Python: %s.", what, error)

    def spread(self, jobs: Sequence[Callable[[], Any]]) -> list[Any]:
        """Run jobs on worker threads. This thread only waits, so Ctrl-C reaches it at once."""
        if self._pool is None:
            self._pool = ThreadPoolExecutor(self.threads, "probkit")
        futures = []
        try:
            for job in jobs:
                futures.append(self._pool.submit(copy_context().run, job))
            return [future.result() for future in futures]
        except BaseException:
            self.stop()
            # The jobs write to memory that the caller is about to free, so wait for them.
            self._pool.shutdown(cancel_futures=True)
            self._pool = None
            raise


def current_session() -> Session:
    """Return the session in force, or else one with default settings."""
    return _SESSION.get() or Session()
