"""The progress bar."""

import sys
import threading
import time
from typing import Any

#: Unless a bar is asked for, a run shows none until it has taken this many seconds.
_DELAY = 1.0


def _watched() -> bool:
    # A notebook's stream is no terminal, but redraws a line just as well.
    notebook = type(sys.stderr).__module__.startswith(("ipykernel", "marimo"))
    return notebook or getattr(sys.stderr, "isatty", bool)()


class Progress:
    """A bar on standard error. By default it appears only at a terminal or in a notebook."""

    def __init__(self, wanted: bool | None) -> None:
        self._wanted = wanted
        self._due = time.monotonic() + (0 if wanted else _DELAY)
        self._bar: Any = None

    def update(self, done: int, total: int, warming_up: bool) -> None:
        """Show how many steps each chain has taken."""
        label = "Warm-up" if warming_up else "Sampling"
        if self._bar is None:
            if self._wanted is False or time.monotonic() < self._due:
                return
            if not (self._wanted or _watched()):
                return
            from tqdm import tqdm

            # By default tqdm leaves a thread behind, and its lock fixes multiprocessing's method.
            contained = type("tqdm", (tqdm,), {"monitor_interval": 0, "_lock": threading.RLock()})
            self._bar = contained(
                desc=label,
                total=total,
                initial=done,
                unit="step",
                unit_scale=total >= 10_000,
                miniters=1,
                dynamic_ncols=True,
            )
        self._bar.total = total
        self._bar.set_description_str(label, refresh=False)
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
