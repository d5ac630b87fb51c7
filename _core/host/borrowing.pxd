cimport cython
from libc.stdint cimport int64_t

from aiocl._core.host.pages cimport HostCopy, Veil
from aiocl._core.ranges.address_index cimport AddressIndex


@cython.final
cdef class Borrowed:
    cdef readonly object command, place
    cdef readonly HostCopy copy
    cdef readonly Veil veil
    cdef readonly bytes ranges
    cdef readonly bint is_target, is_raw
    cdef public bytes closable
    cdef public bint is_checked, is_staged, is_reported
    cdef int64_t cost

    cpdef bint is_only_spoilt(self) except -1


cdef class Borrower:
    cdef readonly AddressIndex watched, hidden
    cdef readonly dict ended_sides, abandoned
    cdef AddressIndex late
    cdef dict unfinished
    cdef object everywhere, drop, on_trip
    cdef HostCopy spare
    cdef int64_t room

    cpdef bint borrows_any_of(self, bytes ranges) except -1
    cpdef sides_of(self, command)
    cpdef added(self, command, list sides, bint is_late)
    cpdef list starting(self, command)
    cpdef ended(self, command)
    cpdef learnt(self, command)
    cdef bint must_be_late(self, Borrowed side) except -1
    cdef list rivals(self, Borrowed side)
    cdef thin_out(self, AddressIndex index, bytes ranges)
    cdef borrow(self, Borrowed side)
    cdef watch(self, Borrowed source)
    cdef bint share_copy(self, Borrowed source, bytes visible) except -1
    cdef give_copy(self, Borrowed side)
    cdef hide(self, Borrowed read, bytes ranges)
    cdef give_back(self, Borrowed side, bint delivers)
    cdef stop_watching(self, bytes ranges)
    cdef compare(self, Borrowed source, bytes ranges)
    cpdef reveal_ended(self, bytes ranges)
    cdef reveal(self, Borrowed read, bint delivers)
    cdef bint lift_veil(self, Borrowed read, bint restores) except -1
    cdef forget_if_free(self, Borrowed side)
