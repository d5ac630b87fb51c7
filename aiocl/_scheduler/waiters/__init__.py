"""Puts a task or thread to sleep until another one wakes it.

There is one `Waiter` each for trio, for asyncio and for a plain thread, and `waiter_type` picks the
one that suits the caller. That lets every wait be written once, as an async function. `block_on`
runs such a function on a plain thread.
"""

from aiocl._scheduler.waiters.choosing import block_on, waiter_type
from aiocl._scheduler.waiters.loops import (
    call_in_trio,
    call_soon_in_asyncio,
    current_loop,
    running_asyncio_loop,
)
from aiocl._scheduler.waiters.waiter import Waiter

__all__ = [
    "Waiter",
    "block_on",
    "call_in_trio",
    "call_soon_in_asyncio",
    "current_loop",
    "running_asyncio_loop",
    "waiter_type",
]
