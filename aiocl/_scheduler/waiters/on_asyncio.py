"""Sleeping in an asyncio task. This is loaded only if the program has imported asyncio."""

import asyncio
import contextlib
import sys
from collections.abc import Awaitable, Callable

from aiocl._core.signals import run_signal_handlers
from aiocl._scheduler.waiters.loops import call_soon_in_asyncio, running_asyncio_loop
from aiocl._scheduler.waiters.waiter import Pump, Result, Waiter


class AsyncioWaiter(Waiter):
    def __init__(self, pump: Pump, on_wake: Callable[[], None]) -> None:
        super().__init__(pump, on_wake)
        self._loop = asyncio.get_running_loop()
        self._event = asyncio.Event()

    def _signal(self) -> None:
        if running_asyncio_loop() is self._loop:
            self._event.set()
        else:
            call_soon_in_asyncio(self._loop, self._event.set)

    async def sleep(self) -> None:
        run_signal_handlers()
        await self._event.wait()

    @staticmethod
    async def checkpoint() -> None:
        run_signal_handlers()
        await asyncio.sleep(0)

    @staticmethod
    async def shielded(work: Callable[[], Awaitable[None]]) -> None:
        cancellation = None
        while True:
            try:
                with _shield_from_anyio() if cancellation else contextlib.nullcontext():
                    await work()
                break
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


def _shield_from_anyio() -> contextlib.AbstractContextManager[object]:
    """anyio cancels a task again at every turn of the loop, which would keep a processor busy."""
    anyio = sys.modules.get("anyio")
    return anyio.CancelScope(shield=True) if anyio else contextlib.nullcontext()
