"""Finds the ends that a driver does not announce: failed commands and lost devices."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

from aiocl._devices.driver.api import COMPLETE, describe
from aiocl._model import CommandError, ErrorCode

if TYPE_CHECKING:
    from aiocl._devices.driver.backend import DriverBackend
    from aiocl._devices.driver.queue import DriverQueue
    from aiocl._devices.driver.submission import Submission

PERIOD_SECONDS = 0.2

_abandoned: list[object] = []
"""Operations on lost devices. Their driver never let go of their memory, so neither can we."""


class Watchdog:
    """One thread for a context. It alone reports failures on a device, oldest first, so that the
    graph meets a cause before its effects."""

    def __init__(self, backend: DriverBackend) -> None:
        self._backend = backend
        self._alarm = threading.Event()
        self._stopping = self.has_started = False
        self._thread = threading.Thread(target=self._run, name="aiocl watchdog", daemon=True)

    def start(self) -> None:
        self.has_started = True
        self._thread.start()

    def look_now(self) -> None:
        self._alarm.set()

    def stop(self) -> None:
        self._stopping = True
        self._alarm.set()

    def _run(self) -> None:
        while not self._stopping:
            alarmed = self._alarm.wait(PERIOD_SECONDS)
            self._alarm.clear()
            self._look(alarmed)

    def _look(self, thoroughly: bool) -> None:
        backend = self._backend
        held = list(backend.held.copy().values())
        lost = {device for device in {one.queue.device for one in held} if backend.is_lost(device)}
        busy: set[DriverQueue] = set()
        ended: list[tuple[Submission, CommandError | None]] = []
        for submission in held:
            queue, command = submission.queue, submission.command
            if queue.device in lost:
                _abandoned.append(command.operation)
                message = (
                    f"{command} failed: {queue.device.name!r} is gone, or has stopped answering"
                )
                ended.append((submission, CommandError(message, ErrorCode.DEVICE_NOT_AVAILABLE)))
            elif thoroughly or queue not in busy:
                status = submission.status()
                if status > COMPLETE:
                    busy.add(queue)
                else:
                    ended.append((submission, _failure(submission, status) if status else None))
        for submission, error in ended:
            backend.end(submission, error)


def _failure(submission: Submission, status: int) -> CommandError:
    device = submission.queue.device
    return CommandError(
        f"{submission.command} failed on {device.name!r} with {describe(status)}\n"
        "  if a kernel is at fault, the interpreter can say where",
        status,
    )
