"""What lets `asyncio.wait` take events. It is loaded on first use, since it imports asyncio.

`asyncio.wait` adds a done callback to each of its arguments, sleeps until enough of them have been
called, and then removes them all. Here each such callback is a task that makes an ordinary wait for
the command. So it flushes queues, shows in the explanation of a hang and tells the checks that the
host has learnt of the end, just as `await event` does. Removing the callback cancels only the task.
"""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
from collections.abc import Callable
from typing import TypeVar

from aiocl._model import Error
from aiocl._scheduler import Command, Scheduler, wait_for

Handle = TypeVar("Handle")


class NotDoneError(Error, asyncio.InvalidStateError):
    """The outcome of a command was asked for too early. It is caught as a future's would be."""


class DoneCallbacks:
    """The done callbacks of one event. They may belong to several loops, on different threads."""

    def __init__(self, scheduler: Scheduler, command: Command) -> None:
        self._scheduler = scheduler
        self._command = command
        self._waiting: dict[asyncio.Task[None], object] = {}  # Each task has one callback.
        self._has_waited = False

    def add(
        self,
        callback: Callable[[Handle], object],
        event: Handle,
        context: contextvars.Context | None,
    ) -> None:
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            raise Error(
                "add_done_callback needs a running asyncio loop; use add_callback"
            ) from None

        def call(task: asyncio.Task[None]) -> None:
            if self._waiting.pop(task, None) is not None and not task.cancelled():
                callback(event)

        task = loop.create_task(self._wait(), name="aiocl wait")
        self._waiting[task] = callback
        task.add_done_callback(call, context=context)

    def remove(self, callback: object) -> int:
        tasks = [task for task, added in self._waiting.copy().items() if added == callback]
        for task in tasks:
            self._waiting.pop(task, None)
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                task.cancel()
        if self._has_waited and not tasks and self._scheduler.observers.hear_waits:
            # A wait is certain to come only before what the same task does next, so the task that
            # `asyncio.wait` returns to needs one of its own. Strict checks would find a hazard.
            self._scheduler.note_wait((self._command,), None, self._scheduler.locate())
        return len(tasks)

    async def _wait(self) -> None:
        # If the context has broken down, the callback is still due. It finds out from the event.
        with contextlib.suppress(Error):
            await wait_for(self._scheduler, (self._command,))
            self._has_waited = True
