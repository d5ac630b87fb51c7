"""A driver's command queue, which hands commands over to the driver and reports their ends."""

import ctypes
import threading
from time import monotonic_ns

from aiocl._devices.driver import commands
from aiocl._devices.driver.api import (
    COMPLETE,
    OUT_OF_ORDER,
    DriverObject,
    create,
    describe,
    loader,
    words,
)
from aiocl._devices.driver.context import DriverContext
from aiocl._devices.driver.submission import DriverEvent, Submission, Submissions, WaitList
from aiocl._devices.driver.threads import OnDemandThread, owed_callbacks, slow_calls
from aiocl._model import CommandError, Device, Error, ErrorCode
from aiocl._scheduler import Scheduler, command_error, is_alone

_PROFILING = 2
HANDOVER_SECONDS = 1.0


class DriverQueue:
    """Makes its `clEnqueue*` calls on a thread, the feeder.

    Even a "non-blocking" enqueue can last as long as the kernel before it. The feeder also creates
    the driver's queue, and whatever buffers a command is the first to use.
    """

    event_type = DriverEvent

    def __init__(
        self,
        context: DriverContext,
        scheduler: Scheduler,
        submissions: Submissions,
        device: Device,
        out_of_order: bool,
    ) -> None:
        self.device = device
        self._context = context
        self._scheduler = scheduler
        self._submissions = submissions
        self._clock = context.clocks[device]
        self._device_id = context.driver.ids[device]
        self._in_flight: dict[Submission, bool] = {}
        self._is_timed = True
        # The driver is only given commands that can run. So if it has no out-of-order queues, an
        # in-order one does as well.
        offered = context.queue_properties[device]
        self._properties = offered & (_PROFILING | OUT_OF_ORDER * out_of_order)
        self._reorders = bool(self._properties & OUT_OF_ORDER)
        self._driver_object: DriverObject | None = None
        # Commands are handed over one at a time, so they can share the place for the new event.
        self._new_event = ctypes.c_size_t()
        self._no_wait_list: commands.EventArguments = (0, None, ctypes.byref(self._new_event))
        self._feeder = OnDemandThread("aiocl queue", self._feed)

    def submit(self, submission: Submission) -> None:
        """Take a command, or raise RuntimeError for want of a thread. Call it under the lock."""
        self._in_flight[submission] = True
        submission.handover_lock = threading.Lock()
        submission.handover_lock.acquire()
        try:
            self._feeder.put(submission)
        except RuntimeError:
            del self._in_flight[submission]
            submission.handover_lock = None
            raise

    def submit_without_threads(self, submission: Submission) -> None:
        """Hand a command over here and now. The caller has to look for its end.

        It asks for no callback, because an exiting Python ends the driver's thread that makes one.
        """
        if (is_alone() and owed_callbacks) or not all(map(_is_handed_over, submission.earlier)):
            raise CommandError(
                f"{submission.command} could not start: Python is exiting, and the driver had not"
                " finished its earlier commands",
                ErrorCode.OUT_OF_RESOURCES,
            )
        self._in_flight[submission] = True
        self._hand_over(submission, announces_end=False)

    def end(self, submission: Submission, error: Error | None, now: bool = False) -> None:
        """Tell the scheduler of a command's end. Any thread may, and only the first call counts.

        With `now`, the caller is one that may take the scheduler's lock.
        """
        if not self._claim(submission):
            return
        command, scheduler = submission.command, self._scheduler
        submissions = self._submissions.by_command
        submission.error = error
        if error is not None:
            submission.forget_callback()
            scheduler.report(command, error)
            scheduler.defer(lambda: submissions.__delitem__(command))
            return
        if submission.event is not None and self._is_timed:
            # Reading the times is a sixth of what a polled launch costs, and most are never asked
            # for. So it is put off, unless other commands' times or an observer depend on them.
            alone = not (submission.earlier_commands or command.dependents or command.followers)
            lazily = now and alone and not scheduler.observers.hear_commands
            submission.record_times(self._clock, lazily)
        del submissions[command]
        (scheduler.report_now if now else scheduler.report)(command)

    def stop(self) -> None:
        self._feeder.stop()
        self._driver_object = None

    def _claim(self, submission: Submission) -> bool:
        """True for the first thread that comes to end it."""
        return self._in_flight.pop(submission, False)

    def _called_back(self, submission: Submission) -> None:
        """The driver says that a command has ended, but not whether it succeeded."""
        if submission.status() == COMPLETE:
            self.end(submission, None)
        else:
            self._submissions.need_checking.set()

    def _feed(self, submission: Submission) -> None:
        # Earlier commands of other queues have no events until their own feeders get to them.
        for other in submission.earlier:
            if other.handover_lock is not None:
                with other.handover_lock:
                    pass
        if any(other.error is not None for other in submission.earlier):
            # Let the graph hear of that failure, and decide whether this command fails with it.
            self._scheduler.collect()
        assert submission.handover_lock is not None
        try:
            with slow_calls:
                self._before_handover(submission)
                self._hand_over(submission)
        finally:
            submission.handover_lock.release()

    def _before_handover(self, submission: Submission) -> None:
        """A subclass can wait here, on the feeder's thread, until the driver is ready for it."""

    def _expect_end(self, submission: Submission) -> None:
        submission.expect_callback(self._called_back)

    def _hand_over(self, submission: Submission, announces_end: bool = True) -> None:
        command, wait_list = submission.command, submission.events_for_dependents
        for other in submission.earlier:
            # The event of a command that failed in the driver would fail this one too.
            if other.error is None or other.event is None:
                wait_list += other.events_for_dependents
        submission.earlier = ()
        try:
            if command.failure is None and not command.done:
                self._enqueue(submission, wait_list)
                if announces_end:
                    self._expect_end(submission)
            else:
                self.end(submission, None)
        except Error as error:
            self.end(submission, CommandError(f"{command} failed: {error}", error.code))
        except Exception as cause:
            self.end(submission, command_error(f"{command} could not start:", cause))

    def _enqueue(self, submission: Submission, wait_list: WaitList) -> None:
        cl, own, events = loader(), submission.queue, self._no_wait_list
        # Hold a reference of our own: if the device is lost, the context may close meanwhile.
        queue = self._driver_object or self._open(own.is_timed)
        if wait_list:
            values = [event.value for on, event in wait_list if on is not own or self._reorders]
            events = (len(values), words(values), events[2])
        submission.enqueued_ns = monotonic_ns()
        if code := commands.enqueue(submission.command, queue.value, self._device_id, events):
            raise Error(f"{self.device.name!r} refused it with {describe(code)}", code)
        cl.clFlush(queue.value)
        submission.event = event = self.event_type(self._new_event.value, cl.clReleaseEvent, queue)
        submission.events_for_dependents = [(own, event)]

    def _open(self, wants_times: bool) -> DriverObject:
        cl, context = loader(), self._context.driver_object
        properties = self._properties if wants_times else self._properties & ~_PROFILING
        self._is_timed = bool(properties & _PROFILING)
        value = create(
            cl.clCreateCommandQueue, "make a queue", context.value, self._device_id, properties
        )
        self._driver_object = queue = DriverObject(value, cl.clReleaseCommandQueue, context)
        return queue


def _is_handed_over(submission: Submission) -> bool:
    """Give its feeder a moment, in case that still runs."""
    if (lock := submission.handover_lock) is not None:
        if not lock.acquire(timeout=HANDOVER_SECONDS):
            return False
        lock.release()
    return True
