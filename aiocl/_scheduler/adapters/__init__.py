"""Fits a scheduler to the event loop that its context is opened under, if there is one.

Under trio, a scheduler's pump and timers are tasks in the program's own loop. Otherwise one thread
in the `background` does their work for all contexts. Callbacks run in trio tasks, in asyncio tasks,
or on threads. Each of the three modules `on_*.py` has a `LoopAdapter`, and the context manager that
is the block of `open_context`.
"""

from aiocl._scheduler.adapters.blocks import async_block
from aiocl._scheduler.adapters.on_threads import BlockingBlock

__all__ = ["BlockingBlock", "async_block"]
