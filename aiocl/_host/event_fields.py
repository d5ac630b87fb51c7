"""What an event holds. Every command makes one, so this part of `Event` is compiled."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aiocl._host.context import Context
    from aiocl._host.futures import DoneCallbacks
    from aiocl._host.queue import Queue
    from aiocl._model import PrintCapture
    from aiocl._scheduler import Command


class EventFields:
    def __init__(self, context: Context, queue: Queue | None, command: Command) -> None:
        self.context = context
        self.queue = queue
        self._command = command
        self._capture: PrintCapture | None = None
        self._done_callbacks: DoneCallbacks | None = None
