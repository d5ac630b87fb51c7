"""Which SVM allocation an address belongs to, or belonged to."""

import bisect
from collections import deque

from aiocl._model import Site, Storage

# Freed memory is kept for a while, so that a dangling pointer finds it and not a new allocation.
QUARANTINE_BYTES = 64 << 20
QUARANTINE_COUNT = 1024


class SVMSpace:
    """A context's SVM allocations. Use it under the scheduler's lock."""

    def __init__(self, quarantines: bool) -> None:
        self._starts: list[int] = []
        self._storages: dict[int, Storage] = {}
        self._freed: deque[Storage] = deque()
        self._freed_bytes = 0
        self._most_freed = QUARANTINE_COUNT if quarantines else 0

    def add(self, storage: Storage) -> None:
        bisect.insort(self._starts, storage.allocation.address)
        self._storages[storage.allocation.address] = storage

    def find(self, address: int) -> Storage | None:
        """The allocation that holds `address`; it may be one that was freed not long ago."""
        index = bisect.bisect_right(self._starts, address)
        if index:
            storage = self._storages[self._starts[index - 1]]
            if address < storage.allocation.address + storage.allocation.size:
                return storage
        return None

    def free(self, storage: Storage, site: Site) -> list[Storage]:
        """Mark it as freed, and return the storages that are now forgotten."""
        storage.allocation.freed_at = site
        self._freed.append(storage)
        self._freed_bytes += storage.allocation.size
        forgotten = []
        while len(self._freed) > self._most_freed or self._freed_bytes > QUARANTINE_BYTES:
            oldest = self._freed.popleft()
            self._freed_bytes -= oldest.allocation.size
            del self._starts[bisect.bisect_left(self._starts, oldest.allocation.address)]
            forgotten.append(self._storages.pop(oldest.allocation.address))
        return forgotten

    def clear(self) -> None:
        self._starts, self._storages, self._freed = [], {}, deque()
