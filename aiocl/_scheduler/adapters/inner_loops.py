"""Event loops that come and go while a context is open, as in `with open_context(): asyncio.run()`.

An async callback runs on the loop from which it was added or, if that has ended, on a new one.
"""

import contextlib
import functools
import threading
from typing import Any

import trio

from aiocl._core.signals import uninterrupted
from aiocl._scheduler.adapters.on_trio import run_as_task
from aiocl._scheduler.engine import Scheduler, on_spare_thread
from aiocl._scheduler.graph import Call

LOOK_SECONDS = 0.02


def start(scheduler: Scheduler, call: Call) -> None:
    """Give a call's coroutine a task. This blocks until it has one, so use a runner's thread."""
    loop: Any = call.loop
    if isinstance(loop, trio.lowlevel.TrioToken):
        # It is not shielded, so that the end of that loop's run cancels it.
        task = functools.partial(run_as_task, scheduler, call, False)
        try:
            trio.from_thread.run_sync(trio.lowlevel.spawn_system_task, task, trio_token=loop)
        except trio.RunFinishedError:
            on_spare_thread(lambda: trio.run(task), "aiocl callback")
    elif not _start_on_asyncio(scheduler, call, loop):
        from aiocl._scheduler.adapters.asyncio_tasks import run_in_new_loop

        call.loop = None
        on_spare_thread(lambda: run_in_new_loop(scheduler, call), "aiocl callback")


def _start_on_asyncio(scheduler: Scheduler, call: Call, loop: Any) -> bool:
    from aiocl._scheduler.adapters.asyncio_tasks import start_task

    # The loop may stop before it gets to `start`. Whoever takes this lock first runs the call.
    first, started = threading.Lock(), threading.Event()

    @uninterrupted
    def start() -> None:
        if first.acquire(blocking=False):
            start_task(scheduler, call)
            started.set()

    with contextlib.suppress(RuntimeError):  # The loop has closed.
        loop.call_soon_threadsafe(start)
    while loop.is_running() and not started.wait(LOOK_SECONDS):
        pass
    return not first.acquire(blocking=False)
