"""A trio loop on a thread of its own, for the async callbacks of a context that has no loop."""

from concurrent.futures import Future

import trio

from aiocl._scheduler.adapters.loop_thread import LoopThread
from aiocl._scheduler.waiters import call_in_trio


class TrioThread(LoopThread):
    """Keeps a nursery open. Ending it waits for the nursery's tasks."""

    token: trio.lowlevel.TrioToken
    nursery: trio.Nursery

    def _start(self) -> None:
        self._started: Future[None] = Future()
        self._thread.start()
        self._started.result()

    def _stop(self) -> None:
        call_in_trio(self.token, self.nursery.cancel_scope.cancel)

    def _run(self) -> None:
        try:
            trio.run(self._keep_open)
        except Exception as cause:
            if self._started.done():
                raise
            self._started.set_exception(cause)

    async def _keep_open(self) -> None:
        async with trio.open_nursery() as self.nursery:
            self.token = trio.lowlevel.current_trio_token()
            self._started.set_result(None)
            await trio.sleep_forever()
