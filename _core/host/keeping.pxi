# Says where a version of some of the host's bytes is kept, and makes room for one.

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from posix.mman cimport MADV_HUGEPAGE

cdef enum:
    CACHE_LINE = 64
    HUGE_PAGE = 2 << 20


cdef class Keeping:
    def __init__(self, bytes layout not None, int64_t address):
        self.layout, self.address = layout, address


AT_HOME = Keeping(b"", 0)
IN_PLACE = AT_HOME


cdef class HostCopy(Keeping):
    """A packed copy of some bytes."""

    def __dealloc__(self):
        PyMem_Free(self.block)


cdef HostCopy room_for(bytes ranges, HostCopy spare):
    """It is the `spare` if that fits, as new pages are slow to touch."""
    cdef int64_t size = sets.size(ranges)
    cdef HostCopy made = spare
    if spare is None or not size <= spare.size <= 2 * size:
        made = new_copy(size)
    # Some processors copy many times more slowly between different places in a cache line.
    cdef int64_t block = <int64_t>made.block, original = sets.first_pair(ranges)[0] if size else 0
    made.layout, made.address = ranges, block + ((original - block) & (CACHE_LINE - 1))
    return made


cdef HostCopy new_copy(int64_t size):
    cdef HostCopy made = HostCopy.__new__(HostCopy)
    made.size, made.block = size, PyMem_Malloc(size + CACHE_LINE)
    if made.block == NULL:
        raise MemoryError
    cdef int64_t start = <int64_t>made.block, end = start + size
    if size >= 2 * HUGE_PAGE:  # These are far quicker to touch for the first time.
        start, end = sets.bounds(sets.whole_pages(sets.between(start, end)))
        madvise(<void *>start, end - start, MADV_HUGEPAGE)
    return made
