"""The threads that make the driver calls which may block."""

import atexit
import threading
import time
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

Item = TypeVar("Item")

IDLE_SECONDS = 2.0
EXIT_SECONDS = 5.0


class Worker(Generic[Item]):
    """Handles items in order, on a thread that exists only while they keep coming."""

    def __init__(self, name: str, handle: Callable[[Item], None]) -> None:
        self._name = name
        self._handle = handle
        self._items: SimpleQueue[Item | None] = SimpleQueue()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    def put(self, item: Item) -> None:
        with self._lock:
            if self._thread is None:
                thread = threading.Thread(target=self._work, name=self._name, daemon=True)
                thread.start()
                self._thread = thread
            self._items.put(item)

    def stop(self, patience: float) -> None:
        """End the thread now, unless it stays in the driver for `patience` seconds."""
        if (thread := self._thread) is not None:
            self._items.put(None)
            thread.join(patience)

    def _work(self) -> None:
        while True:
            try:
                item = self._items.get(timeout=IDLE_SECONDS)
            except Empty:
                item = None
            if item is not None:
                self._handle(item)
                del item
                continue
            with self._lock:
                if self._items.empty():
                    self._thread = None
                    return


class Traffic:
    """While one call waits inside NVIDIA's driver, so does any launch. This says when none does.

    Calls that may wait go in `with traffic`. An event loop calls only `if traffic.is_clear()`, and
    then `leave`s.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._slow_calls = 0
        self.leave = self._lock.release

    def __enter__(self) -> None:
        with self._lock:
            self._slow_calls += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._slow_calls -= 1

    def is_clear(self) -> bool:
        if not self._lock.acquire(blocking=False):
            return False
        if self._slow_calls:
            self._lock.release()
            return False
        return True


traffic = Traffic()

releases: SimpleQueue[tuple[Callable[[int], object], int, object] | None] = SimpleQueue()
"""A function, a handle to call it with, and what to keep until then. Safe in destructors."""
_releaser: threading.Thread | None = None
_starting = threading.Lock()

unfinished: set[int] = set()
"""Event callbacks that a driver still owes."""
building: set[object] = set()
"""Builds that are inside a driver, even if nothing waits for them any more."""


def start_releasing() -> None:
    global _releaser
    with _starting:
        if _releaser is None:
            _releaser = threading.Thread(target=_release, name="aiocl releases", daemon=True)
            _releaser.start()
            atexit.register(_leave_drivers, _releaser)


def _release() -> None:
    while item := releases.get():
        with traffic:
            item[0](item[1])
        del item


def _leave_drivers(releaser: threading.Thread) -> None:
    """A driver's exit handlers crash a thread that is still inside it."""
    deadline = time.monotonic() + EXIT_SECONDS
    while building or (unfinished and time.monotonic() < deadline):
        time.sleep(0.005)
    releases.put(None)
    releaser.join(EXIT_SECONDS)
