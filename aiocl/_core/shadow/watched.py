"""What a `KernelWatch` is told of each allocation that its launch may use."""

from collections.abc import Sequence
from typing import NamedTuple

from aiocl._core.shadow.kernel_watch import ByteSet


class Watched(NamedTuple):
    start: int
    size: int
    data: int
    """Where its bytes really are."""
    may_write: bool
    number: int
    """Its place among the arguments."""
    specified: ByteSet | None
    """The bytes that hold a specified value, or None if all do."""
    earlier: Sequence[ByteSet]
    """For each origin, the bytes where earlier launches left it. Such origins are numbered from 0,
    through all the allocations in order.
    """
    poisoned: int
    """How many bytes at its start were filled by `poison`."""
