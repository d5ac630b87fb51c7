"""Directs a whole program, whose threads we can only watch and wait for.

A callback on a thread of its own would race with the program, and no plan could say who wins. So
the two take turns, as the tasks of an event loop do. A callback starts once the program sleeps or
waits, and a wait returns once the callbacks that are due have run. Every other order is then a
choice, which can be named and repeated.
"""

import threading
from collections.abc import Callable, Sequence

from aiocl._explore.director import Director, Strategy
from aiocl._explore.record import Record
from aiocl._explore.thread_clock import ThreadClock
from aiocl._scheduler import Call, CallKind, ChoicePoint, Command, Observer, Wait, current_call
from aiocl._tools import ContextView

# All these times are on a `ThreadClock`.
HOLD_SECONDS = 0.2
ALL_HOLDS_SECONDS = 2.0  # The holds of one run may take this long together.
HOST_TURN_SECONDS = 0.05  # A program that never sleeps may be polling for the callback.
CALLBACK_TURN_SECONDS = 0.2  # A callback that does not return may be waiting for the program.
MOST_OVERRUNS = 20  # Once a side has used up its turn this often, the other stops waiting for it.


class ThreadSteps(Observer):
    """`HostSteps` for threads. A step ends when a second wait has ended, or after a short time."""

    most_holds = 2

    def __init__(self) -> None:
        self.clock = ThreadClock()
        """Follows the threads that have enqueued, built or waited outside a callback."""
        self._waits: set[Wait] = set()
        self._waits_ended = 0
        self._seconds_left = ALL_HOLDS_SECONDS

    def command_added(self, command: Command, wait_for: Sequence[Command], after_all: bool) -> None:
        if current_call() is None:
            self.clock.join()

    def wait_started(self, wait: Wait) -> None:
        self._waits.add(wait)
        if wait.call is None:
            self.clock.join()

    def wait_finished(self, wait: Wait) -> None:
        self._waits.discard(wait)
        self._waits_ended += 1

    def can_act(self) -> bool:
        is_blocked = any(not command.done for wait in self._waits for command in wait.commands[-1:])
        return self._seconds_left > 0 and not is_blocked

    def begin_hold(self) -> Callable[[], bool]:
        began = last = self.clock.look()
        waits_ended = self._waits_ended

        def lasts() -> bool:
            nonlocal last
            if last - began > HOLD_SECONDS or self._waits_ended > waits_ended + 1:
                return False
            before, last = last, self.clock.look()
            self._seconds_left -= min(last, began + HOLD_SECONDS) - before
            return last - began <= HOLD_SECONDS

        return lasts


class ThreadDirector(Director):
    """A director that also makes the program's threads and its callbacks take turns."""

    def __init__(self, strategy: Strategy, record: Record) -> None:
        self._steps = ThreadSteps()
        super().__init__(strategy, self._steps, record)
        self._host_clock, self._callback_clock = self._steps.clock, ThreadClock()
        self._host_overruns = self._callback_overruns = 0
        self._host_turn_began: float | None = None
        self._overdue = 0
        """How many callbacks have waited through a whole turn of the program."""
        self._callback_turns_began: dict[int, float] = {}
        """By the thread whose wait is giving them the turn."""
        self._running: set[int] = set()

    def direct(self, view: ContextView) -> None:
        super().direct(view)
        view.observe(self._steps)

    def lets_callback_start(self, due: Sequence[Call]) -> bool:
        self._host_clock.leave()  # Threads are reused, and this one may have closed a context.
        self._callback_clock.join()
        if self._overdue or self._host_overruns == MOST_OVERRUNS:
            return True
        now = self._host_clock.look()
        if self._host_clock.is_at_rest():
            return True
        if self._host_turn_began is None:
            self._host_turn_began = now
        if now - self._host_turn_began > HOST_TURN_SECONDS:
            self._host_overruns += 1
            self._overdue = len(due)
        return bool(self._overdue)

    def lets_wait_return(self, due: Sequence[Call]) -> bool:
        thread = threading.get_ident()
        self._callback_clock.leave()
        can_start = due and not self._holds_back(ChoicePoint.CALLBACK, due)
        if (can_start or self._running) and self._callback_overruns < MOST_OVERRUNS:
            self._host_clock.leave()
            now = self._callback_clock.look()
            if now - self._callback_turns_began.setdefault(thread, now) <= CALLBACK_TURN_SECONDS:
                return False
            self._callback_overruns += 1
            self._running.clear()
        self._callback_turns_began.pop(thread, None)
        self._host_clock.join()
        return True

    def call_started(self, call: Call) -> None:
        super().call_started(call)
        if call.kind is not CallKind.FUNCTION:
            self._running.add(call.serial)
            self._host_turn_began = None
            self._overdue = max(self._overdue - 1, 0)

    def call_finished(self, call: Call, error: BaseException | None) -> None:
        self._running.discard(call.serial)
