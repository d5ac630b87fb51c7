"""."""

from aiocl._tools.queue_order import Predecessors
from aiocl._tools.stall import StallTimer
from aiocl._tools.view import CommandHandle, ContextView

__all__ = ["CommandHandle", "ContextView", "Predecessors", "StallTimer"]
