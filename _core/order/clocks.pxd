from libc.stdint cimport int64_t

cdef enum:
    BITS = 4
    FAN = 1 << BITS


cdef class Clock:
    cdef int shift
    cdef int64_t positions[FAN]
    cdef tuple parts


cdef Clock NOTHING

cpdef int64_t position(Clock clock, int64_t chain) except -1
cpdef Clock advanced(Clock clock, int64_t chain, int64_t to)
cpdef Clock join(Clock first, Clock second)
cpdef bint covers(Clock clock, Clock other)
