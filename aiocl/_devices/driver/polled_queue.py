"""The queue for NVIDIA's driver, which delivers event callbacks only on a 20 ms tick.

A second thread waits for the oldest event instead. But waking a sleeping thread costs a tenth of a
1 ms launch, so a launch that cannot block skips the feeder, and a task that waits for recent work
looks at the events itself between checkpoints. Neither thread then wakes.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Awaitable, Callable
from time import monotonic_ns
from typing import TYPE_CHECKING

from aiocl._devices.driver import commands
from aiocl._devices.driver.api import COMPLETE, loader, words
from aiocl._devices.driver.memory import is_newly_borrowed
from aiocl._devices.driver.queue import DriverQueue
from aiocl._devices.driver.releases import releaser
from aiocl._devices.driver.submission import DriverEvent, Submission
from aiocl._devices.driver.threads import Worker, traffic
from aiocl._model import Device, accesses

if TYPE_CHECKING:
    from aiocl._devices.driver.backend import DriverBackend

MOST_IN_FLIGHT = 256  # the driver makes its caller wait once about a thousand launches are pending
POLL_NS = 20_000_000
NAP_SECONDS = 0.0002


class PolledEvent(DriverEvent):
    __slots__ = ()
    _traffic = traffic

    def __del__(self) -> None:
        if self._traffic.is_clear():
            self._release(self.value)
            self._traffic.leave()
        else:
            super().__del__()


def _give_way(submission: Submission) -> None:
    """Beside a loop that never sleeps, the feeder would seldom get the GIL."""
    if submission.deciding is not None and submission.deciding.acquire(timeout=NAP_SECONDS):
        submission.deciding.release()


class PolledQueue(DriverQueue):
    event_type = PolledEvent

    def __init__(self, backend: DriverBackend, device: Device, out_of_order: bool) -> None:
        super().__init__(backend, device, out_of_order)
        self._backlog: deque[None] = deque()  # a count of what the feeder has, that needs no lock
        self._unwatched: dict[Submission, bool] = {}
        self._polled: Submission | None = None
        self._will_look = False
        self._spent: Submission | None = None  # its event is released while the next kernel runs
        self._watcher = Worker("aiocl events", self._wait_for)

    def submit(self, submission: Submission) -> None:
        if not (self._is_quick(submission) and traffic.is_clear()):
            self._backlog.append(None)
            super().submit(submission)
            return
        try:
            self.in_flight[submission] = True
            releaser.running.add(submission)
            self._hand_over(submission)
        finally:
            traffic.leave()
        self._spent = None
        if not self._will_look:
            self._will_look = True
            self._backend.scheduler.next_turn(self._look)

    def claim(self, submission: Submission) -> bool:
        claimed = self.in_flight.pop(submission, False)
        self._unwatched.pop(submission, None)
        releaser.running.discard(submission)
        return claimed

    async def poll(self, awaited: Submission, checkpoint: Callable[[], Awaitable[None]]) -> bool:
        """As `Executor.poll`. It goes on until `awaited` has ended or is no longer recent."""
        if self._polled is not None or len(self.in_flight) > MOST_IN_FLIGHT:
            self._watch(everything=True)  # the other poller may be on a loop that this wait blocks
            return False
        deadline = awaited.command.submitted_ns + POLL_NS
        self._polled, yielded = awaited, False
        try:
            for submission in [awaited] if self._reorders else list(self.in_flight):
                while submission in self.in_flight:
                    if monotonic_ns() > deadline:
                        return yielded
                    if self._backlog:
                        _give_way(awaited)
                    await checkpoint()
                    yielded = True
                    status = submission.status()
                    if status == COMPLETE:
                        self._spent = submission
                        self._backend.end(submission, None, now=True)
                    elif status < COMPLETE:
                        return yielded
                if submission is awaited:
                    break
            return yielded
        finally:
            self._polled = None
            if self._unwatched:
                self._watch()

    def stop(self) -> None:
        super().stop()
        self._watch(everything=True)  # a second Ctrl-C leaves commands with the driver
        self._watcher.stop()
        self._spent = None

    def _is_quick(self, submission: Submission) -> bool:
        if self._handle is None or self._backlog or len(self.in_flight) >= MOST_IN_FLIGHT:
            return False
        for other in submission.earlier:
            if other.queue is not self or other.error is not None:
                return False
        return commands.cannot_block(submission.command.operation, self._id)

    def _feed(self, submission: Submission) -> None:
        super()._feed(submission)
        if submission not in self.in_flight:  # the watchdog may have ended it at any point
            self.claim(submission)
        self._backlog.pop()
        self._watch()

    def _admit(self, submission: Submission) -> None:
        # The first use of the host's own memory waits for all kernels, and locks other calls out.
        storages = (access.place.storage for access in accesses(submission.command.operation))
        releaser.admit(submission, alone=any(map(is_newly_borrowed, storages)))

    def _expect_end(self, submission: Submission) -> None:
        self._unwatched[submission] = True
        if self._reorders:  # the watcher may be waiting for an older one
            submission.expect_callback()

    def _look(self) -> None:
        self._will_look = False
        self._watch()

    def _watch(self, everything: bool = False) -> None:
        """Give the watcher what no task is polling for."""
        polled = None if everything else self._polled
        if polled is None or self._reorders:
            for submission in list(self._unwatched):
                if submission is not polled and self._unwatched.pop(submission, False):
                    self._watcher.put(submission)

    def _wait_for(self, submission: Submission) -> None:
        assert submission.event is not None
        if loader().clWaitForEvents(1, words([submission.event.value])):
            self._backend.watchdog.look_now()
        else:
            self._backend.end(submission, None)
