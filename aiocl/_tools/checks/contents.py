"""What is known of the bytes of one allocation: which of them hold a specified value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from aiocl._core.shadow import ByteSet, pages_written_by_host, poison
from aiocl._model import Allocation, FindingKind, KernelFrame, Site
from aiocl._scheduler import Command
from aiocl._tools.checks.ranges import Ranges, between, bounds

MOST_POISONED = 64 << 20
"""Filling more of a new SVM allocation would hold up the other threads for too long."""
_MOST_ORIGINS = 16

Clue = tuple[Site, Site]
"""A command's site and a buffer's. A hazard there explains a read of unwritten memory."""


@dataclass(frozen=True)
class Origin:
    """Origins are equal if they are the same mistake in the source, in whichever launch."""

    kind: FindingKind
    kernel: str
    sites: tuple[Site, ...]
    words: str = field(compare=False)
    quote: Sequence[str] = field(compare=False)
    command: Command = field(compare=False)
    clue: Clue | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Store:
    """Where a kernel put an unspecified value into memory."""

    origin: Origin
    command: Command
    site: Site
    quote: list[str]
    item: tuple[int, ...]
    frames: Callable[[], tuple[KernelFrame, ...]]


Unspecified = list[tuple[Ranges, Store | None]]
"""Bytes that were given unspecified values, each with its store unless they count as unwritten."""


@dataclass(slots=True)
class Leftover:
    """The bytes that still hold the values of one origin."""

    store: Store
    bytes: ByteSet
    is_unread: bool = True
    """No command has read the allocation since."""


class Contents:
    """A byte is specified, or a leftover, or else unwritten. A copy of an unwritten one is too."""

    def __init__(self, size: int, is_specified: bool) -> None:
        self._size = size
        self.specified = None if is_specified else ByteSet(size)
        """None stands for all the bytes."""
        self.leftovers: dict[Origin, Leftover] = {}
        self._address = self.poisoned = 0

    @classmethod
    def of_new_svm(cls, allocation: Allocation) -> Contents:
        """The host's stores to SVM show only in the poison that they replace."""
        contents = cls(allocation.size, is_specified=False)
        contents._address = allocation.address + allocation.shift
        contents.poisoned = min(allocation.size, MOST_POISONED) // 4 * 4
        poison(contents._address, contents.poisoned)
        contents.mark_specified(between(contents.poisoned, allocation.size))
        return contents

    def mark_specified(self, ranges: Ranges) -> None:
        if self.specified is not None:
            self._drop_leftovers(ranges)
            self.specified.add(ranges)
            if self.specified.count == self._size:
                self.specified = None

    def mark_unspecified(self, ranges: Ranges, store: Store | None) -> None:
        """Mark the bytes as specified first. With no `store` they become unwritten."""
        if not ranges:
            return
        if self.specified is None:
            self.specified = ByteSet(self._size)
            self.specified.add(between(0, self._size))
        self.specified.remove(ranges)
        if store is None:
            return
        # Each origin takes a bit for every byte, so beyond a few they share one name.
        has_room = store.origin in self.leftovers or len(self.leftovers) < _MOST_ORIGINS
        if not has_room:
            store = next(iter(self.leftovers.values())).store
        earlier = self.leftovers.get(store.origin)
        leftover = Leftover(store, earlier.bytes if earlier else ByteSet(self._size))
        leftover.bytes.add(ranges)
        self.leftovers[store.origin] = leftover

    def hand_to_host(self, ranges: Ranges) -> None:
        """The host may write there. It is taken to have, unless the poison will tell."""
        if not self.poisoned:
            self.mark_specified(ranges)
        for leftover in list(self.leftovers.values()):
            self.mark_specified(leftover.bytes.among(ranges))

    def notice_host_writes(self, ranges: Ranges) -> None:
        if self.poisoned and self.specified is not None and ranges:
            changed = pages_written_by_host(self._address, self.poisoned, *bounds(ranges))
            self.mark_specified(self.unwritten(changed))

    def unwritten(self, ranges: Ranges) -> Ranges:
        found = b"" if self.specified is None else self.specified.lacks(ranges)
        for leftover in self.leftovers.values():
            found = leftover.bytes.lacks(found)
        return found

    def _drop_leftovers(self, ranges: Ranges) -> None:
        for origin, leftover in list(self.leftovers.items()):
            leftover.bytes.remove(ranges)
            if not leftover.bytes.count:
                del self.leftovers[origin]
