"""The native half of the checks on the host's own memory.

A `Guard` closes whole pages. When the program touches one, a signal handler opens them again, and
waits while a listening thread learns of the *trip* from `serve_trip`. A *veil* hides any bytes,
with guards where it can and with garbage elsewhere. A `Borrower` keeps the veils and the copies of
all of a context's pending transfers.

The other functions copy, compare and spoil the host's bytes, which are given as *ranges* of
addresses, packed as in `aiocl._core.ranges`. The program may have freed that memory, so they raise
OSError where it would crash, and also where AddressSanitizer forbids it.
"""

from aiocl._core.host.borrowing import Borrowed, Borrower
from aiocl._core.host.pages import (
    IN_PLACE,
    Guard,
    Keeping,
    copy,
    discard,
    first_difference,
    is_on_own_stack,
    is_spoilt,
    is_top_of_heap,
    keep_handler_first,
    serve_trip,
    spoil,
    start_listening,
    stop_listening,
    update,
)

__all__ = [
    "IN_PLACE",
    "Borrowed",
    "Borrower",
    "Guard",
    "Keeping",
    "copy",
    "discard",
    "first_difference",
    "is_on_own_stack",
    "is_spoilt",
    "is_top_of_heap",
    "keep_handler_first",
    "serve_trip",
    "spoil",
    "start_listening",
    "stop_listening",
    "update",
]
