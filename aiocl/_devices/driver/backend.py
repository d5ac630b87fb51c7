"""An installed driver as a backend.

The driver sees none of aiocl's user events, callbacks or failures. It is given a command only when
all that the command waits for has ended or is with the driver too, so its quirks never show.
"""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Awaitable, Callable, Sequence

from aiocl._devices.backend import Backend, BuildRequest
from aiocl._devices.driver import building, memory
from aiocl._devices.driver.api import Handle, create, loader, query, words
from aiocl._devices.driver.artifact import unpack
from aiocl._devices.driver.clock import Clock
from aiocl._devices.driver.commands import does_nothing
from aiocl._devices.driver.discovery import Driver
from aiocl._devices.driver.failure_monitor import Watchdog
from aiocl._devices.driver.heartbeat import Pulse
from aiocl._devices.driver.polled_queue import PolledQueue
from aiocl._devices.driver.queue import DriverQueue
from aiocl._devices.driver.releases import releaser
from aiocl._devices.driver.sources import parse
from aiocl._devices.driver.submission import Submission
from aiocl._devices.driver.threads import traffic
from aiocl._devices.driver.toolchain import Site
from aiocl._model import (
    Allocation,
    AllocationKind,
    Artifact,
    Device,
    Error,
    ErrorCode,
    Stage,
    Storage,
)
from aiocl._scheduler import DONE, WILL_REPORT, Command, Scheduler, Started

_CONTEXT_PLATFORM = 0x1084
CONTEXT_BYTES = 64 << 20  # so that few closed ones are kept waiting for their release


class DriverBackend(Backend):
    runs_ahead = True

    def __init__(self, driver: Driver, scheduler: Scheduler, devices: Sequence[Device]) -> None:
        cl, ids = loader(), [driver.ids[device] for device in devices]
        self.driver = driver
        self.scheduler = scheduler
        releaser.start()
        properties = words([_CONTEXT_PLATFORM, driver.platform, 0])
        arguments = (properties, len(ids), words(ids), None, None)
        with traffic:
            value = create(cl.clCreateContext, "make a context", *arguments)
            self.context = Handle(value, cl.clReleaseContext, size=CONTEXT_BYTES)
            self._uploader = memory.Uploader(self.context, ids[0]) if driver.is_nvidia else None
        self.queue_properties: dict[Device, int] = {
            device: query(cl.clGetDeviceInfo, "DEVICE_QUEUE_ON_HOST_PROPERTIES", identifier)
            for device, identifier in zip(devices, ids, strict=True)
        }
        remote = devices if driver.may_be_remote else ()
        self._pulses = {device: Pulse(driver.ids[device]) for device in remote}
        self.clocks = {device: Clock() for device in devices}
        self.held: dict[Command, Submission] = {}
        """Commands with the driver, and failed ones until the graph knows."""
        self._queues: weakref.WeakSet[DriverQueue] = weakref.WeakSet()
        self.watchdog = Watchdog(self)
        self._queue_type = PolledQueue if driver.is_nvidia else DriverQueue
        self.polls = driver.is_nvidia

    def is_lost(self, device: Device) -> bool:
        identifier = self.driver.ids[device]
        if device in self._pulses and self._pulses[device].has_stopped(self.context):
            return True
        return not query(loader().clGetDeviceInfo, "DEVICE_AVAILABLE", identifier, default=0)

    def _check_present(self, device: Device) -> None:
        if self.is_lost(device):
            raise Error(f"{device.name!r} is not available", ErrorCode.DEVICE_NOT_AVAILABLE)

    def open_queue(self, device: Device, out_of_order: bool) -> DriverQueue:
        queue = self._queue_type(self, device, out_of_order)
        self._queues.add(queue)
        return queue

    def allocate(self, allocation: Allocation, host: int, parent: Storage | None) -> memory.Memory:
        if allocation.kind is AllocationKind.SVM:
            return memory.allocate_svm(self.context, allocation, host)
        return memory.BufferMemory(self.context, allocation, host, self._uploader)

    def close(self) -> None:
        self.watchdog.stop()
        for queue in list(self._queues):
            queue.stop()
        del self.context, self._uploader  # the rest of this object may linger in a cycle

    # Programs

    def check_options(self, stage: Stage, options: str, devices: Sequence[Device]) -> None:
        parse(options, stage)

    def build(self, request: BuildRequest, device: Device, cancel: threading.Event) -> Artifact:
        site = Site(self.context, self.driver.ids[device], device, self.driver)
        return building.build(request, site, cancel, functools.partial(self._check_present, device))

    def load(self, binary: bytes, device: Device) -> Artifact:
        return unpack(binary, device)

    # Commands

    def start(self, command: Command) -> Started:
        assert command.queue is not None
        queue, held = command.queue.handle, self.held
        assert isinstance(queue, DriverQueue)
        earlier: Sequence[Submission] = ()
        if command.waits_on or command.follows:
            edges = (*(command.waits_on or ()), *(command.follows or ()))
            earlier = list(filter(None, map(held.get, edges)))
        if not earlier and does_nothing(command.operation):
            return DONE
        if not self.watchdog.has_started:
            self.watchdog.start()
        held[command] = submission = Submission(command, queue, earlier)
        queue.submit(submission)
        return WILL_REPORT

    def end(self, submission: Submission, error: Error | None, now: bool = False) -> None:
        """From any thread. Only the first call for a submission counts.

        With `now`, the caller may take the scheduler's lock.
        """
        if not submission.queue.claim(submission):
            return
        command, scheduler = submission.command, self.scheduler
        submission.error = error
        if error is not None:
            submission.forget_callback()
            scheduler.report(command, error)
            scheduler.defer(lambda: self.held.__delitem__(command))
            return
        if submission.event is not None and submission.queue.is_timed:
            # Reading them is a sixth of what a polled launch costs, and most are never asked for.
            alone = not (submission.after or command.dependents or command.followers)
            submission.record_times(now and alone and not scheduler.observers.hear_commands)
        del self.held[command]
        (scheduler.report_now if now else scheduler.report)(command)

    async def poll(self, command: Command, checkpoint: Callable[[], Awaitable[None]]) -> bool:
        if (submission := self.held.get(command)) is None:
            return False
        assert isinstance(submission.queue, PolledQueue)
        return await submission.queue.poll(submission, checkpoint)

    def stop(self, command: Command) -> None:
        """A driver takes nothing back. One that it does not have yet is held back by its queue."""
