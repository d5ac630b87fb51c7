"""A context for callers with no trio loop: trio runs on a thread of its own."""

import contextlib
import inspect
import logging
import threading
import time
from collections.abc import Callable, Iterator

import trio

from aiocl._scheduler.adapters import inner_loops
from aiocl._scheduler.adapters.on_trio import TrioHome
from aiocl._scheduler.engine import runners
from aiocl._scheduler.engine.closing import Closing
from aiocl._scheduler.engine.scheduler import Scheduler
from aiocl._scheduler.graph.calls import Call, current_loop
from aiocl._scheduler.waiters.waiter import block_on

logger = logging.getLogger("aiocl")


class TrioThread:
    """Pumps one scheduler from a daemon thread, so that it never keeps a process alive."""

    home: TrioHome

    def __init__(self, scheduler: Scheduler) -> None:
        self._started = threading.Event()
        self._thread = threading.Thread(
            target=trio.run, args=(self._main, scheduler), name="aiocl pump", daemon=True
        )
        self._thread.start()
        self._started.wait()

    async def _main(self, scheduler: Scheduler) -> None:
        async with trio.open_nursery() as nursery:
            self._token = trio.lowlevel.current_trio_token()
            self.home = TrioHome(scheduler, nursery)
            self._started.set()

    def end(self) -> None:
        self._token.run_sync_soon(self.home.end)
        self._thread.join()


class ErrorLog:
    """For a block that cannot be cancelled, and may be waiting for what a callback never did."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._errors = scheduler.errors
        self._logged = 0

    def catch_up(self) -> None:
        errors = self._errors[self._logged :]
        self._logged += len(errors)
        for error in errors:
            logger.error("a callback raised; closing the context raises it", exc_info=error)


class ThreadHome:
    """Runs plain functions on threads, where they may block, and async ones on an event loop."""

    runners_block = True

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._trio = TrioThread(scheduler)
        self._runners: set[threading.Thread] = set()
        self._log = ErrorLog(scheduler)
        # A loop that is running already is blocked when the block ends, and so is of no use.
        self._unusable = [None, current_loop(), self._trio.home.loop]

    def needs_this_thread(self, call: Call) -> bool:
        is_async = inspect.iscoroutinefunction(call.function)
        return is_async and call.loop not in self._unusable and call.loop is current_loop()

    def start_runner(self) -> None:
        runner = threading.Thread(target=self._run_calls, name="aiocl callbacks", daemon=True)
        runner.start()
        self._runners.difference_update([r for r in self._runners.copy() if not r.is_alive()])
        self._runners.add(runner)

    def call_later(self, seconds: float, action: Callable[[], None]) -> None:
        self._trio.home.call_later(seconds, action)

    def pump_soon(self) -> None:
        self._scheduler.wake()

    def build_began(self) -> None:
        pass

    def interrupt(self) -> None:
        self._log.catch_up()

    def prepare_to_block(self) -> None:
        self._unusable.append(current_loop())
        inner_loops.abandon_stranded(self._scheduler)

    def end(self) -> None:
        self._trio.end()
        if self._scheduler.is_idle():
            for runner in self._runners.copy():
                runner.join()

    def _run_calls(self) -> None:
        while call := runners.take_call(self._scheduler):
            if call is True:
                time.sleep(0.001)
            elif runners.run_call(self._scheduler, call, True):
                self._start_task(call)

    def _start_task(self, call: Call) -> None:
        if call.loop in self._unusable:
            call.loop = None
            self._trio.home.start_task(call)
        else:
            inner_loops.start(self._scheduler, call)


@contextlib.contextmanager
def blocking_block(closing: Closing) -> Iterator[None]:
    closing.scheduler.home = home = ThreadHome(closing.scheduler)
    own: BaseException | None = None
    try:
        yield
        home.prepare_to_block()
        block_on(closing.finish())
    except GeneratorExit:  # entered and never left, and now the interpreter is going away
        raise
    except BaseException as raised:
        own = raised
        home.prepare_to_block()
    block_on(closing.close(own, home.end))
    error = closing.outcome(own, False)
    if error is not None:
        try:
            raise error
        finally:
            del error, own
