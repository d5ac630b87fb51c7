cimport cython


@cython.final
cdef class Contents:
    cdef object _size
    cdef public object _address
    cdef public object specified, poisoned
    cdef public dict leftovers

    cpdef mark_specified(self, ranges)
