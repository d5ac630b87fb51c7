"""The scheduler: every change to a context's graph enters here, as a transaction."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import TypeVar, TypeVarTuple

from aiocl._core.signals import run_signal_handlers
from aiocl._model import (
    CommandCancelled,
    CommandError,
    Error,
    ErrorCode,
    Semantics,
    Site,
    Status,
    Unmap,
    calling_site,
    logger,
)
from aiocl._scheduler.engine.adapter import LoopAdapter
from aiocl._scheduler.engine.builder import Builder
from aiocl._scheduler.engine.dispatch import Dispatcher
from aiocl._scheduler.engine.exiting import at_last_exit, is_alone
from aiocl._scheduler.engine.faults import FaultInjector
from aiocl._scheduler.engine.finalisers import outlast_finalisers
from aiocl._scheduler.engine.lock import transaction
from aiocl._scheduler.engine.runners import FunctionExecutor, Runners
from aiocl._scheduler.engine.timers import Timer, Timers
from aiocl._scheduler.graph import (
    Awaited,
    Call,
    CallKind,
    Calls,
    Choices,
    Chooser,
    Command,
    Failure,
    Graph,
    Observers,
    QueueState,
    ScopeState,
    Wait,
)
from aiocl._scheduler.waiters import Waiter

Given = TypeVarTuple("Given")
Result = TypeVar("Result")


_open_schedulers: set["Scheduler"] = set()


class InheritedContextError(Error):
    """The child of a fork tried to use a context of its parent."""

    code = ErrorCode.INVALID_CONTEXT


class Scheduler:
    """One context's graph, workers and calls. Any thread may use it.

    A method marked `@transaction` takes the lock, makes its change and then calls `settle`, which
    starts whatever that change has made possible.
    """

    def __init__(self, semantics: Semantics, chooser: Chooser, workers: int) -> None:
        self.semantics = semantics
        self.locate: Callable[[], Site] = calling_site
        """Finds the place in the user's program that made the current call."""
        self.root = ScopeState()
        """The context's own scope."""
        self.observers = observers = Observers(self._keep_error)
        self.choices = choices = Choices(semantics, chooser)
        self.timers = timers = Timers(self._arm)
        self.calls = calls = Calls(choices, timers.start)
        self.graph = graph = Graph(choices, calls, observers, self._announce)
        self.runners = Runners(
            semantics, graph, calls, timers, observers, self.locked, self._keep_error
        )
        self._dispatcher = Dispatcher(graph, choices, calls, timers, workers)
        self.functions = FunctionExecutor(calls)
        self.builder = Builder(
            choices, self.defer, self._dispatcher.receive_report, self.after_unlocking
        )
        self.pool = self._dispatcher.pool
        """It announces news whenever `pump` has something to do."""
        self.wake = self.pool.wake

        self.waits: dict[Wait, None] = {}
        """The waits in progress. One may begin or end without the lock, so iterate over a copy."""
        self.sleepers: dict[Waiter, None] = {}
        """The waiters that are asleep."""
        self.idleness = Awaited()
        """Its sleepers are woken once the context `is_idle`."""

        self.closed = False
        self.interruption: BaseException | None = None
        """What ended the context's block before it could wait for all the work."""
        self.breakage: BaseException | None = None
        """Why the graph cannot be trusted any more. Work and waits then fail, rather than hang."""
        self._afterwards: list[Callable[[], object]] = []
        _open_schedulers.add(self)

    def attach(self, adapter: LoopAdapter) -> None:
        self.adapter: LoopAdapter = adapter
        self.runners.are_threads = adapter.runners_are_threads

    def inject(self, faults: FaultInjector) -> None:
        self._dispatcher.faults = faults

    @property
    def faults(self) -> FaultInjector | None:
        return self._dispatcher.faults

    @property
    def is_inherited(self) -> bool:
        return isinstance(self.breakage, InheritedContextError)

    def check_whole(self) -> None:
        if self.is_inherited:
            raise InheritedContextError(str(self.breakage))
        if (cause := self.breakage) is not None:
            message = f"the context cannot go on after {cause!r}"
            raise Error(message, ErrorCode.OUT_OF_RESOURCES) from cause

    def check_open(self, scope: ScopeState | None = None) -> None:
        if self.closed or self.breakage is not None:
            self.check_whole()
            raise Error("the context is closed", ErrorCode.INVALID_CONTEXT)
        if scope is not None and scope.is_closed:
            raise Error(f"{scope} is closed", ErrorCode.INVALID_CONTEXT)

    def break_down(self, cause: BaseException) -> None:
        self.breakage = self.breakage or cause
        self.wake()

    @transaction
    def locked(self, action: Callable[[*Given], Result], /, *arguments: *Given) -> Result:
        return action(*arguments)

    # Commands, user events and builds

    @transaction
    def submit(self, command: Command, wait_for: Sequence[Command], after_all: bool) -> None:
        """Add a command of a queue. `after_all` puts it behind everything in that queue."""
        self._submit(command, wait_for, after_all)

    def _submit(self, command: Command, wait_for: Sequence[Command], after_all: bool) -> None:
        is_stopped = command.scope.stop_error is not None
        if is_stopped or self.closed or self.breakage is not None:
            self.check_open(command.scope)
        dispatcher, graph = self._dispatcher, self.graph
        if dispatcher.jobs_in_pool:
            dispatcher.collect()  # Otherwise a caller that never awaits only adds to the backlog.
        if (
            wait_for
            or not graph.is_free_to_start(command)
            or dispatcher.faults is not None
            or is_stopped
            or self.choices.deterministic
        ):
            graph.add(command, wait_for, after_all)
            # A scope that was stopped still has to give back the memory that it mapped.
            if is_stopped and type(command.operation) is not Unmap:
                self._turn_away(command)
        else:
            if self.observers.sees_every_step:
                self.observers.command_added(command, (), after_all)
            dispatcher.start_unlinked(command, after_all)

    @transaction
    def submit_build(self, command: Command, notify: Call | None) -> None:
        self.check_open()
        self.graph.add_build(command)
        if notify is not None:
            self.calls.register(command, notify)
        self.adapter.build_began()
        if not self._turn_away(command):
            self._dispatcher.start(command)

    @transaction
    def add_user_event(self, command: Command) -> None:
        self.check_open(command.scope)
        self.graph.add_user_event(command)
        self._turn_away(command)

    def _turn_away(self, command: Command) -> bool:
        """Fail a command if its scope has been stopped, and say whether it has."""
        scope = command.scope
        if scope.stop_error is not None:
            self.graph.withdraw(command, scope.stop_error, observed=scope.stopped_itself)
        return scope.stop_error is not None

    @transaction
    def set_user_event(self, command: Command, error: Error | None) -> bool:
        """False if it had a status already."""
        self.check_whole()
        if command.done:
            # Code that is still running cannot know that its block's end failed the event first.
            return command.failure is not None and command.failure.error is command.scope.stop_error
        if error is None:
            self.graph.end(command)
        else:
            self.graph.fail([command], error, observed=True)
        return True

    @transaction
    def cancel(self, command: Command) -> bool:
        """False if it is too late."""
        if command.done or command.failure is not None or self.breakage is not None:
            return False
        later = (*(command.dependents or ()), *(command.followers or ()))
        if command.ordered_by and any(dependent.ordered_by for dependent in later):
            # A failed command's dependents must not run, and a driver cannot give them back.
            return False
        self.graph.fail([command], CommandCancelled(f"{command} was cancelled"), observed=True)
        return True

    @transaction
    def flush(self, queue: QueueState[Command]) -> None:
        self.graph.flush(queue)

    def refresh(self, command: Command) -> None:
        """Bring a command up to date, before a query of the program's is answered."""
        if not (command.done or command.queue is None or self.choices.deterministic or self.closed):
            self.pump()  # A loop that polls a status may be what keeps the pump from running.

    def status_of(self, command: Command) -> int:
        """Answer the program's query, which observes a failure."""
        self.refresh(command)
        if self.breakage is not None and not command.done:
            self.check_whole()
        status = command.observe_status()
        if status <= 0:
            self.note_completion_seen(command)
        elif status == Status.RUNNING and self.observers.hear_waits:
            self.locked(self.observers.start_seen, command)
        return command.named_status(status)

    def note_completion_seen(self, command: Command) -> None:
        if self.observers.hear_waits:
            self.locked(self.observers.completion_seen, command)

    @transaction
    def note_wait(
        self,
        commands: Sequence[Command],
        queue: QueueState[Command] | None,
        site: Site,
        blocks_thread: bool = False,
        satisfied: bool = True,
    ) -> None:
        """Tell the observers of a wait that is over: it needed no sleep, or was made otherwise."""
        satisfied = satisfied and not (queue and queue.pending)
        wait = Wait(commands, queue, site, self.root, blocks_thread, satisfied)
        self.observers.waited_at_once(wait)

    # Calls

    @transaction
    def add_callback(self, command: Command, call: Call) -> None:
        self.check_open()
        self.calls.register(command, call)

    def make_due(self, call: Call, inside_call: bool = False) -> None:
        """Under the lock, have a call run that waits for no status.

        With `inside_call` it runs on this thread, if that is in a call made by the program.
        """
        here = inside_call and self.calls.set_off_by_user
        self.calls.make_due(call, self.calls.here if here else None)

    def _announce(self, failure: Failure, where: ScopeState) -> None:
        if isinstance(failure.error, CommandError):
            self.observers.failure_began(failure.error)
            for scope in where.outwards():
                for function, site, observes in scope.error_callbacks:
                    call = Call(CallKind.ERROR, function, (failure.error,), site, scope)
                    # An outer scope that logs failures must not hide them from their own block.
                    call.reveals = failure if observes and scope is where else None
                    self.calls.make_due(call)

    def _keep_error(self, error: BaseException, scope: ScopeState | None = None) -> None:
        """Keep an exception of the user's code for a block to raise, and cancel that block."""
        scope = scope or self.root
        if scope.stop_error is not None and scope.stop_error in (error, error.__cause__):
            return
        if scope.is_closed:  # Its block could not wait for the call, and has raised a HangError.
            message = "a callback raised after %s had ended"
            self._afterwards.append(lambda: logger().error(message, scope, exc_info=error))
        else:
            scope.errors.append(error)
            self._afterwards.append(scope.interrupt)

    def let_handlers_run(self) -> None:
        """For the scheduler's own tasks, before they yield. A signal's exception ends the block."""
        try:
            run_signal_handlers()
        except BaseException as error:
            self.locked(self._keep_error, error)

    # Leaving work for later. These take no lock, so they suit destructors and drivers' threads.

    def defer(self, action: Callable[[], None]) -> None:
        """Have `action` run under the lock soon."""
        if not self.closed:
            self._dispatcher.inbox.append(action)
            self.wake()

    def next_turn(self, action: Callable[[], None]) -> None:
        """As `defer`, but on the caller's own event loop if that spares waking a thread."""
        self._dispatcher.inbox.append(action)
        self.adapter.pump_soon()

    def report(self, command: Command, error: Error | None = None) -> None:
        """Say, once, that work has ended for which the executor returned WILL_REPORT."""
        self.defer(functools.partial(self._dispatcher.receive_report, command, error))

    def hold_builds(self) -> None:
        """Let no build be seen to end until `release_builds`, or until something sleeps."""
        self._dispatcher.holds_builds = True

    def release_builds(self) -> None:
        self._dispatcher.holds_builds = False
        self.wake()

    # Under the lock

    def after_unlocking(self, action: Callable[[], object]) -> None:
        """Have this thread call `action` as soon as it has let go of the lock."""
        self._afterwards.append(action)

    def drop_after_unlocking(self, reference: object) -> None:
        """For a reference that may be the last, as a destructor must not run under the lock."""
        self.graph.garbage.append(reference)

    def prepare_to_sleep(self, waiter: Waiter) -> None:
        """Nothing may be left for the next turn of a loop that the waiter is about to block."""
        if self._dispatcher.holds_builds:
            self.release_builds()
        elif waiter.blocks_thread and self._dispatcher.inbox:
            self.wake()

    def _arm(self, timer: Timer) -> None:
        expire = functools.partial(self.defer, lambda: self.timers.expire(timer))
        self._afterwards.append(lambda: self.adapter.call_later(timer.seconds, expire))
        self.wake()  # A waiter that blocks the timer's loop must now keep the time itself.

    # Driving

    @transaction
    def pump(self) -> None:
        """Take in whatever has ended. Call it when the pool has news."""
        self.calls.set_off_by_user = False
        if self.breakage is None:
            self._dispatcher.collect()
        else:
            self.pool.halt()  # A wait that fails must leave no worker in the program's memory.
            self.graph.garbage += self.pool.take_finished()
            for waiter in self.sleepers:
                waiter.wake()

    @transaction
    def collect(self) -> None:
        """As `pump`, on behalf of the program's own call."""
        self._dispatcher.collect()

    @transaction
    def report_now(self, command: Command, error: Error | None = None) -> None:
        """As `report`, for a caller that may take the lock, so that no other thread has to wake."""
        if self._dispatcher.inbox:
            self._dispatcher.collect()
        self._dispatcher.receive_report(command, error)

    def seconds_to_next_timer(self, at_most: float) -> float:
        return self.timers.seconds_to_next(at_most)

    @transaction
    def expire_overdue_timers(self) -> None:
        self.calls.set_off_by_user = False
        self.timers.expire_overdue()

    def settle(self) -> list[Callable[[], object]] | None:
        graph, calls, runners = self.graph, self.calls, self.runners
        if self.breakage is not None:
            return None
        if graph.ready or graph.ending:
            self._dispatcher.advance()
        calls.set_off_by_user = True
        if calls.here:
            self._afterwards.append(runners.claim(calls.here))
        if (calls.in_turn or calls.at_once) and runners.needs_another():
            runners.free += 1
            if runners.are_threads:
                self._afterwards.insert(0, self.adapter.start_runner)
            else:  # Do it now, so that the task is on the loop before a woken waiter can return.
                self.adapter.start_runner()
        if calls.at_next_wait and self.sleepers:
            next(iter(self.sleepers)).wake()
        if self.idleness.sleepers and self.is_idle():
            self.idleness.wake_sleepers()
        if not (self._afterwards or graph.garbage):
            return None
        afterwards, self._afterwards = self._afterwards, []
        afterwards.append(graph.garbage.clear)
        graph.garbage = []
        return afterwards

    def is_idle(self) -> bool:
        """Whether nothing in the context can progress until the user's own code acts."""
        return (
            not (self.graph.ready or self.graph.ending)
            and self._dispatcher.is_idle()
            and self.calls.is_idle()
            and not self.timers.any_pending()
        )

    def has_native_work(self) -> bool:
        """Whether something is left that ends with no help from another thread of Python's."""
        graph, dispatcher = self.graph, self._dispatcher
        return bool(
            graph.ready or dispatcher.jobs_in_pool or dispatcher.inbox or self.timers.any_pending()
        )

    # The end

    @transaction
    def cancel_everything(self, error: Error) -> None:
        """Fail all that is unfinished, as the user's own doing."""
        for command in list(self.graph.pending):
            self.graph.withdraw(command, error)

    @transaction
    def stop(self, scope: ScopeState) -> None:
        """Cancel a scope's work and calls, now and from now on. Callbacks are still called."""
        if scope.stop_error is None:
            scope.stopped_itself, error = True, CommandCancelled(f"{scope} was stopped")
            for inner in scope.inwards():
                inner.stop_error = inner.stop_error or error
        for work in scope.all_work():
            if isinstance(work, Command):
                self._turn_away(work)
            elif isinstance(work, Call) and work.is_running:
                work.request_cancel()
        if scope is self.root:
            self.timers.expire_all()

    def close(self) -> None:
        """End the workers. No thread touches the context's memory or backend after this."""
        self.locked(self._close)
        _open_schedulers.discard(self)
        if not is_alone():
            self.builder.join()

    def _close(self) -> None:
        self.closed = True
        self.pool.close()
        self.graph.garbage += self._dispatcher.inbox
        self._dispatcher.inbox.clear()
        self.observers.context_closed()

    def disown(self) -> None:
        """In the child of a fork, which has none of the threads that this scheduler relies on."""
        self.breakage = InheritedContextError(
            "this context belongs to the process that this one was forked from; "
            "open a new context after the fork"
        )
        self.closed = True
        self.pool.disown()


def open_schedulers() -> list[Scheduler]:
    return list(_open_schedulers)


def _disown_all() -> None:
    while _open_schedulers:
        _open_schedulers.pop().disown()


def _keep_open_ones_usable() -> None:
    if _open_schedulers:
        outlast_finalisers()


os.register_at_fork(after_in_child=_disown_all)
at_last_exit(_keep_open_ones_usable)
