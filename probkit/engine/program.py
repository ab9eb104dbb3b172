"""Running a traced function on many rows: choosing lanes and threads, and serving its callbacks."""

from __future__ import annotations

import ctypes
import functools
import math
import threading
from collections.abc import Generator, Sequence
from typing import Any

import numpy as np

from probkit.engine.codegen.entry import Executable, build
from probkit.engine.codegen.lowering import EXHAUSTED, Site, Slot
from probkit.engine.errors import ProbkitError
from probkit.engine.graph import DTYPES
from probkit.engine.session import Session, current_session
from probkit.engine.traced import Traced

#: The most lanes in code that calls Python, which it does with all its lanes at once.
MAX_CALLBACK_LANES = 64
_MANY_ROWS = 20_000
#: Below this many operations, waking threads would take longer than the work.
_SMALL_JOB = 1_000_000

_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_int64)
_COUNTING = threading.Lock()
_NO_KEY = np.zeros(4, np.uint64)


def _address(array: np.ndarray) -> int:
    return int(array.__array_interface__["data"][0])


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


class _Worker:
    """One thread's workspace for a program."""

    def __init__(self, executable: Executable, objects: dict[int, Any]) -> None:
        self.executable = executable
        self.status = 0
        self._objects = objects
        memory = np.zeros(executable.workspace + 64, np.uint8)
        self._memory = memory[-_address(memory) % 64 :]
        self._address = _address(self._memory)
        self._views: dict[Slot, np.ndarray] = {}
        self.counters = {name: self.view(slot) for name, slot in executable.counters.items()}

    def view(self, slot: Slot) -> np.ndarray:
        """Return a slot as an array with a row for each lane."""
        if slot not in self._views:
            shape, kind = slot.type
            lanes = np.ndarray(
                (*shape, self.executable.width), DTYPES[kind], self._memory, slot.start
            )
            self._views[slot] = np.moveaxis(lanes, -1, 0)
        return self._views[slot]

    def run(
        self, table: Any, stop: int, low: int, high: int, callback: Any = None, fuel: int = 2**62
    ) -> None:
        self.status = self.executable.code.run(
            table, self._address, stop, callback, low, high, fuel
        )

    def request(self, site: Site) -> tuple[Any, np.ndarray, list[np.ndarray]]:
        """Return the function that a site asks for, its active lanes and their arguments."""
        (active,) = self.view(site.mask).nonzero()
        args = [self.view(slot).take(active, axis=0) for slot in site.args]
        return self._objects[self.view(site.handle).item(0)], active, args

    def serve(self, session: Session, failures: list[BaseException]) -> Generator[None, int, None]:
        """Answer callbacks, which arrive through ``send``.

        ctypes would swallow an exception, and Ctrl-C can strike a function before its first
        ``try``. A generator is resumed inside one.
        """
        try:
            while True:
                site = self.executable.sites[(yield)]
                function, active, args = self.request(site)
                for slot, result in zip(site.results, function(*args)):
                    self.view(slot)[active] = result
        except GeneratorExit:
            raise
        except BaseException as error:
            session.stop()
            failures.append(error)
        yield

    def raise_failure(self) -> None:
        """Raise the error for a check that ended the program, if one did."""
        if self.status > 0:
            fail, _, args = self.request(self.executable.sites[self.status - 1])
            fail(*(arg[0] for arg in args))
            raise ProbkitError(
                "Compiled code failed a check that Python passes. Pass compile=False."
            )


class Program:
    """A traced function, run on every row of its first ``mapped`` inputs.

    With ``own_streams``, each row brings the state of its random stream and gets it back.
    """

    def __init__(self, traced: Traced, mapped: int, own_streams: bool = False) -> None:
        self.traced = traced
        self._mapped = mapped
        self._narrow, self._ran_dry = 0, False
        self._own_streams = own_streams
        self._data = [_address(array) for array in traced.data]
        self._outputs = [(shape, DTYPES[kind]) for shape, kind in traced.graph.output_types]
        self._dtypes = [DTYPES[kind] for _, kind in traced.graph.inputs]
        self._workers: dict[tuple[int, int], list[_Worker]] = {}

    def __call__(
        self, rows: int, inputs: Sequence[Any], streams: np.ndarray = _NO_KEY
    ) -> list[np.ndarray]:
        """Return each output with a leading axis of rows, and last the streams if rows have any."""
        session = current_session()
        workers = self._crew(lanes_for(rows, session, self.traced.calls_python), session)
        executable = workers[0].executable
        arrays = [np.asarray(x, dtype, order="C") for x, dtype in zip(inputs, self._dtypes)]
        outputs = [np.empty((rows, *shape), dtype) for shape, dtype in self._outputs]
        after = np.empty_like(streams)
        addresses = [
            *map(_address, arrays),
            *self._data,
            *map(_address, [*outputs, streams, after]),
        ]
        table = (ctypes.c_uint64 * len(addresses))(*addresses)
        stop = _address(session.stop_flag)
        session.engines.add("callback" if executable.calls_python else "compiled")
        try:
            if executable.calls_python:
                self._run_with_callbacks(workers[0], table, stop, rows, session)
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
                worker.status = 0
                for name, counter in worker.counters.items():
                    with _COUNTING:
                        session.counts[name] += sum(counter.tolist())
                    counter.fill(0)
        return [*outputs, after] if self._own_streams else outputs

    def _crew(self, width: int, session: Session) -> list[_Worker]:
        if not self.traced.calls_python and width <= 2 * session.processor.lanes:
            width = self._narrow = self._narrow or width  # near enough, and spares a compile
        key = width, threading.get_ident()
        if key not in self._workers:
            traced = self.traced
            code = build(traced.graph, self._mapped, self._own_streams, width, session.processor)
            self._workers[key] = [_Worker(code, traced.objects)]
        return self._workers[key]

    def _run_if_small(self, worker: _Worker, table: Any, stop: int, rows: int) -> bool:
        """Try on this thread, with too little fuel to keep Ctrl-C waiting. Say if that did it."""
        if (
            self._ran_dry
            or worker.executable.work * -(-rows // worker.executable.width) > _SMALL_JOB
        ):
            return False
        worker.run(table, stop, 0, rows, fuel=_SMALL_JOB)
        self._ran_dry = worker.status == EXHAUSTED
        for counter in worker.counters.values() if self._ran_dry else ():
            counter.fill(0)
        return not self._ran_dry

    def _run_on_threads(
        self, workers: list[_Worker], table: Any, stop: int, rows: int, session: Session
    ) -> None:
        executable = workers[0].executable
        groups = -(-rows // executable.width)
        count = min(groups, session.threads)
        workers += [_Worker(executable, self.traced.objects) for _ in range(len(workers), count)]
        edges = [min(groups * i // count * executable.width, rows) for i in range(count + 1)]
        spans = zip(workers, edges, edges[1:])
        session.spread([functools.partial(w.run, table, stop, low, high) for w, low, high in spans])

    @staticmethod
    def _run_with_callbacks(
        worker: _Worker, table: Any, stop: int, rows: int, session: Session
    ) -> None:
        failures: list[BaseException] = []
        server = worker.serve(session, failures)
        next(server)
        worker.run(table, stop, 0, rows, _CALLBACK(server.send))
        if failures:
            session.stop_flag[0] = 0
            raise failures.pop()
