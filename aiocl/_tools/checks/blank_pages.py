"""Tells afterwards whether the host has read some pages, without ever standing in its way.

The pages are handed back to Linux, which gives them out again on their next use: one shared page of
zeros for a read, and a page of the process's own for a write. `/proc/self/pagemap` shows which has
happened. Unlike closed pages, this works for system calls and needs no handler, but gives no line.
"""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from aiocl._core.host import IN_PLACE, Keeping, discard, first_difference, is_spoilt, spoil, update
from aiocl._devices import bytes_at
from aiocl._tools.checks import ranges as sets
from aiocl._tools.checks.ranges import PAGE, Ranges

# These are bits of a page's entry in the pagemap.
_PRESENT, _SWAPPED, _SHARED_OR_FILE, _EXCLUSIVE = (np.uint64(1 << bit) for bit in (63, 62, 61, 56))

# After a fork, a page that the host wrote is shared too, and would pass for one that it read.
_forks = 0


def _count_fork() -> None:
    global _forks
    _forks += 1


os.register_at_fork(before=_count_fork)


class BlankPages:
    """The content of the pages is lost. The last gets garbage, which shows if they are reused.

    `known` is a copy of the host's bytes, which is kept true. Making one raises OSError if the
    pages are not plain memory, or the system does not tell of their use.
    """

    def __init__(self, start: int, end: int, known: Keeping) -> None:
        self._start, self._end, self._known = start, end - PAGE, known
        self._last = sets.between(self._end, end)
        self._forks_before = _forks
        _entries(start, start + PAGE)  # If this fails, nothing has been lost yet.
        discard(self._end, end)
        update(self._last, known, IN_PLACE)
        if _entries(self._end, end)[0] & _SHARED_OR_FILE:
            raise OSError("such pages keep their content")
        spoil(self._last)
        update(self._last, known, IN_PLACE)
        discard(start, self._end)
        bytes_at(known.address + start, self._end - start, None).fill(0)

    def first_read(self) -> int | None:
        """The address of the first page that the host has read, and has not written."""
        try:
            entries = _entries(self._start, self._end)
            read = np.flatnonzero(entries & (_PRESENT | _EXCLUSIVE) == _PRESENT)
            if not read.size or _forks > self._forks_before or not is_spoilt(self._last):
                return None
            start = self._start + int(read[0]) * PAGE
            change = first_difference(sets.between(start, start + PAGE), self._known, IN_PLACE)
        except OSError:
            return None
        return start if change is None else None

    def untouched(self) -> Ranges:
        """The pages that nothing has used. To look at them would count as a read."""
        try:
            if not is_spoilt(self._last):
                return b""
            is_untouched = _entries(self._start, self._end) & (_PRESENT | _SWAPPED) == 0
        except OSError:
            return b""
        edges = np.flatnonzero(np.diff(is_untouched, prepend=False, append=False))
        return (edges.astype(np.int64) * PAGE + self._start).tobytes()


def _entries(start: int, end: int) -> np.ndarray[Any, np.dtype[np.uint64]]:
    file = os.open("/proc/self/pagemap", os.O_RDONLY)
    try:
        return np.frombuffer(
            os.pread(file, (end - start) // PAGE * 8, start // PAGE * 8), np.uint64
        )
    finally:
        os.close(file)
