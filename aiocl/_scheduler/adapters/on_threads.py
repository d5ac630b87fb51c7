"""A context in a plain `with` block: trio pumps from its own thread, and calls run on others."""

import contextlib
import inspect
import time
from collections.abc import Callable, Iterator

from aiocl._scheduler.adapters import inner_loops
from aiocl._scheduler.adapters.error_log import ErrorLog
from aiocl._scheduler.adapters.trio_thread import TrioThread
from aiocl._scheduler.engine import Closing, Pause, Scheduler, on_spare_thread
from aiocl._scheduler.graph import Call
from aiocl._scheduler.waiters import block_on, current_loop


class ThreadAdapter:
    """Runs plain functions on threads, where they may block, and async ones on an event loop."""

    runners_are_threads = True

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._trio = TrioThread(scheduler)
        self._log = ErrorLog(scheduler)
        # A loop that is running around the block will be blocked when the block ends, so async
        # callbacks cannot be left to it.
        self._unusable = [None, current_loop(), self._trio.adapter.loop]

    def needs_this_thread(self, call: Call) -> bool:
        is_async = inspect.iscoroutinefunction(call.function)
        return is_async and call.loop not in self._unusable and call.loop is current_loop()

    def start_runner(self) -> None:
        on_spare_thread(self._run_calls, "aiocl callbacks")

    def call_later(self, seconds: float, action: Callable[[], None]) -> None:
        self._trio.adapter.call_later(seconds, action)

    def pump_soon(self) -> None:
        self._scheduler.wake()

    def build_began(self) -> None:
        """Code with no event loop expects a build to end at any moment."""

    def interrupt(self) -> None:
        self._log.catch_up()

    def prepare_to_block(self) -> None:
        self._unusable.append(current_loop())
        inner_loops.abandon_stranded(self._scheduler)

    def end(self) -> None:
        self._trio.end()

    def _run_calls(self) -> None:
        runners = self._scheduler.runners
        while (call := runners.take()) is not None:
            if call is Pause.PAUSE:
                time.sleep(0.001)
            elif runners.run(call):
                self._start_task(call)

    def _start_task(self, call: Call) -> None:
        if call.loop in self._unusable:
            call.loop = None
            self._trio.adapter.start_task(call)
        else:
            inner_loops.start(self._scheduler, call)


@contextlib.contextmanager
def blocking_block(closing: Closing) -> Iterator[None]:
    """Any thread may leave it, except one that is running a callback of this context."""
    closing.scheduler.attach(adapter := ThreadAdapter(closing.scheduler))
    own: BaseException | None = None
    try:
        yield
        adapter.prepare_to_block()
        block_on(closing.finish())
    except GeneratorExit:  # The block was never left, and now Python is exiting.
        raise
    except BaseException as raised:
        own = raised
        adapter.prepare_to_block()
    try:
        block_on(closing.close(own, adapter.end))
        if (error := closing.outcome(own, False)) is not None:
            raise error
    finally:
        error = own = None  # A traceback refers to this frame, which would make a cycle.
        closing.release()
