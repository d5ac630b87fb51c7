cimport cython


@cython.final
cdef class AddressIndex:
    cdef readonly dict ranges
    cdef dict unfiled, by_bounds
    cdef object spans

    cpdef add(self, item, bytes ranges)
    cpdef bytes take(self, item)
    cpdef overlapping(self, bytes ranges)
    cpdef bint has_any_of(self, bytes ranges) except -1
    cpdef bytes unclaimed(self, bytes ranges)
    cdef int file(self) except -1
