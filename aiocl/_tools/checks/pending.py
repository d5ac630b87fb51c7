"""The host's memory that pending transfers have borrowed.

A transfer borrows its host memory from the enqueue until the host learns of its end, and meanwhile
works on a copy. A source is *watched*: it is copied at once, and compared again at the end. A
target is *hidden* behind a veil, and gets its data only at the end.

Transfers may pass an array from one to the next with no wait between. So a byte belongs only to the
latest read into it, and a write of hidden bytes takes them from that read's copy. Such a write has
to be *late*: it borrows when it starts, and not when it is enqueued. So does any transfer that
shares bytes with a late one, or with a transfer of another context.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from aiocl._core.host import IN_PLACE, HostCopy, Veil, copy, first_difference, is_top_of_heap
from aiocl._core.ranges import without
from aiocl._devices import pack
from aiocl._model import CommandCancelled, Finding, Place, Staging
from aiocl._scheduler import Command
from aiocl._tools.checks import host_messages as words
from aiocl._tools.checks import ranges as sets
from aiocl._tools.checks.address_index import AddressIndex
from aiocl._tools.checks.ranges import Ranges
from aiocl._tools.checks.trips import Trip, Trips

_BYTES_OF_A_RECORD = 1024
# A new transfer has to look at each that lies among its bytes, such as the columns of one matrix.
_MOST_NEIGHBOURS = 32


@dataclass(eq=False, slots=True)
class Borrowed:
    """The source or the target of one command."""

    command: Command
    place: Place
    ranges: Ranges
    is_target: bool
    closable: Ranges = b""
    """The bytes whose whole pages may be closed."""
    is_checked: bool = True
    """If not, the command uses the host's memory in place, and is late."""
    copy: HostCopy | None = None
    veil: Veil | None = None
    cost: int = 0
    is_reported: bool = False

    @property
    def is_raw(self) -> bool:
        """Whether it came as a bare pointer. An array is kept alive, and cannot have been freed."""
        return self.place.owner is None


class PendingTransfers:
    def __init__(
        self,
        trips: Trips,
        report: Callable[[Finding], None],
        drop: Callable[[object], None],
        others: Callable[[], Iterable[PendingTransfers]],
        limit: int,
    ) -> None:
        """`others` gives those of the other contexts.

        Past `limit` bytes of copies, the oldest that have ended are given back early.
        """
        self._trips = trips
        self._report = report
        self._drop = drop
        self._others = others
        self._room = limit
        self._late: AddressIndex[Borrowed] = AddressIndex()
        self._watched: AddressIndex[Borrowed] = AddressIndex()
        self._hidden: AddressIndex[Borrowed] = AddressIndex()
        self._unfinished: dict[Command, Sequence[Borrowed]] = {}
        self._ended: dict[Command, list[Borrowed]] = {}
        self._spare: HostCopy | None = None
        self._abandoned: dict[Command, None] = {}

    def borrows_any_of(self, ranges: Ranges) -> bool:
        return any(index.has_any_of(ranges) for index in (self._late, self._watched, self._hidden))

    def is_in_use(self, side: Borrowed) -> bool:
        """Whether a transfer of any context has some of its bytes."""
        return self.borrows_any_of(side.ranges) or bool(self._rivals(side))

    def hides_any_of(self, ranges: Ranges) -> bool:
        return self._hidden.has_any_of(ranges)

    def visible(self, ranges: Ranges) -> Ranges:
        return self._hidden.unclaimed(ranges)

    def sides_of(self, command: Command) -> Sequence[Borrowed]:
        return self._unfinished.get(command, ())

    # A command's life

    def added(self, command: Command, sides: Sequence[Borrowed], is_late: bool) -> None:
        self._unfinished[command] = sides
        for side in sides:
            self._thin_out(side.ranges)
        is_late = is_late or any(map(self._must_be_late, sides))
        for side in sides:
            if is_late:
                self._late.add(side, side.ranges)
            else:
                self._borrow(side)

    def starting(self, command: Command) -> Sequence[Borrowed]:
        """The command's sides, each with the copy that it is to use, if any."""
        sides = self.sides_of(command)
        for side in sides:
            if not side.is_checked:
                self.settle(side.ranges)
            elif self._late.take(side):
                for other in self._rivals(side):
                    other.lend_to_another_context(side)
                self._borrow(side)
            if side.is_checked and side.is_target:
                side.copy = self._new_copy(side)
        return sides

    def ended(self, command: Command) -> None:
        for side in self._unfinished.pop(command, ()):
            self._late.take(side)
            if command.failure is not None:
                side.copy = None
                self._watched.take(side)
                self._reveal(side)
                is_cancelled = isinstance(command.failure.error, CommandCancelled)
                if side.is_target and side.is_raw and is_cancelled:
                    self._abandoned[command] = None
            self._ended.setdefault(command, []).append(side)
            self._forget_if_free(side)
        while self._room < 0 and self._ended:
            self.learnt(next(iter(self._ended)))

    def learnt(self, command: Command) -> None:
        self._abandoned.pop(command, None)
        for side in list(self._ended.get(command, ())):
            self._give_back(side)

    def settle(self, ranges: Ranges) -> None:
        """A command needs the true bytes in the host's memory, and may change them."""
        self._stop_watching(ranges)
        self._reveal_ended(ranges)

    def retake_source(self, command: Command) -> None:
        """Accept what the host has done to the source of a write that is about to start."""
        for side in self.sides_of(command):
            if side in self._watched.ranges and not self._hidden.has_any_of(side.ranges):
                self._watched.take(side)
                self._watch(side)

    def lend_to_another_context(self, side: Borrowed) -> None:
        """Only the host can order the commands of two contexts, so this counts as its own use."""
        if self._hidden.has_any_of(side.ranges):
            self.note_use(side.ranges, Trip(0, side.is_target, side.command.site))
            self._reveal_ended(side.ranges)
            side.is_reported = True

    # The host's own deeds

    def note_use(self, ranges: Ranges, trip: Trip) -> None:
        """A call of the host's reads these bytes."""
        for read in self._hidden.overlapping(ranges):
            self._tripped(read, trip._replace(address=sets.bounds(read.ranges)[0]))

    def unwaited(self) -> list[Borrowed]:
        """The reads whose targets are still hidden, and have no finding yet."""
        return [read for read in self._hidden.ranges if not read.is_reported]

    def is_hidden(self, command: Command) -> bool:
        return any(side.veil and not side.is_reported for side in self._ended.get(command, ()))

    def overdue(self, with_arrays: bool) -> list[Command]:
        """The reads that nothing has waited for, each only once. Those into arrays are optional."""
        commands, self._abandoned = list(self._abandoned), {}
        for read in self.unwaited():
            if read.is_raw or with_arrays:
                read.is_reported = True
                commands.append(read.command)
        return commands

    def close(self, has_waited: bool) -> None:
        """Give everything back. A bare pointer's memory may be gone, so it gets no data."""
        for side in [*self._watched.ranges, *self._hidden.ranges]:
            side.is_reported |= side.is_raw or not has_waited
            self._give_back(side, delivers=not side.is_raw)
        self._spare = None

    # Borrowing

    def _must_be_late(self, side: Borrowed) -> bool:
        return (
            not side.is_checked
            or self._late.has_any_of(side.ranges)
            or (not side.is_target and self._hidden.has_any_of(side.ranges))
            or bool(self._rivals(side))
        )

    def _rivals(self, side: Borrowed) -> list[PendingTransfers]:
        """The other contexts that have a transfer of these bytes, unless both only read them."""
        has = PendingTransfers.borrows_any_of if side.is_target else PendingTransfers.hides_any_of
        return [other for other in self._others() if has(other, side.ranges)]

    def _thin_out(self, ranges: Ranges) -> None:
        """If too many have ended among these bytes, give the older ones back early."""
        for index in (self._watched, self._hidden):
            if len(index.ranges) >= 2 * _MOST_NEIGHBOURS:
                near = list(itertools.islice(index.near(ranges), 2 * _MOST_NEIGHBOURS))
                if len(near) == 2 * _MOST_NEIGHBOURS:
                    near.sort(key=lambda side: side.command.serial)
                    for side in near[:_MOST_NEIGHBOURS]:
                        self.learnt(side.command)

    def _borrow(self, side: Borrowed) -> None:
        if not side.is_target:
            self._watch(side)
            return
        self._stop_watching(side.ranges)
        for earlier in list(self._hidden.overlapping(side.ranges)):
            self._lift_veil(earlier, restores=True)
            self._hide(earlier, without(self._hidden.take(earlier), side.ranges))
            self._forget_if_free(earlier)
        self._hide(side, side.ranges)

    def _watch(self, source: Borrowed) -> None:
        if isinstance(staging := source.place.owner, Staging):
            self._reveal_ended(source.ranges)
        visible = self.visible(source.ranges)
        if isinstance(staging, Staging) and visible == source.ranges:
            pack(staging, source.command)
        try:
            if shared := self._copy_to_share(source, visible):
                source.copy = shared
            else:
                source.copy = self._new_copy(source)
                copy(visible, source.copy, IN_PLACE)
        except OSError:
            source.copy = source.copy or self._new_copy(source)
            self._tell(source, words.source_freed(source.command))
            return
        for read in self._hidden.overlapping(source.ranges):
            if read.copy is not None:
                theirs = sets.common(source.ranges, self._hidden.ranges[read])
                copy(theirs, source.copy, read.copy)
        self._watched.add(source, visible)

    def _copy_to_share(self, source: Borrowed, visible: Ranges) -> HostCopy | None:
        """A program may write one array many times before it waits."""
        other = next(self._watched.overlapping(visible), None)
        if other is None or other.copy is None or not other.ranges == visible == source.ranges:
            return None
        if first_difference(visible, other.copy, IN_PLACE) is not None:
            return None
        other.copy.is_shared = True
        return other.copy

    def _new_copy(self, side: Borrowed) -> HostCopy:
        made, self._spare = HostCopy(side.ranges, self._spare), None
        # An array that the program has dropped is kept alive as well.
        cost = made.size * (1 if side.is_raw else 2) + _BYTES_OF_A_RECORD
        self._room -= cost - side.cost
        side.cost = cost
        return made

    def _hide(self, read: Borrowed, ranges: Ranges) -> None:
        if not ranges:
            return
        closable = without(read.closable, without(read.ranges, ranges))
        on_trip = functools.partial(self._tripped, read)
        try:
            read.veil = self._trips.veil(on_trip, ranges, closable)
        except OSError:
            self._tell(read, words.target_changed(read.command))
        else:
            self._hidden.add(read, ranges)

    def _tripped(self, read: Borrowed, trip: Trip) -> None:
        offset = trip.address - sets.bounds(read.ranges)[0]
        self._tell(read, words.early_use(read.command, offset, trip))

    # Giving back

    def _give_back(self, side: Borrowed, delivers: bool = True) -> None:
        if side.is_target:
            self._reveal(side, delivers)
        else:
            self._compare(side, self._watched.take(side))
        self._forget_if_free(side)

    def _stop_watching(self, ranges: Ranges) -> None:
        for source in list(self._watched.overlapping(ranges)):
            watched = self._watched.take(source)
            self._compare(source, sets.common(watched, ranges))
            self._watched.add(source, without(watched, ranges))
            self._forget_if_free(source)

    def _compare(self, source: Borrowed, ranges: Ranges) -> None:
        if source.is_reported or source.copy is None or not ranges:
            return
        start = sets.bounds(source.ranges)[0]
        try:
            changed = first_difference(ranges, source.copy, IN_PLACE)
        except OSError:
            self._tell(source, words.source_freed(source.command))
            return
        if changed is not None:
            self._tell(source, words.source_changed(source.command, changed - start, source.is_raw))
        elif source.is_raw and is_top_of_heap(start):
            self._tell(source, words.source_freed(source.command))

    def _reveal_ended(self, ranges: Ranges) -> None:
        for read in list(self._hidden.overlapping(ranges)):
            if read.command not in self._unfinished:
                self._give_back(read)

    def _reveal(self, read: Borrowed, delivers: bool = True) -> None:
        if not (ranges := self._hidden.take(read)):
            return
        data = read.copy if delivers and read.command not in self._unfinished else None
        # Memory that the host has changed may hold something else by now.
        if (self._lift_veil(read, restores=data is None) or not read.is_raw) and data is not None:
            try:
                copy(ranges, IN_PLACE, data)
            except OSError:
                self._tell(read, words.target_changed(read.command))

    def _lift_veil(self, read: Borrowed, restores: bool) -> bool:
        veil, read.veil = read.veil, None
        is_intact = veil is None or veil.lift(restores)
        if not is_intact and read.command.failure is None:
            self._tell(read, words.target_changed(read.command))
        return is_intact

    def _forget_if_free(self, side: Borrowed) -> None:
        sides = self._ended.get(side.command, [])
        if side in sides and side not in self._watched.ranges and side not in self._hidden.ranges:
            self._room += side.cost
            sides.remove(side)
            if not sides:
                del self._ended[side.command]
            if side.copy is not None and not side.copy.is_shared:
                self._spare, side.copy = side.copy, None
            self._drop(side)

    def _tell(self, side: Borrowed, finding: Finding) -> None:
        """One finding is enough for one transfer."""
        if not side.is_reported:
            side.is_reported = True
            self._report(finding)
