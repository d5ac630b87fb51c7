"""Gives ready commands to their executors or to the pool, and takes in the work that has ended."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from time import monotonic_ns
from typing import TYPE_CHECKING

from aiocl._core.pool import Job, Pool
from aiocl._model.errors import Error
from aiocl._scheduler.engine.seams import Faults
from aiocl._scheduler.graph.command import Command, failure_of

if TYPE_CHECKING:
    from aiocl._scheduler.engine.scheduler import Scheduler

INLINE_NS = 100_000  # about what the round trip to a worker costs
SLICE_NS = 2_000_000  # how long one call goes on starting commands before the pump takes over
LONG_INLINE_NS = 200_000_000  # for when the outcome must not depend on a worker's timing


class Dispatcher:
    """The work of one scheduler that is in flight. Used under the lock, except for `inbox`."""

    def __init__(self, scheduler: Scheduler, workers: int) -> None:
        self._scheduler = scheduler
        self._graph = scheduler.graph
        self._runs_on_trigger = scheduler.semantics.callback_thread == "trigger"
        self.pool = Pool(workers)
        self.in_pool = 0
        self.reports_due = 0
        self.inbox: deque[Callable[[], None]] = deque()
        self._finished_builds: deque[Command] = deque()
        self._build_errors: dict[Command, Error | None] = {}

    def is_idle(self) -> bool:
        return not (self.in_pool or self.reports_due or self.inbox)

    def start_new(self, command: Command, after_all: bool) -> None:
        """For one that is free to start. Most small ones end here, and are never linked at all."""
        graph = self._graph
        command.submitted_ns = command.started_ns = command.queued_ns
        outcome = self._attempt(command, INLINE_NS)
        if outcome is True:
            graph.skip_to_complete(command, after_all)
        else:
            graph.add(command, (), after_all)
            graph.ready.remove(command)
            graph.begin(command)
            self._follow_up(command, outcome)

    def collect(self) -> None:
        """Take in whatever has ended."""
        for job in self.pool.take_finished():
            self.in_pool -= 1
            command, job.owner = job.owner, None
            assert isinstance(command, Command)
            self._graph.work_ended(command, self._conclude(command, job))
        while self.inbox:
            action = self.inbox.popleft()
            action()
            self._graph.garbage.append(action)
        while self._finished_builds and not self._scheduler.holds_builds:
            build = self._scheduler.choices.next_build(self._finished_builds)
            if build is None:
                self.pool.wake()
                break
            self.reports_due -= 1
            self._graph.work_ended(build, self._build_errors.pop(build))

    def receive_report(self, command: Command, error: Error | None) -> None:
        if command.kind is None:
            self._finished_builds.append(command)
            self._build_errors[command] = error
            return
        self.reports_due -= 1
        self._graph.work_ended(command, error)

    def advance(self) -> None:
        """Start what is ready, for a slice of time; the pump does the rest."""
        scheduler, graph = self._scheduler, self._graph
        ready, faults = graph.ready, scheduler.faults
        budget = LONG_INLINE_NS if scheduler.deterministic else INLINE_NS
        if self._runs_on_trigger and scheduler.calls.set_off_by_user:
            patience = LONG_INLINE_NS
        else:
            patience = SLICE_NS
        began = 0
        while True:
            while graph.endings:
                command = graph.endings.popleft()
                if not command.done:
                    graph.end(command)
            if not ready or (scheduler.deterministic and self.in_pool):
                return
            if began and not scheduler.deterministic and monotonic_ns() - began > patience:
                break
            chosen = scheduler.choices.next_command(ready)
            if chosen is None:
                break
            if not chosen.done and (faults is None or not self._inject(faults, chosen)):
                self._start(
                    chosen, patience if chosen.callbacks and patience > SLICE_NS else budget
                )
                began = began or chosen.submitted_ns
        self.pool.wake()

    def _inject(self, faults: Faults, command: Command) -> bool:
        try:
            seconds = faults.before_start(command)
        except Error as error:
            self._graph.fail([command], error)
            return True
        if seconds:
            self._scheduler.delay(
                seconds, lambda: None if command.done else self._start(command, INLINE_NS)
            )
        return bool(seconds)

    def _start(self, command: Command, budget: int) -> None:
        self._graph.begin(command)
        self._follow_up(command, self._attempt(command, budget))

    def _attempt(self, command: Command, budget: int) -> Job | Error | bool:
        """Work here for `budget`. Returns as `Executor.start` does, or the command's error."""
        assert command.executor is not None
        try:
            job = command.executor.start(command)
            if job is True or job is False or not (job.fits(budget) and job.run(budget)):
                return job
        except Exception as cause:
            return failure_of(command, "could not start", cause)
        return self._conclude(command, job) or True

    def _follow_up(self, command: Command, outcome: Job | Error | bool) -> None:
        if outcome is True:
            self._graph.work_ended(command, None)
        elif isinstance(outcome, Error):
            self._graph.work_ended(command, outcome)
        elif outcome is not False:
            try:
                self.pool.submit(outcome)
            except (OSError, MemoryError) as cause:
                self._graph.work_ended(command, failure_of(command, "could not start", cause))
            else:
                command.job, outcome.owner = outcome, command
                self.in_pool += 1
        elif command.executor is not self._scheduler.functions:
            self.reports_due += 1
            if command.executor is not None and command.executor.runs_ahead:
                self._graph.run_ahead(command)

    def _conclude(self, command: Command, job: Job) -> Error | None:
        assert command.executor is not None
        command.job = job
        command.started_ns = job.started_ns or command.started_ns
        command.ended_ns, command.worker = job.ended_ns, job.worker
        try:
            return command.executor.conclude(command, job)
        except Exception as cause:
            return failure_of(command, "could not finish", cause)
