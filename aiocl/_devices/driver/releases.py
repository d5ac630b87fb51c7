"""Gives objects back to their drivers. Any release may block, so one thread makes them all."""

import atexit
import contextlib
import threading
import time
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import NamedTuple

from aiocl._core.signals import run_signal_handlers
from aiocl._devices.driver.threads import (
    builds_in_progress,
    owed_callbacks,
    program_has_ended,
    slow_calls,
    start_thread,
)

EXIT_SECONDS = 5.0
RETRY_SECONDS = 0.05
MOST_POSTPONED_BYTES = 256 << 20
SMALL_OBJECT_BYTES = 64 << 10  # An object of unknown size counts as this large.


class Release(NamedTuple):
    function: Callable[[int], object]
    value: int
    needs: object = None  # This is kept alive until the release.
    size: int = SMALL_OBJECT_BYTES


class Releaser:
    """On NVIDIA, a release waits for every running kernel and locks out other calls meanwhile.

    So releases are put off while that driver has commands. If too much piles up, new commands are
    held back here, outside the driver, until it has none.
    """

    def __init__(self) -> None:
        self._items: SimpleQueue[Release | None] = SimpleQueue()
        self.put = self._items.put
        """Ask for a release. It takes no lock of Python's, so a destructor may call it."""
        self.running: set[object] = set()
        """The commands that a release would wait for.

        Add one through `admit`, or directly while slow calls are held off.
        """
        self._admitting = threading.Lock()
        self._starting = threading.Lock()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        with self._starting:
            try:
                self._thread = self._thread or start_thread(self._work, "aiocl releases")
            except RuntimeError:
                if not program_has_ended():  # If it has, nothing needs to be given back.
                    raise

    def admit(self, command: object, alone: bool) -> None:
        """Add to `running`, after any release in progress and, if `alone`, all other commands."""
        with self._admitting:
            if alone:
                self._wait_until_none_runs()
            self.running.add(command)

    def _wait_until_none_runs(self) -> None:
        while self.running:
            time.sleep(0.0002)

    def _work(self) -> None:
        postponed: list[Release] = []
        size = 0
        while True:
            try:
                item = self._items.get(timeout=RETRY_SECONDS if postponed else None)
            except Empty:
                pass
            else:
                if item is None:
                    return
                postponed.append(item)
                size += item.size
                del item
            is_urgent = size > MOST_POSTPONED_BYTES
            if (is_urgent or not self.running) and self._release(postponed, is_urgent):
                postponed.clear()
                size = 0

    def _release(self, items: list[Release], is_urgent: bool) -> bool:
        with self._admitting, slow_calls:
            if self.running and not is_urgent:  # A command has started since the caller looked.
                return False
            self._wait_until_none_runs()
            for function, value, *_ in items:
                function(value)
        return True

    def leave_drivers(self, has_commands: Callable[[], bool]) -> None:
        """Before Python ends its threads, wait a few seconds until no driver needs one.

        A driver's exit handlers would crash a thread that is inside it.
        """
        deadline = time.monotonic() + EXIT_SECONDS
        with contextlib.suppress(KeyboardInterrupt, SystemExit):  # They only hasten the exit.
            while time.monotonic() < deadline and (
                has_commands() or builds_in_progress or owed_callbacks or slow_calls.count
            ):
                time.sleep(0.005)
                run_signal_handlers()
        self.put(None)
        if self._thread is not None:
            self._thread.join(max(deadline - time.monotonic(), 1))


releaser = Releaser()


@atexit.register
def _wait_for_builds() -> None:
    """Unlike a kernel, a build is sure to end, so it is given as long as it takes."""
    while builds_in_progress:
        time.sleep(0.005)
