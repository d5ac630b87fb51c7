cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from libc.stdint cimport int64_t, uint64_t


@cython.final
cdef class RangeWriter:
    cdef int64_t *bounds
    cdef int64_t count, room

    cdef int add_bits(self, uint64_t bits, int64_t base) except -1
    cdef int add(self, int64_t start, int64_t end) except -1
    cdef bytes packed(self)


cdef inline const int64_t *first_pair(bytes ranges) noexcept:
    return <const int64_t *>PyBytes_AS_STRING(ranges)


cdef inline const int64_t *after_last_pair(bytes ranges) except NULL:
    return first_pair(ranges) + len(ranges) // 16 * 2


cpdef bytes between(int64_t start, int64_t end)
cpdef bytes of_region(int64_t start, region, pitches)
cpdef (int64_t, int64_t) bounds(bytes ranges) except *
cpdef int64_t size(bytes ranges) except -1
cpdef tuple overlap(bytes first, bytes second)
cpdef bytes without(bytes first, bytes second)
cpdef bytes whole_pages(bytes ranges)
