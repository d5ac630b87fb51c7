"""A trio loop on a thread of its own, for a context that was not opened under trio.

Trio's guest mode could run that loop inside asyncio's instead. But a thread holds only one trio
run, so an open context would make the program's own `trio.run` fail, as in a notebook's next cell.
The pump would also stall whenever asyncio's loop was busy, and be left behind if that loop closed.
"""

import threading

import trio

from aiocl._scheduler.adapters.on_trio import TrioAdapter
from aiocl._scheduler.engine import Scheduler


class TrioThread:
    """Pumps one scheduler from a daemon thread, so that it never keeps a process alive."""

    adapter: TrioAdapter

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
            self.adapter = TrioAdapter(scheduler, nursery)
            self._started.set()

    def end(self) -> None:
        self._token.run_sync_soon(self.adapter.end)
        self._thread.join()
