# Says where a version of some of the host's bytes is kept, and makes room for one.

from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_FromStringAndSize
from posix.mman cimport MADV_HUGEPAGE

cdef enum:
    HUGE_PAGE = 2 << 20


cdef class Keeping:
    def __init__(self, bytes layout not None, int64_t address):
        self.layout, self.address = layout, address


AT_HOME = Keeping(b"", 0)
IN_PLACE = AT_HOME


cdef class HostCopy(Keeping):
    """A packed copy of some bytes."""


cdef HostCopy room_for(bytes ranges, HostCopy spare):
    """It takes over the memory of a `spare` that fits, as new pages are slow to touch."""
    cdef HostCopy made = HostCopy.__new__(HostCopy)
    made.layout, made.size = ranges, sets.size(ranges)
    if spare is not None and made.size <= len(spare.block) <= 2 * made.size:
        made.block, made.address = spare.block, spare.address
        return made
    made.block = PyByteArray_FromStringAndSize(NULL, made.size)
    made.address = <int64_t>PyByteArray_AS_STRING(made.block)
    if made.size >= 2 * HUGE_PAGE:  # These are far quicker to touch for the first time.
        for start, end in sets.whole_pages(sets.between(made.address, made.address + made.size)):
            madvise(<void *><size_t>start, end - start, MADV_HUGEPAGE)
    return made
