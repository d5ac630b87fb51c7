"""Gives commands to their executors or to the pool, and takes in the work that has ended."""

from collections import deque
from collections.abc import Callable
from time import monotonic_ns

from aiocl._core.pool import Job, Pool
from aiocl._model import Error, ErrorCode
from aiocl._scheduler.engine.faults import FaultInjector
from aiocl._scheduler.engine.timers import Timers
from aiocl._scheduler.graph import (
    DONE,
    WILL_REPORT,
    Calls,
    Choices,
    Command,
    CommandKind,
    Graph,
    Started,
    command_error,
)

INLINE_NS = 100_000
"""How long a job runs on the thread that started it. It is about what a trip to a worker costs."""
SLICE_NS = 2_000_000
"""How long one call goes on starting commands, before it leaves the rest to the pump."""
LONG_INLINE_NS = 200_000_000
"""Takes the place of both where the outcome must not depend on a worker's timing."""


class Dispatcher:
    """The work of one scheduler that is under way. Use it under the lock, except for `inbox`."""

    def __init__(
        self, graph: Graph, choices: Choices, calls: Calls, timers: Timers, workers: int
    ) -> None:
        self._graph = graph
        self._choices = choices
        self._calls = calls
        self._timers = timers
        self._runs_on_trigger = choices.semantics.callback_thread == "trigger"
        try:
            self.pool = Pool(workers)
        except OSError as cause:
            message = f"a context needs a file descriptor: {cause.strerror}"
            raise Error(message, ErrorCode.OUT_OF_HOST_MEMORY) from cause
        self.jobs_in_pool = 0
        self.inbox: deque[Callable[[], None]] = deque()
        """What other threads and destructors have left, to be run under the lock."""
        self.faults: FaultInjector | None = None
        self.holds_builds = False
        self._reports_due = 0
        self._concluding: set[Command] = set()  # Their jobs have ended, and their reports are due.
        # The semantics decide when, and in what order, builds that are over are seen to end.
        self._finished_builds: deque[Command] = deque()
        self._build_errors: dict[Command, Error | None] = {}

    def is_idle(self) -> bool:
        return not (self.jobs_in_pool or self._reports_due or self.inbox or self._finished_builds)

    # Starting

    def start(self, command: Command, budget: int = INLINE_NS) -> None:
        """Start a command or build that nothing holds back, unless a fault fails or delays it."""
        if self.faults is not None:
            try:
                seconds = self.faults.before_start(command)
            except Error as error:
                self._refuse(command, _failure_to_start(command, error))
                return
            if command.done:
                return
            if seconds:
                self._timers.start(seconds, lambda: self._hand_over(command, INLINE_NS), command)
                return
        self._hand_over(command, budget)

    def start_unlinked(self, command: Command, after_all: bool) -> None:
        """The short cut for a command that is free to start: run it first, and add it if need be.

        Most small commands end here, and never enter the graph.
        """
        graph = self._graph
        command.submitted_ns = command.started_ns = command.queued_ns
        outcome = self._attempt(command, INLINE_NS)
        if outcome is DONE:
            graph.ran_at_once(command, after_all)
        else:
            graph.add_started(command, after_all)
            self._follow_up(command, outcome)

    def advance(self) -> None:
        """Start what is ready, for a slice of time. The pump does the rest."""
        graph, deterministic = self._graph, self._choices.deterministic
        ready = graph.ready
        budget = LONG_INLINE_NS if deterministic else INLINE_NS
        # These semantics run a callback inside the call that set it off, so the command has to
        # end inside that call too.
        must_end_here = self._runs_on_trigger and self._calls.set_off_by_user
        patience = LONG_INLINE_NS if must_end_here else SLICE_NS
        began = 0
        while True:
            while graph.ending:
                command = graph.ending.popleft()
                if not command.done:
                    graph.end(command)
            if not ready or (deterministic and (self.jobs_in_pool or self._concluding)):
                return
            if began and not deterministic and monotonic_ns() - began > patience:
                break
            chosen = self._choices.next_command(ready)
            if chosen is None:
                break
            if not chosen.state.is_done:
                is_urgent = must_end_here and chosen in self._calls.registered
                self.start(chosen, LONG_INLINE_NS if is_urgent else budget)
                began = began or chosen.submitted_ns
        self.pool.wake()

    def _refuse(self, command: Command, error: Error) -> None:
        if command.kind is CommandKind.BUILD:
            self._graph.begin(command)
            self._follow_up(command, error)
        else:
            self._graph.fail([command], error)

    def _hand_over(self, command: Command, budget: int) -> None:
        self._graph.begin(command)
        self._follow_up(command, self._attempt(command, budget))

    def _attempt(self, command: Command, budget: int) -> Job | Started | Error:
        """Start a command, and run its job on this thread for `budget` nanoseconds."""
        assert command.executor is not None
        try:
            started = command.executor.start(command)
            if not isinstance(started, Job):
                return started
            job = started
            if not (job.fits(budget) and job.run(budget)):
                return job
        except Exception as cause:
            return _failure_to_start(command, cause)
        return self._conclude(command, job, budget == LONG_INLINE_NS)

    def _follow_up(self, command: Command, outcome: Job | Started | Error) -> None:
        if outcome is DONE:
            self._graph.work_ended(command, None)
        elif outcome is WILL_REPORT:
            self._reports_due += 1
            if command.executor is not None and command.executor.runs_ahead:
                self._graph.run_ahead(command)
        elif isinstance(outcome, Error):
            self._work_ended(command, outcome)
            if self._finished_builds:  # Even a build that fails at once ends only in the pump.
                self.pool.wake()
        elif isinstance(outcome, Job):
            try:
                self.pool.submit(outcome, command.scope.share)
            except (OSError, MemoryError) as cause:
                self._graph.work_ended(command, _failure_to_start(command, cause))
            else:
                command.job, outcome.owner = outcome, command
                self.jobs_in_pool += 1

    # Ending

    def collect(self) -> None:
        """Take in whatever has ended."""
        for job in self.pool.take_finished():
            self.jobs_in_pool -= 1
            command, job.owner = job.owner, None
            assert isinstance(command, Command)
            self._follow_up(command, self._conclude(command, job, False))
        while self.inbox:
            action = self.inbox.popleft()
            action()
            self._graph.garbage.append(action)
        while self._finished_builds and not self.holds_builds:
            build = self._choices.next_build(self._finished_builds)
            if build is None:
                self.pool.wake()
                break
            self._graph.work_ended(build, self._build_errors.pop(build))

    def receive_report(self, command: Command, error: Error | None) -> None:
        self._reports_due -= 1
        self._concluding.discard(command)
        self._work_ended(command, error)

    def _work_ended(self, command: Command, error: Error | None) -> None:
        if command.queue is not None:
            self._graph.work_ended(command, error)
        else:
            self._finished_builds.append(command)
            self._build_errors[command] = error

    def _conclude(self, command: Command, job: Job, must_end_here: bool) -> Started | Error:
        assert command.executor is not None
        command.job = job
        command.started_ns = job.started_ns or command.started_ns
        command.ended_ns, command.worker = job.ended_ns, job.worker
        try:
            outcome = command.executor.conclude(command, must_end_here) or DONE
        except Error as error:
            return error
        except Exception as cause:
            return command_error(f"{command} could not finish:", cause)
        if outcome is WILL_REPORT:
            self._concluding.add(command)
        return outcome


def _failure_to_start(command: Command, cause: Exception) -> Error:
    assert command.executor is not None
    if not isinstance(cause, Error):
        cause = command_error(f"{command} could not start:", cause)
    return command.executor.failure_to_start(command, cause)
