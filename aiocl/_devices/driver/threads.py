"""Which threads may wait inside a driver, and what is inside one at the moment.

Almost any call into a driver can block, so an event loop's thread makes almost none. A single
piece of work, such as a build, borrows a thread with `on_spare_thread`. A stream of commands gets
an `OnDemandThread`.
"""

import os
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

from aiocl._scheduler import is_alone

Item = TypeVar("Item")

IDLE_SECONDS = 2.0


class _ThisThread(threading.local):
    may_wait = False
    """True on an `OnDemandThread` and inside a driver's callback, where no event loop runs.

    It is never set on a spare thread, because trio lends those to the user's code as well.
    """


this_thread = _ThisThread()


def start_thread(work: Callable[[], None], name: str) -> threading.Thread:
    """It raises RuntimeError if there is no thread to be had."""
    if is_alone():  # Python 3.11 would wait for ever for the thread to begin.
        raise RuntimeError("Python is exiting")
    thread = threading.Thread(target=work, name=name, daemon=True)
    thread.start()
    return thread


def program_has_ended() -> bool:
    """If so, Python may refuse new threads. Version 3.12 does so even to exit handlers."""
    return is_alone() or not threading.main_thread().is_alive()


class OnDemandThread(Generic[Item]):
    """Handles items in order, on a thread of its own that exists only while they keep coming.

    Spare threads do not suit this. They keep no order among pieces of work, and they are renamed
    before and after each one, which every launch would have to pay for.
    """

    def __init__(self, name: str, handle: Callable[[Item], None]) -> None:
        self._name = name
        self._handle = handle
        self._items: SimpleQueue[Item | None] = SimpleQueue()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    def put(self, item: Item) -> None:
        with self._lock:
            if self._thread is None:
                self._thread = start_thread(self._work, self._name)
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


class SlowCalls:
    """Counts the calls that may be waiting inside a driver.

    While one call waits inside NVIDIA's driver, a launch from any other thread waits too. So each
    call that may wait is made `with slow_calls`. An event loop's thread makes its quick calls only
    after `try_hold_off` has succeeded, and calls `resume` when it has made them.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self.count = 0
        self.resume = self._lock.release

    def __enter__(self) -> None:
        with self._lock:
            self.count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self.count -= 1

    def try_hold_off(self) -> bool:
        """Keep slow calls from starting. It never waits, and gives False if one is in progress."""
        if not self._lock.acquire(blocking=False):
            return False
        if self.count:
            self._lock.release()
            return False
        return True


slow_calls = SlowCalls()

owed_callbacks: set[int] = set()
"""The serials of the commands whose event callbacks a driver has yet to make, or to finish."""
builds_in_progress: set[object] = set()
"""Builds that are inside a driver, even if nothing waits for them any more."""


def _forget_parents_calls() -> None:
    """Otherwise the child of a fork would wait for them as it exits."""
    slow_calls.count = 0
    owed_callbacks.clear()
    builds_in_progress.clear()


os.register_at_fork(after_in_child=_forget_parents_calls)
