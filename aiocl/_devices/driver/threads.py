"""The threads that make the driver calls which may block."""

import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

Item = TypeVar("Item")

IDLE_SECONDS = 2.0


class _Thread(threading.local):
    may_wait = False
    """Whether it is one of ours or a driver's, and so runs no event loop."""


this_thread = _Thread()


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

    def stop(self) -> None:
        """Have the thread end as soon as it has no items."""
        if self._thread is not None:
            self._items.put(None)

    def _work(self) -> None:
        this_thread.may_wait = True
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
        self.slow_calls = 0
        self.leave = self._lock.release

    def __enter__(self) -> None:
        with self._lock:
            self.slow_calls += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self.slow_calls -= 1

    def is_clear(self) -> bool:
        if not self._lock.acquire(blocking=False):
            return False
        if self.slow_calls:
            self._lock.release()
            return False
        return True


traffic = Traffic()

unfinished: set[int] = set()
"""Event callbacks that a driver still owes."""
building: set[object] = set()
"""Builds that are inside a driver, even if nothing waits for them any more."""
