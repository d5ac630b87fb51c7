from collections.abc import Iterator
from functools import _lru_cache_wrapper

class Clock:
    """It never changes. clocks.pyx explains chains and positions."""

EMPTY: Clock

def position(clock: Clock, chain: int) -> int: ...
def advanced(clock: Clock, chain: int, to: int) -> Clock:
    """Return a copy of `clock` in which `chain` has the later position `to`."""

def join(first: Clock, second: Clock) -> Clock:
    """Return a clock that has seen all that either has. It is `first` if `second` adds nothing."""

def covers(clock: Clock, other: Clock) -> bool: ...
def unseen(clock: Clock, other: Clock) -> Iterator[int]:
    """The chains on which `other` is ahead of `clock`, the newest first."""

JOINS: dict[int, _lru_cache_wrapper[Clock]]
"""The cache of joins for each level of the trie, from the lowest. Its misses measure the work."""
