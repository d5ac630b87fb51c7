"""The checks on the host's own memory, which make the interpreter a device with memory of its own.

`pending` has the memory that transfers borrow, `views` what the host sees of mapped memory and of
coarse-grained SVM, and `lent` and `stale` the arrays behind `USE_HOST_PTR`. This module tells them
of each command, and decides which of them a transfer's pointer belongs to and, with `preparing`,
from when. Memory whose findings would be suppressed is left in place, as it is without the checks.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from aiocl import _scheduler as scheduling
from aiocl._core import host as pages
from aiocl._core.host import Borrowed
from aiocl._core.pool import TransferJob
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
from aiocl._scheduler import Command
from aiocl._tools.checks import host_messages as words
from aiocl._tools.checks import ranges as sets
from aiocl._tools.checks.lent import LentArrays
from aiocl._tools.checks.memories import Memories, Memory, Use
from aiocl._tools.checks.pending import PendingTransfers, Side
from aiocl._tools.checks.preparing import Preparers
from aiocl._tools.checks.ranges import Ranges
from aiocl._tools.checks.stale import StaleArrays
from aiocl._tools.checks.trips import Trip, Trips
from aiocl._tools.checks.views import View, Views
from aiocl._tools.order import Edges
from aiocl._tools.view import ContextView

COPY_LIMIT = memory_bytes() // 4
"""The most bytes of one transfer or lent array that are copied in order to check them."""

# The contexts of a process share the host's memory, and one lock.
_of_open_contexts: dict[HostChecks, PendingTransfers] = {}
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
        self._may_suppress_transfers = self._rules.cover(FindingKind.PENDING_TRANSFER, ())
        self._trips = Trips(view, self._explain_death)
        self.transfers = PendingTransfers(
            self._trips,
            report,
            view.drop_after_unlocking,
            _of_open_contexts.values(),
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
        # Most programs never lend an array, map memory or use SVM. Until one does, `lent`, `stale`
        # and `views` are empty, and commands need not ask them anything.
        self._shares_memory = False
        _of_open_contexts[self] = self.transfers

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
        self._shares_memory = True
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
        self._shares_memory = True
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
            pages.keep_handler_first()
        if self._shares_memory:
            self._views.close_tripped()
        operation = command.operation
        if type(operation) is Transfer:
            self._transfer_added(command, operation)
        elif type(operation) is Fill and operation.target.storage is None:
            if side := self._side(command, operation.target, (operation.size, 1, 1), True):
                side.is_checked = False
                self.transfers.added(command, [side], True)
        elif type(operation) is Map:
            self._map_added(command, operation.mapping)
        elif type(operation) is Unmap:
            self._unmap_added(command, operation.mapping)

    def _transfer_added(self, command: Command, transfer: Transfer) -> None:
        source, target, region = transfer.source, transfer.target, transfer.region
        sides = []
        if source.storage is None and (side := self._side(command, source, region, False)):
            sides.append(side)
        if target.storage is None and (side := self._side(command, target, region, True)):
            sides.append(side)
        if not sides:
            return
        if self._may_suppress_transfers and self._is_suppressed(command):
            for side in sides:
                side.is_checked = False
        is_late = (self._shares_memory or self._preparers.may_prepare) and (
            self._preparers.is_behind_a_function(command) or any(map(self._is_in_flux, sides))
        )
        if not transfer.is_awaited:
            self.transfers.added(command, sides, is_late)
            side = sides[-1]
            if self.on_garbage is not None and side.is_only_spoilt():
                self.on_garbage(command.site)
        elif is_late or any(map(self._is_in_use, sides)):
            self.transfers.added(command, sides, is_late)

    def _is_in_flux(self, side: Side) -> bool:
        """Whether the host may yet get these bytes, from a map or in a callback of a read."""
        return self._views.changing.has_any_of(side.ranges) or (
            self._preparers.callback_may_let_go and self.transfers.hidden.has_any_of(side.ranges)
        )

    def _is_in_use(self, side: Side) -> bool:
        return self.transfers.is_in_use(side) or self._lent.has_any_of(side.ranges)

    def _side(
        self, command: Command, place: Place, region: tuple[int, int, int], is_target: bool
    ) -> Side | None:
        """None if the place is not the host's own memory."""
        width, rows, slices = region
        if not (size := width * rows * slices):
            return None
        owner, start = place.owner, place.offset
        if type(owner) is Staging:
            ranges = sets.of_array(address_of(owner.array), owner.array)
            side = Borrowed(command, place, ranges, is_target, False)
            side.is_staged, side.is_checked = True, size >= owner.array.nbytes
        else:
            ranges = sets.of_region(start, region, place.pitches)
            side = Borrowed(command, place, ranges, is_target, owner is None)
        if is_target and not pages.is_on_own_stack(start):
            side.closable = ranges
        if len(_of_open_contexts) > 1:
            self._take_from_others(ranges)
        if self._shares_memory and not self._claim_for_host(side):
            return None
        if size > COPY_LIMIT:
            side.is_checked = False
            if not (isinstance(command.operation, Transfer) and command.operation.is_awaited):
                self._report(words.too_large(command, command.site, COPY_LIMIT))
        return side

    def _is_suppressed(self, transfer: Command) -> bool:
        return self._rules.match(FindingKind.PENDING_TRANSFER, (), [transfer.site])

    def _claim_for_host(self, side: Side) -> bool:
        """Prepare any lent array or view that it is in. False if the bytes are the device's."""
        command, ranges = side.command, side.ranges
        start, end = sets.bounds(ranges)
        self.stale.judge(ranges)
        if (view := self._views.at(ranges)) is None:
            svm = self._view.find_svm(start)
            return svm is None or bool(svm.allocation.freed_at)  # Kernels use SVM's very bytes.
        if not self._views.is_mapped(view, ranges):
            if view.memory.is_svm and not view.memory.is_freed and not side.is_staged:
                self._shifts.setdefault(command, {})[side.is_target] = view.device.address
                return False
            self._views.open_unmapped(view, Trip(start, side.is_target, command.site))
        if side.closable and end == view.start + view.allocation.size:
            # The rest of a view's last page holds nothing else.
            side.closable = sets.union(ranges, sets.between(end, end + -end % sets.PAGE))
        return True

    def starting(self, command: Command, job: TransferJob) -> None:
        if self._shares_memory and self._views.changing.ranges:
            for side in self.transfers.sides_of(command):
                self._views.hold_ended(side.ranges)
        if self._preparers.may_prepare and self._preparers.was_let_go_by_a_callback(command):
            self.transfers.retake_source(command)
        for side in self.transfers.starting(command):
            if side.copy is None:
                continue
            if side.is_target:
                job.write_packed(side.copy.address)
            elif side.is_staged:
                job.source_is_ready = True
            else:
                job.read_packed(side.copy.address)
        if self._shifts and (shifts := self._shifts.pop(command, None)):
            job.shift(shifts.get(True, 0), shifts.get(False, 0))

    def ended(self, command: Command, uses: Sequence[Use]) -> None:
        if self._shares_memory:
            self._ended_among_shared(command, uses)
        else:
            self.transfers.ended(command)
        if self._preparers.may_prepare:
            self._preparers.ended(command)

    def _ended_among_shared(self, command: Command, uses: Sequence[Use]) -> None:
        sides = self.transfers.sides_of(command)
        host_side = sides[0].ranges if sides else b""
        self._lent.ended(command, uses, host_side)
        self.stale.ended(command, uses, self._lent.by_memory, host_side)
        if self.stale.has_unused_results:
            self._trips.listen()  # They may explain a crash.
        self.transfers.ended(command)
        self._views.ended(command)
        self._shifts.pop(command, None)
        if command.type is CommandType.NATIVE_KERNEL:
            self.stale.function_ended()

    def learnt(self, command: Command) -> None:
        # PyOpenCL waits for a read when its event is dropped, which may be only as Python ends.
        is_late = scheduling.is_alone() and self.transfers.is_hidden(command)
        if is_late and self._view.locate() == UNKNOWN_SITE:
            self._report(words.never_waited(command))
        if self._shares_memory:
            self._lent.learnt(command)
        self.transfers.learnt(command)
        if self._shares_memory:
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


def _root_of(storage: Storage) -> Storage:
    while isinstance(storage.owner, Storage):
        storage = storage.owner
    return storage
