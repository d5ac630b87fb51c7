cimport cython
from libc.stdint cimport int64_t

from aiocl._core.order.clocks cimport Clock


cdef class Point:
    cdef readonly Clock clock
    cdef int64_t chain, position

    cpdef bint precedes(self, Clock clock) except -1


cdef class Step(Point):
    cdef readonly object command
    cdef readonly int64_t learnt_at
    cdef object id, edges
    cdef int64_t number


@cython.final
cdef class Timeline:
    cdef tuple strengths
    cdef bint trusts_latest_wait
    cdef object shared_end, sources_in_use
    cdef readonly dict points, last_chains
    # A point is dropped once all future nodes are sure to follow it. This one point stands in for
    # all that have been dropped.
    cdef Point dropped
    cdef Py_ssize_t next_sweep
    cdef Clock shared_at_last_sweep
    cdef list chain_lengths
    # For each unfinished command that uses memory, a clock that it is sure to come after.
    cdef object expected

    cpdef Clock clock_after(self, edges)
    cpdef add_point(self, id, edges)
    cpdef expect(self, id)
    cpdef Step add_step(self, id, edges, command)
    cpdef give_position(self, Step step, queue)
    cpdef finish_step(self, Step step)
    cdef Clock horizon(self)
    cdef int follow(self, Point point, edges) except -1
    cdef bint can_extend(self, Step step, int64_t chain) except -1
    cdef Clock shared(self)
    cdef Clock latest_shared(self)
    cdef int sweep_if_due(self) except -1


@cython.final
cdef class Learning:
    cdef tuple strengths
    cdef object on_learnt, now
    cdef dict unknown
    cdef int64_t steps_ended

    cpdef ended(self, Step step)
    cpdef host_follows(self, edges)
    cdef int take_sources(self, edges, list learnt) except -1
    cdef int tell_of(self, list learnt) except -1
