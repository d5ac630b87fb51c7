cdef class Use:
    cdef readonly object memory
    cdef readonly bytes ranges
    cdef readonly bint writes, has_atomics
