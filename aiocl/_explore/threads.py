"""Follows the steps of a program behind the C API, whose threads we cannot schedule."""

import time
from collections.abc import Callable

from aiocl._scheduler import Observer, Wait

HOLD_SECONDS = 0.2  # Even on a busy machine, a program makes its next call within this time.
ALL_HOLDS_SECONDS = 2.0  # The holds of one run may take this long together.


class ThreadSteps(Observer):
    """`HostSteps` for threads. A step ends when a second wait has ended, or after a short time."""

    most_holds = 2

    def __init__(self) -> None:
        self._waits: set[Wait] = set()
        self._waits_ended = 0
        self._seconds_left = ALL_HOLDS_SECONDS

    def wait_started(self, wait: Wait) -> None:
        self._waits.add(wait)

    def wait_finished(self, wait: Wait) -> None:
        self._waits.discard(wait)
        self._waits_ended += 1

    def can_act(self) -> bool:
        is_blocked = any(not command.done for wait in self._waits for command in wait.commands[-1:])
        return self._seconds_left > 0 and not is_blocked

    def begin_hold(self) -> Callable[[], bool]:
        began = last = time.monotonic()
        waits_ended = self._waits_ended

        def lasts() -> bool:
            nonlocal last
            now = time.monotonic()
            if now - began > HOLD_SECONDS or self._waits_ended > waits_ended + 1:
                return False
            self._seconds_left -= now - last
            last = now
            return True

        return lasts
