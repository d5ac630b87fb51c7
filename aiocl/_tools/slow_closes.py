"""Logs what a context or a scope is waiting for, when its block takes long to end."""

import contextlib
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

from aiocl._model import logger
from aiocl._scheduler import Scheduler, ScopeState, explain_close, is_exiting
from aiocl._tools.stall import StallTimer

FIRST_REPORT_SECONDS = 3.0
MOST_EXPLAINED = 5


@dataclass(slots=True)
class _Close:
    began: float
    next_report_after: float


class SlowCloses:
    """Watches those of one context. It has a thread only while one of them is waiting."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._closes: dict[ScopeState, _Close] = {}
        self._timer: StallTimer | None = None
        self._lock = threading.RLock()  # A destructor may close a scope at any moment.

    @contextlib.contextmanager
    def watching(self, scope: ScopeState) -> Iterator[None]:
        scheduler = self._scheduler
        # Exploration reports a hang itself, and a Python that is exiting has no threads to give.
        is_quiet = scheduler.choices.deterministic or scheduler.observers.is_interactive
        if is_quiet or is_exiting() or not scheduler.locked(scope.all_work):
            yield
            return
        try:
            self._add(scope)
            yield
        finally:
            self._remove(scope)

    def _add(self, scope: ScopeState) -> None:
        with self._lock, contextlib.suppress(RuntimeError):  # No thread can be had.
            self._closes[scope] = _Close(time.monotonic(), FIRST_REPORT_SECONDS)
            if self._timer is None:
                timer = StallTimer(FIRST_REPORT_SECONDS, lambda: "waiting", self._report_overdue)
                timer.start()
                self._timer = timer

    def _remove(self, scope: ScopeState) -> None:
        with self._lock:
            self._closes.pop(scope, None)
            if self._closes or (timer := self._timer) is None:
                return
            self._timer = None
        timer.stop()

    def _report_overdue(self) -> None:
        now, overdue = time.monotonic(), []
        for scope, close in self._closes.copy().items():
            if (waited := now - close.began) >= close.next_report_after:
                close.next_report_after = 2 * waited
                overdue.append((scope, waited))
        # An explanation holds the lock, and thousands of scopes may be waiting for the same thing.
        for scope, waited in overdue[:MOST_EXPLAINED]:
            if chains := explain_close(self._scheduler, scope):
                logger().warning("%s has been closing for %.0f s:\n%s", scope, waited, chains)
        if others := overdue[MOST_EXPLAINED:]:
            logger().warning("%d more scopes have been closing for long", len(others))
