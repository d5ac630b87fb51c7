"""The queue for NVIDIA's driver, which delivers event callbacks only on a 20 ms tick.

In place of callbacks, a second thread, the watcher, waits for the oldest event. But to wake a
sleeping thread costs a tenth of a 1 ms launch, so the commonest case uses neither thread. A launch
that cannot block is handed over on the caller's thread, and a task that waits for a recent command
polls its event between checkpoints.
"""

from collections import deque
from collections.abc import Awaitable, Callable
from time import monotonic_ns

from aiocl._core.signals import uninterrupted
from aiocl._devices.driver import commands
from aiocl._devices.driver.api import COMPLETE, loader, words
from aiocl._devices.driver.context import DriverContext
from aiocl._devices.driver.memory import is_unused_host_memory
from aiocl._devices.driver.queue import DriverQueue
from aiocl._devices.driver.releases import releaser
from aiocl._devices.driver.submission import DriverEvent, Submission, Submissions
from aiocl._devices.driver.threads import OnDemandThread, slow_calls
from aiocl._model import Device, accesses
from aiocl._scheduler import Scheduler

MOST_IN_FLIGHT = 256  # The driver makes its caller wait once about a thousand launches are pending.
POLL_NS = 20_000_000  # How long after its submission a command is still polled for.
NAP_SECONDS = 0.0002


class PolledEvent(DriverEvent):
    """NVIDIA releases an event quickly while no slow call is inside it, so any thread may do so."""

    __slots__ = ()
    _slow_calls = slow_calls

    @uninterrupted
    def __del__(self) -> None:
        if self._slow_calls.try_hold_off():
            self._release(self.value)
            self._slow_calls.resume()
        else:
            super().__del__()


def _let_the_feeder_run(submission: Submission) -> None:
    """Nap until the handover. Beside a loop that never sleeps, the feeder seldom gets the GIL."""
    lock = submission.handover_lock
    if lock is not None and lock.acquire(timeout=NAP_SECONDS):
        lock.release()


class PolledQueue(DriverQueue):
    event_type = PolledEvent

    def __init__(
        self,
        context: DriverContext,
        scheduler: Scheduler,
        submissions: Submissions,
        device: Device,
        out_of_order: bool,
    ) -> None:
        super().__init__(context, scheduler, submissions, device, out_of_order)
        # This has an entry for each submission that the feeder has: a counter that needs no lock.
        self._with_feeder: deque[None] = deque()
        # These are with the driver, but the watcher does not have them, as a task may poll instead.
        self._unwatched: dict[Submission, bool] = {}
        self._will_watch_next_turn = False
        self._polled: Submission | None = None
        # Keeping this puts off the release of its event until the next kernel is running.
        self._last_polled_to_end: Submission | None = None
        self._watcher = OnDemandThread("aiocl events", self._wait_for)

    def submit(self, submission: Submission) -> None:
        if not (self._can_skip_feeder(submission) and slow_calls.try_hold_off()):
            self._with_feeder.append(None)
            try:
                super().submit(submission)
            except RuntimeError:
                self._with_feeder.pop()
                raise
            return
        try:
            self._in_flight[submission] = True
            releaser.running.add(submission)
            self._hand_over(submission)
        finally:
            slow_calls.resume()
        self._last_polled_to_end = None
        # The caller may be about to await it. If not, the watcher gets it on the loop's next turn.
        if not self._will_watch_next_turn:
            self._will_watch_next_turn = True
            self._scheduler.next_turn(self._on_next_turn)

    async def poll(self, awaited: Submission, checkpoint: Callable[[], Awaitable[None]]) -> bool:
        """As `Executor.poll`. It goes on until `awaited` has ended or is no longer recent."""
        if self._polled is not None or len(self._in_flight) > MOST_IN_FLIGHT:
            # Do not count on the task that polls already: this wait may be blocking its loop.
            self._watch(even_polled=True)
            return False
        deadline = awaited.command.submitted_ns + POLL_NS
        self._polled, yielded = awaited, False
        try:
            for submission in [awaited] if self._reorders else list(self._in_flight):
                while submission in self._in_flight:
                    if monotonic_ns() > deadline:
                        return yielded
                    if self._with_feeder:
                        _let_the_feeder_run(awaited)
                    await checkpoint()
                    yielded = True
                    status = submission.status()
                    if status == COMPLETE:
                        self._last_polled_to_end = submission
                        self.end(submission, None, now=True)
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
        self._watch(even_polled=True)  # After a second Ctrl-C, the driver still has commands.
        self._watcher.stop()
        self._last_polled_to_end = None

    def _claim(self, submission: Submission) -> bool:
        claimed = self._in_flight.pop(submission, False)
        self._unwatched.pop(submission, None)
        releaser.running.discard(submission)
        return claimed

    def _can_skip_feeder(self, submission: Submission) -> bool:
        if self._driver_object is None or self._with_feeder:
            return False
        if len(self._in_flight) >= MOST_IN_FLIGHT:
            return False
        for other in submission.earlier:
            if other.queue is not submission.queue or other.error is not None:
                return False
        return commands.cannot_block(submission.command.operation, self._device_id)

    def _feed(self, submission: Submission) -> None:
        super()._feed(submission)
        if submission not in self._in_flight:
            # The failure monitor may have ended it part of the way through, before the handover
            # entered it in the other tables.
            self._claim(submission)
        self._with_feeder.pop()
        self._watch()

    def _before_handover(self, submission: Submission) -> None:
        # The first use of the host's own memory waits inside the driver for all running kernels,
        # and locks other calls out meanwhile. So such a command waits for them out here.
        storages = (access.place.storage for access in accesses(submission.command.operation))
        releaser.admit(submission, alone=any(map(is_unused_host_memory, storages)))

    def _expect_end(self, submission: Submission) -> None:
        self._unwatched[submission] = True
        if self._reorders:  # It may end while the watcher is still waiting for an older command.
            super()._expect_end(submission)

    def _on_next_turn(self) -> None:
        self._will_watch_next_turn = False
        self._watch()

    def _watch(self, even_polled: bool = False) -> None:
        """Give the watcher the commands whose ends no polling task will see.

        On an in-order queue, a task that stops polling calls this for whatever it has left.
        """
        polled = None if even_polled else self._polled
        if polled is None or self._reorders:
            for submission in list(self._unwatched):
                if submission is not polled and self._unwatched.pop(submission, False):
                    try:
                        self._watcher.put(submission)
                    except RuntimeError:  # With no thread, the failure monitor finds the end.
                        self._submissions.need_checking.set()

    def _wait_for(self, submission: Submission) -> None:
        assert submission.event is not None
        if loader().clWaitForEvents(1, words([submission.event.value])):
            self._submissions.need_checking.set()
        else:
            self.end(submission, None)
