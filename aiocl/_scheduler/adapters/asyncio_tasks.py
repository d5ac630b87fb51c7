"""Running an async callback or host function as an asyncio task."""

import asyncio
import contextvars
import functools
from collections.abc import Coroutine
from typing import Any

from aiocl._core.signals import uninterrupted
from aiocl._scheduler.adapters.task_runner import await_coroutine, without
from aiocl._scheduler.engine import Scheduler
from aiocl._scheduler.graph import Call, CallKind
from aiocl._scheduler.waiters import call_soon_in_asyncio

_tasks: set[asyncio.Task[None]] = set()  # A loop holds its tasks only weakly.


def spawn(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    task = asyncio.create_task(work, name="aiocl", context=contextvars.Context())
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
    return task


def start_task(scheduler: Scheduler, call: Call) -> asyncio.Task[None]:
    """Give a call's coroutine a task on the running loop."""

    @uninterrupted
    def abandon(_: object) -> None:
        if call.coroutine is not None:  # The task was cancelled before its first step.
            call.coroutine.close()
            scheduler.runners.finish(call, None)

    task = spawn(_run(scheduler, call))
    task.set_name(f"aiocl {call.kind}")
    task.add_done_callback(abandon)
    call.cancel = functools.partial(call_soon_in_asyncio, task.get_loop(), task.cancel)
    if call.cancelled:
        call.cancel()  # This takes effect after the task's first step, so the function is called.
    return task


def run_in_new_loop(scheduler: Scheduler, call: Call) -> None:
    async def main() -> None:
        await asyncio.wait([start_task(scheduler, call)])

    asyncio.run(main())


@uninterrupted
async def _run(scheduler: Scheduler, call: Call) -> None:
    call.enter_task(asyncio.current_task())
    error = None
    try:
        await await_coroutine(call)
    except BaseException as raised:
        error = without(asyncio.CancelledError, raised)
        if error is None and call.kind is CallKind.FUNCTION and call.command is not None:
            scheduler.cancel(call.command)  # The program may have cancelled the task itself.
    scheduler.runners.finish(call, error)
