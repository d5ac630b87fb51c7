"""The trio tasks that drive a scheduler, and a context's block under trio."""

import contextlib
import contextvars
import functools
from collections.abc import AsyncIterator, Awaitable, Callable

import trio
from trio.lowlevel import current_trio_token, disable_ki_protection, enable_ki_protection

from aiocl._scheduler.adapters.task_runner import run_calls, without
from aiocl._scheduler.engine import Closing, Scheduler
from aiocl._scheduler.graph import Call
from aiocl._scheduler.waiters import call_in_trio, current_loop


class TrioAdapter:
    """Pumps a scheduler, keeps its timers and runs its calls, in the tasks of one nursery.

    The tasks are shielded from cancellation, because a cancelled context still has to stop its
    work and deliver its callbacks. A *chore* is a task that runs no async code of the user's.
    """

    runners_are_threads = False

    def __init__(self, scheduler: Scheduler, nursery: trio.Nursery) -> None:
        self._scheduler = scheduler
        self._nursery = nursery
        self.loop = current_trio_token()
        self._chores: set[trio.CancelScope] = set()
        self._ended = False
        self.block = trio.CancelScope()
        self._start_chore(self._pump)

    def needs_this_thread(self, call: Call) -> bool:
        return current_loop() is self.loop

    def start_runner(self) -> None:
        run = functools.partial(run_calls, self._scheduler, self._start, trio.lowlevel.checkpoint)
        # An empty context, or the runner would inherit the variables of whoever woke it.
        contextvars.Context().run(self._start_chore, run)

    def start_task(self, call: Call) -> None:
        """Give a call's coroutine a task, from any thread."""
        self._start_chore(functools.partial(self._start, call))

    def call_later(self, seconds: float, action: Callable[[], None]) -> None:
        async def timer() -> None:
            await trio.sleep(seconds)
            action()

        self._start_chore(timer)

    def pump_soon(self) -> None:
        self._scheduler.wake()

    def build_began(self) -> None:
        """The pump is on the caller's loop, so it cannot run before the caller awaits."""

    def interrupt(self) -> None:
        call_in_trio(self.loop, self.block.cancel)

    def end(self) -> None:
        """Let the nursery close. This must come before the pool's descriptor is closed."""
        self._ended = True
        for scope in self._chores:
            scope.cancel()

    def _start_chore(self, chore: Callable[[], Awaitable[None]]) -> None:
        @enable_ki_protection
        async def run(scope: trio.CancelScope) -> None:
            with scope:
                await chore()
            self._chores.discard(scope)

        def spawn() -> None:
            if not self._ended:
                scope = trio.CancelScope(shield=True)
                self._chores.add(scope)
                self._nursery.start_soon(run, scope, name="aiocl")

        call_in_trio(self.loop, spawn)

    async def _pump(self) -> None:
        scheduler = self._scheduler
        while not scheduler.closed:
            await trio.lowlevel.wait_readable(scheduler.descriptor)
            scheduler.pump()

    async def _start(self, call: Call) -> None:
        # Unlike start_soon, this keeps callbacks starting in the order that was chosen.
        await self._nursery.start(
            run_as_task, self._scheduler, call, True, name=f"aiocl {call.kind}"
        )


@enable_ki_protection
async def run_as_task(
    scheduler: Scheduler,
    call: Call,
    shield: bool,
    task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED,
) -> None:
    error = None
    with trio.CancelScope(shield=shield) as scope:
        task_status.started()
        call.enter_task(trio.lowlevel.current_task())
        call.cancel = functools.partial(call_in_trio, current_trio_token(), scope.cancel)
        if call.cancelled:
            scope.cancel()
        try:
            await _unprotected(call)
        except BaseException as raised:
            error = without(trio.Cancelled, raised)
    scheduler.runners.finish(call, error)


@disable_ki_protection
async def _unprotected(call: Call) -> None:
    assert call.coroutine is not None
    await call.coroutine


@contextlib.asynccontextmanager
@enable_ki_protection
async def trio_block(closing: Closing) -> AsyncIterator[None]:
    own: BaseException | None = None
    try:
        # Nothing is raised through the nursery, which would wrap it in a group.
        async with trio.open_nursery() as nursery:
            closing.scheduler.attach(adapter := TrioAdapter(closing.scheduler, nursery))
            try:
                with adapter.block:
                    yield
                    await closing.finish()
            except BaseException as raised:
                own = raised
            try:
                await closing.close(own, adapter.end)
            except BaseException as raised:  # This is a second Ctrl-C.
                own = raised
            nursery.cancel_scope.shield = True
        error = closing.outcome(own, own is not None and without(trio.Cancelled, own) is None)
        if error is not None:
            raise error
    finally:
        error = own = None  # A traceback refers to this frame, which would make a cycle.
        closing.release()
