"""An installed driver as a backend.

The driver sees none of aiocl's user events, callbacks or failures. It is given a command only when
all that the command waits for has ended or is with the driver too, so its quirks never show.
"""

import functools
import itertools
import threading
from collections.abc import Awaitable, Callable, Sequence

from aiocl._devices.backend import Backend, BuildRequest
from aiocl._devices.driver import building, memory
from aiocl._devices.driver.artifact import unpack
from aiocl._devices.driver.commands import does_nothing
from aiocl._devices.driver.context import DriverContext
from aiocl._devices.driver.failure_monitor import FailureMonitor
from aiocl._devices.driver.info import DriverInfo
from aiocl._devices.driver.polled_queue import PolledQueue
from aiocl._devices.driver.queue import DriverQueue
from aiocl._devices.driver.releases import releaser
from aiocl._devices.driver.sources import parse_options
from aiocl._devices.driver.submission import Submission, Submissions
from aiocl._devices.driver.threads import program_has_ended
from aiocl._devices.driver.toolchain import Toolchain
from aiocl._model import (
    Allocation,
    AllocationKind,
    Artifact,
    Device,
    ImageFormat,
    ImageType,
    MemFlags,
    Stage,
    Storage,
    WeakTable,
)
from aiocl._scheduler import DONE, WILL_REPORT, Command, Scheduler, Started, at_last_exit, is_alone

_open_backends: set["DriverBackend"] = set()


class DriverBackend(Backend):
    runs_ahead = True

    def __init__(self, driver: DriverInfo, scheduler: Scheduler, devices: Sequence[Device]) -> None:
        self.context = DriverContext(driver, devices)
        self.polls = driver.is_nvidia
        self._scheduler = scheduler
        self._submissions = Submissions()
        self._monitor = FailureMonitor(self.context, self._submissions)
        self._queue_type = PolledQueue if self.polls else DriverQueue
        self._queues: WeakTable[DriverQueue, None] = WeakTable()
        _open_backends.add(self)

    def open_queue(self, device: Device, out_of_order: bool) -> DriverQueue:
        queue = self._queue_type(
            self.context, self._scheduler, self._submissions, device, out_of_order
        )
        self._queues[queue] = None
        return queue

    def close_queue(self, handle: object) -> None:
        assert isinstance(handle, DriverQueue)
        handle.stop()

    def allocate(self, allocation: Allocation, host: int, parent: Storage | None) -> memory.Memory:
        context = self.context
        if allocation.kind is AllocationKind.SVM:
            return memory.allocate_svm(context.driver_object, allocation, host)
        return memory.BufferMemory(context.driver_object, allocation, host, context.uploader)

    def image_formats(self, type: ImageType, access: MemFlags) -> Sequence[ImageFormat]:
        return self.context.image_formats.of(type, access)

    def close(self) -> None:
        _open_backends.discard(self)
        self._monitor.stop()
        for queue in self._queues.living():
            queue.stop()
        self.context.close()

    # Programs

    def check_options(self, stage: Stage, options: str, devices: Sequence[Device]) -> None:
        parse_options(options, stage)

    def build(self, request: BuildRequest, device: Device, cancel: threading.Event) -> Artifact:
        context, driver = self.context, self.context.driver
        toolchain = Toolchain(context.driver_object, driver.ids[device], device, driver)
        check_present = functools.partial(context.check_present, device)
        return building.build(request, toolchain, cancel, check_present)

    def load(self, binary: bytes, device: Device) -> Artifact:
        return unpack(binary, device)

    # Commands

    def start(self, command: Command) -> Started:
        state, submissions = command.queue, self._submissions.by_command
        assert state is not None
        assert isinstance(state.handle, DriverQueue)
        earlier: Sequence[Submission] = ()
        if command.waits_on or command.follows:
            edges = (*(command.waits_on or ()), *(command.follows or ()))
            earlier = list(filter(None, map(submissions.get, edges)))
        if not earlier and does_nothing(command.operation):
            return DONE
        submissions[command] = submission = Submission(command, state, earlier)
        try:
            if is_alone() or not self._give_to_threads(submission, state.handle):
                self._do_without_threads(submission, state.handle)
        except Exception:
            submissions.pop(command, None)
            raise
        return WILL_REPORT

    def _give_to_threads(self, submission: Submission, queue: DriverQueue) -> bool:
        """False if Python is exiting, and has none to give."""
        try:
            if not self._monitor.has_started:
                self._monitor.start()
            queue.submit(submission)
        except RuntimeError:
            if not program_has_ended():
                raise
            return False
        return True

    def _do_without_threads(self, submission: Submission, queue: DriverQueue) -> None:
        """Serve an exit handler or a finaliser, whose next wait then looks for the end."""
        self.runs_ahead = False  # No feeder is there to keep a failure's dependents back.
        queue.submit_without_threads(submission)
        self._scheduler.defer(functools.partial(self._monitor.see_to_end, submission))

    def has_commands(self) -> bool:
        """Whether the driver has one, or is about to get one."""
        scheduler, graph = self._scheduler, self._scheduler.graph

        def look() -> bool:
            working = (one for one in graph.pending if one.state.is_working)
            return any(one.executor is self for one in itertools.chain(graph.ready, working))

        return not scheduler.closed and scheduler.breakage is None and scheduler.locked(look)

    async def poll(self, command: Command, checkpoint: Callable[[], Awaitable[None]]) -> bool:
        if is_alone() or (submission := self._submissions.by_command.get(command)) is None:
            return False
        assert isinstance(submission.queue.handle, PolledQueue)
        return await submission.queue.handle.poll(submission, checkpoint)

    def stop(self, command: Command) -> None:
        """Do nothing, since a driver cannot give a command back.

        If the driver does not have the command yet, its queue sees the failure and skips it.
        """


def _leave_drivers() -> None:
    releaser.leave_drivers(lambda: any(one.has_commands() for one in list(_open_backends)))


at_last_exit(_leave_drivers)
