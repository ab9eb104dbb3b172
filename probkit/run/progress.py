"""The progress bar."""

import sys
import time
from typing import Any

#: Unless a bar is asked for, a run shows none until it has taken this many seconds.
_DELAY = 1.0


class Progress:
    """A bar on standard error. By default it appears only at a terminal or in a notebook."""

    def __init__(self, wanted: bool | None) -> None:
        self._wanted = wanted
        self._due = time.monotonic() + (0 if wanted else _DELAY)
        self._bar: Any = None

    def update(self, done: int, total: int) -> None:
        if self._bar is None:
            if self._wanted is False or time.monotonic() < self._due:
                return
            from tqdm import tqdm

            # A notebook's stream is no terminal, but redraws a line just as well.
            notebook = type(sys.stderr).__module__.startswith(("ipykernel", "marimo"))
            unmonitored = type("tqdm", (tqdm,), {"monitor_interval": 0})  # or a thread outlives it
            disable = False if self._wanted or notebook else None
            self._bar = unmonitored(
                desc="Sampling",
                total=total,
                initial=done,
                unit="step",
                unit_scale=True,
                disable=disable,
            )
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
