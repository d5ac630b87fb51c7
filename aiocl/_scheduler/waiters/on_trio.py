"""Sleeping in a trio task. This is loaded only if the program has imported trio."""

import math
from collections.abc import Awaitable, Callable

import trio
from trio.lowlevel import current_trio_token

from aiocl._core.signals import run_signal_handlers
from aiocl._scheduler.waiters.loops import call_in_trio
from aiocl._scheduler.waiters.waiter import Pump, Result, Waiter


class TrioWaiter(Waiter):
    is_trios = True

    def __init__(self, pump: Pump, on_wake: Callable[[], None]) -> None:
        super().__init__(pump, on_wake)
        self._event = trio.Event()
        self._token = current_trio_token()

    def _signal(self) -> None:
        call_in_trio(self._token, self._event.set)

    async def sleep(self) -> None:
        run_signal_handlers()
        await self._event.wait()

    @staticmethod
    async def checkpoint() -> None:
        run_signal_handlers()
        await trio.lowlevel.checkpoint()

    actor = staticmethod(trio.lowlevel.current_task)

    @staticmethod
    async def shielded(work: Callable[[], Awaitable[None]]) -> None:
        with trio.CancelScope(shield=True):
            await work()

    @staticmethod
    async def in_thread(work: Callable[[], Result]) -> Result:
        return await trio.to_thread.run_sync(work, abandon_on_cancel=True)

    @staticmethod
    def has_deadline() -> bool:
        return trio.current_effective_deadline() < math.inf
