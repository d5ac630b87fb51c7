"""The commands that touched one piece of memory, and which of them a new one conflicts with."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from aiocl._core.shadow import EMPTY, Clock, advanced, covers, overlap, unseen
from aiocl._tools.checks.ranges import Ranges, bounds
from aiocl._tools.checks.steps import Step

MOST_OF_ONE_FOOTPRINT = 16
_FIRST_SWEEP = 256


class Conflict(NamedTuple):
    step: Step
    writes: bool
    shared: tuple[int, int, int]  # start, end, and how many bytes between them


class _Users:
    """The steps that touched exactly the same bytes. Only the last one of each chain is kept."""

    __slots__ = ("clock", "steps")

    def __init__(self) -> None:
        self.clock = EMPTY
        self.steps: dict[int, Step] = {}


class _Index:
    """Finds the steps whose *footprint*, the set of bytes that they touched, is near a new one.

    For each power of two there is a *grid*, which cuts the memory into *squares* of that many
    bytes. A footprint is filed by its first byte, in the grid with the smallest squares that are as
    long as it. So it can reach only into the next square, and a search need only look at the
    squares that the new footprint covers and the one before them.
    """

    def __init__(self) -> None:
        # This clock has seen every step in the index.
        self.clock = EMPTY
        self._grids: dict[int, dict[int, dict[Ranges, _Users]]] = {}
        self.size = 0

    def add(self, ranges: Ranges, step: Step) -> None:
        start, end = bounds(ranges)
        scale = (end - start - 1).bit_length()
        square = self._grids.setdefault(scale, {}).setdefault(start >> scale, {})
        users = square.get(ranges) or square.setdefault(ranges, _Users())
        # `size` decides when old steps are next dropped, so a large footprint counts for more.
        self.size += (step.chain not in users.steps) * _weight(ranges, not users.steps)
        users.steps[step.chain] = step
        shared = users.clock is self.clock
        users.clock = advanced(users.clock, step.chain, step.position)
        self.clock = users.clock if shared else advanced(self.clock, step.chain, step.position)

    def conflicts(self, ranges: Ranges, clock: Clock, writes: bool) -> Iterator[Conflict]:
        if covers(clock, self.clock):
            return
        for theirs, users in self._near(*bounds(ranges)):
            if not covers(clock, users.clock) and (shared := overlap(ranges, theirs)):
                for chain in itertools.islice(unseen(clock, users.clock), MOST_OF_ONE_FOOTPRINT):
                    yield Conflict(users.steps[chain], writes, shared)

    def _near(self, start: int, end: int) -> Iterator[tuple[Ranges, _Users]]:
        for scale, grid in self._grids.items():
            places = range((start >> scale) - 1, (end - 1 >> scale) + 1)
            for place in places if len(places) < len(grid) else filter(places.__contains__, grid):
                if place in grid:
                    yield from grid[place].items()

    def forget(self, horizon: Clock) -> None:
        """Drop the steps that `horizon` has seen, since no later command can conflict with them."""
        self.size = 0
        for grid in self._grids.values():
            for place, square in list(grid.items()):
                for ranges, users in list(square.items()):
                    users.steps = {c: s for c, s in users.steps.items() if not s.precedes(horizon)}
                    if users.steps:
                        self.size += len(users.steps) - 1 + _weight(ranges, True)
                    else:
                        del square[ranges]
                if not square:
                    del grid[place]


def _weight(ranges: Ranges, is_new: bool) -> int:
    return 1 + is_new * (len(ranges) >> 12)


class History:
    def __init__(self) -> None:
        self._reads = _Index()
        self._writes = _Index()
        self._next_sweep = _FIRST_SWEEP

    def conflicts(self, ranges: Ranges, writes: bool, clock: Clock) -> Iterator[Conflict]:
        """Steps that `clock` has not seen and that touched these bytes, where one side writes."""
        yield from self._writes.conflicts(ranges, clock, True)
        if writes:
            yield from self._reads.conflicts(ranges, clock, False)

    def add(self, ranges: Ranges, writes: bool, step: Step, horizon: Callable[[], Clock]) -> None:
        (self._writes if writes else self._reads).add(ranges, step)
        if self._reads.size + self._writes.size > self._next_sweep:
            self._reads.forget(horizon())
            self._writes.forget(horizon())
            self._next_sweep = 2 * (self._reads.size + self._writes.size) + _FIRST_SWEEP
