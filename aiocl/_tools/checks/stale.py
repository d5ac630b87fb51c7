"""Finds the host reading a lent array that lacks what a command wrote to its buffer.

Once the host has waited for that command, the stale pages of the array are made blank, which shows
later whether it has read them. They cannot be closed: the host may refill the array or free it, and
a system call on a closed page would fail.

A read of a smaller array is not seen that way. Its sign is a command that wrote to such a buffer,
and none of whose results anything has used. But a valid program may leave results unused too. So
results that stay unused to the end are only a *suspicion*, which counts if the program fails.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from aiocl._core.host import IN_PLACE, first_difference
from aiocl._core.ranges import AddressIndex, without
from aiocl._model import Allocation, CommandType, Finding, MemFlags
from aiocl._scheduler import Command
from aiocl._tools.checks import host_messages as words
from aiocl._tools.checks import ranges as sets
from aiocl._tools.checks.blank_pages import BlankPages
from aiocl._tools.checks.lent import Lent
from aiocl._tools.checks.memories import Memory, Use
from aiocl._tools.checks.ranges import Ranges

_COMPUTING = (CommandType.NDRANGE_KERNEL, CommandType.COPY_BUFFER, CommandType.COPY_BUFFER_RECT)
_UNREADABLE = MemFlags.HOST_NO_ACCESS | MemFlags.HOST_WRITE_ONLY


@dataclass(eq=False, slots=True)
class _Stale:
    """The longest run of whole pages that one command has made stale in one array."""

    command: Command
    memory: Memory
    lent: Lent
    blank: BlankPages | None = None


@dataclass(eq=False, slots=True)
class _Results:
    command: Command
    memories: set[Memory]
    lent: list[Allocation]


class StaleArrays:
    def __init__(self, report: Callable[[Finding], None], suspect: Callable[[Finding], None]):
        self._report = report
        self._suspect = suspect
        self._by_memory: dict[Memory, _Results] = {}
        self._unused: dict[_Results, None] = {}
        self._unlearnt: AddressIndex[_Stale] = AddressIndex()
        self._by_command: dict[Command, list[_Stale]] = {}
        self._blank: AddressIndex[_Stale] = AddressIndex()

    def ended(
        self, command: Command, uses: Sequence[Use], lent: Mapping[Memory, Lent], host_side: Ranges
    ) -> None:
        """`host_side` is the host memory of a read or write."""
        if not (lent or self._by_memory):
            return
        written = {use.memory: use.ranges for use in uses if use.ranges and use.writes}
        stale = {
            memory: sets.moved(ranges, lent[memory].allocation.lent_at)
            for memory, ranges in written.items()
            if memory in lent and not lent[memory].allocation.flags & _UNREADABLE
        }
        self.refresh(host_side)
        for memory, ranges in stale.items():
            self._note_pages(_Stale(command, memory, lent[memory]), without(ranges, host_side))
        # New results in an array take the place of the earlier ones.
        for use in uses:
            if use.ranges and (stale or not use.writes):
                self.note_use(use.memory)
        # The host needs no command to read fine-grained SVM.
        is_fetched = any(memory.is_fine_grained or not memory.allocation for memory in written)
        if stale and command.type in _COMPUTING and command.failure is None and not is_fetched:
            results = _Results(command, set(written), [lent[one].allocation for one in stale])
            self._unused[results] = None
            self._by_memory |= dict.fromkeys(written, results)

    def forget(self, memory: Memory, lent: Lent | None) -> None:
        """A buffer is gone."""
        if lent is not None:
            self.refresh(lent.ranges)
        if (results := self._by_memory.pop(memory, None)) is not None:
            results.memories.remove(memory)
            if not results.memories:
                self._give_up_on(results)

    def report_overdue(self) -> None:
        for stale in list(self._blank.ranges):
            self._judge(stale)
        for results in list(self._unused):
            self._give_up_on(results)

    # Unused results

    @property
    def has_unused_results(self) -> bool:
        return bool(self._unused)

    def note_use(self, memory: Memory) -> None:
        if (results := self._by_memory.get(memory)) is not None:
            self._drop(results)

    def function_ended(self) -> None:
        """A host function may have used any results, or refilled any array."""
        self._by_memory.clear()
        self._unused.clear()
        for stale in list(self._unlearnt.ranges):
            self._unlearnt.take(stale)

    def _give_up_on(self, results: _Results) -> None:
        self._drop(results)
        for allocation in results.lent:
            self._suspect(words.results_unused(allocation, results.command))

    def _drop(self, results: _Results) -> None:
        del self._unused[results]
        for memory in results.memories:
            del self._by_memory[memory]

    # Blank pages

    def _note_pages(self, stale: _Stale, ranges: Ranges) -> None:
        runs = sets.pairs(sets.whole_pages(ranges))
        start, end = max(runs, key=lambda run: run[1] - run[0], default=(0, 0))
        if end - start > sets.PAGE and stale.command.failure is None:
            self._unlearnt.add(stale, sets.between(start, end))
            self._by_command.setdefault(stale.command, []).append(stale)

    def learnt(self, command: Command, is_spare: Callable[[Ranges], bool]) -> None:
        for stale in self._by_command.pop(command, ()):
            pages, known = self._unlearnt.take(stale), stale.lent.known
            if pages and not self._blank.has_any_of(pages) and is_spare(pages):
                with contextlib.suppress(OSError):
                    if first_difference(pages, known, IN_PLACE) is None:
                        stale.blank = BlankPages(*sets.bounds(pages), known)
                        self._blank.add(stale, pages)

    def refresh(self, ranges: Ranges) -> None:
        """These addresses get new content, or aiocl itself is about to use them."""
        for stale in list(self._unlearnt.overlapping(ranges)):
            self._unlearnt.take(stale)
        self.judge(ranges)

    def judge(self, ranges: Ranges) -> None:
        """Report any read of the blank pages among these addresses, and stop watching them."""
        for stale in list(self._blank.overlapping(ranges)):
            self._judge(stale)

    def touched(self, ranges: Ranges) -> Ranges:
        """Leave out the blank pages that the host has not used, and so has not changed."""
        for stale in self._blank.overlapping(ranges):
            assert stale.blank is not None
            ranges = without(ranges, stale.blank.untouched())
        return ranges

    def _judge(self, stale: _Stale) -> None:
        assert stale.blank is not None
        self._blank.take(stale)
        if (address := stale.blank.first_read()) is not None:
            self._report(words.stale_read(stale.lent.allocation, stale.command, address))
            self.note_use(stale.memory)
