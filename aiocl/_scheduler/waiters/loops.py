"""Finding and calling into the event loop of a thread, without importing asyncio."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from trio.lowlevel import current_trio_token, in_trio_run

if TYPE_CHECKING:
    import asyncio


def running_asyncio_loop() -> asyncio.AbstractEventLoop | None:
    find = getattr(sys.modules.get("asyncio"), "_get_running_loop", None)
    return None if find is None else find()


def current_loop() -> object:
    """The trio token or asyncio loop of this thread, or None."""
    return current_trio_token() if in_trio_run() else running_asyncio_loop()


def call_soon_in_asyncio(loop: asyncio.AbstractEventLoop, action: Callable[[], object]) -> None:
    with contextlib.suppress(RuntimeError):  # The loop has closed.
        loop.call_soon_threadsafe(action)
