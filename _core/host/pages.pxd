cimport cython
from libc.stdint cimport int64_t


cdef class Keeping:
    cdef bytes layout
    cdef readonly int64_t address


cdef class HostCopy(Keeping):
    cdef void *block
    cdef readonly int64_t size
    cdef bint is_shared


@cython.final
cdef class Veil:
    cdef list guards
    cdef bytes spoilt
    cdef HostCopy before

    cdef bint lift(self, bint restores) except -1
    cdef bint open(self) except -1


cdef Keeping AT_HOME

cdef HostCopy room_for(bytes ranges, HostCopy spare)
cdef Veil veil_over(bytes ranges, bytes closable, subject)
cdef deliver(bytes ranges, HostCopy data)
cpdef copy(bytes ranges, Keeping target, Keeping source)
cpdef first_difference(bytes ranges, Keeping one, Keeping other)
cpdef bint is_top_of_heap(size_t address) except -1
cpdef bint is_on_own_stack(size_t address) noexcept
cpdef keep_handler_first()
