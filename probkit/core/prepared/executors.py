"""Spreading a function of many rows over a pool or a cluster, sending it to each worker once."""

import concurrent.futures
import contextvars
import functools
import io
import itertools
import multiprocessing.pool
import os
import random
import socket
import threading
import time
import uuid
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import cloudpickle
import numpy as np

from probkit import engine
from probkit.core.errors import ArgumentTypeError, SamplingError

#: How many functions a worker keeps, for runs that share it.
_KEPT = 8
#: How often a waiting run looks for a reason to stop, in seconds.
_POLL = 0.05
#: Rows that take this long get a task each, so that no worker waits for another's backlog.
_SLOW_ROW = 0.1

#: The functions of this process's own runs, for executors that are made of its threads.
_live: weakref.WeakValueDictionary[Hashable, Any] = weakref.WeakValueDictionary()
#: On a worker, the pickles that it has been sent, and each thread's own copy of the function.
_received: OrderedDict[Hashable, tuple[bytes, threading.local]] = OrderedDict()
_lock = threading.Lock()


class _Reseeding(cloudpickle.Pickler):  # type: ignore[misc]
    """Gives each copy of a captured generator a fresh seed, or workers would share their noise."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.random.BitGenerator | np.random.RandomState | random.Random):
            return type(value), ()
        return super().reducer_override(value)


def _function_for(token: str, payload: bytes | None) -> Any:
    if (function := _live.get((token, os.getpid()))) is not None:
        return function
    with _lock:
        if token not in _received:
            if payload is None:
                return None
            _received[token] = payload, threading.local()
            if len(_received) > _KEPT:
                _received.popitem(last=False)
        _received.move_to_end(token)
        payload, own = _received[token]
    if not hasattr(own, "function"):
        own.function = cloudpickle.loads(payload)
    return own.function


def _work(task: tuple[Any, ...]) -> tuple[Hashable, float, Any]:
    """Return who answers, how long a row took, and the result; None if it lacks the function."""
    token, _, payload, count, rows = task
    worker = socket.gethostname(), os.getpid(), threading.get_ident()

    def run() -> tuple[Hashable, float, Any]:
        if (function := _function_for(token, payload)) is None:
            return worker, 0.0, None
        began = time.perf_counter()
        with np.errstate(all="ignore"):
            result = function(count, rows)
        return worker, (time.perf_counter() - began) / count, result

    return contextvars.Context().run(run)  # a forked worker inherits its parent's session


def _through_futures(executor: Any, tasks: Sequence[Any]) -> list[Any]:
    futures = []
    try:
        for task in tasks:
            futures.append(executor.submit(_work, task))
        while True:
            done, waiting = concurrent.futures.wait(futures, _POLL, "FIRST_EXCEPTION")
            for future in done:
                future.result()
            if not waiting:
                return [future.result() for future in futures]
            engine.current_session().poll()
    except concurrent.futures.BrokenExecutor as error:
        error.add_note(
            "A worker died. A script that starts processes needs its work under "
            '`if __name__ == "__main__":`. If it has that, run without the executor to see '
            "whether the log-density crashes."
        )
        raise
    finally:
        for future in futures:
            future.cancel()


def _through_pool(pool: Any, tasks: Sequence[Any]) -> list[Any]:
    """``Pool.map`` would wait for ever for a worker that died, and only its list of them tells."""
    workers = list(pool._pool)
    answers = pool.map_async(_work, tasks, chunksize=1)
    while not answers.ready():
        answers.wait(_POLL)
        engine.current_session().poll()
        for code in (worker.exitcode for worker in workers):
            if code or (code == 0 and pool._maxtasksperchild is None):
                raise SamplingError(
                    f"A worker of the pool died, with exit code {code}. Run without the executor "
                    "to see whether the log-density crashes."
                )
    return answers.get()  # type: ignore[no-any-return]


def _dispatcher(executor: Any) -> Callable[[Sequence[Any]], list[Any]]:
    if hasattr(executor, "get_executor"):  # a Dask client
        executor = executor.get_executor(pure=False)
    if isinstance(executor, concurrent.futures.Executor):
        return functools.partial(_through_futures, executor)
    if isinstance(executor, multiprocessing.pool.Pool):
        return functools.partial(_through_pool, executor)
    if isinstance(executor, type) or not hasattr(executor, "map"):
        raise ArgumentTypeError(
            "executor must be a concurrent.futures.Executor, a Dask client or a pool with map(), "
            f"not {executor!r}."
        )
    return lambda tasks: list(executor.map(_work, tasks))


class Spread:
    """Runs ``function(count, rows)`` on the session's executor, if any, a share in each task.

    Executors cannot address one worker, so tasks carry only a token, and the function follows when
    a worker answers that it lacks it. Nor do they say how many workers they have: that is learnt
    from who answers, by now and then sending more tasks than there are known workers.
    """

    def __init__(self, function: Callable[[int, Any], Any]) -> None:
        self._function = function
        self._dispatch: Callable[[Sequence[Any]], list[Any]] | None = None
        self._token = uuid.uuid4().hex
        _live[self._token, os.getpid()] = function
        self._workers: set[Hashable] = set()
        self._calls = self._serial = self._known_before = 0
        self._row_seconds = 0.0

    def __call__(self, count: int, rows: Any) -> list[Any]:
        """Return the results of consecutive shares of the rows."""
        executor = engine.current_session().executor
        if executor is None:
            return [self._function(count, rows)]
        self._dispatch = self._dispatch or _dispatcher(executor)
        self._calls += 1
        parts = known = len(self._workers)
        if not known or self._row_seconds > _SLOW_ROW:
            parts = max(4 * known, 16)
        elif known > self._known_before or self._calls in (4, 16) or self._calls % 64 == 0:
            parts = 2 * known
        self._known_before = known
        edges = np.unique(np.arange(parts + 1) * count // parts).tolist()
        shares = [
            (high - low, engine.tree.rebuild(rows, [x[low:high] for x in engine.tree.leaves(rows)]))
            for low, high in itertools.pairwise(edges)
        ]
        results: dict[int, Any] = {}
        lacking: set[Hashable] = set()
        while waiting := [i for i in range(len(shares)) if i not in results]:
            # Idle workers take one task each, so the function goes with as many as there are.
            waiting = waiting[: len(self._workers)] if lacking else waiting
            tasks = [self._task(shares[i], bool(lacking)) for i in waiting]
            lacking = set()
            for i, (worker, seconds, result) in zip(waiting, self._dispatch(tasks)):
                self._workers.add(worker)
                if result is None:
                    lacking.add(worker)
                else:
                    results[i], self._row_seconds = result, seconds
        return [results[i] for i in range(len(shares))]

    def _task(self, share: tuple[int, Any], with_function: bool) -> tuple[Any, ...]:
        self._serial += 1  # Dask would merge two tasks that are equal
        return self._token, self._serial, self.payload if with_function else None, *share

    @functools.cached_property
    def payload(self) -> bytes:
        """The function as it is sent, closures included."""
        try:
            _Reseeding(file := io.BytesIO()).dump(self._function)
            return file.getvalue()
        except Exception as error:
            raise ArgumentTypeError(
                f"The target cannot be sent to the executor's workers: {error}. Open files, "
                "libraries and locks inside the log-density, or in a module that workers import."
            ) from error


def spread_rows(function: Callable[[Any], Any]) -> Callable[[int, Any], Any]:
    """Return a ``batch`` for an ``engine.Function``, which runs on the session's executor."""
    spread = Spread(functools.partial(_each_row, function))
    return lambda count, rows: engine.tree.map_leaves(
        lambda *shares: np.concatenate(shares), *spread(count, rows)
    )


def _each_row(function: Callable[[Any], Any], count: int, rows: Any) -> Any:
    poll, results = engine.current_session().poll, []
    for i in range(count):
        poll()
        # The copy frees any scratch array for the next call.
        results.append(engine.tree.map_leaves(np.array, function(engine.row(rows, i))))
    return engine.stack_rows(results)
