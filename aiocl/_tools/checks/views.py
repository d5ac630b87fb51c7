"""The host's side of mapped buffers and of coarse-grained SVM.

The host never sees the device's bytes. It has a *view* of each such memory, into which a map copies
them, and from which an unmap copies them back. A map takes effect as late as it may: when the host
learns that it has ended. From then until its unmap, the map is *held*. The pages of a view that no
held map covers are closed. In the others, the *margin* that is not mapped holds garbage, so that a
write there shows. A buffer with a lent array has that array for its view, and none of this.
"""

from __future__ import annotations

import contextlib
import functools
import mmap
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from aiocl._core.host import IN_PLACE, Guard, Keeping, first_difference, is_spoilt, spoil, update
from aiocl._core.ranges import AddressIndex, without
from aiocl._devices import address_of
from aiocl._devices.interpreter import keep_with
from aiocl._model import Allocation, Finding, MapFlags, MappedRange, Storage
from aiocl._scheduler import Command
from aiocl._tools.checks import host_messages as words
from aiocl._tools.checks import ranges as sets
from aiocl._tools.checks.lent import Lent, LentArrays
from aiocl._tools.checks.memories import Memory
from aiocl._tools.checks.pending import PendingTransfers
from aiocl._tools.checks.ranges import Ranges
from aiocl._tools.checks.stale import StaleArrays
from aiocl._tools.checks.trips import Trip, Trips

# The views of memory that was freed stay closed for a while, to catch a late use.
_MOST_RETIRED = 256
# Each hole in a view's closed pages takes one of the limited mappings of the process.
_MOST_HOLES = 1024


@dataclass(eq=False, slots=True)
class View:
    memory: Memory
    allocation: Allocation
    start: int
    device: Keeping
    kept: object
    """What keeps the device's bytes, which a map may still need after the buffer is gone."""
    lent: Lent | None = None
    guard: Guard | None = None
    pages: mmap.mmap | None = None
    maps: dict[int, HostMap] = field(default_factory=dict)
    """Those whose unmap has not been enqueued, by the `id` of their `MappedRange`."""
    held: AddressIndex[HostMap] = field(default_factory=AddressIndex)
    held_pages: AddressIndex[HostMap] = field(default_factory=AddressIndex)
    last_unmap: Command | None = None

    @property
    def all_pages(self) -> Ranges:
        return sets.pages_around(sets.between(self.start, self.start + self.allocation.size))


@dataclass(eq=False, slots=True)
class HostMap:
    view: View
    command: Command
    ranges: Ranges
    flags: MapFlags
    has_unmap: bool = False


class Views:
    def __init__(
        self,
        trips: Trips,
        transfers: PendingTransfers,
        lent: LentArrays,
        stale: StaleArrays,
        report: Callable[[Finding], None],
    ) -> None:
        self._trips = trips
        self._transfers = transfers
        self._lent = lent
        self._stale = stale
        self._report = report
        self.by_memory: dict[Memory, View] = {}
        self._guarded: AddressIndex[View] = AddressIndex()
        self._retired: deque[View] = deque()
        self._tripped: dict[View, None] = {}
        self._pending: dict[Command, HostMap] = {}
        self._unmapping: dict[Command, HostMap] = {}
        self.changing: AddressIndex[HostMap] = AddressIndex()
        """The maps that are not held yet, or whose unmap has yet to take effect."""
        self.writable: AddressIndex[HostMap] = AddressIndex()
        """The held maps of lent arrays that the host may write through."""

    # Making and ending views

    def add_lent(self, memory: Memory, lent: Lent) -> None:
        allocation = lent.allocation
        self.by_memory[memory] = View(
            memory, allocation, allocation.lent_at, lent.device, None, lent
        )

    def add_closed(self, memory: Memory, storage: Storage) -> View:
        """Raises OSError if there can be no more."""
        allocation = storage.allocation
        pages = mmap.mmap(-1, allocation.size, mmap.MAP_PRIVATE)
        start = address_of(np.frombuffer(pages, np.uint8))
        device = Keeping(b"", allocation.address - start)
        view = View(memory, allocation, start, device, storage.handle, pages=pages)
        on_trip = functools.partial(self._on_trip, view)
        view.guard = self._trips.guard(on_trip, *sets.bounds(view.all_pages), pages)
        keep_with(storage, view.guard)
        self.by_memory[memory] = view
        self._guarded.add(view, view.all_pages)
        return view

    def retire(self, memory: Memory) -> None:
        if (view := self.by_memory.pop(memory, None)) is None:
            return
        for mapped in list(view.held.ranges):
            self._let_go(mapped)
        if view.pages is not None:
            self._transfers.settle(view.all_pages)
            for mapped in list(self.changing.overlapping(view.all_pages)):
                self._let_go(mapped)
            view.kept = None
            self._close_unheld(view, view.all_pages)
            view.pages.madvise(mmap.MADV_DONTNEED)
            self._retired.append(view)
        if len(self._retired) > _MOST_RETIRED:
            self._open_for_good(self._retired.popleft())

    def close(self) -> None:
        for view in list(self._guarded.ranges):
            self._open_for_good(view)
        self.by_memory.clear()
        self._retired.clear()

    def _open_for_good(self, view: View) -> None:
        assert view.guard is not None
        self._guarded.take(view)
        self._tripped.pop(view, None)
        view.guard.lift()

    # Maps

    def map_added(self, view: View, command: Command, mapping: MappedRange, offset: int) -> None:
        mapping.address = start = view.start + offset
        ranges = sets.of_region(start, mapping.region, mapping.pitches)
        mapped = HostMap(view, command, ranges, mapping.flags)
        view.maps[id(mapping)] = self._pending[command] = mapped
        self.changing.add(mapped, mapped.ranges)

    def learnt(self, command: Command) -> None:
        if (mapped := self._pending.get(command)) is not None:
            self._hold(mapped)

    def hold_ended(self, ranges: Ranges) -> None:
        """A transfer is about to use these bytes. It may follow a map with no wait between."""
        for mapped in list(self.changing.overlapping(ranges)):
            self._hold(mapped)

    def has_changed(self, view: View, mapping: MappedRange) -> bool:
        """Whether the host has changed what it holds through that map."""
        mapped = view.maps.get(id(mapping))
        with contextlib.suppress(OSError):
            held = self._transfers.visible(view.held.ranges.get(mapped, b"") if mapped else b"")
            return first_difference(held, view.device, IN_PLACE) is not None
        return False

    def unmap_added(self, view: View, command: Command, mapping: MappedRange, waits: bool) -> None:
        """If it `waits` for the host's own doing, the host may use the map until the unmap runs."""
        if not mapping.size or (mapped := view.maps.pop(id(mapping), None)) is None:
            return
        mapped.has_unmap = True
        if waits or mapped not in view.held.ranges or self._transfers.borrows_any_of(mapped.ranges):
            self._unmapping[command] = mapped
            self.changing.take(mapped)
            self.changing.add(mapped, mapped.ranges)
        else:
            self._unmap(mapped, command)

    def ended(self, command: Command) -> None:
        if (mapped := self._unmapping.pop(command, None)) is not None:
            if mapped.view.lent is not None:
                self._hold(mapped)
            self._unmap(mapped, command)

    def _hold(self, mapped: HostMap) -> None:
        view, command = mapped.view, mapped.command
        if command not in self._pending or not command.done or command.failure is not None:
            return
        del self._pending[command]
        if not mapped.has_unmap:
            self.changing.take(mapped)
        fresh = view.held.unclaimed(mapped.ranges)
        self._transfers.settle(fresh)
        self._fill(mapped, self._transfers.visible(fresh))
        view.held.add(mapped, mapped.ranges)
        if view.guard is not None:
            view.held_pages.add(mapped, sets.pages_around(mapped.ranges))
        elif mapped.flags != MapFlags.READ:
            self.writable.add(mapped, mapped.ranges)

    def _fill(self, mapped: HostMap, ranges: Ranges) -> None:
        view, lent = mapped.view, mapped.view.lent
        is_invalidated = mapped.flags == MapFlags.WRITE_INVALIDATE_REGION
        self._stale.note_use(view.memory)
        self._stale.refresh(ranges)
        if view.guard is not None:
            is_crowded = len(view.held.ranges) >= _MOST_HOLES
            for pages in sets.pairs(view.all_pages if is_crowded else sets.pages_around(ranges)):
                view.guard.open(*pages)
            opened = view.held_pages.unclaimed(sets.pages_around(ranges))
            self._spoil_margin(view, without(opened, ranges))
        if lent is not None and not is_invalidated:
            self._lent.before_map(lent, ranges, mapped.command)
        if lent is not None and lent.is_lost:
            return
        try:
            if is_invalidated:
                spoil(ranges)
            else:
                update(ranges, IN_PLACE, view.device)
        except OSError:
            self._lose(view, mapped.command)
        if lent is not None:
            self._lent.accept(lent, ranges, mapped.command)

    def _unmap(self, mapped: HostMap, command: Command) -> None:
        view = mapped.view
        if mapped in view.held.ranges:
            self._transfers.settle(mapped.ranges)
            if mapped.flags != MapFlags.READ:
                self._write_back(view, self._transfers.visible(mapped.ranges), command)
            if view.guard is not None and view not in self._tripped:
                self._check_margin(mapped, command)
        self._let_go(mapped)
        view.last_unmap = command
        if view.guard is not None:
            pages = sets.pages_around(mapped.ranges) if view.held.ranges else view.all_pages
            self._close_unheld(view, pages)
            self._spoil_margin(view, without(mapped.ranges, view.held_pages.unclaimed(pages)))

    def _spoil_margin(self, view: View, ranges: Ranges) -> None:
        with contextlib.suppress(OSError):  # A pending read has closed the page.
            spoil(self._transfers.visible(view.held.unclaimed(ranges)))

    def _check_margin(self, mapped: HostMap, unmap: Command) -> None:
        view, pages = mapped.view, sets.pages_around(mapped.ranges)
        with contextlib.suppress(OSError):
            if not is_spoilt(self._transfers.visible(view.held.unclaimed(pages))):
                self._report(words.wrote_beside_map(view.allocation, mapped.command, unmap))
                self._spoil_margin(view, pages)
                _excuse_unwritten(view)

    def _write_back(self, view: View, ranges: Ranges, command: Command) -> None:
        try:
            update(ranges, view.device, IN_PLACE)
        except OSError:
            self._lose(view, command)
        if view.lent is not None:
            self._lent.after_write_back(view.lent, ranges, command)

    def _let_go(self, mapped: HostMap) -> None:
        self._pending.pop(mapped.command, None)
        for index in (self.changing, self.writable, mapped.view.held, mapped.view.held_pages):
            index.take(mapped)

    def _lose(self, view: View, command: Command) -> None:
        if view.lent is not None:
            self._lent.lose(view.lent, command)

    # Closed pages

    def at(self, ranges: Ranges) -> View | None:
        """The view with closed pages that these bytes are in."""
        return next(self._guarded.overlapping(ranges), None)

    def is_mapped(self, view: View, ranges: Ranges) -> bool:
        return not self.changing.unclaimed(view.held.unclaimed(ranges))

    def close_tripped(self) -> None:
        """A trip has left a view open, so that the access could go on."""
        while self._tripped:
            view, _ = self._tripped.popitem()
            self._close_unheld(view, view.all_pages)

    def open_unmapped(self, view: View, trip: Trip) -> None:
        """As a trip, for an access that aiocl makes on the host's behalf."""
        assert view.guard is not None
        view.guard.open(*sets.bounds(view.all_pages))
        self._on_trip(view, trip)

    def _close_unheld(self, view: View, pages: Ranges) -> None:
        assert view.guard is not None
        if len(view.held.ranges) < _MOST_HOLES:
            for start, end in sets.pairs(view.held_pages.unclaimed(pages)):
                view.guard.close(start, end)

    def _on_trip(self, view: View, trip: Trip) -> None:
        self._tripped[view] = None
        maps = self.changing.overlapping(sets.between(trip.address, trip.address + 1))
        early = next((one.command for one in maps if one.command in self._pending), None)
        offset = trip.address - view.start
        self._report(words.unmapped(view.allocation, offset, trip, early, view.last_unmap))
        if trip.writes is not False:
            _excuse_unwritten(view)


def _excuse_unwritten(view: View) -> None:
    """The device does not get what the host wrote outside a map. One finding about it is enough."""
    view.memory.mark_written(sets.between(0, view.allocation.size))
