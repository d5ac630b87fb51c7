"""A driver's command queue, and the thread that feeds it."""

from __future__ import annotations

import ctypes
import threading
from time import monotonic_ns
from typing import TYPE_CHECKING

from aiocl._devices.driver import commands
from aiocl._devices.driver.api import COMPLETE, Handle, create, describe, loader, words
from aiocl._devices.driver.discovery import OUT_OF_ORDER
from aiocl._devices.driver.submission import DriverEvent, Submission
from aiocl._devices.driver.threads import Worker, traffic
from aiocl._model import CommandError, Device, Error
from aiocl._scheduler import command_error

if TYPE_CHECKING:
    from aiocl._devices.driver.backend import DriverBackend

_PROFILING = 2

Waits = list[tuple["DriverQueue", DriverEvent]]


class DriverQueue:
    """Even a "non-blocking" enqueue can last as long as the kernel before it, so a thread does it.

    It also makes the driver's queue, and whatever buffers a command is the first to use.
    """

    event_type = DriverEvent

    def __init__(self, backend: DriverBackend, device: Device, out_of_order: bool) -> None:
        self.device = device
        self.clock = backend.clocks[device]
        self.in_flight: dict[Submission, bool] = {}
        self.is_timed = True
        self._backend = backend
        self._id = backend.driver.ids[device]
        # The driver only gets what can run, so an in-order queue can stand in for the other kind.
        offered = backend.queue_properties[device]
        self._properties = offered & (_PROFILING | OUT_OF_ORDER * out_of_order)
        self._reorders = bool(self._properties & OUT_OF_ORDER)
        self._handle: Handle | None = None
        self._made = ctypes.c_size_t()  # commands are handed over one at a time
        self._no_waits: commands.Tail = (0, None, ctypes.byref(self._made))
        self._feeder = Worker("aiocl queue", self._feed)

    def submit(self, submission: Submission) -> None:
        """Under the scheduler's lock."""
        self.in_flight[submission] = True
        submission.deciding = threading.Lock()
        submission.deciding.acquire()
        self._feeder.put(submission)

    def claim(self, submission: Submission) -> bool:
        """True for the first thread that comes to end it."""
        return self.in_flight.pop(submission, False)

    def stop(self) -> None:
        self._feeder.stop()
        self._handle = None

    def heard_of(self, submission: Submission) -> None:
        """The driver says that a command has ended, well or not."""
        if submission.status() == COMPLETE:
            self._backend.end(submission, None)
        else:
            self._backend.watchdog.look_now()

    def _feed(self, submission: Submission) -> None:
        for other in submission.earlier:
            if other.deciding is not None:
                with other.deciding:
                    pass
        if any(other.error is not None for other in submission.earlier):
            # The graph decides whether that failure is this command's too.
            self._backend.scheduler.collect()
        assert submission.deciding is not None
        try:
            with traffic:
                self._admit(submission)
                self._hand_over(submission)
        finally:
            submission.deciding.release()

    def _admit(self, submission: Submission) -> None:
        """The last chance to wait, on the feeder's thread."""

    def _expect_end(self, submission: Submission) -> None:
        submission.expect_callback()

    def _hand_over(self, submission: Submission) -> None:
        command, waits = submission.command, submission.stands_for
        for other in submission.earlier:
            if other.error is None or other.event is None:
                waits += other.stands_for
        submission.earlier = ()
        try:
            if command.failure is None and not command.done:
                self._enqueue(submission, waits)
            else:
                self._backend.end(submission, None)
        except Error as error:
            self._backend.end(submission, CommandError(f"{command} failed: {error}", error.code))
        except Exception as cause:
            self._backend.end(submission, command_error(f"{command} could not start:", cause))

    def _enqueue(self, submission: Submission, waits: Waits) -> None:
        cl, tail = loader(), self._no_waits
        queue = self._handle or self._open(
            submission
        )  # a lost device's context may close meanwhile
        if waits:
            events = [event.value for on, event in waits if on is not self or self._reorders]
            tail = (len(events), words(events), tail[2])
        submission.enqueued_ns = monotonic_ns()
        if code := commands.enqueue(submission.command, queue.value, self._id, tail):
            raise Error(f"{self.device.name!r} refused it with {describe(code)}", code)
        cl.clFlush(queue.value)
        submission.event = event = self.event_type(self._made.value, cl.clReleaseEvent, queue)
        submission.stands_for = [(self, event)]
        self._expect_end(submission)

    def _open(self, first: Submission) -> Handle:
        cl, context, state = loader(), self._backend.context, first.command.queue
        assert state is not None
        properties = self._properties if state.is_timed else self._properties & ~_PROFILING
        self.is_timed = bool(properties & _PROFILING)
        value = create(cl.clCreateCommandQueue, "make a queue", context.value, self._id, properties)
        self._handle = handle = Handle(value, cl.clReleaseCommandQueue, context)
        return handle
