"""Importing a slow library when it is first needed, without its side effects on warnings."""

import importlib
import sys
import threading
import warnings
from typing import Any

_LOCK = threading.RLock()


def quietly(name: str) -> Any:
    """Return a module. Importing it shows no warning, and leaves the filters as they were."""
    with _LOCK:  # catch_warnings must not overlap with itself on another thread
        if name not in sys.modules:
            with warnings.catch_warnings(action="ignore"):
                importlib.import_module(name)
    return importlib.import_module(name)
