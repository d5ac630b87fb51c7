cdef bint _is_alone

cpdef bint is_alone() noexcept
