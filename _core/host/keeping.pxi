# Says where a version of some of the host's bytes is kept, and makes room for one.

from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_FromStringAndSize
from posix.mman cimport MADV_HUGEPAGE

cdef enum:
    HUGE_PAGE = 2 << 20


cdef class Keeping:
    cdef bytes layout
    cdef readonly int64_t address

    def __init__(self, bytes layout not None, int64_t address):
        self.layout, self.address = layout, address


cdef Keeping AT_HOME = Keeping(b"", 0)
IN_PLACE = AT_HOME


cdef class HostCopy(Keeping):
    cdef bytearray block
    cdef readonly int64_t size
    cdef public bint is_shared

    def __init__(self, bytes ranges not None, HostCopy spare=None):
        self.layout, self.size = ranges, sets.size(ranges)
        if spare is not None and self.size <= len(spare.block) <= 2 * self.size:
            self.block, self.address = spare.block, spare.address
            return
        self.block = PyByteArray_FromStringAndSize(NULL, self.size)
        self.address = <int64_t>PyByteArray_AS_STRING(self.block)
        if self.size >= 2 * HUGE_PAGE:  # These are far quicker to touch for the first time.
            room = sets.between(self.address, self.address + self.size)
            for start, end in sets.whole_pages(room):
                madvise(<void *><size_t>start, end - start, MADV_HUGEPAGE)
