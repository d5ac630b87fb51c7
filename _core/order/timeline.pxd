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
