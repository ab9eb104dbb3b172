"""Refusing work that memory cannot hold, before the system kills the process for it."""

import contextlib
from pathlib import Path

from probkit.core.errors import ArgumentError

#: A request for fewer bytes than this is granted without asking the system.
SMALL = 2**26
_CGROUP = Path("/sys/fs/cgroup")


class TooLargeError(ArgumentError, MemoryError):
    """A request needs more memory than is free."""


def in_units(size: float) -> str:
    """Write a number of bytes out for a message."""
    power = sum(size >= 1000**i for i in range(1, 6))
    return f"{size / 1000**power:.4g} {('bytes', 'kB', 'MB', 'GB', 'TB', 'PB')[power]}"


def available() -> int:
    """Return the bytes that this process can still fill. psutil misses a container's limit."""
    import psutil

    free = int(psutil.virtual_memory().available)
    with contextlib.suppress(OSError, ValueError):  # there is no limit
        limit = int((_CGROUP / "memory.max").read_text())
        usage = dict(line.split() for line in (_CGROUP / "memory.stat").read_text().splitlines())
        free = min(free, limit - int(usage["anon"]))
    return free


def require(size: int, what: str, way_out: str) -> None:
    """Raise unless ``size`` more bytes fit."""
    if size > SMALL and size > (free := available()):
        raise TooLargeError(
            f"{what} would need {in_units(size)} of memory, but {in_units(free)} is free. {way_out}"
        )
