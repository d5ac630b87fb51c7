"""Calls a buffer's destructor callbacks once nothing uses its memory."""

import weakref

from aiocl._core.signals import uninterrupted
from aiocl._model import Allocation, Storage
from aiocl._scheduler import Call, Scheduler


class Destructors:
    """The destructor callbacks of a context's buffers, until each buffer's memory is let go."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._calls = scheduler.calls.destructors
        self._watched: dict[Allocation, weakref.ref[object]] = {}

    def watch(self, storage: Storage) -> list[Call]:
        allocation = storage.allocation
        if allocation not in self._calls:
            self._calls[allocation] = []

            @uninterrupted
            def let_go(_: object) -> None:
                # This may run inside the collector, where it must not take the lock.
                self._scheduler.defer(lambda: self._gone(allocation))

            self._watched[allocation] = weakref.ref(storage.loan or storage, let_go)
        return self._calls[allocation]

    def _gone(self, allocation: Allocation) -> None:
        scheduler = self._scheduler
        del self._watched[allocation]
        scheduler.observers.freed(allocation, None)
        when = scheduler.semantics.destructors_run
        if when != "at_close" or not self._calls.get(allocation):
            for call in reversed(self._calls.pop(allocation, [])):
                scheduler.make_due(call, inside_call=when == "inside_release")

    def queue_all(self) -> None:
        """Under the lock: the context is closing, so every buffer's time has come."""
        for allocation in sorted(self._calls, key=lambda allocation: -allocation.serial):
            calls = self._calls[allocation]
            while calls:
                self._scheduler.make_due(calls.pop())
