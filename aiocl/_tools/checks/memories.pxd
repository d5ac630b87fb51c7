from aiocl._tools.checks.contents cimport Contents


cdef class Memory:
    cdef public object name, allocation, history, needed_by
    cdef public Contents contents
    cdef public Py_ssize_t writes
    cdef public bint is_svm

    cpdef mark_written(self, ranges)


cdef class Memories:
    cdef bint _keeps_arrays
    cdef readonly dict _allocations
    cdef public object raw
    cdef object _arrays

    cpdef uses(self, operation)
    cdef _use(self, place, region, writes)
    cpdef find(self, place)
    cdef _of_host(self, array, address)
