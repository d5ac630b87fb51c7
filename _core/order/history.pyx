"""The commands that touched one piece of memory. history.pyi documents this."""

import itertools

from libc.stdint cimport int64_t

from aiocl._core.order.clocks cimport NOTHING, Clock, advanced, covers
from aiocl._core.order.timeline cimport Step, Timeline
from aiocl._core.ranges.sets cimport bounds, overlap

from aiocl._core.order.clocks import unseen

MOST_OF_ONE_FOOTPRINT = 16
FIRST_SWEEP = 256


cdef class Use:
    def __init__(self, memory, bytes ranges not None, bint writes, bint has_atomics=False):
        self.memory, self.history, self.ranges = memory, memory.history, ranges
        self.writes, self.has_atomics = writes, has_atomics


cdef class Conflict:
    cdef readonly Step step
    cdef readonly bint writes
    cdef readonly tuple shared

    def __init__(self, Step step, bint writes, tuple shared):
        self.step, self.writes, self.shared = step, writes, shared


cdef class Users:
    """The steps that touched exactly the same bytes. Only the last one of each chain is kept."""

    cdef Clock clock
    cdef dict steps

    def __cinit__(self):
        self.clock, self.steps = NOTHING, {}


cdef class Index:
    """Finds the steps whose *footprint*, the set of bytes that they touched, is near a new one.

    For each power of two there is a *grid*, which cuts the memory into *squares* of that many
    bytes. A footprint is filed by its first byte, in the grid with the smallest squares that are as
    long as it. So it can reach only into the next square, and a search need only look at the
    squares that the new footprint covers and the one before them.

    The `latest` step is filed only if need be. In a loop, the next one usually takes its place.
    """

    def __cinit__(self):
        self.clock, self.grids = NOTHING, {}

    cdef int add(self, bytes ranges, Step step) except -1:
        if self.latest is not None:
            if self.latest.chain != step.chain or self.footprint != ranges:
                self.file(self.footprint, self.latest)
        self.footprint, self.latest = ranges, step
        return 0

    cdef bint precedes(self, Clock clock) except -1:
        """Whether `clock` has seen all the steps."""
        return (self.latest is None or self.latest.precedes(clock)) and covers(clock, self.clock)

    cdef int file(self, bytes ranges, Step step) except -1:
        cdef int64_t start, end, scale = 0
        start, end = bounds(ranges)
        while (end - start - 1) >> scale > 0:
            scale += 1
        cdef dict square = inner_table(inner_table(self.grids, scale), start >> scale)
        cdef Users users = square.get(ranges) or square.setdefault(ranges, Users())
        # `size` decides when old steps are next dropped, so a large footprint counts for more.
        if step.chain not in users.steps:
            self.size += 1 if users.steps else 1 + weight_of(ranges)
        users.steps[step.chain] = step
        cdef bint is_shared = users.clock is self.clock
        users.clock = advanced(users.clock, step.chain, step.position)
        self.clock = users.clock if is_shared else advanced(self.clock, step.chain, step.position)
        return 0

    cdef int find(self, bytes ranges, Clock clock, bint writes, list conflicts) except -1:
        cdef int64_t start, end, scale
        cdef dict grid
        cdef Users users
        if self.latest is not None and not self.latest.precedes(clock):
            self.file(self.footprint, self.latest)
            self.footprint = self.latest = None
        if covers(clock, self.clock):
            return 0
        start, end = bounds(ranges)
        for scale, grid in self.grids.items():
            places = range((start >> scale) - 1, (end - 1 >> scale) + 1)
            for place in places if len(places) < len(grid) else filter(places.__contains__, grid):
                for theirs, users in grid[place].items() if place in grid else ():
                    shared = None if covers(clock, users.clock) else overlap(ranges, theirs)
                    if shared is not None:
                        chains = itertools.islice(unseen(clock, users.clock), MOST_OF_ONE_FOOTPRINT)
                        conflicts += [Conflict(users.steps[c], writes, shared) for c in chains]
        return 0

    cdef int forget(self, Clock horizon) except -1:
        """Drop the steps that `horizon` has seen, since no later command can conflict with them."""
        cdef Users users
        cdef Step step
        self.size = 0
        for grid in self.grids.values():
            for place, square in list(grid.items()):
                for ranges, users in list(square.items()):
                    users.steps = {
                        step.chain: step
                        for step in users.steps.values()
                        if not step.precedes(horizon)
                    }
                    if users.steps:
                        self.size += len(users.steps) + weight_of(ranges)
                    else:
                        del square[ranges]
                if not square:
                    del grid[place]
        return 0


cdef dict inner_table(dict table, key):
    inner = table.get(key)
    return table.setdefault(key, {}) if inner is None else inner


cdef Py_ssize_t weight_of(bytes ranges) except -1:
    return len(ranges) >> 12


cdef class History:
    def __cinit__(self):
        self.reads, self.writes, self.next_sweep = Index(), Index(), FIRST_SWEEP

    @property
    def size(self):
        return self.reads.size + self.writes.size

    cpdef list conflicts(self, bytes ranges, bint writes, Clock clock):
        cdef list found = []
        self.writes.find(ranges, clock, True, found)
        if writes:
            self.reads.find(ranges, clock, False, found)
        return found

    cpdef add(self, bytes ranges, bint writes, Step step, Timeline timeline):
        (self.writes if writes else self.reads).add(ranges, step)
        if self.reads.size + self.writes.size > self.next_sweep:
            self.reads.forget(timeline.horizon())
            self.writes.forget(timeline.horizon())
            self.next_sweep = 2 * self.size + FIRST_SWEEP


cpdef dict record_uses(Timeline timeline, Step step, queue, list uses):
    cdef Use use
    cdef bint may_conflict = False
    for use in uses:
        if use.ranges:
            if not step.position:
                timeline.give_position(step, queue)
            may_conflict |= not use.history.writes.precedes(step.clock)
            may_conflict |= use.writes and not use.history.reads.precedes(step.clock)
    found = conflicts_of(step, uses) if may_conflict else {}
    for use in uses:
        if use.ranges:
            use.history.add(use.ranges, use.writes, step, timeline)
    return found


cdef dict conflicts_of(Step step, list uses):
    cdef Use use
    cdef Conflict conflict
    cdef bint writes
    found = {}
    for writes in (True, False):
        for use in uses:
            if use.ranges and use.writes == writes:
                for conflict in use.history.conflicts(use.ranges, writes, step.clock):
                    found.setdefault((conflict.step, use.memory), (use, conflict))
    return found
