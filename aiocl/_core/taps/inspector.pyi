from typing import Any

from aiocl._core.machine import Listener

_Triple = tuple[int, int, int]
_Record = tuple[int, int, int, _Triple]  # the point, the address, the value and the work-item

class Inspector(Listener):
    """Say what to record before the launch starts. Only `stop_at` may be called later."""

    def __init__(self, point_count: int) -> None: ...
    def count(self) -> None: ...
    def follow(self, item: _Triple, room: int) -> int:
        """Keep that work-item's first and last `room` records. Returns a number for `followed`."""

    def watch(self, start: int, end: int, padding: bytes, room: int) -> None:
        """Record the stores to these addresses. All ranges share one log.

        `padding` flags the bytes of one element that do not count as a write, and is repeated.
        """

    def look_for_nans(self) -> None: ...
    def stop_at(self, flags: bytes) -> None:
        """Have `stopped` called at the points whose flags are set, and for each other `Reason`.

        The launch then runs on one worker.
        """

    def stopped(self, stop: Stop) -> None:
        """For a subclass that calls `stop_at` to define."""

    def close(self) -> None:
        """Record no more, so that the records can be read while the launch still runs."""

    def counts(self) -> list[int]:
        """For each point, how many work-items came to it."""

    def followed(self, number: int) -> tuple[list[_Record], list[_Record], int]:
        """The records before and after any gap, and how many lines the work-item began in all."""

    def writes(self) -> tuple[list[_Record], list[_Record], int]:
        """The same, and how many writes there were in all. A write may have several records."""

    def first_nan(self, was_made: bool) -> tuple[int, tuple[_Triple, bytes]] | None:
        """The point and a snapshot: of one that was made of numbers, or else only passed on."""

class Stop:
    """A work-group that stands still. It is of use only until `Inspector.stopped` returns."""

    reason: int
    instruction: int
    lane: int
    """The one that has faulted or has a finding. Otherwise it is the first that is active."""
    @property
    def box(self) -> _Triple:
        """The extents of the box that the lanes fill, row by row."""

    @property
    def fault(self) -> dict[str, Any]: ...
    def geometry(self, row: int) -> _Triple: ...
    def concerned(self) -> bytearray:
        """For each lane, whether it is at the instruction."""

    def position(self, lane: int) -> int:
        """The instruction that the lane runs next, or -1 if it has ended."""

    def slot_address(self, slot: int) -> int: ...
    def region_layout(self, number: int) -> tuple[int, int, int]:
        """Where its bytes are, and the size and the number of the pieces that are interleaved."""

def catch_interrupts() -> None:
    """Until a matching `release_interrupts`, SIGINT stops a launch at its next line."""

def release_interrupts() -> None: ...
def forget_interrupt() -> None: ...
