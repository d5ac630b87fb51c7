"""The trio tasks that drive a scheduler, and a context's block under trio."""

import contextlib
import contextvars
import functools
from collections.abc import AsyncIterator, Awaitable, Callable
from time import monotonic_ns

import trio
from trio.lowlevel import current_trio_token, disable_ki_protection, enable_ki_protection

from aiocl._scheduler.engine import runners
from aiocl._scheduler.engine.closing import Closing
from aiocl._scheduler.engine.dispatch import SLICE_NS
from aiocl._scheduler.engine.scheduler import Scheduler
from aiocl._scheduler.graph.calls import Call, current_loop
from aiocl._scheduler.waiters.waiter import call_in_trio


class TrioHome:
    """Pumps a scheduler and runs its calls in one nursery.

    Every task is shielded: only the scheduler stops work, so that it can still deliver callbacks.
    """

    runners_block = False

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
        contextvars.Context().run(self._start_chore, run)  # or its tasks would inherit ours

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
        pass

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
    runners.finish_call(scheduler, call, error)


@disable_ki_protection
async def _unprotected(call: Call) -> None:
    assert call.coroutine is not None
    await call.coroutine


def without(cancellation: type[BaseException], error: BaseException) -> BaseException | None:
    """What remains of `error` when cancellations are taken out."""
    if isinstance(error, BaseExceptionGroup):
        return error.split(cancellation)[1]
    return None if isinstance(error, cancellation) else error


async def run_calls(
    scheduler: Scheduler,
    start_task: Callable[[Call], Awaitable[None]],
    pause: Callable[[], Awaitable[None]],
) -> None:
    """A runner: begin calls, in the scheduler's order, until there are none."""
    began = monotonic_ns()
    while call := runners.take_call(scheduler):
        if call is not True and runners.run_call(scheduler, call, True):
            await start_task(call)
        elif call is True or scheduler.deterministic or monotonic_ns() - began > SLICE_NS:
            await pause()
            began = monotonic_ns()


@contextlib.asynccontextmanager
@enable_ki_protection
async def trio_block(closing: Closing) -> AsyncIterator[None]:
    scheduler = closing.scheduler
    own: BaseException | None = None
    # Nothing is raised through the nursery, which would wrap it in a group.
    async with trio.open_nursery() as nursery:
        scheduler.home = home = TrioHome(scheduler, nursery)
        try:
            with home.block:
                yield
                await closing.finish()
        except BaseException as raised:
            own = raised
        try:
            await closing.close(own, home.end)
        except BaseException as raised:  # a second Ctrl-C
            own = raised
        nursery.cancel_scope.shield = True
    error = closing.outcome(own, own is not None and without(trio.Cancelled, own) is None)
    if error is not None:
        try:
            raise error
        finally:
            del error, own
