"""Sleeping with no event loop, or with one that is blocked meanwhile."""

import os
import select
from collections.abc import Callable

from aiocl._scheduler.waiters.waiter import Pump, Waiter

LONGEST_POLL_SECONDS = 3600  # `poll` takes its timeout as a C int of milliseconds.


class ThreadWaiter(Waiter):
    """Blocks its thread. That may be the thread of the pump and the timers, so it drives them."""

    blocks_thread = True

    def __init__(self, on_wake: Callable[[], None]) -> None:
        super().__init__(on_wake)
        self._bell = os.eventfd(0)

    def _signal(self) -> None:
        os.eventfd_write(self._bell, 1)

    async def sleep(self, pump: Pump) -> None:
        poller = select.poll()
        poller.register(self._bell, select.POLLIN)
        poller.register(pump.descriptor, select.POLLIN)
        while not self._is_woken:
            seconds = pump.seconds_to_next_timer()
            timeout = None if seconds is None else 1000 * min(seconds, LONGEST_POLL_SECONDS)
            if not poller.poll(timeout):
                pump.expire_overdue_timers()
            elif not self._is_woken:
                pump.pump()

    def close(self) -> None:
        os.close(self._bell)

    @staticmethod
    async def checkpoint() -> None:
        """A thread has no other tasks, and cannot be cancelled."""
