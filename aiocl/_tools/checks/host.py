"""The checks on the host's own memory, which make the interpreter a device with memory of its own.

`pending` has the memory that transfers borrow, `views` what the host sees of mapped memory and of
coarse-grained SVM, and `lent` and `stale` the arrays behind `USE_HOST_PTR`. This module tells them
of each command, and decides which of them a transfer's pointer belongs to and, with `preparing`,
from when. Memory whose findings would be suppressed is left in place, as it is without the checks.
"""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence

from aiocl._core.host import keep_handler_first
from aiocl._devices import address_of
from aiocl._model import (
    UNKNOWN_SITE,
    AllocationKind,
    Checks,
    CommandType,
    Error,
    Fill,
    Finding,
    FindingKind,
    Findings,
    Map,
    MappedRange,
    Place,
    Site,
    Staging,
    Storage,
    Suppressions,
    Transfer,
    Unmap,
    memory_bytes,
)
from aiocl._scheduler import Command, Route, is_alone
from aiocl._tools.checks import host_messages as words
from aiocl._tools.checks import ranges as sets
from aiocl._tools.checks.lent import LentArrays
from aiocl._tools.checks.memories import Memories, Memory, Use
from aiocl._tools.checks.pending import Borrowed, PendingTransfers
from aiocl._tools.checks.preparing import Preparers
from aiocl._tools.checks.ranges import Ranges
from aiocl._tools.checks.stacks import is_on_own_stack
from aiocl._tools.checks.stale import StaleArrays
from aiocl._tools.checks.trips import Trip, Trips
from aiocl._tools.checks.views import View, Views
from aiocl._tools.order import Edges
from aiocl._tools.view import ContextView

COPY_LIMIT = memory_bytes() // 4
"""The most bytes of one transfer or lent array that are copied in order to check them."""

# The contexts of a process share the host's memory, and one lock.
_of_open_contexts: dict[HostChecks, None] = {}
os.register_at_fork(after_in_child=_of_open_contexts.clear)


class HostChecks:
    def __init__(
        self,
        view: ContextView,
        memories: Memories,
        report: Callable[[Finding], None],
        settings: Checks,
    ) -> None:
        self._view = view
        self._memories = memories
        self._report = report
        self._rules = Suppressions(settings.suppress)
        self._trips = Trips(view, self._explain_death)
        self.transfers = PendingTransfers(
            self._trips,
            report,
            view.drop_after_unlocking,
            lambda: [other.transfers for other in self._others()],
            COPY_LIMIT,
        )
        self._lent = LentArrays(report, self._at_rest)
        self.stale = StaleArrays(report, report if settings.strict else self._suspect)
        self._views = Views(self._trips, self.transfers, self._lent, self.stale, report)
        self.suspicions = Findings(settings.suppress)
        """What is a finding only if the program fails."""
        self.on_suspicion: Callable[[Finding], None] | None = None
        self.on_garbage: Callable[[Site], None] | None = None
        self._in_place: set[Memory] = set()
        self._preparers = Preparers(allows_callbacks=not settings.strict)
        # Host pointers into memory that is not mapped, which stand for the device's bytes: how far
        # away those are, by whether the pointer is the target.
        self._shifts: dict[Command, dict[bool, int]] = {}
        _of_open_contexts[self] = None

    def _others(self) -> list[HostChecks]:
        return [other for other in list(_of_open_contexts) if other is not self]

    def uses_any_of(self, ranges: Ranges) -> bool:
        return self._lent.has_any_of(ranges) or self.transfers.borrows_any_of(ranges)

    def _take_from_others(self, ranges: Ranges) -> None:
        """This context is about to use these bytes, which must not pass for a read by the host."""
        for other in self._others():
            other.stale.refresh(ranges)

    # Memory

    def allocated(self, storage: Storage) -> None:
        allocation = storage.allocation
        if isinstance(storage.owner, Storage):
            return
        if host := allocation.lent_at or allocation.copied_from:
            given = sets.between(host, host + allocation.size)
            self.stale.refresh(given)
            self._take_from_others(given)
            self.transfers.note_use(given, Trip(host, False, allocation.site))
        if not (allocation.lent_at or allocation.kind is AllocationKind.SVM):
            return
        memory, _ = self._memories.find(Place(storage, 0))
        if memory.is_fine_grained or self._stays_shared(allocation.site):
            self._in_place.add(memory)
        elif not allocation.lent_at:
            if view := self._new_view(memory, storage):
                allocation.address, allocation.shift = view.start, view.device.address
        elif allocation.size <= COPY_LIMIT:
            self._views.add_lent(memory, self._lent.add(memory, storage))
        else:
            self._in_place.add(memory)
            self._report(words.too_large(allocation, allocation.site, COPY_LIMIT))

    def released(self, storage: Storage) -> None:
        """The host may now move or free a lent array, and with it the evidence that it was read."""
        if storage.allocation.lent_at and not isinstance(storage.owner, Storage):
            memory, _ = self._memories.find(Place(storage, 0))
            if (lent := self._lent.by_memory.get(memory)) is not None:
                lent.is_released = True
                self.stale.refresh(lent.ranges)

    def freed(self, memory: Memory) -> None:
        self._in_place.discard(memory)
        self.stale.forget(memory, self._lent.by_memory.get(memory))
        self._view.drop_after_unlocking(
            (self._views.by_memory.get(memory), self._lent.forget(memory))
        )
        self._views.retire(memory)

    def _stays_shared(self, *sites: Site) -> bool:
        # A command that uses mapped memory works only if the two sides have the same bytes.
        return self._rules.single_out(FindingKind.MAPPED_BUFFER) or any(
            self._rules.match(kind, (), sites)
            for kind in (FindingKind.UNMAPPED_ACCESS, FindingKind.OVERLAPPING_BUFFERS)
        )

    def _new_view(self, memory: Memory, storage: Storage) -> View | None:
        try:
            return self._views.add_closed(memory, storage)
        except OSError as error:
            self._in_place.add(memory)
            self._report(words.no_view(storage.allocation, error))
            return None

    def _suspect(self, finding: Finding) -> None:
        if self.suspicions.add(finding) and self.on_suspicion is not None:
            self.on_suspicion(finding)

    def _is_spare(self, ranges: Ranges) -> bool:
        """Whether nothing can need the present content of these stale bytes of a lent array."""
        return self._lent.is_of_one_buffer(ranges) and not (
            self._preparers.has_functions
            or self.transfers.borrows_any_of(ranges)
            or self._views.changing.has_any_of(ranges)
            or self._views.writable.has_any_of(ranges)
            or any(other.uses_any_of(ranges) for other in self._others())
        )

    def _at_rest(self, ranges: Ranges) -> Ranges:
        return self.stale.touched(self._views.writable.unclaimed(self.transfers.visible(ranges)))

    # Maps

    def is_apart(self, memory: Memory) -> bool:
        """Whether the host sees other bytes of that memory than the device does."""
        return memory in self._views.by_memory

    def has_changed(self, memory: Memory, mapping: MappedRange) -> bool:
        return self._views.has_changed(self._views.by_memory[memory], mapping)

    def _map_added(self, command: Command, mapping: MappedRange) -> None:
        memory, offset = self._memories.find(Place(mapping.storage, mapping.offset))
        view = self._views.by_memory.get(memory)
        if view is None and memory not in self._in_place and not memory.is_freed:
            if self._stays_shared(command.site, mapping.storage.allocation.site):
                self._in_place.add(memory)
            else:
                view = self._new_view(memory, _root_of(mapping.storage))
        if view is not None:
            self._views.map_added(view, command, mapping, offset)

    def _unmap_added(self, command: Command, mapping: MappedRange) -> None:
        memory, _ = self._memories.find(Place(mapping.storage, 0))
        if (view := self._views.by_memory.get(memory)) is not None:
            waits = self._preparers.has_user_events or self._preparers.is_behind_a_function(command)
            self._views.unmap_added(view, command, mapping, waits)

    # Commands

    def added(self, command: Command, edges: Edges) -> None:
        self._preparers.added(command, edges)
        if self._trips.is_listening:
            keep_handler_first()
            self._views.close_tripped()
        match operation := command.operation:
            case Transfer(target, source, region):
                self._borrow(command, region, (source, False), (target, True))
            case Fill(target, _, size):
                self._borrow(command, (size, 1, 1), (target, True))
            case Map() | Unmap():
                added = self._map_added if isinstance(operation, Map) else self._unmap_added
                added(command, operation.mapping)

    def _borrow(
        self, command: Command, region: tuple[int, int, int], *places: tuple[Place, bool]
    ) -> None:
        sides = [
            side
            for place, is_target in places
            if place.storage is None and (side := self._side(command, place, region, is_target))
        ]
        is_late = self._preparers.is_behind_a_function(command) or any(map(self._is_in_flux, sides))
        if sides and (is_late or not _is_awaited(command) or any(map(self._is_in_use, sides))):
            self.transfers.added(command, sides, is_late)
            if self.on_garbage and not _is_awaited(command) and any(map(_is_small_target, sides)):
                self.on_garbage(command.site)

    def _is_in_flux(self, side: Borrowed) -> bool:
        """Whether the host may yet get these bytes, from a map or in a callback of a read."""
        return self._views.changing.has_any_of(side.ranges) or (
            self._preparers.callback_may_let_go and self.transfers.hides_any_of(side.ranges)
        )

    def _is_in_use(self, side: Borrowed) -> bool:
        return self.transfers.is_in_use(side) or self._lent.has_any_of(side.ranges)

    def _side(
        self, command: Command, place: Place, region: tuple[int, int, int], is_target: bool
    ) -> Borrowed | None:
        """None if the place is not the host's own memory."""
        size = math.prod(region)
        if not size:
            return None
        if isinstance(staging := place.owner, Staging):
            ranges = sets.of_array(address_of(staging.array), staging.array)
        else:
            ranges = sets.of_region(place.offset, region, place.pitches)
        start, end = sets.bounds(ranges)
        self.stale.judge(ranges)
        self._take_from_others(ranges)
        side = Borrowed(command, place, ranges, is_target)
        if (view := self._views.at(ranges)) is None:
            if (svm := self._view.find_svm(start)) is not None and not svm.allocation.freed_at:
                return None  # Kernels use these very bytes.
        elif not self._views.is_mapped(view, ranges):
            if view.memory.is_svm and not view.memory.is_freed and not isinstance(staging, Staging):
                self._shifts.setdefault(command, {})[is_target] = view.device.address
                return None
            self._views.open_unmapped(view, Trip(start, is_target, command.site))
        if is_target and not is_on_own_stack(start):
            # The rest of a view's last page holds nothing else.
            is_last = view is not None and end == view.start + view.allocation.size
            side.closable = sets.union(
                ranges, sets.between(end, end + is_last * (-end % sets.PAGE))
            )
        side.is_checked = self._can_check(side, size)
        return side

    def _can_check(self, side: Borrowed, size: int) -> bool:
        command, owner = side.command, side.place.owner
        if size > COPY_LIMIT and not _is_awaited(command):
            self._report(words.too_large(command, command.site, COPY_LIMIT))
        return (
            size <= COPY_LIMIT
            and isinstance(command.operation, Transfer)
            and not (isinstance(owner, Staging) and size < owner.array.nbytes)
            and not self._rules.match(FindingKind.PENDING_TRANSFER, (), [command.site])
        )

    def starting(self, command: Command, route: Route) -> None:
        for side in self.transfers.sides_of(command) if self._views.changing.ranges else ():
            self._views.hold_ended(side.ranges)
        if self._preparers.was_let_go_by_a_callback(command):
            self.transfers.retake_source(command)
        for side in self.transfers.starting(command):
            if side.copy is not None and isinstance(route.operation, Transfer):
                _reroute(route, side.is_target, _place_of_copy(side, route.operation))
        for is_target, shift in self._shifts.pop(command, {}).items():
            place = route.operation[not is_target]
            assert isinstance(place, Place)
            _reroute(route, is_target, place._replace(offset=place.offset + shift))

    def ended(self, command: Command, uses: Sequence[Use]) -> None:
        sides = self.transfers.sides_of(command)
        host_side = sides[0].ranges if sides else b""
        self._lent.ended(command, uses, host_side)
        self.stale.ended(command, uses, self._lent.by_memory, host_side)
        if self.stale.has_unused_results:
            self._trips.listen()  # They may explain a crash.
        self.transfers.ended(command)
        self._views.ended(command)
        self._shifts.pop(command, None)
        self._preparers.ended(command)
        if command.type is CommandType.NATIVE_KERNEL:
            self.stale.function_ended()

    def learnt(self, command: Command) -> None:
        # PyOpenCL waits for a read when its event is dropped, which may be only as Python ends.
        if is_alone() and self.transfers.is_hidden(command) and self._view.locate() == UNKNOWN_SITE:
            self._report(words.never_waited(command))
        self._lent.learnt(command)
        self.transfers.learnt(command)
        self._views.learnt(command)
        self.stale.learnt(command, self._is_spare)

    # The end

    @property
    def has_failed(self) -> bool:
        """Whether the context's block has raised what may well have come from wrong data."""
        interruption = self._view.interruption
        return isinstance(interruption, Exception) and not isinstance(interruption, Error)

    def report_overdue(self) -> None:
        """Leaving a context's block waits for all its work. Releasing a context in C does not."""
        for command in () if self._view.waits() else self.transfers.overdue(self.has_failed):
            self._report(words.never_waited(command))
        self.stale.report_overdue()

    def close(self) -> None:
        self.report_overdue()
        self.transfers.close(has_waited=self._view.interruption is None)
        self._views.close()
        self._trips.close()
        _of_open_contexts.pop(self, None)

    def _explain_death(self) -> None:
        for read in () if self._view.waits() else self.transfers.unwaited():
            self._report(words.crashed_before_waiting(read.command))
        self.stale.report_overdue()


def _is_awaited(command: Command) -> bool:
    return isinstance(command.operation, Transfer) and command.operation.is_awaited


def _is_small_target(side: Borrowed) -> bool:
    return side.is_target and side.is_checked and not any(sets.whole_pages(side.closable))


def _root_of(storage: Storage) -> Storage:
    while isinstance(storage.owner, Storage):
        storage = storage.owner
    return storage


def _place_of_copy(side: Borrowed, transfer: Transfer) -> Place:
    if isinstance(side.place.owner, Staging):
        return side.place._replace(owner=None)  # It is packed already.
    assert side.copy is not None
    width, rows, _ = transfer.region
    return Place(None, side.copy.address, (width, width * rows))


def _reroute(route: Route, is_target: bool, place: Place) -> None:
    if is_target:
        route.operation = route.operation._replace(target=place)
    elif isinstance(route.operation, Transfer):
        route.operation = route.operation._replace(source=place)
