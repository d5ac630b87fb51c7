"""Sleeping with no event loop, or with one that is blocked meanwhile."""

from aiocl._core.signals import run_signal_handlers
from aiocl._scheduler.waiters.waiter import Waiter

# A signal ends a sleep only if it comes to this very thread, and after the sleep has begun.
LONGEST_SLEEP_SECONDS = 0.1


class ThreadWaiter(Waiter):
    """Blocks its thread. That may be the thread of the pump and the timers, so it drives them."""

    blocks_thread = True

    def _signal(self) -> None:
        self._pump.pool.rouse()

    async def sleep(self) -> None:
        pump = self._pump
        while True:
            ticket = pump.pool.ticket()
            if self._is_woken:
                return
            run_signal_handlers()
            seconds = pump.seconds_to_next_timer(LONGEST_SLEEP_SECONDS)
            if pump.pool.sleep(ticket, seconds):
                pump.pump()
            if not seconds:
                pump.expire_overdue_timers()

    @staticmethod
    async def checkpoint() -> None:
        """A thread has no other tasks, and cannot be cancelled."""
