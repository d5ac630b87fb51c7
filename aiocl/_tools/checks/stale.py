"""Finds the host reading a lent array that lacks a command's results.

The sign of that bug is a command that wrote to such a buffer, and none of whose results anything
has used. Once the host has waited for it, the stale pages of the array are closed until the next
command, so that a read is seen. They cannot stay closed for longer: the host may refill the array,
perhaps by a system call.

A read elsewhere is not seen, and a valid program may leave results unused. So results that stay
unused to the end are only a *suspicion*, which counts if the program fails.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from aiocl._core.host import Guard, is_readable
from aiocl._model import Allocation, CommandType, Finding, MemFlags
from aiocl._scheduler import Command
from aiocl._tools.checks import host_messages as words
from aiocl._tools.checks import ranges as sets
from aiocl._tools.checks.address_index import AddressIndex
from aiocl._tools.checks.memories import Memory, Use
from aiocl._tools.checks.ranges import Ranges
from aiocl._tools.checks.trips import Trip, Trips

_COMPUTING = (CommandType.NDRANGE_KERNEL, CommandType.COPY_BUFFER, CommandType.COPY_BUFFER_RECT)
_UNREADABLE = MemFlags.HOST_NO_ACCESS | MemFlags.HOST_WRITE_ONLY


@dataclass(eq=False, slots=True)
class _Results:
    command: Command
    memories: set[Memory]
    stale: dict[Allocation, Ranges]
    """The addresses in each lent array that lack what the command wrote."""


class StaleArrays:
    def __init__(
        self, trips: Trips, report: Callable[[Finding], None], suspect: Callable[[Finding], None]
    ) -> None:
        self._trips = trips
        self._report = report
        self._suspect = suspect
        self._by_memory: dict[Memory, _Results] = {}
        self._by_command: dict[Command, _Results] = {}
        self._closed: AddressIndex[Guard] = AddressIndex()

    def ended(self, command: Command, uses: Sequence[Use], lent: Mapping[Memory, object]) -> None:
        if not (lent or self._by_memory):
            return
        written = {use.memory: use.ranges for use in uses if use.ranges and use.writes}
        stale = {
            allocation: sets.moved(ranges, allocation.lent_at)
            for memory, ranges in written.items()
            if memory in lent and (allocation := memory.allocation)
            if not allocation.flags & _UNREADABLE
        }
        # New results in an array take the place of the earlier ones.
        for use in uses:
            if use.ranges and (stale or not use.writes):
                self.note_use(use.memory)
        # The host needs no command to read fine-grained SVM.
        is_fetched = any(memory.is_fine_grained or not memory.allocation for memory in written)
        if stale and command.type in _COMPUTING and command.failure is None and not is_fetched:
            self._trips.listen()
            results = self._by_command[command] = _Results(command, set(written), stale)
            self._by_memory |= dict.fromkeys(written, results)

    def note_use(self, memory: Memory) -> None:
        if (results := self._by_memory.get(memory)) is not None:
            self._drop(results)

    def note_use_of_all(self) -> None:
        for results in list(self._by_command.values()):
            self._drop(results)

    def forget(self, memory: Memory) -> None:
        """A buffer is gone, so the host may free its array."""
        if (results := self._by_memory.pop(memory, None)) is not None:
            results.memories.remove(memory)
            if memory.allocation in results.stale:
                self.open_pages(results.stale[memory.allocation])
                results.stale[memory.allocation] = b""
            if not results.memories:
                self._give_up_on(results)

    def report_overdue(self) -> None:
        for results in list(self._by_command.values()):
            self._give_up_on(results)

    def _give_up_on(self, results: _Results) -> None:
        self._drop(results)
        for allocation in results.stale:
            self._suspect(words.results_unused(allocation, results.command))

    def _drop(self, results: _Results) -> None:
        del self._by_command[results.command]
        for memory in results.memories:
            del self._by_memory[memory]
        for ranges in results.stale.values():
            self.open_pages(ranges)

    # Closed pages

    def learnt(self, command: Command, may_close: Callable[[Ranges], bool]) -> None:
        results = self._by_command.get(command)
        # With results elsewhere too, the array may be scratch, and about to be refilled.
        if results is None or len(results.memories) > len(results.stale):
            return
        for allocation, ranges in results.stale.items():
            on_trip = functools.partial(self._on_trip, allocation, command)
            with contextlib.suppress(OSError):
                for pages in sets.whole_pages(ranges if may_close(ranges) else b""):
                    guard = self._trips.guard(on_trip, *pages, memory=allocation)
                    self._closed.add(guard, sets.between(*pages))

    def open_pages(self, ranges: Ranges | None = None) -> None:
        """Those that hold any of these addresses, or else all."""
        closed = self._closed
        for guard in list(closed.ranges if ranges is None else closed.overlapping(ranges)):
            # If the host has freed the array, other pages may have taken its place.
            if not is_readable(sets.bounds(closed.take(guard))[0]):
                with contextlib.suppress(OSError):
                    guard.lift()

    def _on_trip(self, allocation: Allocation, command: Command, trip: Trip) -> None:
        if trip.writes is False:
            self._report(words.stale_read(allocation, command, trip))
            if command in self._by_command:
                self._drop(self._by_command[command])
