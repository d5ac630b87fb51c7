"""The scheduler: it starts what the graph says is ready, and hears when work has ended."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Callable, Generator, Sequence
from time import monotonic_ns
from typing import TYPE_CHECKING, Any

from aiocl._core.pool import Job, Pool
from aiocl._enums import ErrorCode
from aiocl._errors import CommandCancelled, CommandError, Error
from aiocl._scheduler.calls import Call, CallKind, Calls
from aiocl._scheduler.choices import Choices, Chooser
from aiocl._scheduler.command import Command, Failure, failure_of
from aiocl._scheduler.graph import Graph
from aiocl._scheduler.instruments import Instruments
from aiocl._scheduler.lane import Lane
from aiocl._scheduler.lock import transaction
from aiocl._scheduler.runners import FunctionExecutor, claim
from aiocl._scheduler.seams import Faults, Home
from aiocl._scheduler.site import Site, calling_site
from aiocl._semantics import Semantics

if TYPE_CHECKING:
    from aiocl._scheduler.waiters import Waiter
    from aiocl._scheduler.waits import Wait

INLINE_NS = 100_000  # about what the round trip to a worker costs
SLICE_NS = 2_000_000  # how long one call goes on starting commands before the pump takes over
LONG_INLINE_NS = 200_000_000  # for when the outcome must not depend on a worker's timing


class Scheduler:
    """One context's graph, workers and calls. Any thread may use it.

    When `deterministic`, builds and jobs run on the thread that makes them ready, one at a time,
    so that only the chooser decides the order of things.
    """

    home: Home

    def __init__(
        self, semantics: Semantics, chooser: Chooser, workers: int, deterministic: bool = False
    ) -> None:
        self.semantics = semantics
        self.deterministic = deterministic
        self.choices = Choices(semantics, chooser)
        self.instruments = Instruments(self.crash)
        self.faults: Faults | None = None
        self.locate: Callable[[], Site] = calling_site
        self.poll: Callable[[Command], Generator[None, None, None]] | None = None
        """A backend's way to see an end sooner: it looks once at each step, for a short while."""
        self.calls = Calls(self.choices, self._delay)
        self.graph = Graph(self.choices, self.instruments, self.calls.fire, self._announce)
        self.functions = FunctionExecutor(self.calls)
        self.error_callbacks: list[tuple[Callable[[Error], object], Site]] = []
        self.on_failure: Callable[[Error], None] | None = None  # under the lock; observes nothing
        self.errors: list[BaseException] = []  # raised by callbacks
        self.waits: dict[Wait, None] = {}
        self.sleepers: dict[Waiter, None] = {}
        self.idle_waiters: list[Waiter] = []
        self.free_runners = 0
        self.holds_builds = False  # so that a task sees IN_PROGRESS until it next awaits
        self.stopped: Error | None = None
        self.closed = False
        self.torn = False

        self._pool = Pool(workers)
        self.descriptor = self._pool.fileno()
        self.wake = self._pool.wake
        self._in_pool = 0
        self._reports_due = 0
        self._inbox: deque[Callable[[], None]] = deque()
        self._finished_builds: deque[Command] = deque()
        self._build_errors: dict[Command, Error | None] = {}
        self._timers: dict[object, Callable[[], None]] = {}
        self.afterwards: list[Callable[[], object]] = []  # for when the lock is let go
        self._inline_ns = LONG_INLINE_NS if deterministic else INLINE_NS
        self._runs_on_trigger = semantics.callback_thread == "trigger"

    @property
    def waits_are_plain(self) -> bool:
        """Whether a wait for something that has ended has nothing to do or to tell."""
        return not (self.instruments or self.calls.held)

    def hand_over(self, chooser: Chooser) -> None:
        """Before any work, become `deterministic` under another chooser."""
        self.choices.chooser = chooser
        self.deterministic = True
        self._inline_ns = LONG_INLINE_NS

    # What the objects above call

    def check_open(self) -> None:
        if self.closed:
            raise Error("the context is closed", ErrorCode.INVALID_CONTEXT)

    @transaction
    def submit(self, command: Command, wait_for: Sequence[Command], after_all: bool) -> None:
        if self.closed:
            self.check_open()
        if self._in_pool:
            self._collect()  # or a caller that never awaits would only ever add to the backlog
        graph = self.graph
        if (
            wait_for
            or not graph.is_free_to_start(command)
            or self.faults is not None
            or self.stopped is not None
            or self.deterministic
        ):
            graph.add(command, wait_for, after_all)
            if self.stopped is not None and not command.done:
                graph.fail([command], self.stopped, observed=True)
            return
        # Most small commands end right here, and then need never be linked at all.
        command.submitted_ns = command.started_ns = command.queued_ns
        outcome = self._attempt(command, INLINE_NS)
        if outcome is True:
            graph.skip_to_complete(command, after_all)
        else:
            graph.add(command, (), after_all)
            graph.ready.remove(command)
            graph.begin(command)
            self._follow_up(command, outcome)

    @transaction
    def add_user_event(self, command: Command) -> None:
        self.check_open()
        self.graph.add_alone(command)
        if self.stopped is not None:
            self.graph.fail([command], self.stopped, observed=True)

    @transaction
    def add_build(self, command: Command, notify: Call | None) -> None:
        """Add a build that its caller starts. `report` must follow."""
        self.check_open()
        command.callbacks = [notify] if notify else None
        self.graph.add_alone(command)
        self.graph.begin(command)
        self._reports_due += 1
        self.afterwards.append(self.home.build_began)
        if self.stopped is not None:
            self.graph.fail([command], self.stopped, observed=True)

    @transaction
    def set_user_event(self, command: Command, error: Error | None) -> bool:
        """False if it had a status already."""
        if command.done:
            # Code that is still running cannot know that the context failed the event first.
            return command.failure is not None and command.failure.error is self.stopped
        if error is None:
            self.graph.end(command)
        else:
            self.graph.fail([command], error, observed=True)
        return True

    @transaction
    def cancel(self, command: Command) -> bool:
        if command.done or command.failure is not None:
            return False
        later = (*(command.dependents or ()), *(command.followers or ()))
        if command.ahead and any(dependent.ahead for dependent in later):
            return False  # a driver cannot give them back, and a failure's dependents never run
        self.graph.fail([command], CommandCancelled(f"{command} was cancelled"), observed=True)
        return True

    @transaction
    def flush(self, lane: Lane) -> None:
        self.graph.flush(lane)

    @transaction
    def add_callback(self, command: Command, call: Call) -> None:
        self.check_open()
        self.calls.register(command, call)

    @transaction
    def add_call(self, call: Call, here: bool) -> None:
        """Make a call due at once: for this thread before it returns, or for a runner."""
        self.calls.route(call, self.calls.here if here else None)

    @transaction
    def locked(self, action: Callable[[], Any]) -> Any:
        return action()

    def release_builds(self) -> None:
        self.holds_builds = False
        self.wake()

    def emit(self, hook: str, *arguments: object) -> None:
        if self.instruments:
            self.locked(lambda: self.instruments.emit(hook, *arguments))

    # What other threads and destructors call. These take no lock.

    def defer(self, action: Callable[[], None]) -> None:
        """Have `action` run under the lock soon."""
        if not self.closed:
            self._inbox.append(action)
            self.wake()

    def report(self, command: Command, error: Error | None = None) -> None:
        """Say, once, that work for which `Executor.start` returned False has ended."""
        self.defer(functools.partial(self._receive_report, command, error))

    # Driving

    @transaction
    def report_now(self, command: Command, error: Error | None = None) -> None:
        """As `report`, for a caller that may take the lock: no other thread has to wake."""
        self._collect()
        self._receive_report(command, error)

    @transaction
    def pump(self) -> None:
        """Take in whatever has ended. Call it when `descriptor` is readable."""
        self.calls.set_off_by_user = False
        self._collect()

    @transaction
    def collect(self) -> None:
        """As `pump`, on behalf of the user's own call."""
        self._collect()

    def settle(self) -> list[Callable[[], object]] | None:
        graph, calls = self.graph, self.calls
        if graph.ready or graph.endings:
            self._advance()
        calls.set_off_by_user = True
        if calls.here:
            self.afterwards.append(claim(self, calls.take_all(calls.here)))
        if (calls.due or calls.urgent) and not self.free_runners and calls.has_work():
            self.free_runners += 1
            if self.home.runners_block:
                self.afterwards.insert(0, self.home.start_runner)
            else:  # now, so that it is on the loop before any waiter that has been woken returns
                self.home.start_runner()
        if calls.held and self.sleepers:
            next(iter(self.sleepers)).wake()
        if self.idle_waiters and self.is_idle():
            for waiter in self.idle_waiters:
                waiter.wake()
        if not (self.afterwards or graph.garbage):
            return None
        afterwards, self.afterwards = self.afterwards, []
        afterwards.append(graph.garbage.clear)
        graph.garbage = []
        return afterwards

    def is_idle(self) -> bool:
        """Whether nothing in the context can progress until the user's own code acts."""
        graph = self.graph
        # A host function is waited for as a call, which may itself be blocked.
        return (
            not (graph.ready or graph.endings or self._in_pool or self._reports_due)
            and not (self._inbox or self._timers)
            and self.calls.idle()
        )

    def _collect(self) -> None:
        for job in self._pool.take_finished():
            self._in_pool -= 1
            command, job.owner = job.owner, None
            assert isinstance(command, Command)
            self.graph.work_ended(command, self._conclude(command, job))
        while self._inbox:
            action = self._inbox.popleft()
            action()
            self.graph.garbage.append(action)
        while self._finished_builds and not self.holds_builds:
            build = self.choices.next_build(self._finished_builds)
            if build is None:
                self.wake()
                break
            self._reports_due -= 1
            self.graph.work_ended(build, self._build_errors.pop(build))

    def _receive_report(self, command: Command, error: Error | None) -> None:
        if command.kind is None:
            self._finished_builds.append(command)
            self._build_errors[command] = error
            return
        self._reports_due -= 1
        self.graph.work_ended(command, error)

    def _advance(self) -> None:
        graph, ready = self.graph, self.graph.ready
        budget = self._inline_ns
        if self._runs_on_trigger and self.calls.set_off_by_user:
            patience = LONG_INLINE_NS
        else:
            patience = SLICE_NS
        began = 0
        while True:
            while graph.endings:
                command = graph.endings.popleft()
                if not command.done:
                    graph.end(command)
            if not ready or (self.deterministic and self._in_pool):
                return
            if began and not self.deterministic and monotonic_ns() - began > patience:
                break
            chosen = self.choices.next_command(ready)
            if chosen is None:
                break
            if not chosen.done and (self.faults is None or not self._inject(self.faults, chosen)):
                self._start(
                    chosen, patience if chosen.callbacks and patience > SLICE_NS else budget
                )
                began = began or chosen.submitted_ns
        self.wake()

    def _inject(self, faults: Faults, command: Command) -> bool:
        try:
            seconds = faults.before_start(command)
        except Error as error:
            self.graph.fail([command], error)
            return True
        if seconds:
            self._delay(seconds, lambda: None if command.done else self._start(command, INLINE_NS))
        return bool(seconds)

    def _start(self, command: Command, budget: int) -> None:
        self.graph.begin(command)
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
            self.graph.work_ended(command, None)
        elif isinstance(outcome, Error):
            self.graph.work_ended(command, outcome)
        elif outcome is not False:
            try:
                self._pool.submit(outcome)
            except (OSError, MemoryError) as cause:
                self.graph.work_ended(command, failure_of(command, "could not start", cause))
            else:
                command.job, outcome.owner = outcome, command
                self._in_pool += 1
        elif command.executor is not self.functions:
            self._reports_due += 1
            if command.executor is not None and command.executor.runs_ahead:
                self.graph.run_ahead(command)

    def _conclude(self, command: Command, job: Job) -> Error | None:
        assert command.executor is not None
        command.job = job
        command.started_ns = job.started_ns or command.started_ns
        command.ended_ns, command.worker = job.ended_ns, job.worker
        try:
            return command.executor.conclude(command, job)
        except Exception as cause:
            return failure_of(command, "could not finish", cause)

    def _delay(self, seconds: float, action: Callable[[], None]) -> None:
        key = object()
        self._timers[key] = action
        expire = functools.partial(self.defer, lambda: self._timers.pop(key, lambda: None)())
        self.afterwards.append(lambda: self.home.call_later(seconds, expire))

    # Calls

    def _announce(self, failure: Failure) -> None:
        if isinstance(failure.error, CommandError):
            if self.on_failure is not None:
                self.on_failure(failure.error)
            for function, site in self.error_callbacks:
                call = Call(CallKind.ERROR, function, (failure.error,), site)
                call.reveals = failure
                self.calls.route(call)

    def crash(self, error: BaseException) -> None:
        """Keep an exception of the user's code for the end of the block, and bring that on."""
        if self.stopped is None or self.stopped not in (error, error.__cause__):
            self.errors.append(error)
            self.afterwards.append(self.home.interrupt)

    # The end

    @transaction
    def fail_everything(self, error: Error, observed: bool) -> None:
        """Fail all that is unfinished: for a stop, or a lost device."""
        for command in list(self.graph.pending):
            if not command.done and command.failure is None:
                self.graph.fail([command], error, observed)

    @transaction
    def stop(self) -> None:
        """Cancel all work and calls, now and from now on. Callbacks are still called."""
        self.stopped = self.stopped or CommandCancelled("the context was stopped")
        self.fail_everything(self.stopped, True)
        for call in list(self.calls.running):
            call.request_cancel()
        while self._timers:
            self._timers.popitem()[1]()

    @transaction
    def close(self) -> None:
        self.closed = True
        self._pool.close()
        self.graph.garbage += self._inbox
        self._inbox.clear()
        if self.instruments:
            self.instruments.emit("context_closed")
