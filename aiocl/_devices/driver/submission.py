"""One command's time with a driver: its event, its end and its times."""

from __future__ import annotations

import ctypes
import threading
from time import monotonic_ns
from typing import TYPE_CHECKING

from aiocl._capi.prototypes import callback_type
from aiocl._capi.queries import QUERIES
from aiocl._devices.driver.api import Handle, loader
from aiocl._devices.driver.threads import traffic, unfinished
from aiocl._errors import Error
from aiocl._scheduler.command import COMPLETE, QUEUED, Command

if TYPE_CHECKING:
    from aiocl._devices.driver.queue import DriverQueue

_STATUS = QUERIES["EVENT_COMMAND_EXECUTION_STATUS"].code
_TIMES = [QUERIES[f"PROFILING_COMMAND_{name}"].code for name in ("QUEUED", "START", "END")]


class DriverEvent(Handle):
    __slots__ = ()
    _traffic = traffic

    def __del__(self) -> None:
        if self._traffic.is_clear():  # this is too frequent to wake a thread for
            self._release(self.value)
            self._traffic.leave()
        else:
            super().__del__()


class Clock:
    """Turns a device's timestamps into those of `time.monotonic_ns`.

    OpenCL has no common clock before 2.1, and NVIDIA none since. But a command is queued after the
    call began and ends before we hear of it, so the offset moves only when it contradicts that.
    """

    def __init__(self) -> None:
        self._offset: int | None = None

    def offset(self, least: int, most: int) -> int:
        known = least if self._offset is None else self._offset
        self._offset = offset = min(max(known, least), most)
        return offset


class Submission:
    """`earlier` is what it must follow, until it is with the driver or turned back."""

    __slots__ = (
        "_unclaimed",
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

    def __init__(self, command: Command, queue: DriverQueue, earlier: list[Submission]) -> None:
        self.command = command
        self.queue = queue
        self.earlier = earlier
        self.after = [other.command for other in earlier]
        self.event: DriverEvent | None = None
        self.stands_for: list[tuple[DriverQueue, DriverEvent]] = []  # what a later one waits for
        self.error: Error | None = None
        self.enqueued_ns = 0
        self.deciding = threading.Lock()  # held until `stands_for` and any refusal are final
        self.deciding.acquire()
        self._unclaimed = [True]

    def claim(self) -> bool:
        """True for the first thread that comes to end it."""
        try:
            return self._unclaimed.pop()
        except IndexError:
            return False

    def status(self) -> int:
        if self.event is None:
            return QUEUED
        value = ctypes.c_int32()
        code: int = loader().clGetEventInfo(self.event.value, _STATUS, 4, ctypes.byref(value), None)
        return code or value.value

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

    def record_times(self) -> None:
        assert self.event is not None
        ask, event, value = loader().clGetEventProfilingInfo, self.event.value, ctypes.c_uint64()
        command, now, times = self.command, monotonic_ns(), []
        for name in _TIMES:
            if ask(event, name, 8, ctypes.byref(value), None):
                return
            times.append(value.value)
        queued, started, ended = times
        if not 0 < started <= ended:  # as for a marker on some drivers
            return
        offset = self.queue.clock.offset(self.enqueued_ns - (queued or started), now - ended)
        start = max(started + offset, self.enqueued_ns, *(other.ended_ns for other in self.after))
        command.started_ns = start = min(start, now)
        command.ended_ns = min(start + ended - started, now)


_expected: dict[int, Submission] = {}


def _called_back(event: int, status: int, key: int) -> None:
    if (submission := _expected.pop(key, None)) is not None:
        # Not by `status`: NVIDIA and PoCL pass 0 for a command that failed.
        submission.queue.heard_of(submission)
        del submission
    unfinished.discard(key)


_CALLBACK = callback_type("event")(_called_back)
