"""Running a traced function on many rows, and choosing the lanes and threads for that."""

from __future__ import annotations

import ctypes
import functools
import math
import threading
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from probkit.engine.codegen.entry import build
from probkit.engine.codegen.lowering import EXHAUSTED
from probkit.engine.graph import DTYPES
from probkit.engine.session import Session, current_session
from probkit.engine.traced import Traced
from probkit.engine.worker import Worker, address

#: The most lanes in code that calls Python, which it does with all its lanes at once.
MAX_CALLBACK_LANES = 64
_MANY_ROWS = 20_000
#: Below this many operations, waking threads would take longer than the work.
_SMALL_JOB = 1_000_000

_NO_KEY = np.zeros(4, np.uint64)


def _on_worker() -> bool:
    """Say whether this is one of a session's threads, which must not wait for the others."""
    return threading.current_thread().name.startswith("probkit_")


def _power_of_two(n: float) -> int:
    return 1 << (math.ceil(n) - 1).bit_length()


def lanes_for(rows: int, session: Session, calls_python: bool) -> int:
    """Choose how many rows run side by side. The results do not depend on it."""
    if calls_python:
        return min(_power_of_two(rows), MAX_CALLBACK_LANES)
    register = session.processor.lanes
    if rows >= _MANY_ROWS:  # short rows are bound by latency, which more of them at once hides
        return 4 * register
    useful = max(min(_power_of_two(rows), register // 2), 2)  # one lane would branch to select
    return min(max(_power_of_two(rows / session.threads), useful), 2 * register)


class Program:
    """A traced function, run on every row of its first ``mapped`` inputs.

    With ``own_streams``, each row brings the state of its random stream and gets it back.
    """

    def __init__(self, traced: Traced, mapped: int, own_streams: bool = False) -> None:
        self.traced = traced
        self._mapped = mapped
        self._narrow, self._ran_dry = 0, False
        self._own_streams = own_streams
        self._data = [address(array) for array in traced.data]
        self._outputs = [(shape, DTYPES[kind]) for shape, kind in traced.graph.output_types]
        self._dtypes = [DTYPES[kind] for _, kind in traced.graph.inputs]
        self._workers: dict[tuple[int, int], list[Worker]] = {}

    def __call__(
        self, rows: int, inputs: Sequence[Any], streams: np.ndarray = _NO_KEY
    ) -> list[np.ndarray]:
        """Return each output with a leading axis of rows, and last the streams if rows have any."""
        session = current_session()
        arrays = [np.asarray(x, dtype, order="C") for x, dtype in zip(inputs, self._dtypes)]
        outputs = [np.empty((rows, *shape), dtype) for shape, dtype in self._outputs]
        if self._own_streams:
            outputs.append(np.empty_like(streams))
        if not rows:
            return outputs
        workers = self._crew(lanes_for(rows, session, self.traced.calls_python), session)
        executable = workers[0].executable
        addresses = [*map(address, arrays), *self._data, address(streams), *map(address, outputs)]
        table = (ctypes.c_uint64 * len(addresses))(*addresses)
        stop = address(session.stop_flag)
        session.engines.add("callback" if executable.calls_python else "compiled")
        try:
            if executable.calls_python:
                workers[0].run_with_callbacks(table, stop, rows, session)
            elif _on_worker():
                workers[0].run(table, stop, 0, rows)
            elif not self._run_if_small(workers[0], table, stop, rows):
                self._run_on_threads(workers, table, stop, rows, session)
            for worker in workers:
                worker.raise_failure()
            if any(worker.status for worker in workers):
                session.poll()
        finally:
            for worker in workers:
                worker.reset(session.counts)
        return outputs

    def _crew(self, width: int, session: Session) -> list[Worker]:
        if not self.traced.calls_python and width <= 2 * session.processor.lanes:
            width = self._narrow = self._narrow or width  # near enough, and spares a compile
        key = width, threading.get_ident()
        if key not in self._workers:
            traced = self.traced
            code = build(traced.graph, self._mapped, self._own_streams, width, session.processor)
            self._workers[key] = [Worker(code, traced.objects)]
        return self._workers[key]

    def _run_if_small(self, worker: Worker, table: Any, stop: int, rows: int) -> bool:
        """Try on this thread, with too little fuel to keep Ctrl-C waiting. Say if that did it."""
        if (
            self._ran_dry
            or worker.executable.work * -(-rows // worker.executable.width) > _SMALL_JOB
        ):
            return False
        worker.run(table, stop, 0, rows, fuel=_SMALL_JOB)
        self._ran_dry = worker.status == EXHAUSTED
        if self._ran_dry:
            worker.reset(Counter())
        return not self._ran_dry

    def _run_on_threads(
        self, workers: list[Worker], table: Any, stop: int, rows: int, session: Session
    ) -> None:
        executable = workers[0].executable
        groups = -(-rows // executable.width)
        count = min(groups, session.threads)
        workers += [Worker(executable, self.traced.objects) for _ in range(len(workers), count)]
        edges = [min(groups * i // count * executable.width, rows) for i in range(count + 1)]
        spans = zip(workers, edges, edges[1:])
        session.spread([functools.partial(w.run, table, stop, low, high) for w, low, high in spans])
