"""."""

from aiocl._scheduler.adapters.blocks import async_block
from aiocl._scheduler.adapters.on_threads import blocking_block

__all__ = ["async_block", "blocking_block"]
