"""An asyncio event loop whose clock is virtual.

asyncio asks its selector for events once in each turn of the loop, and says whether it has anything
to run. So a selector of our own is enough to learn that every task is blocked.

No library does this job. looptime moves its clock to the next timer even while a kernel is running,
since the only outside work that it knows of is an executor's. async-solipsism has no real
descriptors, which the scheduler needs, and refuses calls from other threads.
"""

import asyncio
import heapq
import math
import selectors
import time
from collections.abc import Callable
from contextvars import Context
from typing import TypeVarTuple

SECONDS_A_TURN = 50e-6  # The clock must move, or a busy loop would never time out.
SECONDS_A_TIMER = 1e-6

Given = TypeVarTuple("Given")
Events = list[tuple[selectors.SelectorKey, int]]


class _Selector(selectors.DefaultSelector):
    def __init__(self, between_turns: Callable[[bool], Events]) -> None:
        super().__init__()
        self._between_turns = between_turns

    def select(self, timeout: float | None = None) -> Events:
        return self._between_turns(timeout == 0)

    def poll(self, seconds: float) -> Events:
        return super().select(seconds)


class VirtualLoop(asyncio.SelectorEventLoop):
    """It never sleeps by itself, but calls `on_blocked`, which may let time pass."""

    on_blocked: Callable[[], None]

    def __init__(self) -> None:
        self._now = 0.0
        self._timers: list[tuple[float, float, asyncio.TimerHandle]] = []
        self._descriptors = _Selector(self._between_turns)
        super().__init__(self._descriptors)

    def time(self) -> float:
        return self._now

    def call_at(
        self,
        when: float,
        callback: Callable[[*Given], object],
        *args: *Given,
        context: Context | None = None,
    ) -> asyncio.TimerHandle:
        timer = super().call_at(when, callback, *args, context=context)
        if when < math.inf:
            heapq.heappush(self._timers, (when, self._now, timer))
        # On a real clock, of two equal sleeps the one that began first also ends first, and
        # programs rely on that. asyncio would put equal deadlines in any order.
        self._advance(SECONDS_A_TIMER)
        return timer

    def timers(self) -> list[tuple[float, float]]:
        """When each is due, and when it was set."""
        return [(due, began) for due, began, timer in self._timers if not timer.cancelled()]

    def count_descriptors(self) -> int:
        return len(self._descriptors.get_map())

    def jump_to_next_timer(self) -> bool:
        """False if there is none."""
        if self._timers:
            self._advance(self._timers[0][0] - self._now)
        return bool(self._timers)

    def wait_for_events(self, seconds: float) -> bool:
        """Sleep until a descriptor or another thread has news, while the clock stands still."""
        return bool(self._descriptors.poll(seconds))

    def pass_real_time(self, seconds: float) -> None:
        """The same, while the clock runs as a real one does."""
        began = time.monotonic()
        self.wait_for_events(seconds)
        self._advance(time.monotonic() - began)

    def _advance(self, seconds: float) -> None:
        # After a very long sleep, a small step would be lost in rounding.
        self._now = math.nextafter(self._now + seconds, math.inf)

    def _between_turns(self, has_work: bool) -> Events:
        timers = self._timers
        while timers and (timers[0][2].cancelled() or timers[0][0] <= self._now):
            heapq.heappop(timers)
        events = self._descriptors.poll(0)
        if has_work or events:
            self._advance(SECONDS_A_TURN)
            return events
        self.on_blocked()
        return self._descriptors.poll(0)
