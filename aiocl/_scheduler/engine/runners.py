"""Beginning, running and finishing calls. A runner is the task or thread that does so."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Callable
from typing import TYPE_CHECKING

from aiocl._scheduler.engine.lock import transaction
from aiocl._scheduler.graph.calls import Call, CallKind, Calls
from aiocl._scheduler.graph.command import Command, failure_of

if TYPE_CHECKING:
    from aiocl._core.pool import Job
    from aiocl._scheduler.engine.scheduler import Scheduler

HEAD_START_SECONDS = 0.01


@transaction
def take_call(scheduler: Scheduler) -> Call | bool:
    """For a runner: a call to `run_call`, True to pause and ask again, or False to stop."""
    if not scheduler.calls.has_work():
        scheduler.free_runners -= 1
        return False
    call = scheduler.calls.take()
    if call is None:
        return True
    if call.owner is None:
        _begin_call(scheduler, call)
    if scheduler.home.runners_block:
        scheduler.free_runners -= 1
        if scheduler.semantics.callbacks_overlap == "freely":
            _let_next_begin(scheduler, call)
    return call


def _let_next_begin(scheduler: Scheduler, call: Call) -> None:
    semantics = scheduler.semantics
    orders = (
        semantics.callback_order_within_status,
        semantics.callback_order_across_statuses,
        semantics.callback_order_across_events,
    )
    if orders != ("any", "any", "any"):  # threads that start together would undo an order
        scheduler.delay(HEAD_START_SECONDS, lambda: scheduler.calls.pass_turn(call))
    else:
        scheduler.calls.pass_turn(call)


def run_call(scheduler: Scheduler, call: Call, by_runner: bool) -> bool:
    """Run a call's function. True if it left a coroutine for the runner to give a task."""
    skip = call.coroutine is not None or (call.cancelled and call.kind is CallKind.FUNCTION)
    error = None if skip else call.invoke()
    if isinstance(error, KeyboardInterrupt) and not by_runner:
        _after_invoking(scheduler, call, None, by_runner)
        raise error  # it was meant for the caller, whose thread this is
    return _after_invoking(scheduler, call, error, by_runner)


@transaction
def _after_invoking(
    scheduler: Scheduler, call: Call, error: BaseException | None, by_runner: bool
) -> bool:
    if by_runner and scheduler.home.runners_block:
        scheduler.free_runners += 1
    if call.coroutine is None:
        _finish_call(scheduler, call, error)
    elif by_runner:
        scheduler.calls.pass_turn(call)
        return True
    else:
        scheduler.calls.urgent.append(call)
    return False


@transaction
def finish_call(scheduler: Scheduler, call: Call, error: BaseException | None) -> None:
    """A call's coroutine has ended, or was given up on. Only the first time counts."""
    if call.owner is not None:
        _finish_call(scheduler, call, error)


def run_held_calls(scheduler: Scheduler) -> None:
    if scheduler.calls.held:
        scheduler.locked(
            lambda: scheduler.afterwards.append(
                claim(scheduler, scheduler.calls.take_all(scheduler.calls.held))
            )
        )


def claim(scheduler: Scheduler, calls: list[Call]) -> Callable[[], None]:
    """Under the lock, begin calls that this thread will run after it with the result."""
    for call in calls:
        _begin_call(scheduler, call)

    def run() -> None:
        with contextlib.ExitStack() as stack:  # each runs even if Ctrl-C ends the one before
            for call in reversed(calls):
                stack.callback(run_call, scheduler, call, False)

    return run


def _begin_call(scheduler: Scheduler, call: Call) -> None:
    call.owner = scheduler.calls
    call.cancelled |= scheduler.stopped is not None
    scheduler.calls.running[call] = None
    if call.reveals is not None:
        call.reveals.observe()
    if scheduler.instruments:
        scheduler.instruments.emit("call_started", call)


def _finish_call(scheduler: Scheduler, call: Call, error: BaseException | None) -> None:
    calls, command = scheduler.calls, call.command
    del calls.running[call]
    if calls.turn is call:
        calls.turn = None
    if scheduler.instruments:
        call.error = error
        scheduler.instruments.emit("call_finished", call)
        call.error = None
    scheduler.graph.garbage += (
        call.function,
        call.arguments,
        call.coroutine,
        call.variables,
        error,
    )
    call.owner = call.coroutine = call.cancel = call.actor = call.loop = None
    call.variables = contextvars.Context()
    call.arguments = ()
    if command is not None and call.kind is CallKind.FUNCTION:
        failed = command.failure is not None
        scheduler.graph.work_ended(
            command, None if error is None else failure_of(command, "raised", error, True)
        )
        if isinstance(error, Exception) and not failed:
            return
    elif command is not None:
        command.open_calls -= 1
        if not command.open_calls:
            if command.lane is not None:
                del command.lane.lingering[command]
            scheduler.graph.callbacks_finished(command)
    if error is not None:
        scheduler.crash(error)


class FunctionExecutor:
    """Runs a command whose operation is a `Call`."""

    runs_ahead = False

    def __init__(self, calls: Calls) -> None:
        self._calls = calls

    def start(self, command: Command) -> bool:
        self._calls.urgent.append(command.operation)
        return False

    def conclude(self, command: Command, job: Job) -> None:
        raise AssertionError("a function has no job")

    def stop(self, command: Command) -> None:
        command.operation.request_cancel()
