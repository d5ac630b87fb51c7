"""Gives each node of the order a clock. timeline.pyi documents this."""

from collections import OrderedDict

from aiocl._core.order.clocks cimport NOTHING, advanced, covers, join, position

FIRST_SWEEP = 1024


cdef class Point:
    """A node of the order, with a `clock` that has seen all that comes before it.

    Later commands only ever ask whether they follow a command that touched memory, so only such a
    command gets a `position` on a chain. Any other point has position 0, and its `chain` is just a
    hint of which chain a later command could extend.
    """

    cpdef bint precedes(self, Clock clock) except -1:
        return position(clock, self.chain) >= self.position


cdef class Step(Point):
    """Its `edges` are kept until the host learns of it. Steps are numbered as they end."""


cdef Point point_at(Clock clock):
    cdef Point point = Point.__new__(Point)
    point.clock, point.chain = clock, -1
    return point


cdef bint is_within(Point point, Clock clock) except -1:
    return point.precedes(clock) if point.position else covers(clock, point.clock)


cdef class Timeline:
    def __init__(self, tuple strengths, bint trusts_latest_wait, shared_end, sources_in_use):
        self.strengths, self.trusts_latest_wait = strengths, trusts_latest_wait
        self.shared_end, self.sources_in_use = shared_end, sources_in_use
        self.points, self.last_chains, self.chain_lengths = {}, {}, []
        self.dropped, self.shared_at_last_sweep = point_at(NOTHING), NOTHING
        self.next_sweep = FIRST_SWEEP
        self.expected = OrderedDict()

    cpdef Clock clock_after(self, edges):
        cdef Point point = point_at(NOTHING)
        self.follow(point, edges)
        return point.clock

    cpdef add_point(self, id, edges):
        cdef Point point = point_at(NOTHING)
        self.follow(point, edges)
        point.chain, self.points[id] = -1, point
        self.sweep_if_due()

    cpdef expect(self, id):
        self.expected[id] = self.shared()

    cpdef Step add_step(self, id, edges, command):
        cdef Step step = Step.__new__(Step)
        step.id, step.edges, step.command = id, edges, command
        step.clock, step.chain = NOTHING, -1
        self.follow(step, edges)
        self.points[id] = step
        return step

    cpdef give_position(self, Step step, queue):
        cdef int64_t chain = self.last_chains.get(queue, -1)
        if not self.can_extend(step, chain):
            chain = step.chain
        if not self.can_extend(step, chain):
            chain = len(self.chain_lengths)
            self.chain_lengths.append(0)
        self.last_chains[queue] = step.chain = chain
        self.chain_lengths[chain] = step.position = self.chain_lengths[chain] + 1
        step.clock = advanced(step.clock, chain, step.position)

    cpdef finish_step(self, Step step):
        self.expected.pop(step.id, None)
        self.sweep_if_due()

    cdef Clock horizon(self):
        """A clock that has seen only what comes before every command that has yet to end."""
        return next(iter(self.expected.values())) if self.expected else self.shared()

    cdef int follow(self, Point point, edges) except -1:
        cdef Point earlier
        cdef Py_ssize_t i
        # The newest sources have seen the most, which leaves the later joins little to do.
        for i in range(len(edges) - 2, -1, -2):
            if edges[i + 1][1] in self.strengths:
                earlier = self.points.get(edges[i], self.dropped)
                point.clock = join(point.clock, earlier.clock)
                point.chain = max(point.chain, earlier.chain)
        return 0

    cdef bint can_extend(self, Step step, int64_t chain) except -1:
        return chain >= 0 and position(step.clock, chain) == self.chain_lengths[chain]

    cdef Clock shared(self):
        """A clock that every node from now on is taken to follow.

        Strict checks must not assume that they follow the latest wait. But to forget nothing would
        take ever more memory, so they assume it of a wait that lies a whole sweep back.
        """
        return self.latest_shared() if self.trusts_latest_wait else self.dropped.clock

    cdef Clock latest_shared(self):
        return (<Point>self.points.get(self.shared_end(), self.dropped)).clock

    cdef int sweep_if_due(self) except -1:
        if len(self.points) <= self.next_sweep:
            return 0
        # A node that is made from now on comes after `known`, so `known` can stand in for any point
        # that it has seen. An unfinished node may not come after it, and keeps its own sources.
        cdef Clock known = join(join(self.shared_at_last_sweep, self.shared()), self.dropped.clock)
        cdef Py_ssize_t in_use = 0
        self.shared_at_last_sweep = self.latest_shared()
        kept = {id: point for id, point in self.points.items() if not is_within(point, known)}
        for id in self.sources_in_use():
            kept[id] = self.points.get(id, self.dropped)
            in_use += 1
        self.points, self.dropped = kept, point_at(known)
        self.next_sweep = 2 * len(kept) + in_use + FIRST_SWEEP
        return 0


cdef class Learning:
    def __init__(self, tuple strengths, on_learnt, now):
        self.strengths, self.on_learnt, self.now = strengths, on_learnt, now
        self.unknown = {}

    cpdef ended(self, Step step):
        self.steps_ended += 1
        step.number = self.steps_ended
        self.unknown[step.id] = step

    def edges_of(self, id):
        return (<Step>self.unknown[id]).edges if id in self.unknown else ()

    cpdef host_follows(self, edges):
        cdef list learnt = []
        cdef Py_ssize_t visited = 0
        self.take_sources(edges, learnt)
        while visited < len(learnt):
            self.take_sources((<Step>learnt[visited]).edges, learnt)
            visited += 1
        if visited > 1:
            learnt.sort(key=number_of)
        self.tell_of(learnt)

    def host_knows_all(self):
        learnt, self.unknown = list(self.unknown.values()), {}
        self.tell_of(learnt)

    cdef int take_sources(self, edges, list learnt) except -1:
        cdef Py_ssize_t i
        for i in range(0, len(edges) if self.unknown else 0, 2):
            if edges[i] in self.unknown and edges[i + 1][1] in self.strengths:
                learnt.append(self.unknown.pop(edges[i]))
        return 0

    cdef int tell_of(self, list learnt) except -1:
        cdef Step step
        cdef int64_t now = self.now()
        for step in learnt:
            step.learnt_at, step.edges = now, None
            self.on_learnt(step.command)
        return 0


def number_of(Step step):
    return step.number
