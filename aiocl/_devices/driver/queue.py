"""A driver's command queue, and the threads that feed and watch it."""

from __future__ import annotations

import ctypes
from collections import deque
from collections.abc import Generator
from time import monotonic_ns
from typing import TYPE_CHECKING

from aiocl._devices.device import Device
from aiocl._devices.driver import commands
from aiocl._devices.driver.api import Handle, create, describe, loader, query, words
from aiocl._devices.driver.discovery import OUT_OF_ORDER
from aiocl._devices.driver.submission import DriverEvent, Submission
from aiocl._devices.driver.threads import Worker, traffic
from aiocl._errors import CommandError, Error
from aiocl._scheduler.command import COMPLETE, QUEUED, Command, failure_of

if TYPE_CHECKING:
    from aiocl._devices.driver.backend import DriverBackend

_PROFILING = 2
# NVIDIA makes the caller wait once about a thousand launches are pending.
MOST_IN_FLIGHT_INLINE = 256
POLL_NS = 20_000_000


class DriverQueue:
    """Even a "non-blocking" enqueue can take as long as the kernel before it, so a thread does it.

    NVIDIA delivers event callbacks on a 20 ms tick. There, a second thread waits for the oldest
    event, and launches that are known to be quick skip the first.
    """

    def __init__(self, backend: DriverBackend, device: Device, out_of_order: bool) -> None:
        self.device = device
        self.clock = backend.clocks[device]
        self.in_flight: dict[Submission, None] = {}
        self._backend = backend
        self._id = backend.driver.ids[device]
        offered = query(loader().clGetDeviceInfo, "DEVICE_QUEUE_ON_HOST_PROPERTIES", self._id)
        # The driver only gets what can run, so an in-order queue can stand in for the other kind.
        properties = offered & (_PROFILING | OUT_OF_ORDER * out_of_order)
        self._reorders = bool(properties & OUT_OF_ORDER)
        self._properties = properties
        self._handle: Handle | None = None  # making it can block too
        self._latest: Submission | None = None  # if its caller launched it
        self._unwatched = False
        self._polled: Submission | None = None
        self._backlog: deque[None] = deque()
        self._feeder = Worker("aiocl queue", self._feed)
        self._watcher = Worker("aiocl events", self._watch) if backend.driver.is_nvidia else None

    def submit(self, submission: Submission) -> None:
        """Under the scheduler's lock."""
        self.in_flight[submission] = None
        self._watch_latest()
        self._latest = None
        if self._watcher is not None and self._is_quick(submission) and traffic.is_clear():
            try:
                self._hand_over(submission)
            finally:
                traffic.leave()
            self._latest, self._unwatched = submission, True
            self._backend.scheduler.defer(self._watch_unless_polled)
        else:
            self._backlog.append(None)
            self._feeder.put(submission)

    def poll(self, command: Command) -> Generator[None, None, None]:
        """Waking two sleeping threads costs 0.2 to 0.7 ms, so a short launch's waiter stays up."""
        submission = self._latest
        if submission is None or submission.command is not command or self._polled is submission:
            return
        self._polled, deadline, status = submission, submission.enqueued_ns + POLL_NS, QUEUED
        try:
            while status > COMPLETE and self._latest is submission and monotonic_ns() < deadline:
                yield
                if not traffic.is_clear():
                    return
                try:
                    status = submission.status()
                    if status == COMPLETE:
                        submission.record_times()
                finally:
                    traffic.leave()
            if status == COMPLETE:
                self._backend.end(submission, None, now=True)
        finally:
            self._polled = None
            if submission in self.in_flight:
                self._backend.scheduler.defer(self._watch_unless_polled)

    def stop(self, patience: float) -> None:
        self._feeder.stop(patience)
        if self._watcher is not None:
            self._watcher.stop(patience)
        self._handle = self._latest = None

    def heard_of(self, submission: Submission) -> None:
        """The driver says that a command has ended, well or not."""
        if submission.status() == COMPLETE:
            self._backend.end(submission, None)
        else:
            self._backend.watchdog.look_now()

    def _watch_unless_polled(self) -> None:
        if self._latest is not self._polled:
            self._watch_latest()

    def _watch_latest(self) -> None:
        if self._unwatched and self._latest is not None:
            self._unwatched = False
            self._await_end(self._latest)

    def _await_end(self, submission: Submission) -> None:
        if self._watcher is not None and submission in self.in_flight:
            self._watcher.put(submission)

    def _is_quick(self, submission: Submission) -> bool:
        if self._handle is None or self._backlog or len(self.in_flight) > MOST_IN_FLIGHT_INLINE:
            return False
        for other in submission.earlier:
            if other.queue is not self or other.error is not None:
                return False
        return commands.cannot_block(submission.command.operation, self._id)

    def _feed(self, submission: Submission) -> None:
        for other in submission.earlier:
            with other.deciding:
                pass
        if any(other.error is not None for other in submission.earlier):
            # The graph decides whether that failure is this command's too.
            self._backend.scheduler.collect()
        with traffic:
            self._hand_over(submission)
        self._await_end(submission)
        self._backlog.pop()

    def _hand_over(self, submission: Submission) -> None:
        command = submission.command
        earlier, submission.earlier = submission.earlier, []
        sound = (other for other in earlier if other.error is None or other.event is None)
        waits = [pair for other in sound for pair in other.stands_for]
        submission.stands_for = waits
        try:
            if command.failure is None and not command.done:
                self._enqueue(submission, waits)
            else:
                self._backend.end(submission, None)
        except Error as error:
            self._backend.end(submission, CommandError(f"{command} failed: {error}", error.code))
        except Exception as cause:
            self._backend.end(submission, failure_of(command, "could not start", cause))
        finally:
            submission.deciding.release()

    def _enqueue(
        self, submission: Submission, waits: list[tuple[DriverQueue, DriverEvent]]
    ) -> None:
        cl, made = loader(), ctypes.c_size_t()
        if self._handle is None:
            context = self._backend.context
            arguments = (context.value, self._id, self._properties)
            value = create(cl.clCreateCommandQueue, "make a queue", *arguments)
            self._handle = Handle(value, cl.clReleaseCommandQueue, context)
        queue = self._handle  # a lost device's context may close during the call
        events = [event.value for on, event in waits if on is not self or self._reorders]
        submission.enqueued_ns = monotonic_ns()
        tail = (len(events), words(events), ctypes.byref(made))
        if code := commands.enqueue(submission.command, queue.value, self._id, tail):
            raise Error(f"{self.device.name!r} refused it with {describe(code)}", code)
        cl.clFlush(queue.value)
        submission.event = event = DriverEvent(made.value, cl.clReleaseEvent, queue)
        submission.stands_for = [(self, event)]
        if self._watcher is None or self._reorders:
            submission.expect_callback()

    def _watch(self, submission: Submission) -> None:
        assert submission.event is not None
        if loader().clWaitForEvents(1, words([submission.event.value])):
            self._backend.watchdog.look_now()
        else:
            self._backend.end(submission, None)
