"""Remembers the writes to a buffer from before a launch has shown that it is the watched one.

`out[17]` names a buffer only once the kernel is launched, and the size of an element may not be
known before then either. So after each command, element 17 of what it wrote is copied for each
likely size.
"""

import ctypes
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from aiocl._devices import address_at
from aiocl._model import Access, Allocation, Storage

_MOST_COMMANDS = 32


def device_bytes(allocation: Allocation, address: int, size: int) -> bytes:
    return ctypes.string_at(address + allocation.shift, size)


def covers(access: Access, low: int, high: int) -> bool:
    """Whether it touches any byte between two addresses."""
    (width, rows, slices), start = access.region, address_at(access.place)
    if rows == slices == 1:
        return low < start + width and start < high
    row_pitch, slice_pitch = access.place.pitches
    for offset in range(max(low - start, 0), high - start):
        z, within = divmod(offset, slice_pitch) if slices > 1 else (0, offset)
        y, x = divmod(within, row_pitch or width)
        if x < width and y < rows and z < slices:
            return True
    return False


class Earlier(NamedTuple):
    by: str
    """Nothing, for what new memory holds by itself."""
    is_certain: bool
    """False for a kernel or a map, which counts only if the bytes have changed."""
    copies: list[tuple[int, bytes]]


@dataclass
class _History:
    commands: deque[Earlier] = field(default_factory=lambda: deque(maxlen=_MOST_COMMANDS))
    is_cut: bool = False


class EarlierWrites:
    def __init__(self, indices: Iterable[int]) -> None:
        self._indices = set(indices)
        self.sizes = {1 << power for power in range(8)}
        self._histories: dict[Allocation, _History] = {}

    def add(self, storage: Storage, access: Access | None, by: str, is_certain: bool) -> None:
        """With no `access`, all of the storage is written."""
        allocation = storage.allocation
        copies = [
            (start, device_bytes(allocation, start, size))
            for index in self._indices
            for size in self.sizes
            if 0 <= index < allocation.size // size
            for start in [allocation.address + index * size]
            if access is None or covers(access, start, start + size)
        ]
        if copies:
            history = self._histories.setdefault(storage.home()[0], _History())
            if is_certain or not history.commands or history.commands[-1].copies != copies:
                history.is_cut |= len(history.commands) == _MOST_COMMANDS
                history.commands.append(Earlier(by, is_certain, copies))

    def forget(self, allocation: Allocation) -> None:
        self._histories.pop(allocation, None)

    def is_cut(self, home: Allocation) -> bool:
        return home in self._histories and self._histories[home].is_cut

    def of(self, home: Allocation, element: tuple[int, int]) -> Iterator[tuple[Earlier, bytes]]:
        """Each command that may have written an element, given by its address and size."""
        for earlier in self._histories.get(home, _History()).commands:
            for start, data in earlier.copies:
                if (start, len(data)) == element:
                    yield earlier, data
