"""Delays: those that the semantics ask for, and injected ones."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass

from aiocl._scheduler.graph import Command


@dataclass(eq=False, slots=True)
class Timer:
    seconds: float
    action: Callable[[], None]
    subject: Command | None
    deadline: float


class Timers:
    """Actions that are to run under the lock later. Use it under the lock.

    `arm` has the adapter keep the time. Under trio that is a task, so a mock clock governs it.
    """

    def __init__(self, arm: Callable[[Timer], None]) -> None:
        self._arm = arm
        self._timers: dict[Timer, None] = {}

    def start(
        self, seconds: float, action: Callable[[], None], subject: Command | None = None
    ) -> None:
        """With a `subject`, the action is dropped if that command ends first."""
        timer = Timer(seconds, action, subject, time.monotonic() + seconds)
        self._timers[timer] = None
        self._arm(timer)

    def expire(self, timer: Timer) -> None:
        if timer in self._timers:
            del self._timers[timer]
            if _matters(timer):
                timer.action()

    def expire_all(self) -> None:
        while self._timers:
            self.expire(next(reversed(self._timers)))

    def expire_overdue(self) -> None:
        now = time.monotonic()
        for timer in [timer for timer in self._timers if timer.deadline <= now]:
            self.expire(timer)

    def any_pending(self) -> bool:
        return any(map(_matters, self._timers.copy()))

    def seconds_to_next(self, at_most: float) -> float:
        """By the real clock. This one method needs no lock."""
        now = time.monotonic()
        return max(0, min([at_most, *(timer.deadline - now for timer in self._timers.copy())]))


def _matters(timer: Timer) -> bool:
    return timer.subject is None or not timer.subject.done
