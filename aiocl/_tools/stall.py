"""The one timer that notices that work has stopped moving."""

import threading
import time
from collections.abc import Callable

LONGEST_PERIOD_SECONDS = 0.05


class StallTimer:
    """Calls `on_stall` from a thread of its own, once `progress` has stood still for `seconds`.

    `progress` returns a value that changes whenever the work gets anywhere, or None while no work
    is waiting. `on_stall` is called again at each look until it changes.
    The timer cannot be a trio task, because what it watches may be a blocked event loop.
    """

    def __init__(
        self, seconds: float, progress: Callable[[], object], on_stall: Callable[[], None]
    ) -> None:
        self._seconds = seconds
        self._progress = progress
        self._on_stall = on_stall
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        """Start it, unless it is running. In the child of a fork, it has to be started again."""
        if self._thread is None or not self._thread.is_alive():
            self._thread = threading.Thread(target=self._run, name="aiocl stall timer", daemon=True)
            self._thread.start()

    def stop(self) -> None:
        """Once this returns, neither function is called again."""
        self._stopping.set()
        if self._thread is not None and self._thread is not threading.current_thread():
            self._thread.join()

    def _run(self) -> None:
        last, since = None, time.monotonic()
        while not self._stopping.wait(min(self._seconds / 10, LONGEST_PERIOD_SECONDS)):
            now = self._progress()
            if now is None or now != last:
                last, since = now, time.monotonic()
            elif time.monotonic() - since >= self._seconds:
                self._on_stall()
