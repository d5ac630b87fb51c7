"""One command's time with a driver: its event, its end and its times."""

from __future__ import annotations

import ctypes
import functools
import threading
from collections.abc import Sequence
from time import monotonic_ns
from typing import TYPE_CHECKING

from aiocl._devices.driver.api import COMPLETE, Handle, loader
from aiocl._devices.driver.threads import this_thread, unfinished
from aiocl._model import Error, Status
from aiocl._model.capi import QUERIES, callback_type
from aiocl._scheduler import Command

if TYPE_CHECKING:
    from aiocl._devices.driver.queue import DriverQueue, Waits

_STATUS = QUERIES["EVENT_COMMAND_EXECUTION_STATUS"].code
_Status = ctypes.c_int32 * 1


class DriverEvent(Handle):
    __slots__ = ()
    _thread = this_thread

    def __del__(self) -> None:
        if self._thread.may_wait:  # this is too frequent to wake another thread for
            self._release(self.value)
        else:
            super().__del__()


class Submission:
    """`earlier` is what it must follow, until it is with the driver or turned back."""

    __slots__ = (
        "after",
        "command",
        "deciding",
        "earlier",
        "enqueued_ns",
        "error",
        "event",
        "queue",
        "stands_for",
    )

    def __init__(self, command: Command, queue: DriverQueue, earlier: Sequence[Submission]) -> None:
        self.command = command
        self.queue = queue
        self.earlier = earlier
        self.after = [other.command for other in earlier] if earlier else ()
        self.event: DriverEvent | None = None
        self.stands_for: Waits = []  # what a later one waits for
        self.error: Error | None = None
        self.enqueued_ns = 0
        self.deciding: threading.Lock | None = None
        """The feeder holds it until `stands_for` and any refusal are final."""

    def status(self) -> int:
        if self.event is None:
            return Status.QUEUED
        value = _Status()
        code: int = loader().clGetEventInfo(self.event.value, _STATUS, 4, value, None)
        return code or value[0]

    def expect_callback(self) -> None:
        """If the driver refuses, the watchdog will see the end."""
        assert self.event is not None
        key = self.command.serial
        _expected[key] = self
        unfinished.add(key)
        if loader().clSetEventCallback(self.event.value, COMPLETE, _CALLBACK, key):
            self.forget_callback()

    def forget_callback(self) -> None:
        _expected.pop(self.command.serial, None)
        unfinished.discard(self.command.serial)

    def record_times(self, lazily: bool) -> None:
        assert self.event is not None
        record, command = self.queue.clock.record, self.command
        if lazily:
            command.fill_times = functools.partial(
                record, self.event, self.enqueued_ns, monotonic_ns(), self.after
            )
        else:
            record(self.event, self.enqueued_ns, monotonic_ns(), self.after, command)


_expected: dict[int, Submission] = {}


def _called_back(event: int, status: int, key: int) -> None:
    outer, this_thread.may_wait = this_thread.may_wait, True
    if (submission := _expected.pop(key, None)) is not None:
        # Not by `status`: NVIDIA and PoCL pass 0 for a command that failed.
        submission.queue.heard_of(submission)
        del submission
    this_thread.may_wait = outer
    unfinished.discard(key)


_CALLBACK = callback_type("event")(_called_back)
