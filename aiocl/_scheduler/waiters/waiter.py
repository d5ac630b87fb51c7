"""Sleeping until another thread or task says so: under trio, under asyncio, or with neither."""

from __future__ import annotations

import contextlib
import math
import os
import select
import sys
import threading
from collections.abc import Awaitable, Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

import trio
from trio.lowlevel import in_trio_run, in_trio_task

from aiocl._model.errors import Error

if TYPE_CHECKING:
    from aiocl._scheduler.engine.scheduler import Scheduler

Result = TypeVar("Result")


class _Thread(threading.local):
    blocking = False


_thread = _Thread()


def block_on(awaitable: Awaitable[Result]) -> Result:
    """Wait on this thread for anything of aiocl's that can be awaited, and return its result."""
    outer, _thread.blocking = _thread.blocking, True
    steps = awaitable.__await__()
    try:
        next(steps)
    except StopIteration as end:
        result: Result = end.value
        return result
    finally:
        _thread.blocking = outer
    steps.close()
    raise Error("block_on can wait only for aiocl's own operations, not for an event loop's")


class Waiter:
    """One sleep. `wake` is called under the lock, from any thread, any number of times."""

    blocks_thread = False

    def __init__(self) -> None:
        self.woken = False
        self.on_wake: Callable[[], None] | None = None

    def wake(self) -> None:
        if not self.woken:
            self.woken = True
            if self.on_wake is not None:
                self.on_wake()
            self._signal()

    def _signal(self) -> None:
        raise NotImplementedError

    async def sleep(self, scheduler: Scheduler) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Called once nothing can wake it any more."""

    @staticmethod
    async def checkpoint() -> None:
        """Let other tasks run, and notice a cancellation."""

    @staticmethod
    async def shielded(work: Coroutine[Any, Any, None]) -> None:
        """Await `work` to its end, even in a task that is being cancelled."""
        await work

    @staticmethod
    async def in_thread(work: Callable[[], Result]) -> Result:
        """Call `work` where it holds up no other task. A cancellation does not wait for it."""
        return work()

    @staticmethod
    def actor() -> object:
        """The current task or thread."""
        return threading.current_thread()

    @staticmethod
    def has_deadline() -> bool:
        """Whether a sleep now is known to end by itself."""
        return False


class ThreadWaiter(Waiter):
    """Blocks its thread, and drives the scheduler meanwhile: the pump may be what is blocked."""

    blocks_thread = True

    def __init__(self) -> None:
        super().__init__()
        self._bell = os.eventfd(0)

    def _signal(self) -> None:
        os.eventfd_write(self._bell, 1)

    async def sleep(self, scheduler: Scheduler) -> None:
        poller = select.poll()
        poller.register(self._bell, select.POLLIN)
        poller.register(scheduler.descriptor, select.POLLIN)
        while not self.woken:
            poller.poll()
            if not self.woken:
                scheduler.pump()

    def close(self) -> None:
        os.close(self._bell)


class TrioWaiter(Waiter):
    def __init__(self) -> None:
        super().__init__()
        self._event = trio.Event()
        self._token = trio.lowlevel.current_trio_token()

    def _signal(self) -> None:
        call_in_trio(self._token, self._event.set)

    async def sleep(self, scheduler: Scheduler) -> None:
        await self._event.wait()

    checkpoint = staticmethod(trio.lowlevel.checkpoint)
    actor = staticmethod(trio.lowlevel.current_task)

    @staticmethod
    async def shielded(work: Coroutine[Any, Any, None]) -> None:
        with trio.CancelScope(shield=True):
            await work

    @staticmethod
    async def in_thread(work: Callable[[], Result]) -> Result:
        return await trio.to_thread.run_sync(work, abandon_on_cancel=True)

    @staticmethod
    def has_deadline() -> bool:
        return trio.current_effective_deadline() < math.inf


def call_in_trio(token: trio.lowlevel.TrioToken, action: Callable[[], object]) -> None:
    """Run `action` on a trio thread: now, if this is it."""
    if in_trio_run() and trio.lowlevel.current_trio_token() is token:
        action()
    else:
        with contextlib.suppress(trio.RunFinishedError):
            token.run_sync_soon(action)


def waiter_type() -> type[Waiter]:
    """The kind of waiter that suits the code that is running."""
    if _thread.blocking:
        return ThreadWaiter
    if in_trio_task():
        return TrioWaiter
    if "asyncio" in sys.modules:
        from aiocl._scheduler.adapters.on_asyncio import AsyncioWaiter, running_loop

        if running_loop() is not None:
            return AsyncioWaiter
    raise Error("this must be awaited under trio or asyncio, or be passed to aiocl.block_on")
