"""Chooses the block that suits the running event loop."""

import contextlib

from aiocl._scheduler.engine import Closing
from aiocl._scheduler.waiters import waiter_type


def async_block(closing: Closing) -> contextlib.AbstractAsyncContextManager[None]:
    if waiter_type().is_trios:
        from aiocl._scheduler.adapters.on_trio import trio_block

        return trio_block(closing)
    from aiocl._scheduler.adapters.on_asyncio import asyncio_block

    return asyncio_block(closing)
