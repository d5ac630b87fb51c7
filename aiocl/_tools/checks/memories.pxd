cimport cython

cimport aiocl._core.order.history as order
cimport aiocl._core.ranges.sets as sets
from aiocl._tools.checks.contents cimport Contents


@cython.final
cdef class Memory:
    cdef public object name, allocation, history, needed_by
    cdef public Contents contents
    cdef public Py_ssize_t writes
    cdef public bint is_svm

    cpdef mark_written(self, ranges)


@cython.final
cdef class Memories:
    cdef bint _keeps_arrays
    cdef readonly dict _allocations
    cdef public object raw
    cdef dict _arrays

    cpdef list uses(self, operation)
    cdef _use(self, place, region, writes)
    cpdef tuple find(self, place)
    cdef tuple _of_host(self, array, address)
