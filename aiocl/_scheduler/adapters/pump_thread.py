"""A thread that pumps schedulers and keeps their timers, as trio's tasks do under trio.

It needs so little of an event loop that it does without one, and so a C program never loads trio.
"""

import contextlib
import heapq
import os
import select
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from aiocl._model import next_serial
from aiocl._scheduler.adapters.loop_thread import LoopThread
from aiocl._scheduler.engine import Scheduler

_LONGEST_SLEEP_SECONDS = 3600.0  # epoll refuses a timeout of more than a few weeks.


class _Alarm(NamedTuple):
    deadline: float
    serial: int
    action: Callable[[], None]
    scheduler: Scheduler | None


class PumpThread(LoopThread):
    """Its methods suit any thread. The thread itself sleeps on its pools' descriptors."""

    def __init__(self) -> None:
        self._schedulers: dict[int, Scheduler] = {}  # by the descriptor of each one's pool
        self._alarms: list[_Alarm] = []  # a heap, which only the thread itself uses
        self._new_alarms: list[_Alarm] = []
        self._is_running = True
        # This keeps the doorbell from being closed while another thread rings it.
        self._ringing = threading.RLock()
        super().__init__("aiocl pump")

    def add(self, scheduler: Scheduler) -> None:
        self._schedulers[scheduler.pool.fileno()] = scheduler
        self._poller.register(scheduler.pool.fileno(), select.EPOLLIN)

    def remove(self, scheduler: Scheduler) -> None:
        """Wait until the thread has let go of a scheduler, whose pool may then be closed."""
        descriptor, done = scheduler.pool.fileno(), threading.Event()

        def let_go() -> None:
            if self._schedulers.get(descriptor) is scheduler:
                del self._schedulers[descriptor]
                with contextlib.suppress(OSError):  # A close that was interrupted did not wait.
                    self._poller.unregister(descriptor)
            self._alarms[:] = sorted(one for one in self._alarms if one.scheduler is not scheduler)
            done.set()

        if threading.current_thread() is self._thread:
            let_go()
        else:
            self.call_later(0, let_go)
            self._wait(done.wait)

    def call_later(
        self, seconds: float, action: Callable[[], None], scheduler: Scheduler | None = None
    ) -> None:
        """The call is dropped if its `scheduler` is removed first."""
        alarm = _Alarm(time.monotonic() + seconds, next_serial(), action, scheduler)
        with self._ringing:
            if not self._poller.closed:
                self._new_alarms.append(alarm)
                os.eventfd_write(self._doorbell, 1)

    def _start(self) -> None:
        with contextlib.ExitStack() as undo:
            self._poller = undo.enter_context(select.epoll())
            self._doorbell = os.eventfd(0)
            undo.callback(os.close, self._doorbell)
            self._poller.register(self._doorbell, select.EPOLLIN)
            self._thread.start()
            undo.pop_all()

    def _stop(self) -> None:
        self.call_later(0, lambda: setattr(self, "_is_running", False))

    def _run(self) -> None:
        while self._is_running:
            for descriptor, _ in self._poller.poll(self._seconds_to_next_alarm()):
                self._answer(descriptor)
            while self._alarms and not self._seconds_to_next_alarm():
                heapq.heappop(self._alarms).action()
        with self._ringing:
            self._poller.close()
            os.close(self._doorbell)

    def _seconds_to_next_alarm(self) -> float | None:
        if not self._alarms:
            return None
        return min(max(0, self._alarms[0].deadline - time.monotonic()), _LONGEST_SLEEP_SECONDS)

    def _answer(self, descriptor: int) -> None:
        if descriptor == self._doorbell:
            os.eventfd_read(descriptor)
            while self._new_alarms:
                heapq.heappush(self._alarms, self._new_alarms.pop())
        elif (scheduler := self._schedulers.get(descriptor)) is not None:
            # A failure here breaks the scheduler, whose waits and block then report it.
            with contextlib.suppress(Exception):
                scheduler.pump()
