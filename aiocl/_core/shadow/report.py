"""What a `KernelWatch` says about each problem that it found."""

import enum
from typing import TypedDict


class Problem(enum.IntEnum):
    """The build gives these numbers to the native code."""

    RACE = 1
    UNWRITTEN = 2
    """A read of memory that nothing has written."""
    WRITE_ONLY = 3
    """A read of a write-only buffer."""


class Report(TypedDict):
    """The fields about the other access have a meaning only for a race."""

    problem: int
    """A `Problem`."""
    instruction: int
    earlier: int
    """The instruction that made the other access."""
    region: int
    """An index into the bytecode's regions, or -1 if the memory is in none of them."""
    span: int
    """An index into the spans that the watch was given, or -1."""
    offset: int
    """Of the access, from the start of the span."""
    region_offset: int
    write: bool
    other_write: bool
    other_group: bool
    """Whether the two work-items are in different work-groups."""
    across_barrier: bool
    """Whether a barrier lay between the accesses, but lacked the flag for this kind of memory."""
    item: list[int]
    """The work-item's global id."""
    other_item: list[int]
