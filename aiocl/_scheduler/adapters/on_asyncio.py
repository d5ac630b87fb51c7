"""A context under asyncio: a shared thread pumps it, and calls run on the caller's loop."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Callable

from aiocl._core.signals import uninterrupted
from aiocl._model import Error
from aiocl._scheduler.adapters.asyncio_tasks import spawn, start_task
from aiocl._scheduler.adapters.background import Background
from aiocl._scheduler.adapters.error_log import ErrorLog
from aiocl._scheduler.adapters.task_runner import run_calls
from aiocl._scheduler.engine import Closing, Scheduler
from aiocl._scheduler.graph import Call, ScopeState
from aiocl._scheduler.waiters import call_soon_in_asyncio, running_asyncio_loop


class AsyncioAdapter:
    runners_are_threads = False

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._loop = asyncio.get_running_loop()
        # Exploration's loop pumps and keeps the time itself, so that no thread affects the order.
        self.background = getattr(self._loop, "aiocl_pump", Background)(scheduler)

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


class _BlockTask:
    """The task that is inside a block. A callback that raises cancels it."""

    def __init__(self, scope: ScopeState) -> None:
        self._loop = asyncio.get_running_loop()
        self._task = task = asyncio.current_task()
        self._cancellations_before = task.cancelling() if task else 0
        self._log = ErrorLog(scope)
        self._is_inside = True
        self._is_interrupted = False
        scope.interrupt = functools.partial(call_soon_in_asyncio, self._loop, self._interrupt)

    @uninterrupted
    def _interrupt(self) -> None:
        if self._task is None or not self._is_inside:
            return
        if self._task.done():  # In a notebook, the task that opened the block ends with its cell.
            self._log.catch_up()
        elif not self._is_interrupted:
            self._is_interrupted = self._task.cancel()

    def leave(self) -> None:
        self._is_inside = False
        if self._task is not None and self._is_interrupted:
            self._task.uncancel()

    def keep_cancellation(self) -> None:
        """The block raises something else in place of a CancelledError.

        If the program catches that, its task must still be cancelled. The check waits until the
        task next yields, since a timeout around the block takes its own request back meanwhile.
        """

        def cancel_again() -> None:
            task = self._task
            if task and not task.done() and task.cancelling() > self._cancellations_before:
                task.uncancel()
                task.cancel()

        call_soon_in_asyncio(self._loop, cancel_again)


@contextlib.asynccontextmanager
async def asyncio_block(closing: Closing) -> AsyncIterator[None]:
    """No other async generator may wrap this one, as a loop that ends closes them all at once."""
    task, end_pump = _BlockTask(closing.scope), None
    if closing.is_context:
        try:
            closing.scheduler.attach(adapter := AsyncioAdapter(closing.scheduler))
        except Error:
            closing.abandon()
            raise
        end_pump = adapter.background.end
    own: BaseException | None = None
    try:
        yield
        await closing.finish()
    except BaseException as raised:
        own = raised
    task.leave()
    was_cancelled = isinstance(own, asyncio.CancelledError)
    try:
        try:
            await closing.close(own, end_pump)
        except asyncio.CancelledError as raised:
            own, was_cancelled = own or raised, True
        if (error := closing.outcome(own, isinstance(own, asyncio.CancelledError))) is not None:
            if was_cancelled and not isinstance(error, asyncio.CancelledError):
                task.keep_cancellation()
            raise error
    finally:
        # A traceback refers to this frame, and the task will hold the exception that ends it. So
        # each of these would make a cycle, which keeps the locals of the program's own frames.
        error = own = None
        del task
        closing.release()
