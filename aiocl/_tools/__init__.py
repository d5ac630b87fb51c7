"""."""

from aiocl._tools.stall import StallTimer
from aiocl._tools.view import CommandHandle, ContextView

__all__ = ["CommandHandle", "ContextView", "StallTimer"]
