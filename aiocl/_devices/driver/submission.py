"""A command, from when the backend takes it until the driver has finished with it."""

from __future__ import annotations

import ctypes
import functools
import threading
from collections.abc import Callable, Sequence
from time import monotonic_ns

from aiocl._core.signals import uninterrupted
from aiocl._devices.driver.api import COMPLETE, DriverObject, loader
from aiocl._devices.driver.clock import DeviceClock
from aiocl._devices.driver.threads import owed_callbacks, this_thread
from aiocl._model import Error, Status
from aiocl._model.capi import QUERIES, callback_type
from aiocl._scheduler import Command, QueueState

_STATUS = QUERIES["EVENT_COMMAND_EXECUTION_STATUS"].code
_Status = ctypes.c_int32 * 1


class DriverEvent(DriverObject):
    """Events are too many to wake the releaser for each, so a thread that may wait does its own."""

    __slots__ = ()
    _thread = this_thread

    @uninterrupted
    def __del__(self) -> None:
        if self._thread.may_wait:
            self._release(self.value)
        else:
            super().__del__()


WaitList = list[tuple[QueueState[Command], DriverEvent]]
"""The driver's events, each with the queue that it belongs to."""


class Submission:
    """The backend's record of one command. Its queue hands it over to the driver, and ends it."""

    __slots__ = (
        "command",
        "earlier",
        "earlier_commands",
        "enqueued_ns",
        "error",
        "event",
        "events_for_dependents",
        "handover_lock",
        "queue",
    )

    def __init__(
        self, command: Command, queue: QueueState[Command], earlier: Sequence[Submission]
    ) -> None:
        self.command = command
        self.queue = queue
        self.earlier = earlier
        """What it must follow. The handover clears this, so that a long chain can be freed."""
        self.earlier_commands = [other.command for other in earlier] if earlier else ()
        self.event: DriverEvent | None = None
        self.events_for_dependents: WaitList = []
        """Its own event or, if it never reached the driver, those that it would have waited for."""
        self.error: Error | None = None
        self.enqueued_ns = 0
        self.handover_lock: threading.Lock | None = None
        """Locked until the feeder has handed it over, skipped it or seen the driver refuse it."""

    def status(self) -> int:
        """The status of its event, or the driver's error if it will not say."""
        if self.event is None:
            return Status.QUEUED
        value = _Status()
        code: int = loader().clGetEventInfo(self.event.value, _STATUS, 4, value, None)
        return code or value[0]

    def expect_callback(self, on_end: Callable[[Submission], None]) -> None:
        """Have the driver call `on_end`. If it refuses, the failure monitor will find the end."""
        assert self.event is not None
        key = self.command.serial
        _expected[key] = on_end, self
        owed_callbacks.add(key)
        if loader().clSetEventCallback(self.event.value, COMPLETE, _CALLBACK, key):
            self.forget_callback()

    def forget_callback(self) -> None:
        _expected.pop(self.command.serial, None)
        owed_callbacks.discard(self.command.serial)

    def record_times(self, clock: DeviceClock, lazily: bool) -> None:
        """Give the command the device's times: now or, if `lazily`, when they are asked for."""
        assert self.event is not None
        event, earlier, command = self.event, self.earlier_commands, self.command
        if lazily:
            command.fill_times = functools.partial(
                clock.record, event, self.enqueued_ns, monotonic_ns(), earlier
            )
        else:
            clock.record(event, self.enqueued_ns, monotonic_ns(), earlier, command)


class Submissions:
    """All the unfinished submissions of one context."""

    def __init__(self) -> None:
        self.by_command: dict[Command, Submission] = {}
        """They are in order of age. A failed one stays until the graph knows of its failure."""
        self.need_checking = threading.Event()
        """A queue sets this to wake the failure monitor, when one of them seems to have failed."""


_expected: dict[int, tuple[Callable[[Submission], None], Submission]] = {}


def _called_back(event: int, status: int, key: int) -> None:
    # `status` is of no use: NVIDIA and PoCL pass 0 even for a command that failed.
    outer, this_thread.may_wait = this_thread.may_wait, True
    if (expected := _expected.pop(key, None)) is not None:
        on_end, submission = expected
        on_end(submission)
        del expected, submission  # This may release the event, so do it while `may_wait` is set.
    this_thread.may_wait = outer
    owed_callbacks.discard(key)


_CALLBACK = callback_type("event")(_called_back)
