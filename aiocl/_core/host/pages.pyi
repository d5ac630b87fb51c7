from collections.abc import Callable
from typing import Any

class Keeping:
    """Where a version of some of the host's bytes is kept.

    The bytes of the ranges `layout` lie packed from `address` on. With no layout, each byte lies at
    its host address plus `address`.
    """

    def __init__(self, layout: bytes, address: int) -> None: ...
    @property
    def address(self) -> int: ...

IN_PLACE: Keeping

class Guard:
    """Whole pages that the host must not touch. They start closed, and a trip opens them all.

    It raises OSError if the pages cannot be closed, or if there are too many guards. Call
    `keep_handler_first` before making one.
    """

    def __init__(self, start: int, end: int, subject: object, memory: object) -> None:
        """It keeps `memory` alive."""

    @property
    def has_tripped(self) -> bool:
        """Whether it has since the last `close`."""

    def close(self, start: int, end: int) -> None: ...
    def open(self, start: int, end: int) -> None: ...
    def lift(self) -> None:
        """Open all the pages, for good."""

def keep_handler_first() -> None:
    """Put our handler of SIGSEGV in front of any that the program has set since."""

def start_listening() -> None:
    """From now on a trip waits for `serve_trip`."""

def stop_listening() -> None:
    """Trips wait no longer, and one call of `serve_trip` returns."""

def serve_trip(answer: Callable[[Any, int, bool | None, int, list[int]], None]) -> None:
    """Wait for a trip, and call `answer` while its thread stands still. It may return with none.

    The arguments are the guard's subject, the address, whether the access writes (if that is
    known), the thread's identifier and its return addresses. With no subject, the process is dying.
    """

def copy(ranges: bytes, target: Keeping, source: Keeping) -> None: ...
def update(ranges: bytes, target: Keeping, source: Keeping) -> None:
    """As `copy`, but it leaves pages alone that need no change, which may be read-only."""

def first_difference(ranges: bytes, one: Keeping, other: Keeping) -> int | None: ...
def spoil(ranges: bytes) -> None:
    """Fill the bytes with garbage: the same that a trip leaves."""

def is_spoilt(ranges: bytes) -> bool: ...
def discard(start: int, end: int) -> None:
    """Hand whole pages back to the system. Plain memory then reads as zeros."""

def is_top_of_heap(address: int) -> bool:
    """Whether glibc has merged a block there with the free end of its heap.

    That is the usual way in which `free` leaves a block's bytes as they were.
    """

def is_on_own_stack(address: int) -> bool:
    """Such pages must stay open: once its function has returned, a signal would need them."""
