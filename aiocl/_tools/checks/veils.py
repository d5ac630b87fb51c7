"""Makes the host's bytes useless to it for a while, and keeps copies of them."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from aiocl._core.host import (
    IN_PLACE,
    Guard,
    Keeping,
    copy,
    is_spoilt,
    own_stack,
    spoil,
    tell_sanitizer,
)
from aiocl._core.shadow import without
from aiocl._devices import address_of
from aiocl._tools.checks import ranges as sets
from aiocl._tools.checks.ranges import Ranges


class HostCopy:
    """Room for a packed copy of some bytes."""

    block: np.ndarray[Any, Any]
    keeping: Keeping

    __slots__ = ("block", "is_shared", "keeping", "size")

    def __init__(self, ranges: Ranges, spare: HostCopy | None = None) -> None:
        """It takes over the memory of a `spare` that fits, as new pages are slow to touch."""
        self.size = size = sets.size(ranges)
        self.is_shared = False
        if spare is not None and size <= spare.block.size <= 2 * size:
            self.block, address = spare.block, spare.keeping.address
        else:
            self.block = np.empty(size, np.uint8)
            address = address_of(self.block)
        self.keeping = Keeping(ranges, address)


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.stack = own_stack()


_this_thread = _ThisThread()


def is_on_own_stack(address: int) -> bool:
    """Such pages must stay open: once its function has returned, a signal would need them."""
    start, end = _this_thread.stack
    return start <= address < end


class Veil:
    """Hides `ranges`. The whole pages in `closable` are closed, and the rest get garbage.

    A page that also holds something else is never closed, since a system call on that would fail.
    Making one raises OSError if the memory is not there.
    """

    def __init__(
        self, ranges: Ranges, closable: Ranges, guard: Callable[[int, int], Guard]
    ) -> None:
        self._guards: dict[Ranges, Guard] = {}
        with contextlib.suppress(OSError):  # The pages that are left get garbage.
            for start, end in sets.whole_pages(closable):
                self._guards[sets.between(start, end)] = guard(start, end)
        self._spoilt = without(ranges, b"".join(self._guards))
        self._before = HostCopy(self._spoilt)
        try:
            copy(self._spoilt, self._before.keeping, IN_PLACE)
            spoil(self._spoilt)
        except OSError:
            self._open()
            raise
        tell_sanitizer(self._spoilt, False)

    def lift(self, restores: bool) -> bool:
        """Returns False, and writes nothing, if the host has changed or freed the memory."""
        tell_sanitizer(self._spoilt, True)
        tripped = [pages for pages, guard in self._guards.items() if guard.has_tripped]
        try:
            if not (self._open() and is_spoilt(self._spoilt) and all(map(is_spoilt, tripped))):
                return False
            if restores:
                copy(self._spoilt, IN_PLACE, self._before.keeping)
        except OSError:
            return False
        return True

    def _open(self) -> bool:
        is_there = True
        for guard in self._guards.values():
            try:
                guard.lift()
            except OSError:
                is_there = False
        return is_there
