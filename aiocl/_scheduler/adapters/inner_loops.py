"""Event loops that come and go while a context is open, as in `with open_context(): asyncio.run()`.

An async callback runs on the loop from which it was added or, if that has ended, on a new one.
"""

import contextlib
import functools
import threading
from collections.abc import Callable
from typing import Any

import trio

from aiocl._scheduler.adapters.on_trio import run_as_task
from aiocl._scheduler.engine import runners
from aiocl._scheduler.engine.scheduler import Scheduler
from aiocl._scheduler.graph.calls import Call, current_loop

LOOK_SECONDS = 0.02


def start(scheduler: Scheduler, call: Call) -> None:
    """Give a call's coroutine a task. It returns once that is done, so use a runner's thread."""
    loop: Any = call.loop
    if isinstance(loop, trio.lowlevel.TrioToken):
        task = functools.partial(run_as_task, scheduler, call, False)  # the run's end cancels it
        try:
            trio.from_thread.run_sync(trio.lowlevel.spawn_system_task, task, trio_token=loop)
        except trio.RunFinishedError:
            _on_a_new_thread(trio.run, task)
    elif not _start_on_asyncio(scheduler, call, loop):
        from aiocl._scheduler.adapters.on_asyncio import run_alone

        call.loop = None
        _on_a_new_thread(run_alone, scheduler, call)


def abandon_stranded(scheduler: Scheduler) -> None:
    """Stop waiting for the tasks on a loop that was stopped, or that this thread will now block."""
    for call in list(scheduler.calls.running):
        loop: Any = call.loop
        is_stopped = hasattr(loop, "is_running") and not loop.is_running()
        if call.cancel is not None and loop is not None and (is_stopped or loop is current_loop()):
            call.request_cancel()
            runners.finish_call(scheduler, call, None)


def _start_on_asyncio(scheduler: Scheduler, call: Call, loop: Any) -> bool:
    from aiocl._scheduler.adapters.on_asyncio import start_task

    first, started = threading.Lock(), threading.Event()

    def start() -> None:
        if first.acquire(blocking=False):
            start_task(scheduler, call)
            started.set()

    with contextlib.suppress(RuntimeError):  # it has closed
        loop.call_soon_threadsafe(start)
    while loop.is_running() and not started.wait(LOOK_SECONDS):
        pass
    return not first.acquire(blocking=False)


def _on_a_new_thread(run: Callable[..., object], *arguments: object) -> None:
    threading.Thread(target=run, args=arguments, name="aiocl callback", daemon=True).start()
