"""Cancellation and timeouts, which reach compiled code through the session's flag."""

import contextlib
import threading
from collections.abc import Iterator

from probkit.engine import Session


class Stopper:
    """Stops a session's work, but only inside :meth:`armed`. An early cancel waits for that."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._lock = threading.RLock()  # a signal handler may cancel on the thread that holds it
        self._armed = self._cancelled = False

    def cancel(self) -> None:
        with self._lock:
            self._cancelled = True
            if self._armed:
                self._session.stop()

    def reason(self) -> str:
        """Return the status of a run that was stopped. A cancel is then spent."""
        cancelled, self._cancelled = self._cancelled, False
        return "cancelled" if cancelled else "timeout"

    @contextlib.contextmanager
    def armed(self, seconds: float | None) -> Iterator[None]:
        """Enclose work that raises ``Stopped`` after ``seconds``, or on a cancel."""
        timer = None
        try:
            with self._lock:
                self._armed = True
                self._session.stop_flag[0] = self._cancelled or (
                    seconds is not None and seconds <= 0
                )
            if seconds is not None:
                timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), self._session.stop)
                timer.start()
            yield
        finally:
            if timer is not None:
                timer.cancel()
                if timer.is_alive():
                    timer.join()
            with self._lock:
                self._armed = False
                self._session.stop_flag[0] = 0
