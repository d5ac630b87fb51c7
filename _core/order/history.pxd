cimport cython

from aiocl._core.order.clocks cimport Clock
from aiocl._core.order.timeline cimport Step, Timeline


@cython.final
cdef class Index:
    cdef Step latest
    cdef bytes footprint  # the latest's
    cdef Clock clock  # It has seen every step that is filed.
    cdef dict grids  # by scale, then by square, then by footprint
    cdef Py_ssize_t size

    cdef int add(self, bytes ranges, Step step) except -1
    cdef bint precedes(self, Clock clock) except -1
    cdef int file(self, bytes ranges, Step step) except -1
    cdef int find(self, bytes ranges, Clock clock, bint writes, list conflicts) except -1
    cdef int forget(self, Clock horizon) except -1


@cython.final
cdef class History:
    cdef Index reads, writes
    cdef Py_ssize_t next_sweep

    cpdef list conflicts(self, bytes ranges, bint writes, Clock clock)
    cpdef add(self, bytes ranges, bint writes, Step step, Timeline timeline)


cdef class Use:
    cdef readonly object memory
    cdef History history
    cdef readonly bytes ranges
    cdef readonly bint writes, has_atomics


cpdef dict record_uses(Timeline timeline, Step step, queue, list uses)
