"""The scheduler: every change to a context's graph enters here, as a transaction."""

from __future__ import annotations

import functools
from collections.abc import Callable, Generator, Sequence
from typing import TYPE_CHECKING, Any

from aiocl._model.enums import ErrorCode
from aiocl._model.errors import CommandCancelled, CommandError, Error
from aiocl._model.semantics import Semantics
from aiocl._model.site import Site, calling_site
from aiocl._scheduler.engine.dispatch import Dispatcher
from aiocl._scheduler.engine.lock import transaction
from aiocl._scheduler.engine.runners import FunctionExecutor, claim
from aiocl._scheduler.engine.seams import Faults, Home
from aiocl._scheduler.graph.calls import Call, CallKind, Calls
from aiocl._scheduler.graph.choices import Choices, Chooser
from aiocl._scheduler.graph.command import Command, Failure
from aiocl._scheduler.graph.graph import Graph
from aiocl._scheduler.graph.observers import Instruments
from aiocl._scheduler.graph.queue_state import Lane

if TYPE_CHECKING:
    from aiocl._scheduler.engine.waits import Wait
    from aiocl._scheduler.waiters.waiter import Waiter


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
        self.poll: Callable[[Command], Generator[None, None, None] | None] | None = None
        """A backend's way to see an end sooner: it looks once at each step, for a short while."""
        self.calls = Calls(self.choices, self.delay)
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

        self._dispatcher = Dispatcher(self, workers)
        self.descriptor = self._dispatcher.pool.fileno()
        self.wake = self._dispatcher.pool.wake
        self._timers: dict[object, Callable[[], None]] = {}
        self.afterwards: list[Callable[[], object]] = []  # for when the lock is let go

    @property
    def waits_are_plain(self) -> bool:
        """Whether a wait for something that has ended has nothing to do or to tell."""
        return not (self.instruments or self.calls.held)

    def hand_over(self, chooser: Chooser) -> None:
        """Before any work, become `deterministic` under another chooser."""
        self.choices.chooser = chooser
        self.deterministic = True

    # What the objects above call

    def check_open(self) -> None:
        if self.closed:
            raise Error("the context is closed", ErrorCode.INVALID_CONTEXT)

    @transaction
    def submit(self, command: Command, wait_for: Sequence[Command], after_all: bool) -> None:
        if self.closed:
            self.check_open()
        dispatcher = self._dispatcher
        if dispatcher.in_pool:
            dispatcher.collect()  # or a caller that never awaits would only add to the backlog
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
        else:
            dispatcher.start_new(command, after_all)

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
        self._dispatcher.reports_due += 1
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
            self._dispatcher.inbox.append(action)
            self.wake()

    def next_turn(self, action: Callable[[], None]) -> None:
        """As `defer`, but on the caller's own event loop if that spares waking a thread."""
        self._dispatcher.inbox.append(action)
        self.home.pump_soon()

    def report(self, command: Command, error: Error | None = None) -> None:
        """Say, once, that work for which `Executor.start` returned False has ended."""
        self.defer(functools.partial(self._dispatcher.receive_report, command, error))

    # Driving

    @transaction
    def report_now(self, command: Command, error: Error | None = None) -> None:
        """As `report`, for a caller that may take the lock: no other thread has to wake."""
        if self._dispatcher.inbox:
            self._dispatcher.collect()
        self._dispatcher.receive_report(command, error)

    @transaction
    def pump(self) -> None:
        """Take in whatever has ended. Call it when `descriptor` is readable."""
        self.calls.set_off_by_user = False
        self._dispatcher.collect()

    @transaction
    def collect(self) -> None:
        """As `pump`, on behalf of the user's own call."""
        self._dispatcher.collect()

    def settle(self) -> list[Callable[[], object]] | None:
        graph, calls = self.graph, self.calls
        if graph.ready or graph.endings:
            self._dispatcher.advance()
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
            not (graph.ready or graph.endings or self._timers)
            and self._dispatcher.is_idle()
            and self.calls.idle()
        )

    def delay(self, seconds: float, action: Callable[[], None]) -> None:
        """Under the lock, have `action` run under it later."""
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
        self._dispatcher.pool.close()
        self.graph.garbage += self._dispatcher.inbox
        self._dispatcher.inbox.clear()
        if self.instruments:
            self.instruments.emit("context_closed")
