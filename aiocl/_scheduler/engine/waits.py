"""Host waits: for events, for a queue, and for a context to have nothing left to do."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from aiocl._model.errors import Error
from aiocl._model.site import Site
from aiocl._scheduler.engine import runners
from aiocl._scheduler.engine.hangs import blockers_of
from aiocl._scheduler.engine.lock import transaction
from aiocl._scheduler.engine.scheduler import Scheduler
from aiocl._scheduler.graph.calls import Call, current_call, current_loop
from aiocl._scheduler.graph.command import Command, next_serial
from aiocl._scheduler.graph.queue_state import Lane
from aiocl._scheduler.waiters.waiter import Waiter, waiter_type

# How many turns of the loop a wait gives to the callbacks that its events set off.
COURTESY_TICKS = 32


class Wait:
    """One wait. With a `lane`, it is a finish: it covers all that was enqueued there before."""

    def __init__(self, commands: Sequence[Command], lane: Lane | None, site: Site) -> None:
        self.commands = commands
        self.lane = lane
        self.site = site
        self.call: Call | None = current_call()
        self.blocks_thread = False
        self.satisfied = False


async def wait_for(
    scheduler: Scheduler,
    commands: Sequence[Command],
    lane: Lane | None = None,
    *,
    covers_callbacks: bool = True,
) -> None:
    """Wait until the commands, or all of `lane`'s, have ended. Always a checkpoint.

    It raises no command's failure: the caller decides which counts as observed.
    """
    kind = waiter_type()
    if lane is None and scheduler.waits_are_plain:
        for command in commands:
            # Unlike `done`, this is set last, so it can be trusted without the lock.
            if not command.released or command.open_calls:
                break
        else:
            await kind.checkpoint()
            return

    wait = Wait(commands, lane, scheduler.locate())
    wait.blocks_thread = kind.blocks_thread
    # A callback that waited for callbacks could be waiting for itself.
    covers = covers_callbacks and wait.call is None
    strict = covers and not scheduler.semantics.waits_overtake_callbacks
    try:
        _begin(scheduler, wait)
        if wait.blocks_thread and current_loop() is not None:
            _refuse_deadlock(scheduler, wait)
        slept = False
        for command in reversed(wait.commands):  # the last to end is usually the newest
            if scheduler.poll is not None and (looks := scheduler.poll(command)) is not None:
                try:
                    for _ in looks:
                        await kind.checkpoint()
                        slept = True
                finally:
                    looks.close()
            if not command.done or (strict and command.open_calls):
                slept |= await _sleep_until(scheduler, kind, _Ended(command, strict), command)
        if scheduler.calls.held:
            runners.run_held_calls(scheduler)
        if not slept:
            await kind.checkpoint()
        prompt = scheduler.free_runners and scheduler.semantics.callback_timing == "prompt"
        if prompt and covers and not wait.blocks_thread:
            await _let_callbacks_start(scheduler, kind, wait.commands)
        wait.satisfied = True
    finally:
        if scheduler.instruments or scheduler.poll is None:
            _end(scheduler, wait)
        else:  # where every microsecond after the kernel's end counts
            scheduler.waits.pop(wait, None)


async def finish(scheduler: Scheduler, lane: Lane) -> None:
    """Wait for a queue's commands so far, and raise the first failure that is news to the caller.

    A callback or another wait that learns of the failure meanwhile does not hide it.
    """
    began, pending = next_serial(), list(lane.pending)
    failed = lane.first_unobserved()
    await wait_for(scheduler, (), lane)
    for command in (failed, *pending):
        if command and command.failure and command.failure.was_unobserved_at(began):
            command.raise_failure()


async def wait_until_idle(scheduler: Scheduler) -> None:
    """Wait until no command, build or callback can make progress."""
    await _sleep_until(scheduler, waiter_type(), scheduler.is_idle, None)


class _Ended:
    def __init__(self, command: Command, with_callbacks: bool) -> None:
        self._command = command
        self._with_callbacks = with_callbacks

    def __call__(self) -> bool:
        return self._command.done and not (self._with_callbacks and self._command.open_calls)


async def _let_callbacks_start(
    scheduler: Scheduler, kind: type[Waiter], commands: Sequence[Command]
) -> None:
    # Otherwise the loop's own order would decide whether a plain callback has run by now.
    if any(command.open_calls for command in commands):
        for _ in range(COURTESY_TICKS):
            if not scheduler.free_runners:
                return
            await kind.checkpoint()


async def _sleep_until(
    scheduler: Scheduler, kind: type[Waiter], reached: Callable[[], bool], on: Command | None
) -> bool:
    slept = False
    while True:
        runners.run_held_calls(scheduler)
        waiter = kind()
        try:
            if not _park(scheduler, waiter, reached, on):
                return slept
            await waiter.sleep(scheduler)
            slept = True
        finally:
            _unpark(scheduler, waiter, on)
            waiter.close()


@transaction
def _begin(scheduler: Scheduler, wait: Wait) -> None:
    scheduler.waits[wait] = None
    if wait.lane is not None:
        wait.commands = [*wait.lane.lingering, *wait.lane.pending]
    if scheduler.instruments:
        scheduler.instruments.emit("wait_started", wait)
    if scheduler.semantics.needs_flush:
        for command in wait.commands:
            if command.lane is not None and command.lane.unflushed:
                scheduler.graph.flush(command.lane)


@transaction
def _refuse_deadlock(scheduler: Scheduler, wait: Wait) -> None:
    ahead, seen = list(wait.commands), set(wait.commands)
    while ahead:
        command = ahead.pop()
        call = command.operation
        if isinstance(call, Call) and scheduler.home.needs_this_thread(call):
            raise Error(f"{command} needs the event loop that block_on would block: await instead")
        ahead += (earlier := set(blockers_of(command)) - seen)
        seen |= earlier


@transaction
def _end(scheduler: Scheduler, wait: Wait) -> None:
    scheduler.waits.pop(wait, None)
    if scheduler.instruments:
        scheduler.instruments.emit("wait_finished", wait)


@transaction
def _park(
    scheduler: Scheduler, waiter: Waiter, reached: Callable[[], bool], on: Command | None
) -> bool:
    if not scheduler.calls.held and reached():
        return False
    if scheduler.holds_builds:
        scheduler.release_builds()
    elif scheduler.poll is not None and waiter.blocks_thread:
        scheduler.wake()  # for what was left to the next turn of a loop that this wait may block
    scheduler.sleepers[waiter] = None
    if on is None:
        scheduler.idle_waiters.append(waiter)
    else:
        on.waiters = on.waiters or []
        on.waiters.append(waiter)
    calls, call = scheduler.calls, current_call()
    if call is not None and call.owner is calls:
        calls.pass_turn(call)
        # A call's other tasks, or its timeout, can still move things on.
        if call.actor is waiter.actor() and not waiter.has_deadline():
            calls.blocked += 1

            def unblock() -> None:
                calls.blocked -= 1

            waiter.on_wake = unblock
    return True


@transaction
def _unpark(scheduler: Scheduler, waiter: Waiter, on: Command | None) -> None:
    waiter.wake()
    scheduler.sleepers.pop(waiter, None)
    waiters = scheduler.idle_waiters if on is None else on.waiters
    if waiters and waiter in waiters:
        waiters.remove(waiter)
