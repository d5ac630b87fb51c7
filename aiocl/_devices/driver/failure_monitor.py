"""Finds the ends that a driver does not announce: failed commands, and those of a lost device."""

import time

from aiocl._devices.driver.api import COMPLETE, describe
from aiocl._devices.driver.context import DriverContext
from aiocl._devices.driver.queue import DriverQueue
from aiocl._devices.driver.submission import Submission, Submissions
from aiocl._devices.driver.threads import start_thread
from aiocl._model import CommandError, ErrorCode

PERIOD_SECONDS = 0.2
POLL_SECONDS = 0.0005

_abandoned: list[object] = []
"""Operations on lost devices. Their driver never let go of their memory, so it is never freed."""


class FailureMonitor:
    """A thread that checks a context's submissions now and then, and whenever a queue asks.

    Nothing else reports a failure that happened on a device. The monitor reports the oldest first,
    so that the graph hears of a cause before its effects.
    """

    def __init__(self, context: DriverContext, submissions: Submissions) -> None:
        self._context = context
        self._submissions = submissions
        self._stopping = self.has_started = False

    def start(self) -> None:
        start_thread(self._run, "aiocl failures")
        self.has_started = True

    def see_to_end(self, submission: Submission) -> None:
        """Check on this thread until the submission has ended, as no other thread will."""
        while submission.error is None and submission.command in self._submissions.by_command:
            self._check(thoroughly=False)
            time.sleep(POLL_SECONDS)

    def stop(self) -> None:
        self._stopping = True
        self._submissions.need_checking.set()

    def _run(self) -> None:
        while not self._stopping:
            was_asked = self._submissions.need_checking.wait(PERIOD_SECONDS)
            self._submissions.need_checking.clear()
            self._check(thoroughly=was_asked)

    def _check(self, thoroughly: bool) -> None:
        """Unless `thoroughly`, it asks about a queue's commands only up to one that is running."""
        queues = {one: _queue_of(one) for one in self._submissions.by_command.copy().values()}
        devices = {queue.device for queue in queues.values()}
        lost = set(filter(self._context.is_lost, devices))
        busy: set[DriverQueue] = set()
        ended: dict[Submission, CommandError | None] = {}
        for submission, queue in queues.items():
            command, name = submission.command, queue.device.name
            if queue.device in lost:
                _abandoned.append(command.operation)
                message = f"{command} failed: {name!r} is gone, or has stopped answering"
                ended[submission] = CommandError(message, ErrorCode.DEVICE_NOT_AVAILABLE)
            elif thoroughly or queue not in busy:
                status = submission.status()
                if status > COMPLETE:
                    busy.add(queue)
                else:
                    ended[submission] = _failure(submission, name, status) if status else None
        for submission, error in ended.items():
            queues[submission].end(submission, error)


def _queue_of(submission: Submission) -> DriverQueue:
    assert isinstance(submission.queue.handle, DriverQueue)
    return submission.queue.handle


def _failure(submission: Submission, device_name: str, status: int) -> CommandError:
    return CommandError(
        f"{submission.command} failed on {device_name!r} with {describe(status)}\n"
        "  if a kernel is at fault, the interpreter can say where",
        status,
    )
