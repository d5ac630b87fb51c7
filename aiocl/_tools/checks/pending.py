"""The findings about the host's memory that pending transfers have borrowed.

The native `Borrower` keeps the copies and the veils, and explains how. This module says what it
means when the host has touched that memory, or never asks for it back.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import TypeAlias

import numpy as np

from aiocl._core import host
from aiocl._devices import pack, whole_array
from aiocl._model import CommandCancelled, Finding, Place, Staging
from aiocl._scheduler import Command
from aiocl._tools.checks import host_messages as words
from aiocl._tools.checks.ranges import Ranges, bounds
from aiocl._tools.checks.trips import OnTrip, Trip, Trips

Side: TypeAlias = "host.Borrowed[Command, Place]"


class PendingTransfers(host.Borrower[Command, Place]):
    def __init__(
        self,
        trips: Trips,
        report: Callable[[Finding], None],
        drop: Callable[[object], None],
        everywhere: Collection[PendingTransfers],
        limit: int,
    ) -> None:
        super().__init__(everywhere, drop, limit)
        self._trips = trips
        self._report = report

    def visible(self, ranges: Ranges) -> Ranges:
        return self.hidden.unclaimed(ranges)

    # The host's own deeds

    def note_use(self, ranges: Ranges, trip: Trip) -> None:
        """A call of the host's reads these bytes."""
        for read in self.hidden.overlapping(ranges):
            self.tripped(read, trip._replace(address=bounds(read.ranges)[0]))

    def unwaited(self) -> list[Side]:
        """The reads whose targets are still hidden, and have no finding yet."""
        return [read for read in self.hidden.ranges if not read.is_reported]

    def is_hidden(self, command: Command) -> bool:
        return any(side.veil and not side.is_reported for side in self.ended_sides.get(command, ()))

    def overdue(self, with_arrays: bool) -> list[Command]:
        """The reads that nothing has waited for, each only once. Those into arrays are optional."""
        commands = list(self.abandoned)
        self.abandoned.clear()
        for read in self.unwaited():
            if read.is_raw or with_arrays:
                read.is_reported = True
                commands.append(read.command)
        return commands

    def close(self, has_waited: bool) -> None:
        for side in [*self.watched.ranges, *self.hidden.ranges]:
            side.is_reported |= side.is_raw or not has_waited
        self.give_all_back()

    # What `Borrower` asks, and tells

    def source_freed(self, source: Side) -> None:
        self._tell(source, words.source_freed(source.command))

    def source_changed(self, source: Side, offset: int) -> None:
        self._tell(source, words.source_changed(source.command, offset, source.is_raw))

    def target_changed(self, read: Side) -> None:
        self._tell(read, words.target_changed(read.command))

    def lend_to_another_context(self, side: Side) -> None:
        """Only the host can order the commands of two contexts, so this counts as its own use."""
        if self.hidden.has_any_of(side.ranges):
            self.note_use(side.ranges, Trip(0, side.is_target, side.command.site))
            self.reveal_ended(side.ranges)
            side.is_reported = True

    def is_abandoned(self, side: Side) -> bool:
        failure = side.command.failure
        is_cancelled = failure is not None and isinstance(failure.error, CommandCancelled)
        return side.is_target and side.is_raw and is_cancelled

    def is_kept_alive(self, read: Side) -> bool:
        owner = read.place.owner
        return isinstance(owner, np.ndarray) and whole_array(owner).flags.owndata

    def pack(self, source: Side) -> None:
        assert isinstance(source.place.owner, Staging)
        pack(source.place.owner, source.command)

    def begin_hiding(self) -> OnTrip:
        self._trips.listen()
        return self._trips, self.tripped

    def tripped(self, read: Side, trip: Trip) -> None:
        offset = trip.address - bounds(read.ranges)[0]
        self._tell(read, words.early_use(read.command, offset, trip))

    def _tell(self, side: Side, finding: Finding) -> None:
        """One finding is enough for one transfer."""
        if not side.is_reported:
            side.is_reported = True
            self._report(finding)
