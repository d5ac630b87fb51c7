"""Notices a remote server that has stopped answering, which PoCL waits for without end."""

import threading
import time

from aiocl._devices.driver.api import Handle, loader
from aiocl._devices.driver.threads import building

INTERVAL_SECONDS = 1.0
SILENCE_SECONDS = 10.0
BUILD_SECONDS = 300.0  # a server answers nothing else while it compiles


class Pulse:
    """Making a queue is a round trip to the server that no running kernel delays."""

    def __init__(self, device: int) -> None:
        self._device = device
        self._lock = threading.Lock()
        self._beat: threading.Thread | None = None
        self._asked = self._deadline = -INTERVAL_SECONDS

    def has_stopped(self, context: Handle) -> bool:
        """Never blocks. Call it now and then while something waits for the device."""
        with self._lock:
            now = time.monotonic()
            if self._beat is not None and self._beat.is_alive():
                if building and now < min(self._deadline, self._asked + BUILD_SECONDS):
                    self._deadline = now + SILENCE_SECONDS
                return now > self._deadline
            if now > self._asked + INTERVAL_SECONDS:
                self._asked, self._deadline = now, now + SILENCE_SECONDS
                self._beat = threading.Thread(target=self._ask, args=[context], daemon=True)
                self._beat.start()
            return False

    def _ask(self, context: Handle) -> None:
        if queue := loader().clCreateCommandQueue(context.value, self._device, 0, None):
            loader().clReleaseCommandQueue(queue)
