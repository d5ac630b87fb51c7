"""The program's waits: for events, for a queue, and for a context to have nothing left to do.

Each is written once. What differs between trio, asyncio and a plain thread is the `Waiter`.
"""

import functools
import time
from collections.abc import Callable, Sequence

from aiocl._core.signals import uninterrupted
from aiocl._model import UNKNOWN_SITE, Error, HangError, next_serial
from aiocl._scheduler.engine.exiting import is_alone
from aiocl._scheduler.engine.lock import transaction
from aiocl._scheduler.engine.scheduler import Scheduler
from aiocl._scheduler.graph import (
    RELEASED,
    Awaited,
    Call,
    Command,
    QueueState,
    Wait,
    blockers_of,
    current_call,
)
from aiocl._scheduler.waiters import Waiter, current_loop, waiter_type

Obstacles = Callable[[], Sequence[Awaited]]
"""Says, under the lock, what a wait is to sleep on now. Nothing means that it is over."""

# How many turns of the loop a wait gives to the callbacks that its events set off.
COURTESY_TURNS = 32


async def wait_for(
    scheduler: Scheduler,
    commands: Sequence[Command],
    queue: QueueState[Command] | None = None,
    *,
    covers_callbacks: bool = True,
) -> None:
    """Wait until the commands, or all of `queue`'s, have ended. It is always a checkpoint.

    It raises no command's failure, because the caller decides which ones count as observed.
    """
    kind, observers = waiter_type(), scheduler.observers
    is_observed = observers.hear_waits
    # Exploration uses every wait as a chance to let callbacks run.
    is_explored = is_observed and scheduler.choices.deterministic
    if queue is None and not (is_explored or scheduler.calls.at_next_wait):
        for command in commands:
            # A command is released after its callbacks are made due, so this needs no lock.
            if command.state is not RELEASED or command.open_calls:
                break
        else:
            # Once a cancellation has been thrown in, the stack may lack the user's frames.
            site = scheduler.locate() if observers.needs_wait_sites else UNKNOWN_SITE
            satisfied = False
            try:
                await kind.checkpoint()
                satisfied = True
            finally:
                if is_observed:
                    scheduler.note_wait(commands, None, site, kind.blocks_thread, satisfied)
            return
    await _wait(scheduler, kind, commands, queue, covers_callbacks)


@uninterrupted
async def _wait(
    scheduler: Scheduler,
    kind: type[Waiter],
    commands: Sequence[Command],
    queue: QueueState[Command] | None,
    covers_callbacks: bool,
) -> None:
    calls, semantics = scheduler.calls, scheduler.semantics
    is_observed = scheduler.observers.hear_waits
    wait = Wait(commands, queue, scheduler.locate(), scheduler.root, kind.blocks_thread)
    blocks_loop = wait.blocks_thread and current_loop() is not None
    # A callback that waited for callbacks could be waiting for itself. A blocked loop runs none.
    covers_callbacks &= wait.call is None and not is_alone()
    covers_callbacks &= scheduler.runners.are_threads or not blocks_loop
    outlasts_callbacks = covers_callbacks and not semantics.waits_overtake_callbacks
    try:
        scheduler.waits[wait] = None
        if is_observed or queue is not None or semantics.needs_flush:
            _begin(scheduler, wait)
        if blocks_loop:
            _refuse_deadlock(scheduler, wait)
        yielded = False
        for command in reversed(wait.commands):  # The last to end is usually the newest.
            if command.executor is not None and command.executor.polls:
                yielded |= await command.executor.poll(command, kind.checkpoint)
            if command.state is not RELEASED or command.open_calls:
                unfinished = functools.partial(_if_unfinished, command, outlasts_callbacks)
                yielded |= await sleep_while(scheduler, kind, unfinished)
        if calls.at_next_wait:
            _run_calls_left_for_a_wait(scheduler)
        if not yielded:
            await kind.checkpoint()
        is_prompt = scheduler.runners.free and semantics.callback_timing == "prompt"
        if is_prompt and covers_callbacks and not wait.blocks_thread:
            await _let_callbacks_start(scheduler, kind, wait.commands)
        if covers_callbacks and wait.blocks_thread and scheduler.choices.deterministic:
            _let_callback_threads_run(scheduler)
        wait.satisfied = True
    finally:
        scheduler.waits.pop(wait, None)
        if is_observed:
            scheduler.locked(scheduler.observers.wait_finished, wait)


async def wait_for_queue(scheduler: Scheduler, queue: QueueState[Command]) -> None:
    """Wait for a queue's commands so far, and raise the first failure that is news to the caller.

    A callback or another wait that learns of the failure meanwhile does not hide it.
    """
    began, pending = next_serial(), list(queue.pending)
    failed = queue.first_unobserved()
    await wait_for(scheduler, (), queue)
    for command in (failed, *pending):
        if command and command.failure and command.failure.was_unobserved_at(began):
            command.raise_failure()


async def wait_until_idle(scheduler: Scheduler) -> None:
    """Wait until no command, build or callback can make progress."""
    busy = (scheduler.idleness,)
    await sleep_while(scheduler, waiter_type(), lambda: () if scheduler.is_idle() else busy)


def _if_unfinished(command: Command, with_callbacks: bool) -> Sequence[Command]:
    return () if command.done and not (with_callbacks and command.open_calls) else (command,)


@transaction
def _begin(scheduler: Scheduler, wait: Wait) -> None:
    if wait.queue is not None:
        wait.commands = [*wait.queue.with_open_calls, *wait.queue.pending]
    scheduler.observers.wait_started(wait)
    if scheduler.semantics.needs_flush:
        for command in wait.commands:
            if command.queue is not None and command.queue.unflushed:
                scheduler.graph.flush(command.queue)


@transaction
def _refuse_deadlock(scheduler: Scheduler, wait: Wait) -> None:
    unvisited, seen = list(wait.commands), set(wait.commands)
    while unvisited:
        command = unvisited.pop()
        call = command.operation
        if isinstance(call, Call) and scheduler.adapter.needs_this_thread(call):
            raise Error(f"{command} needs the event loop that block_on would block: await instead")
        unvisited += (earlier := set(blockers_of(command)) - seen)
        seen |= earlier


@transaction
def _run_calls_left_for_a_wait(scheduler: Scheduler) -> None:
    scheduler.after_unlocking(scheduler.runners.claim(scheduler.calls.at_next_wait))


async def _let_callbacks_start(
    scheduler: Scheduler, kind: type[Waiter], commands: Sequence[Command]
) -> None:
    # Otherwise the loop's own order would decide whether a plain callback has run by now.
    if any(command.open_calls for command in commands):
        for _ in range(COURTESY_TURNS):
            if not scheduler.runners.free:
                return
            await kind.checkpoint()


def _let_callback_threads_run(scheduler: Scheduler) -> None:
    # Otherwise the system's scheduling of threads would decide whether they have run by now.
    while scheduler.runners.are_threads and not scheduler.locked(scheduler.calls.lets_wait_return):
        time.sleep(0.001)


async def sleep_while(scheduler: Scheduler, kind: type[Waiter], obstacles: Obstacles) -> bool:
    """Sleep until there are no obstacles, and say whether that took any sleep at all."""
    sleep, slept = _Sleep(scheduler), False
    try:
        while True:
            if scheduler.calls.at_next_wait:
                _run_calls_left_for_a_wait(scheduler)
            waiter = scheduler.locked(sleep.begin, kind, obstacles)
            if waiter is None:
                return slept
            await waiter.sleep()
            slept = True
    finally:
        if sleep.waiter is not None:  # It was cancelled or interrupted.
            scheduler.locked(sleep.end)


class _Sleep:
    """Keeps a waiter where any of its obstacles will wake it. Use it under the lock."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._on: Sequence[Awaited] = ()
        self._blocked_call: Call | None = None
        self.waiter: Waiter | None = None

    def begin(self, kind: type[Waiter], obstacles: Obstacles) -> Waiter | None:
        """End the last sleep, and begin another unless the wait is over."""
        self.end()
        scheduler, calls = self._scheduler, self._scheduler.calls
        self._on = on = obstacles()
        if not (on or calls.at_next_wait):
            return None
        scheduler.check_whole()
        if is_alone() and not (calls.at_next_wait or scheduler.has_native_work()):
            raise HangError("this wait can never end, because Python is exiting")
        self.waiter = waiter = kind(scheduler, self._woken)
        scheduler.prepare_to_sleep(waiter)
        scheduler.sleepers[waiter] = None
        for obstacle in on:
            obstacle.sleepers = obstacle.sleepers or []
            obstacle.sleepers.append(waiter)
        if (call := current_call()) in calls.running:
            calls.pass_turn(call)
            # A call is not stuck if it has other tasks, or a timeout, that can still move it on.
            if call.actor is waiter.actor() and not waiter.has_deadline():
                self._blocked_call, call.blocked_on = call, on
                calls.blocked += 1
                call.wake_sleepers()
        if not on:  # All that is left for it is to run the calls that wait for a wait.
            waiter.wake()
        return waiter

    def _woken(self) -> None:
        # The context stops being idle at this moment, and not once the task next runs.
        if (call := self._blocked_call) is not None:
            self._scheduler.calls.blocked -= 1
            self._blocked_call, call.blocked_on = None, ()

    def end(self) -> None:
        waiter, self.waiter = self.waiter, None
        if waiter is None:
            return
        waiter.wake()
        self._scheduler.sleepers.pop(waiter, None)
        for obstacle in self._on:
            if obstacle.sleepers and waiter in obstacle.sleepers:
                obstacle.sleepers.remove(waiter)
