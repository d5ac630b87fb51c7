"""Which waiter suits the code that is running, and `block_on`."""

import functools
import threading
from collections.abc import Awaitable

from aiocl._model import Error
from aiocl._scheduler.waiters.loops import in_trio_task, running_asyncio_loop
from aiocl._scheduler.waiters.on_thread import ThreadWaiter
from aiocl._scheduler.waiters.waiter import Result, Waiter


class _ThisThread(threading.local):
    is_blocking = False


_this_thread = _ThisThread()


def block_on(awaitable: Awaitable[Result]) -> Result:
    """Wait on this thread for anything of aiocl's that can be awaited, and return its result."""
    # A ThreadWaiter never yields, so the awaitable runs to its end in one step.
    outer = _this_thread.is_blocking
    try:
        _this_thread.is_blocking = True
        steps = awaitable.__await__()
        next(steps)
    except StopIteration as end:
        result: Result = end.value
        return result
    finally:
        _this_thread.is_blocking = outer
    steps.close()
    raise Error("block_on can wait only for aiocl's own operations, not for an event loop's")


def waiter_type() -> type[Waiter]:
    """The kind of waiter that suits the code that is running."""
    if _this_thread.is_blocking:
        return ThreadWaiter
    if in_trio_task():
        return _trio_waiter()
    if running_asyncio_loop() is not None:
        return _asyncio_waiter()
    raise Error("this must be awaited under trio or asyncio, or be passed to aiocl.block_on")


@functools.cache
def _trio_waiter() -> type[Waiter]:
    from aiocl._scheduler.waiters.on_trio import TrioWaiter

    return TrioWaiter


@functools.cache
def _asyncio_waiter() -> type[Waiter]:
    from aiocl._scheduler.waiters.on_asyncio import AsyncioWaiter

    return AsyncioWaiter
