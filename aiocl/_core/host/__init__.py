"""The native half of the checks on the host's own memory.

A `Guard` closes whole pages. When the program touches one, a signal handler opens them again, and
waits while a listening thread learns of the *trip* from `serve_trip`.

The other functions copy, compare and spoil the host's bytes, which are given as *ranges* of
addresses, packed as in `aiocl._core.shadow`. The program may have freed that memory, so they raise
OSError where it would crash, and also where AddressSanitizer forbids it.
"""

from aiocl._core.host.keeping import IN_PLACE, Keeping
from aiocl._core.host.pages import (
    Guard,
    copy,
    discard,
    first_difference,
    is_spoilt,
    is_top_of_heap,
    keep_handler_first,
    own_stack,
    serve_trip,
    spoil,
    start_listening,
    stop_listening,
    tell_sanitizer,
    update,
)

__all__ = [
    "IN_PLACE",
    "Guard",
    "Keeping",
    "copy",
    "discard",
    "first_difference",
    "is_spoilt",
    "is_top_of_heap",
    "keep_handler_first",
    "own_stack",
    "serve_trip",
    "spoil",
    "start_listening",
    "stop_listening",
    "tell_sanitizer",
    "update",
]
