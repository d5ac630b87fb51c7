"""A context under asyncio: trio pumps from its thread, and calls run on the caller's loop."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

from aiocl._core.signals import uninterrupted
from aiocl._model import Error
from aiocl._scheduler.adapters.asyncio_tasks import spawn, start_task
from aiocl._scheduler.adapters.background import Background
from aiocl._scheduler.adapters.error_log import ErrorLog
from aiocl._scheduler.adapters.task_runner import run_calls
from aiocl._scheduler.engine import Closing, Scheduler
from aiocl._scheduler.graph import Call
from aiocl._scheduler.waiters import call_soon_in_asyncio, running_asyncio_loop


class AsyncioAdapter:
    runners_are_threads = False

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._loop = asyncio.get_running_loop()
        self._log = ErrorLog(scheduler)
        self.background = Background(scheduler)
        self.block = asyncio.current_task()
        self.interrupted = False

    def needs_this_thread(self, call: Call) -> bool:
        return running_asyncio_loop() is self._loop

    def start_runner(self) -> None:
        call_soon_in_asyncio(self._loop, self._start_runner)

    def call_later(self, seconds: float, action: Callable[[], None]) -> None:
        self.background.call_later(seconds, action)

    def pump_soon(self) -> None:
        if running_asyncio_loop() is self._loop:
            self._loop.call_soon(self._scheduler.pump)
        else:
            self._scheduler.wake()

    def build_began(self) -> None:
        if running_asyncio_loop() is self._loop:
            self._scheduler.hold_builds()
            self._loop.call_soon(self._scheduler.release_builds)

    def interrupt(self) -> None:
        call_soon_in_asyncio(self._loop, self._interrupt)

    @uninterrupted
    def _interrupt(self) -> None:
        # In a notebook, the task that opened the context ends with its cell.
        if self.block is not None and self.block.done():
            self._log.catch_up()
        elif self.block is not None and not self.interrupted:
            self.interrupted = self.block.cancel()

    @uninterrupted
    def _start_runner(self) -> None:
        runner = spawn(run_calls(self._scheduler, self._start, _checkpoint))
        runner.add_done_callback(self._replace_if_cancelled)

    @uninterrupted
    def _replace_if_cancelled(self, runner: asyncio.Task[None]) -> None:
        # `asyncio.run` cancels every task on its way out, while callbacks are still owed.
        if runner.cancelled():
            self._start_runner()

    async def _start(self, call: Call) -> None:
        start_task(self._scheduler, call)
        self._scheduler.let_handlers_run()
        await _checkpoint()


async def _checkpoint() -> None:
    await asyncio.sleep(0)


@contextlib.asynccontextmanager
async def asyncio_block(closing: Closing) -> AsyncIterator[None]:
    """No other async generator may wrap this one, as a loop that ends closes them all at once."""
    try:
        closing.scheduler.attach(adapter := AsyncioAdapter(closing.scheduler))
    except Error:
        closing.abandon()
        raise
    own: BaseException | None = None
    try:
        yield
        await closing.finish()
    except BaseException as raised:
        own = raised
    block, adapter.block = adapter.block, None
    if block is not None and adapter.interrupted:
        block.uncancel()
    try:
        try:
            await closing.close(own, adapter.background.end)
        except asyncio.CancelledError as raised:
            own = own or raised
        if (error := closing.outcome(own, isinstance(own, asyncio.CancelledError))) is not None:
            raise error
    finally:
        error = own = None  # A traceback refers to this frame, which would make a cycle.
        closing.release()
