"""Notices a remote server that has stopped answering. PoCL itself would wait for it for ever."""

import functools
import threading
import time

from aiocl._devices.driver.api import DriverObject, loader
from aiocl._devices.driver.threads import builds_in_progress
from aiocl._scheduler import is_alone, on_spare_thread

INTERVAL_SECONDS = 1.0
SILENCE_SECONDS = 10.0
BUILD_SECONDS = 300.0  # A server answers nothing else while it compiles, so it gets this long then.


class Heartbeat:
    """Asks the server to create a queue, which is a round trip that no running kernel delays."""

    def __init__(self, device_id: int) -> None:
        self._device_id = device_id
        self._lock = threading.Lock()
        self._awaits_answer = False
        self._asked = self._deadline = -INTERVAL_SECONDS

    def has_stopped(self, context: DriverObject) -> bool:
        """Call this now and then while something waits for the device. It never blocks."""
        with self._lock:
            now = time.monotonic()
            if self._awaits_answer:
                if builds_in_progress and now < min(self._deadline, self._asked + BUILD_SECONDS):
                    self._deadline = now + SILENCE_SECONDS
                return now > self._deadline
            if now > self._asked + INTERVAL_SECONDS and not is_alone():
                self._asked, self._deadline = now, now + SILENCE_SECONDS
                on_spare_thread(functools.partial(self._ask, context), "aiocl heartbeat")
                self._awaits_answer = True
            return False

    def _ask(self, context: DriverObject) -> None:
        # This is not counted as a slow call, or the process would wait for a dead server at exit.
        try:
            if queue := loader().clCreateCommandQueue(context.value, self._device_id, 0, None):
                loader().clReleaseCommandQueue(queue)
        finally:
            with self._lock:
                self._awaits_answer = False
