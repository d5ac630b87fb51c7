"""Keeps the copies and veils of pending transfers. borrowing.pyi documents this."""

from libc.stdint cimport int64_t

from aiocl._core.host.pages cimport (
    AT_HOME,
    HostCopy,
    copy,
    deliver,
    first_difference,
    is_top_of_heap,
    keep_handler_first,
    room_for,
    veil_over,
)
from aiocl._core.ranges.address_index cimport AddressIndex
from aiocl._core.ranges.sets cimport bounds, whole_pages, without

import itertools
from types import GenericAlias

cdef enum:
    BYTES_OF_A_RECORD = 1024
    # A new transfer looks at each that lies among its bytes, such as the columns of one matrix.
    MOST_NEIGHBOURS = 32


cdef class Borrowed:
    def __init__(self, command, place, bytes ranges not None, bint is_target, bint is_raw):
        self.command, self.place, self.ranges = command, place, ranges
        self.is_target, self.is_raw = is_target, is_raw
        self.closable, self.is_checked = b"", True

    cpdef bint is_only_spoilt(self) except -1:
        if self.veil is not None and self.veil.guards:
            return False
        # Here and in `hide`, `without` also joins the rows that touch, which can make whole pages.
        return self.is_target and self.is_checked and not whole_pages(without(self.closable, b""))


cdef class Borrower:
    def __init__(self, everywhere, drop, int64_t limit):
        self.everywhere, self.drop, self.room = everywhere, drop, limit
        self.late, self.watched, self.hidden = AddressIndex(), AddressIndex(), AddressIndex()
        self.unfinished, self.ended_sides, self.abandoned = {}, {}, {}

    @classmethod
    def __class_getitem__(cls, items):
        return GenericAlias(cls, items)

    cpdef bint borrows_any_of(self, bytes ranges) except -1:
        return (
            self.late.has_any_of(ranges)
            or self.watched.has_any_of(ranges)
            or self.hidden.has_any_of(ranges)
        )

    def is_in_use(self, Borrowed side not None):
        return self.borrows_any_of(side.ranges) or bool(self.rivals(side))

    cpdef sides_of(self, command):
        return self.unfinished.get(command, ())

    # A command's life

    cpdef added(self, command, list sides, bint is_late):
        cdef Borrowed side
        self.unfinished[command] = sides
        for side in sides:
            self.thin_out(self.watched, side.ranges)
            self.thin_out(self.hidden, side.ranges)
            is_late = is_late or self.must_be_late(side)
        for side in sides:
            if is_late:
                self.late.add(side, side.ranges)
            else:
                self.borrow(side)

    cpdef list starting(self, command):
        cdef Borrowed side
        cdef list sides = self.unfinished.get(command) or []
        for side in sides:
            if not side.is_checked:
                self.settle(side.ranges)
            elif self.late.take(side):
                for other in self.rivals(side):
                    other.lend_to_another_context(side)
                keep_handler_first()
                self.borrow(side)
            if side.is_checked and side.is_target:
                self.give_copy(side)
        return sides

    cpdef ended(self, command):
        cdef Borrowed side
        cdef list sides = self.unfinished.pop(command, None)
        if sides is None:
            return
        self.ended_sides[command] = sides
        for side in reversed(sides):  # The loop may remove the side that it is at.
            self.late.take(side)
            if command.failure is not None:
                side.copy = None
                self.watched.take(side)
                self.reveal(side, True)
                if self.is_abandoned(side):
                    self.abandoned[command] = None
            self.forget_if_free(side)
        while self.room < 0 and self.ended_sides:
            self.learnt(next(iter(self.ended_sides)))

    cpdef learnt(self, command):
        self.abandoned.pop(command, None)
        for side in tuple(self.ended_sides.get(command, ())):
            self.give_back(side, True)

    def settle(self, bytes ranges not None):
        self.stop_watching(ranges)
        self.reveal_ended(ranges)

    def retake_source(self, command):
        cdef Borrowed side
        for side in self.unfinished.get(command, ()):
            if side in self.watched.ranges and not self.hidden.has_any_of(side.ranges):
                self.watched.take(side)
                self.watch(side)

    def give_all_back(self):
        cdef Borrowed side
        for side in [*self.watched.ranges, *self.hidden.ranges]:
            self.give_back(side, not side.is_raw)
        self.spare = None

    # Borrowing

    cdef bint must_be_late(self, Borrowed side) except -1:
        return (
            not side.is_checked
            or self.late.has_any_of(side.ranges)
            or (not side.is_target and self.hidden.has_any_of(side.ranges))
            or (len(self.everywhere) > 1 and self.rivals(side))
        )

    cdef list rivals(self, Borrowed side):
        """The other contexts that have a transfer of these bytes, unless both only read them."""
        cdef Borrower other
        found = []
        for other in list(self.everywhere):
            if other is not self and (
                other.borrows_any_of(side.ranges)
                if side.is_target
                else other.hidden.has_any_of(side.ranges)
            ):
                found.append(other)
        return found

    cdef thin_out(self, AddressIndex index, bytes ranges):
        """If too many have ended among these bytes, give the older ones back early."""
        if len(index.ranges) >= 2 * MOST_NEIGHBOURS:
            near = list(itertools.islice(index.near(ranges), 2 * MOST_NEIGHBOURS))
            if len(near) == 2 * MOST_NEIGHBOURS:
                for side in sorted(near, key=serial_of)[:MOST_NEIGHBOURS]:
                    self.learnt(side.command)

    cdef borrow(self, Borrowed side):
        cdef Borrowed earlier
        if not side.is_target:
            self.watch(side)
            return
        self.stop_watching(side.ranges)
        for earlier in among(self.hidden, side.ranges):
            self.lift_veil(earlier, True)
            self.hide(earlier, without(self.hidden.take(earlier), side.ranges))
            self.forget_if_free(earlier)
        self.hide(side, side.ranges)

    cdef watch(self, Borrowed source):
        cdef Borrowed read
        if source.is_staged:
            self.reveal_ended(source.ranges)
        cdef bytes visible = self.hidden.unclaimed(source.ranges)
        if source.is_staged and visible == source.ranges:
            self.pack(source)
        try:
            if not self.share_copy(source, visible):
                self.give_copy(source)
                copy(visible, source.copy, AT_HOME)
        except OSError:
            if source.copy is None:
                self.give_copy(source)
            self.source_freed(source)
            return
        for read in among(self.hidden, source.ranges):
            if read.copy is not None:
                theirs = without(source.ranges, without(source.ranges, self.hidden.ranges[read]))
                copy(theirs, source.copy, read.copy)
        self.watched.add(source, visible)

    cdef bint share_copy(self, Borrowed source, bytes visible) except -1:
        """A program may write one array many times before it waits."""
        cdef Borrowed other = next(self.watched.overlapping(visible), None)
        if other is None or other.copy is None or not other.ranges == visible == source.ranges:
            return False
        if first_difference(visible, other.copy, AT_HOME) is not None:
            return False
        other.copy.is_shared = True
        source.copy = other.copy
        return True

    cdef give_copy(self, Borrowed side):
        side.copy, self.spare = room_for(side.ranges, self.spare), None
        # An array that the program has dropped is kept alive as well.
        cdef int64_t cost = side.copy.size * (1 if side.is_raw else 2) + BYTES_OF_A_RECORD
        self.room -= cost - side.cost
        side.cost = cost

    cdef hide(self, Borrowed read, bytes ranges):
        if not ranges:
            return
        if self.on_trip is None:
            self.on_trip = self.begin_hiding()
            keep_handler_first()
        cdef bytes closable = without(read.closable, without(read.ranges, ranges))
        try:
            read.veil = veil_over(ranges, closable, (self.on_trip, read))
        except OSError:
            self.target_changed(read)
        else:
            self.hidden.add(read, ranges)

    # Giving back

    cdef give_back(self, Borrowed side, bint delivers):
        if side.is_target:
            self.reveal(side, delivers)
        else:
            self.compare(side, self.watched.take(side))
        self.forget_if_free(side)

    cdef stop_watching(self, bytes ranges):
        cdef Borrowed source
        for source in among(self.watched, ranges):
            watched = self.watched.take(source)
            rest = without(watched, ranges)
            self.compare(source, without(watched, rest))
            self.watched.add(source, rest)
            self.forget_if_free(source)

    cdef compare(self, Borrowed source, bytes ranges):
        if source.is_reported or source.copy is None or not ranges:
            return
        cdef int64_t start = bounds(source.ranges)[0]
        try:
            changed = first_difference(ranges, source.copy, AT_HOME)
        except OSError:
            self.source_freed(source)
            return
        if changed is not None:
            self.source_changed(source, changed - start)
        elif source.is_raw and is_top_of_heap(start):
            self.source_freed(source)

    cpdef reveal_ended(self, bytes ranges):
        cdef Borrowed read
        for read in among(self.hidden, ranges):
            if read.command not in self.unfinished:
                self.give_back(read, True)

    cdef reveal(self, Borrowed read, bint delivers):
        cdef bytes ranges = self.hidden.take(read)
        if not ranges:
            return
        cdef HostCopy data = read.copy if delivers and read.command not in self.unfinished else None
        # Memory that the host has changed may hold something else by now.
        if (self.lift_veil(read, data is None) or self.is_kept_alive(read)) and data is not None:
            try:
                deliver(ranges, data)
            except OSError:
                self.target_changed(read)

    cdef bint lift_veil(self, Borrowed read, bint restores) except -1:
        veil, read.veil = read.veil, None
        cdef bint is_intact = veil is None or veil.lift(restores)
        if not is_intact and read.command.failure is None:
            self.target_changed(read)
        return is_intact

    cdef forget_if_free(self, Borrowed side):
        if side in (self.hidden if side.is_target else self.watched).ranges:
            return
        cdef list sides = self.ended_sides.get(side.command)
        if sides is not None and side in sides:
            self.room += side.cost
            if len(sides) > 1:
                sides.remove(side)
            else:
                del self.ended_sides[side.command]
            if side.copy is not None and not side.copy.is_shared:
                self.spare, side.copy = side.copy, None
            self.drop(side)


cdef tuple among(AddressIndex index, bytes ranges):
    """The sides that have any of these bytes now. The index may change while they are used."""
    return tuple(index.overlapping(ranges)) if index.ranges else ()


def serial_of(Borrowed side):
    return side.command.serial
