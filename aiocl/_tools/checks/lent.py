"""The arrays that the host has lent to buffers, with `USE_HOST_PTR`.

A device may work on a copy of such an array, and here it always does. The two meet only in a map,
or in a transfer between the buffer and its own array. A third copy has what the host is known to
have there, so that a change shows. It is a bug only if a command then reads those bytes.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from aiocl._core.host import (
    IN_PLACE,
    Keeping,
    copy,
    first_difference,
    is_on_own_stack,
    is_top_of_heap,
    update,
)
from aiocl._core.ranges import AddressIndex, overlap, without
from aiocl._devices.interpreter import keep_with, new_block
from aiocl._model import Allocation, Finding, Storage
from aiocl._scheduler import Command
from aiocl._tools.checks import host_messages as words
from aiocl._tools.checks import ranges as sets
from aiocl._tools.checks.memories import Memory, Use
from aiocl._tools.checks.ranges import Ranges

# A program that leaks its buffers can have any number of them over one array.
_MOST_RIVALS = 16


@dataclass(eq=False, slots=True)
class Lent:
    allocation: Allocation
    ranges: Ranges
    device: Keeping
    known: Keeping
    kept: tuple[object, ...]
    """The two copies, and the array if it is Python's."""
    is_raw: bool
    is_on_stack: bool
    is_released: bool = False
    is_lost: bool = False
    """Whether the array was found to be freed."""
    missed: Ranges = b""
    """The bytes that were written through another buffer, the last of them by `rival`."""
    rival: tuple[Allocation, Command] | None = None
    last_reader: tuple[Command, Ranges] | None = None


class LentArrays:
    def __init__(self, report: Callable[[Finding], None], at_rest: Callable[[Ranges], Ranges]):
        """`at_rest` leaves out the bytes that the host may change, or that a read has hidden."""
        self._report = report
        self._at_rest = at_rest
        self.by_memory: dict[Memory, Lent] = {}
        self._index: AddressIndex[Lent] = AddressIndex()
        self._to_compare_again: dict[Command, set[Lent]] = {}

    def has_any_of(self, ranges: Ranges) -> bool:
        return self._index.has_any_of(ranges)

    def is_of_one_buffer(self, ranges: Ranges) -> bool:
        """Whether these bytes are of one unreleased buffer alone, whose array is off the stack."""
        lent = list(itertools.islice(self._index.overlapping(ranges), 2))
        return len(lent) == 1 and not (
            lent[0].is_on_stack or lent[0].is_lost or lent[0].is_released
        )

    def add(self, memory: Memory, storage: Storage) -> Lent:
        """Give a new buffer its own copy of its array."""
        allocation = storage.allocation
        start, size = allocation.lent_at, allocation.size
        (block, allocation.address), (known, at) = new_block(size), new_block(size)
        keep_with(storage, block)
        lent = self.by_memory[memory] = Lent(
            allocation,
            sets.between(start, start + size),
            Keeping(b"", allocation.address - start),
            Keeping(b"", at - start),
            (block, known, storage.owner),
            storage.owner is None,
            is_on_own_stack(start),
        )
        self._index.add(lent, lent.ranges)
        try:
            update(self._at_rest(lent.ranges), lent.device, IN_PLACE)
            update(lent.ranges, lent.known, lent.device)
        except OSError:
            self.lose(lent, None)
        return lent

    def forget(self, memory: Memory) -> Lent | None:
        if (lent := self.by_memory.pop(memory, None)) is not None:
            self._index.take(lent)
        return lent

    # Commands

    def ended(self, command: Command, uses: Sequence[Use], host_side: Ranges) -> None:
        """`host_side` is the host memory of a read or write."""
        if not self.by_memory:
            return
        touched = [
            (lent, sets.moved(use.ranges, lent.allocation.lent_at), use.writes)
            for use in uses
            if use.ranges and (lent := self.by_memory.get(use.memory))
        ]
        for lent, ranges, writes in touched:
            if writes:
                self._tell_rivals(lent, ranges, command)
        for lent, ranges, writes in sorted(touched, key=lambda touch: touch[2]):
            if not writes:
                self._check_rivals(lent, ranges, command)
            if ranges == host_side:
                copy(ranges, lent.known, lent.device)
            elif writes:
                self.accept(lent, ranges, command)
            else:
                self._compare(lent, ranges, command)
                self._compare_again_later(lent, ranges, command)
            if writes:
                lent.missed = without(lent.missed, ranges)

    def learnt(self, command: Command) -> None:
        for lent in self._to_compare_again.pop(command, ()):
            assert lent.last_reader is not None
            self._compare(lent, lent.last_reader[1], command)
            lent.last_reader = None

    # Maps

    def before_map(self, lent: Lent, ranges: Ranges, command: Command) -> None:
        self._check_rivals(lent, ranges, command)
        self._compare(lent, ranges, command)

    def after_write_back(self, lent: Lent, ranges: Ranges, command: Command) -> None:
        copy(ranges, lent.known, lent.device)
        self._tell_rivals(lent, ranges, command)
        lent.missed = without(lent.missed, ranges)

    # The array itself

    def _compare(self, lent: Lent, ranges: Ranges, command: Command) -> None:
        if lent.is_lost:
            return
        try:
            changed = first_difference(self._at_rest(ranges), lent.known, IN_PLACE)
        except OSError:
            self.lose(lent, command)
            return
        if changed is not None:
            offset = changed - lent.allocation.lent_at
            self._report(words.array_changed(lent.allocation, offset, command, lent.is_raw))
            self.accept(lent, lent.ranges, command)
        elif lent.is_raw and is_top_of_heap(lent.allocation.lent_at):
            self.lose(lent, command)

    def _compare_again_later(self, lent: Lent, ranges: Ranges, command: Command) -> None:
        """Another device could run the command at any time until the host has learnt of its end."""
        if lent.last_reader is not None:
            others = self._to_compare_again[earlier := lent.last_reader[0]]
            others.remove(lent)
            if not others:
                del self._to_compare_again[earlier]
        lent.last_reader = command, ranges
        self._to_compare_again.setdefault(command, set()).add(lent)

    def accept(self, lent: Lent, ranges: Ranges, command: Command) -> None:
        """What the host has put in these bytes so far no longer matters."""
        try:
            if not lent.is_lost:
                update(self._at_rest(ranges), lent.known, IN_PLACE)
        except OSError:
            self.lose(lent, command)

    def lose(self, lent: Lent, command: Command | None) -> None:
        if not lent.is_lost:
            lent.is_lost = True
            self._report(words.array_freed(lent.allocation, command))

    # Two buffers over one array

    def _tell_rivals(self, lent: Lent, ranges: Ranges, command: Command) -> None:
        for other in itertools.islice(self._index.overlapping(ranges), _MOST_RIVALS):
            if other is not lent:
                other.missed = sets.union(other.missed, sets.common(ranges, other.ranges))
                other.rival = lent.allocation, command

    def _check_rivals(self, lent: Lent, ranges: Ranges, command: Command) -> None:
        if lent.rival is not None and overlap(lent.missed, ranges):
            self._report(words.two_buffers(lent.allocation, command, *lent.rival))
            # That finding explains any difference in the array.
            lent.missed = b""
            self.accept(lent, lent.ranges, command)
