"""Finding and calling into the event loop of a thread, without importing trio or asyncio."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import asyncio

    from trio.lowlevel import TrioToken


def running_asyncio_loop() -> asyncio.AbstractEventLoop | None:
    find = getattr(sys.modules.get("asyncio"), "_get_running_loop", None)
    return None if find is None else find()


def in_trio_task() -> bool:
    ask = getattr(sys.modules.get("trio.lowlevel"), "in_trio_task", None)
    return ask is not None and ask()


def _running_trio_loop() -> TrioToken | None:
    trio = sys.modules.get("trio.lowlevel")
    ask = getattr(trio, "in_trio_run", None)  # Another thread may be in the middle of its import.
    return trio.current_trio_token() if trio and ask and ask() else None


def current_loop() -> object:
    """The trio token or asyncio loop of this thread, or None."""
    return _running_trio_loop() or running_asyncio_loop()


def call_in_trio(token: TrioToken, action: Callable[[], object]) -> None:
    """Run `action` on the thread of a trio loop: at once, if this is that thread."""
    if _running_trio_loop() is token:
        action()
    else:
        with contextlib.suppress(RuntimeError):  # The run has finished.
            token.run_sync_soon(action)


def call_soon_in_asyncio(loop: asyncio.AbstractEventLoop, action: Callable[[], object]) -> None:
    with contextlib.suppress(RuntimeError):  # The loop has closed.
        loop.call_soon_threadsafe(action)
