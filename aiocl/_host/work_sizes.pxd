cpdef bint is_plain(value) except -1
