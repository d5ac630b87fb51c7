"""The life of a context, as a `with` block under trio, under asyncio, or with no event loop."""

import contextlib
from collections.abc import AsyncIterator, Iterator

from trio.lowlevel import enable_ki_protection

from aiocl._host.context import Context
from aiocl._scheduler.adapters.on_threads import blocking_block
from aiocl._scheduler.adapters.on_trio import trio_block
from aiocl._scheduler.engine.closing import Closing
from aiocl._scheduler.waiters.waiter import TrioWaiter, waiter_type


def async_block(context: Context) -> contextlib.AbstractAsyncContextManager[None]:
    closing = Closing(context._scheduler, context._queue_destructors)
    if waiter_type() is TrioWaiter:
        return _under_trio(context, closing)
    from aiocl._scheduler.adapters.on_asyncio import asyncio_block

    return asyncio_block(closing, context._close)


@contextlib.asynccontextmanager
@enable_ki_protection
async def _under_trio(context: Context, closing: Closing) -> AsyncIterator[None]:
    try:
        async with trio_block(closing):
            yield
    finally:
        context._close()


@contextlib.contextmanager
def sync_block(context: Context) -> Iterator[Context]:
    """Any thread may leave it, except one that is running a callback of this context."""
    try:
        with blocking_block(Closing(context._scheduler, context._queue_destructors)):
            yield context
    finally:
        if context._scheduler.closed:
            context._close()
