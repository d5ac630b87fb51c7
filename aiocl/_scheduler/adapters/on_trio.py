"""The trio tasks that drive a scheduler, and a context's or a scope's block under trio."""

import contextlib
import contextvars
import functools
from collections.abc import AsyncIterator, Awaitable, Callable

import trio
from trio.lowlevel import TrioToken, current_trio_token, enable_ki_protection

from aiocl._core.signals import run_signal_handlers, uninterrupted
from aiocl._scheduler.adapters.task_runner import await_coroutine, run_calls, without
from aiocl._scheduler.engine import Closing, Scheduler
from aiocl._scheduler.graph import Call
from aiocl._scheduler.waiters import call_in_trio, current_loop


class TrioAdapter:
    """Pumps a scheduler, keeps its timers and runs its calls, in the tasks of one nursery.

    The tasks are shielded from cancellation, because a cancelled context still has to stop its
    work and deliver its callbacks. A *chore* is a task that runs no async code of the user's.
    """

    runners_are_threads = False

    def __init__(self, scheduler: Scheduler, nursery: trio.Nursery, loop: TrioToken) -> None:
        self._scheduler = scheduler
        self._nursery = nursery
        self.loop = loop
        self._chores: set[trio.CancelScope] = set()
        self._ended = False

    def start_pump(self) -> None:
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

    def end(self) -> None:
        """Let the nursery close. This must come before the pool's descriptor is closed."""
        self._ended = True
        for scope in self._chores:
            scope.cancel()

    def _start_chore(self, chore: Callable[[], Awaitable[None]]) -> None:
        @uninterrupted
        @enable_ki_protection  # Trio then gives a Ctrl-C to the program's main task.
        async def run(scope: trio.CancelScope) -> None:
            with scope:
                await chore()
            self._chores.discard(scope)
            self._scheduler.let_handlers_run()

        @uninterrupted
        def spawn() -> None:
            if not self._ended:
                scope = trio.CancelScope(shield=True)
                self._chores.add(scope)
                self._nursery.start_soon(run, scope, name="aiocl")

        call_in_trio(self.loop, spawn)

    async def _pump(self) -> None:
        scheduler = self._scheduler
        while not self._ended:
            scheduler.let_handlers_run()
            await trio.lowlevel.wait_readable(scheduler.pool.fileno())
            # A failure here breaks the scheduler, whose waits and block then report it.
            with contextlib.suppress(Exception):
                if not self._ended:
                    scheduler.pump()

    async def _start(self, call: Call) -> None:
        # Unlike start_soon, this keeps callbacks starting in the order that was chosen.
        await self._nursery.start(
            run_as_task, self._scheduler, call, True, name=f"aiocl {call.kind}"
        )


@uninterrupted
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
            await await_coroutine(call)
        except BaseException as raised:
            error = without(trio.Cancelled, raised)
    scheduler.runners.finish(call, error)
    scheduler.let_handlers_run()


@contextlib.asynccontextmanager
async def trio_block(closing: Closing) -> AsyncIterator[None]:
    own: BaseException | None = None
    try:
        try:
            # Nothing is raised through the nursery, which would wrap it in a group.
            async with trio.open_nursery() as nursery:
                block, loop, end_pump = trio.CancelScope(), current_trio_token(), None
                closing.scope.interrupt = functools.partial(call_in_trio, loop, block.cancel)
                if closing.is_context:
                    closing.scheduler.attach(
                        adapter := TrioAdapter(closing.scheduler, nursery, loop)
                    )
                    adapter.start_pump()
                    end_pump = adapter.end
                try:
                    with block:
                        yield
                        await closing.finish()
                except BaseException as raised:
                    own = raised
                try:
                    await closing.close(own, end_pump)
                    run_signal_handlers()
                except BaseException as raised:  # This may be a second Ctrl-C.
                    own = raised
                nursery.cancel_scope.shield = True
        except BaseExceptionGroup as group:  # Ctrl-C came while the nursery was closing.
            own = group.exceptions[0]
        error = closing.outcome(own, own is not None and without(trio.Cancelled, own) is None)
        if error is not None:
            raise error
    finally:
        error = own = None  # A traceback refers to this frame, which would make a cycle.
        closing.release()
