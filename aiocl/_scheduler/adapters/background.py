"""The one thread that has the pumps and timers of all contexts that are not under trio.

A thread with its descriptors would be too much for each of a thousand contexts. No callback runs on
this one, so no context can hold up the others there.
"""

import os
import threading
from collections.abc import Callable

from aiocl._scheduler.adapters.pump_thread import PumpThread
from aiocl._scheduler.engine import Scheduler


class _SharedThread:
    """It runs while any context has borrowed it."""

    def __init__(self) -> None:
        self.forget()
        os.register_at_fork(after_in_child=self.forget)

    def forget(self) -> None:
        self._lock = threading.RLock()  # A destructor may close a context at any moment.
        self._thread: PumpThread | None = None
        self._borrowers = 0

    def borrow(self) -> PumpThread:
        with self._lock:
            self._thread = self._thread or PumpThread()
            self._borrowers += 1
            return self._thread

    def give_back(self) -> None:
        with self._lock:
            self._borrowers -= 1
            if self._borrowers:
                return
            thread, self._thread = self._thread, None
        if thread is not None:
            thread.end()


_shared = _SharedThread()


class Background:
    """One scheduler's pump and timers."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._thread = _shared.borrow()
        self._thread.add(scheduler)

    def call_later(self, seconds: float, action: Callable[[], None]) -> None:
        self._thread.call_later(seconds, action, self._scheduler)

    def end(self) -> None:
        try:
            self._thread.remove(self._scheduler)
        finally:
            _shared.give_back()
