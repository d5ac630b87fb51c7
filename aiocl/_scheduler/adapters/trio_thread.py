"""A trio loop on a thread of its own, for contexts that were not opened under trio.

Trio's guest mode could run that loop inside asyncio's instead. But a thread holds only one trio
run, so an open context would make the program's own `trio.run` fail, as in a notebook's next cell.
The pump would also stall whenever asyncio's loop was busy, and be left behind if that loop closed.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future

import trio

from aiocl._core.signals import run_signal_handlers
from aiocl._model import Error, ErrorCode
from aiocl._scheduler.engine import is_alone
from aiocl._scheduler.waiters import call_in_trio

PATIENCE_SECONDS = 0.1


class TrioThread:
    """Keeps a nursery open on a daemon thread, so that it never keeps a process alive."""

    token: trio.lowlevel.TrioToken
    nursery: trio.Nursery

    def __init__(self, name: str) -> None:
        started: Future[None] = Future()
        self._thread = threading.Thread(target=self._run, args=(started,), name=name, daemon=True)
        try:
            if is_alone():
                raise RuntimeError("Python is exiting")
            self._thread.start()
            started.result()
        except Exception as cause:
            message = f"cannot start the thread `{name}`: {cause}"
            raise Error(message, ErrorCode.OUT_OF_HOST_MEMORY) from cause

    def call(self, action: Callable[[], None]) -> None:
        """Run `action` on the thread, and wait for it."""
        done = threading.Event()
        call_in_trio(self.token, action)
        call_in_trio(self.token, done.set)
        self._wait(done.wait)

    def end(self) -> None:
        """Wait for the nursery's tasks, and for the thread."""
        call_in_trio(self.token, self.nursery.cancel_scope.cancel)
        self._wait(self._join)

    def _run(self, started: Future[None]) -> None:
        try:
            trio.run(self._keep_open, started)
        except Exception as cause:
            if started.done():
                raise
            started.set_exception(cause)

    async def _keep_open(self, started: Future[None]) -> None:
        async with trio.open_nursery() as self.nursery:
            self.token = trio.lowlevel.current_trio_token()
            started.set_result(None)
            await trio.sleep_forever()

    def _join(self, seconds: float) -> bool:
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def _wait(self, for_at_most: Callable[[float], bool]) -> None:
        """The thread may be stuck in the user's code, so a long wait can be interrupted."""
        if not is_alone() and threading.current_thread() is not self._thread:
            while not for_at_most(PATIENCE_SECONDS):
                run_signal_handlers()
