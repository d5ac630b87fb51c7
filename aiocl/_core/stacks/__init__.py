"""Recognises a Python stack that has been seen before, without working out its line numbers."""

from aiocl._core.stacks.memo import StackMemo

__all__ = ["StackMemo"]
