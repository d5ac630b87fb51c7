"""A context under asyncio: trio pumps from its thread, and calls run on the caller's loop."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from aiocl._scheduler import runners
from aiocl._scheduler.calls import CURRENT, Call, CallKind
from aiocl._scheduler.closing import Closing
from aiocl._scheduler.core import Scheduler
from aiocl._scheduler.on_threads import TrioThread
from aiocl._scheduler.on_trio import run_calls, without
from aiocl._scheduler.waiters import Result, Waiter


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
        self._tasks: set[asyncio.Task[None]] = set()  # the loop holds them only weakly
        self.trio = TrioThread(scheduler)
        self.block = asyncio.current_task()
        self.interrupted = False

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
        if self.block is not None and not self.interrupted:
            self.interrupted = self.block.cancel()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self._loop.create_task(work, name="aiocl")
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _start_runner(self) -> None:
        # `asyncio.run` cancels every task on its way out, while callbacks are still owed.
        runner = self._spawn(run_calls(self._scheduler, self._start, AsyncioWaiter.checkpoint))
        runner.add_done_callback(lambda _: self._start_runner() if runner.cancelled() else None)

    async def _start(self, call: Call) -> None:
        self._spawn(self._run(call)).add_done_callback(functools.partial(self._abandon, call))
        await asyncio.sleep(0)

    def _abandon(self, call: Call, task: asyncio.Task[None]) -> None:
        if call.coroutine is not None:  # cancelled before its first step
            call.coroutine.close()
            runners.finish_call(self._scheduler, call, None)

    async def _run(self, call: Call) -> None:
        task = call.actor = asyncio.current_task()
        assert task is not None
        assert call.coroutine is not None
        call.cancel = functools.partial(_call_soon, self._loop, task.cancel)
        if call.cancelled:
            task.cancel()
        CURRENT.set(call)
        error = None
        try:
            await call.coroutine
        except BaseException as raised:
            error = without(asyncio.CancelledError, raised)
            if error is None and call.kind is CallKind.FUNCTION and call.command is not None:
                self._scheduler.cancel(call.command)  # in case it was not the scheduler's doing
        runners.finish_call(self._scheduler, call, error)


@contextlib.asynccontextmanager
async def asyncio_block(closing: Closing) -> AsyncIterator[None]:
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
        await closing.close(own, home.trio.end)
    except asyncio.CancelledError as raised:
        own = own or raised
    error = closing.outcome(own, isinstance(own, asyncio.CancelledError))
    if error is not None:
        try:
            raise error
        finally:
            del error, own
