"""A context under asyncio: trio pumps from its thread, and calls run on the caller's loop."""

import asyncio
import contextlib
import contextvars
import functools
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from aiocl._scheduler.adapters.on_threads import ErrorLog, TrioThread
from aiocl._scheduler.adapters.on_trio import run_calls, without
from aiocl._scheduler.engine import runners
from aiocl._scheduler.engine.closing import Closing
from aiocl._scheduler.engine.scheduler import Scheduler
from aiocl._scheduler.graph.calls import Call, CallKind
from aiocl._scheduler.waiters.waiter import Result, Waiter


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def _call_on(loop: asyncio.AbstractEventLoop, action: Callable[[], object]) -> None:
    if running_loop() is loop:
        action()
    else:
        _call_soon(loop, action)


def _call_soon(loop: asyncio.AbstractEventLoop, action: Callable[[], object]) -> None:
    with contextlib.suppress(RuntimeError):  # the loop has closed
        loop.call_soon_threadsafe(action)


class AsyncioWaiter(Waiter):
    def __init__(self) -> None:
        super().__init__()
        self._loop = asyncio.get_running_loop()
        self._event = asyncio.Event()

    def _signal(self) -> None:
        _call_on(self._loop, self._event.set)

    async def sleep(self, scheduler: Scheduler) -> None:
        await self._event.wait()

    @staticmethod
    async def checkpoint() -> None:
        await asyncio.sleep(0)

    @staticmethod
    async def shielded(work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.ensure_future(work)
        cancellation = None
        while not task.done():
            try:
                await asyncio.shield(task)
            except asyncio.CancelledError as raised:
                cancellation = raised
        if cancellation is not None:
            raise cancellation

    @staticmethod
    async def in_thread(work: Callable[[], Result]) -> Result:
        return await asyncio.to_thread(work)

    @staticmethod
    def actor() -> object:
        return asyncio.current_task()


class AsyncioHome:
    runners_block = False

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._loop = asyncio.get_running_loop()
        self._log = ErrorLog(scheduler)
        self.trio = TrioThread(scheduler)
        self.block = asyncio.current_task()
        self.interrupted = False

    def needs_this_thread(self, call: Call) -> bool:
        return running_loop() is self._loop

    def start_runner(self) -> None:
        _call_soon(self._loop, self._start_runner)

    def call_later(self, seconds: float, action: Callable[[], None]) -> None:
        self.trio.home.call_later(seconds, action)

    def pump_soon(self) -> None:
        if running_loop() is self._loop:
            self._loop.call_soon(self._scheduler.pump)
        else:
            self._scheduler.wake()

    def build_began(self) -> None:
        if running_loop() is self._loop:
            self._scheduler.holds_builds = True
            self._loop.call_soon(self._scheduler.release_builds)

    def interrupt(self) -> None:
        _call_soon(self._loop, self._interrupt)

    def _interrupt(self) -> None:
        if self.block is not None and self.block.done():  # as a notebook's cell that opened it is
            self._log.catch_up()
        elif self.block is not None and not self.interrupted:
            self.interrupted = self.block.cancel()

    def _start_runner(self) -> None:
        # `asyncio.run` cancels every task on its way out, while callbacks are still owed.
        runner = _spawn(run_calls(self._scheduler, self._start, AsyncioWaiter.checkpoint))
        runner.add_done_callback(lambda _: self._start_runner() if runner.cancelled() else None)

    async def _start(self, call: Call) -> None:
        start_task(self._scheduler, call)
        await asyncio.sleep(0)


_tasks: set[asyncio.Task[None]] = set()  # a loop holds them only weakly


def _spawn(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    task = asyncio.create_task(work, name="aiocl", context=contextvars.Context())
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
    return task


def start_task(scheduler: Scheduler, call: Call) -> asyncio.Task[None]:
    """Give a call's coroutine a task on the running loop."""

    def abandon(_: object) -> None:
        if call.coroutine is not None:  # cancelled before its first step
            call.coroutine.close()
            runners.finish_call(scheduler, call, None)

    task = _spawn(_run(scheduler, call))
    task.add_done_callback(abandon)
    call.cancel = functools.partial(_call_soon, task.get_loop(), task.cancel)
    if call.cancelled:
        call.cancel()  # after its first step
    return task


def run_alone(scheduler: Scheduler, call: Call) -> None:
    async def main() -> None:
        await asyncio.wait([start_task(scheduler, call)])

    asyncio.run(main())


async def _run(scheduler: Scheduler, call: Call) -> None:
    assert call.coroutine is not None
    call.enter_task(asyncio.current_task())
    error = None
    try:
        await call.coroutine
    except BaseException as raised:
        error = without(asyncio.CancelledError, raised)
        if error is None and call.kind is CallKind.FUNCTION and call.command is not None:
            scheduler.cancel(call.command)  # in case it was not the scheduler's doing
    runners.finish_call(scheduler, call, error)


@contextlib.asynccontextmanager
async def asyncio_block(closing: Closing, after: Callable[[], None]) -> AsyncIterator[None]:
    """A loop that ends closes every open generator at once, so nothing may wrap this in another."""
    closing.scheduler.home = home = AsyncioHome(closing.scheduler)
    own: BaseException | None = None
    try:
        yield
        await closing.finish()
    except BaseException as raised:
        own = raised
    block, home.block = home.block, None
    if block is not None and home.interrupted:
        block.uncancel()
    try:
        try:
            await closing.close(own, home.trio.end)
        except asyncio.CancelledError as raised:
            own = own or raised
        if (error := closing.outcome(own, isinstance(own, asyncio.CancelledError))) is not None:
            raise error
    finally:
        error = own = None
        after()
