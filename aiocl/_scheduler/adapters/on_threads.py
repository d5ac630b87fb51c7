"""A context in a plain `with` block: a shared thread pumps it, and its calls run on threads.

Only an async callback needs trio here, so the first one loads it.
"""

from __future__ import annotations

import inspect
import threading
import time
from collections.abc import Callable
from types import TracebackType
from typing import TYPE_CHECKING, Any

from aiocl._model import Error
from aiocl._scheduler.adapters.background import Background
from aiocl._scheduler.adapters.error_log import ErrorLog
from aiocl._scheduler.engine import Closing, Pause, Scheduler, is_exiting, on_spare_thread
from aiocl._scheduler.graph import Call
from aiocl._scheduler.waiters import block_on, current_loop

if TYPE_CHECKING:
    from aiocl._scheduler.adapters.on_trio import TrioAdapter
    from aiocl._scheduler.adapters.trio_thread import TrioThread


class ThreadAdapter:
    """Runs plain functions on threads, where they may block, and async ones on an event loop."""

    runners_are_threads = True

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        # A loop that is running around the block will be blocked when the block ends, so async
        # callbacks cannot be left to it.
        self._unusable = [None, current_loop()]
        self._own_loop: tuple[TrioThread, TrioAdapter] | None = None
        self._starting_loop = threading.Lock()
        self._background: Background | None = None
        try:
            self._background = Background(scheduler)
        except Error:
            if not is_exiting():  # A finaliser can do without, as its waits drive the scheduler.
                raise

    def needs_this_thread(self, call: Call) -> bool:
        is_async = inspect.iscoroutinefunction(call.function)
        return is_async and call.loop not in self._unusable and call.loop is current_loop()

    def start_runner(self) -> None:
        try:
            on_spare_thread(self._run_calls, "aiocl callbacks")
        except Error as cause:
            self._scheduler.break_down(cause)

    def call_later(self, seconds: float, action: Callable[[], None]) -> None:
        if self._background is not None:
            self._background.call_later(seconds, action)

    def pump_soon(self) -> None:
        self._scheduler.wake()

    def build_began(self) -> None:
        """Code with no event loop expects a build to end at any moment."""

    def prepare_to_block(self) -> None:
        self._unusable.append(current_loop())
        _abandon_stranded(self._scheduler)

    def end(self) -> None:
        if self._background is not None:
            self._background.end()
        if self._own_loop is not None:
            self._own_loop[0].end()

    def _run_calls(self) -> None:
        runners = self._scheduler.runners
        while (call := runners.take()) is not None:
            if call is Pause.PAUSE:
                time.sleep(0.001)
            elif runners.run(call):
                self._start_task(call)

    def _start_task(self, call: Call) -> None:
        from aiocl._scheduler.adapters import inner_loops

        try:
            if call.loop in self._unusable:
                call.loop = None
                self._tasks_of_own_loop().start_task(call)
            else:
                inner_loops.start(self._scheduler, call)
        except Error as error:  # No thread was left for it.
            assert call.coroutine is not None
            call.coroutine.close()
            self._scheduler.runners.finish(call, error)

    def _tasks_of_own_loop(self) -> TrioAdapter:
        """Few contexts have async callbacks and no event loop, so the first such one starts it."""
        from aiocl._scheduler.adapters.on_trio import TrioAdapter
        from aiocl._scheduler.adapters.trio_thread import TrioThread

        with self._starting_loop:
            if self._own_loop is None:
                thread = TrioThread("aiocl async callbacks")
                self._unusable.append(thread.token)
                self._own_loop = thread, TrioAdapter(self._scheduler, thread.nursery, thread.token)
            return self._own_loop[1]


def _abandon_stranded(scheduler: Scheduler) -> None:
    """Stop waiting for the tasks on a loop that was stopped, or that this thread will now block."""
    for call in list(scheduler.calls.running):
        loop: Any = call.loop
        is_stopped = hasattr(loop, "is_running") and not loop.is_running()
        if call.cancel is not None and loop is not None and (is_stopped or loop is current_loop()):
            call.request_cancel()
            scheduler.runners.finish(call, None)


class BlockingBlock:
    """Any thread may leave it, except one that is running a callback of this block."""

    def __init__(self, closing: Closing) -> None:
        self._closing = closing
        self._adapter: ThreadAdapter | None = None  # A scope uses that of its context.

    @property
    def is_inherited(self) -> bool:
        return self._closing.scheduler.is_inherited

    def __enter__(self) -> None:
        closing = self._closing
        closing.scope.interrupt = ErrorLog(closing.scope).catch_up
        if closing.is_context:
            try:
                self._adapter = ThreadAdapter(closing.scheduler)
            except Error:
                closing.abandon()
                raise
            closing.scheduler.attach(self._adapter)

    def __exit__(
        self, kind: type[BaseException] | None, own: BaseException | None, _: TracebackType | None
    ) -> None:
        closing, adapter, from_body = self._closing, self._adapter, own
        try:
            if adapter is not None:
                adapter.prepare_to_block()
            if own is None:
                block_on(closing.finish())
        except BaseException as raised:
            own = raised
        try:
            block_on(closing.close(own, adapter.end if adapter else None))
            error = closing.outcome(own, False)
            if error is not None and error is not from_body:
                raise error
        finally:
            error = own = from_body = None  # A traceback refers to this frame: avoid the cycle.
            closing.release()
