"""An installed driver as a backend.

The driver sees none of aiocl's user events, callbacks or failures. It is given a command only when
all that the command waits for has ended or is with the driver too, so its quirks never show.
"""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING

from aiocl._devices.backend import Artifact, BuildRequest, Stage
from aiocl._devices.device import Device
from aiocl._devices.driver import building, memory
from aiocl._devices.driver.api import Handle, create, loader, query, words
from aiocl._devices.driver.artifact import unpack
from aiocl._devices.driver.commands import does_nothing
from aiocl._devices.driver.discovery import Driver
from aiocl._devices.driver.options import parse
from aiocl._devices.driver.program import Site
from aiocl._devices.driver.pulse import Pulse, may_be_remote
from aiocl._devices.driver.queue import DriverQueue
from aiocl._devices.driver.submission import Clock, Submission
from aiocl._devices.driver.threads import start_releasing
from aiocl._devices.driver.watchdog import Watchdog
from aiocl._devices.memory import Allocation, Storage
from aiocl._enums import ErrorCode
from aiocl._errors import Error
from aiocl._scheduler.command import Command
from aiocl._scheduler.core import Scheduler

if TYPE_CHECKING:
    from aiocl._core.pool import Job

_CONTEXT_PLATFORM = 0x1084
CLOSING_SECONDS = 0.1


def _poll(command: Command) -> Generator[None, None, None]:
    if command.lane is not None and isinstance(command.lane.handle, DriverQueue):
        yield from command.lane.handle.poll(command)


class DriverBackend:
    runs_ahead = True

    def __init__(self, driver: Driver, scheduler: Scheduler, devices: Sequence[Device]) -> None:
        cl, ids = loader(), [driver.ids[device] for device in devices]
        self.driver = driver
        self.scheduler = scheduler
        start_releasing()
        properties = words([_CONTEXT_PLATFORM, driver.platform, 0])
        arguments = (properties, len(ids), words(ids), None, None)
        value = create(cl.clCreateContext, "make a context", *arguments)
        self.context = Handle(value, cl.clReleaseContext)
        remote = devices if may_be_remote(driver.version) else ()
        self._pulses = {device: Pulse(driver.ids[device]) for device in remote}
        self.clocks = {device: Clock() for device in devices}
        self.held: dict[Command, Submission] = {}
        """Commands with the driver, and failed ones until the graph knows."""
        self._queues: weakref.WeakSet[DriverQueue] = weakref.WeakSet()
        self.watchdog = Watchdog(self)
        if driver.is_nvidia:
            scheduler.poll = _poll

    def is_lost(self, device: Device) -> bool:
        identifier = self.driver.ids[device]
        if device in self._pulses and self._pulses[device].has_stopped(self.context):
            return True
        return not query(loader().clGetDeviceInfo, "DEVICE_AVAILABLE", identifier, default=0)

    def _check_present(self, device: Device) -> None:
        if self.is_lost(device):
            raise Error(f"{device.name!r} is not available", ErrorCode.DEVICE_NOT_AVAILABLE)

    def open_queue(self, device: Device, out_of_order: bool) -> DriverQueue:
        queue = DriverQueue(self, device, out_of_order)
        self._queues.add(queue)
        return queue

    def allocate(self, allocation: Allocation, host: int, parent: Storage | None) -> memory.Memory:
        return memory.allocate(self.context, allocation, host, parent)

    def close(self) -> None:
        self.watchdog.stop(CLOSING_SECONDS)
        for queue in list(self._queues):
            queue.stop(CLOSING_SECONDS)
        del self.context  # the rest of this object may linger in a cycle

    # Programs

    def check_options(self, stage: Stage, options: str, devices: Sequence[Device]) -> None:
        parse(options, stage)

    def build(self, request: BuildRequest, device: Device, cancel: threading.Event) -> Artifact:
        site = Site(self.context, self.driver.ids[device], device, self.driver.is_nvidia)
        return building.build(request, site, cancel, functools.partial(self._check_present, device))

    def load(self, binary: bytes, device: Device) -> Artifact:
        return unpack(binary, device)

    # Commands

    def start(self, command: Command) -> bool:
        assert command.lane is not None
        queue, held = command.lane.handle, self.held
        assert isinstance(queue, DriverQueue)
        edges = (*(command.waits_on or ()), *(command.follows or ()))
        earlier = [submission for other in edges if (submission := held.get(other))]
        if not earlier and does_nothing(command.operation):
            return True
        self.watchdog.start()
        held[command] = submission = Submission(command, queue, earlier)
        queue.submit(submission)
        return False

    def end(self, submission: Submission, error: Error | None, now: bool = False) -> None:
        """From any thread. Only the first call for a submission counts.

        With `now`, the caller has recorded the times and may take the scheduler's lock.
        """
        if not submission.claim():
            return
        command, scheduler = submission.command, self.scheduler
        submission.error = error
        submission.queue.in_flight.pop(submission, None)
        if error is not None:
            submission.forget_callback()
            scheduler.report(command, error)
            scheduler.defer(lambda: self.held.__delitem__(command))
            return
        if submission.event is not None and not now:
            submission.record_times()
        del self.held[command]
        (scheduler.report_now if now else scheduler.report)(command)

    def conclude(self, command: Command, job: Job) -> None:
        raise AssertionError("a driver's commands have no job")

    def stop(self, command: Command) -> None:
        """A driver takes nothing back. One that it does not have yet is held back by its queue."""
