"""One thread's side of a program: its workspace, and its answers to the code's calls to Python."""

from __future__ import annotations

import ctypes
import threading
from collections import Counter
from collections.abc import Generator
from typing import Any

import numpy as np

from probkit.engine.codegen.entry import Executable
from probkit.engine.codegen.lowering import Slot
from probkit.engine.errors import ProbkitError
from probkit.engine.graph import DTYPES
from probkit.engine.session import Session

_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_int64)
_COUNTING = threading.Lock()


def address(array: np.ndarray) -> int:
    """Return where an array's first element is in memory."""
    return array.ctypes.data


class Worker:
    """Runs an executable in a workspace of its own. ``objects`` are its Python functions."""

    def __init__(self, executable: Executable, objects: dict[int, Any]) -> None:
        self.executable = executable
        #: What the last run returned: 0, ``STOPPED``, ``EXHAUSTED``, or one more than a site.
        self.status = 0
        self._objects = objects
        memory = np.zeros(executable.workspace + 64, np.uint8)
        self._memory = memory[-address(memory) % 64 :]
        self._address = address(self._memory)
        self._counters = {name: self._view(slot) for name, slot in executable.counters.items()}
        self._sites: dict[int, tuple[Any, ...]] = {}

    def _view(self, slot: Slot) -> np.ndarray:
        """Return a slot as an array with a row for each lane."""
        shape, kind = slot.type
        lanes = np.ndarray((*shape, self.executable.width), DTYPES[kind], self._memory, slot.start)
        return lanes.transpose(-1, *range(len(shape)))

    def _site(self, number: int) -> tuple[Any, ...]:
        """Return views of a site's handle, mask, arguments and results."""
        site = self.executable.sites[number]
        lists = ([*map(self._view, slots)] for slots in (site.args, site.results))
        return self._sites.setdefault(
            number, (self._view(site.handle), self._view(site.mask), *lists)
        )

    def run(
        self, table: Any, stop: int, low: int, high: int, callback: Any = None, fuel: int = 2**62
    ) -> None:
        """Run the rows from ``low`` up to ``high``, given the addresses of arrays and of a flag."""
        self.status = self.executable.code.run(
            table, self._address, stop, callback, low, high, fuel
        )

    def run_with_callbacks(self, table: Any, stop: int, rows: int, session: Session) -> None:
        """Run all rows, and raise whatever a callback raised."""
        failures: list[BaseException] = []
        server = self._serve(session, failures)
        next(server)
        self.run(table, stop, 0, rows, _CALLBACK(server.send))
        if failures:
            session.stop_flag[0] = 0
            raise failures.pop()

    def _serve(self, session: Session, failures: list[BaseException]) -> Generator[None, int, None]:
        """Answer callbacks, which arrive through ``send``.

        ctypes would swallow an exception, and Ctrl-C can strike a function before its first
        ``try``. A generator is resumed inside one.
        """
        try:
            while True:
                number = yield
                handle, mask, args, results = self._sites.get(number) or self._site(number)
                (active,) = mask.nonzero()
                answers = self._objects[handle.item(0)]([arg.take(active, 0) for arg in args])
                for result, answer in zip(results, answers):
                    result[active] = answer
        except GeneratorExit:
            raise
        except BaseException as error:
            session.stop()
            failures.append(error)
        yield

    def raise_failure(self) -> None:
        """Raise the error for a check that ended the last run, if one did."""
        if self.status > 0:
            handle, mask, args, _ = self._site(self.status - 1)
            self._objects[handle.item(0)](*(arg[mask.argmax()].copy() for arg in args))
            raise ProbkitError(
                "Compiled code failed a check that Python passes. Pass compile=False."
            )

    def reset(self, counts: Counter[str]) -> None:
        """Get ready for the next run, moving what the last one tallied to ``counts``."""
        self.status = 0
        for name, counter in self._counters.items():
            with _COUNTING:
                counts[name] += sum(counter.tolist())
            counter.fill(0)
