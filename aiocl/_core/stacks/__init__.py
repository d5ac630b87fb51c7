"""Finds where in a Python program a call comes from, quickly enough for every command to ask."""

from aiocl._core.stacks.memo import StackMemo
from aiocl._core.stacks.nearest import NearestLine

__all__ = ["NearestLine", "StackMemo"]
