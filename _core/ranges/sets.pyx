"""Makes and combines sets of bytes. sets.pyi documents this."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdlib cimport free, realloc

import mmap

cdef extern from *:
    int trailing_zeros "__builtin_ctzll"(uint64_t)

cdef int64_t PAGE = mmap.PAGESIZE


cdef class RangeWriter:
    """Collects ranges that come in order, and joins those that touch."""

    def __dealloc__(self):
        free(self.bounds)

    cdef int add_bits(self, uint64_t bits, int64_t base) except -1:
        """Add the bytes that one word of a bitmap stands for."""
        cdef int64_t first, length
        while bits:
            first = trailing_zeros(bits)
            length = trailing_zeros(~(bits >> first)) if ~bits else 64
            bits &= ~(~<uint64_t>0 >> (64 - length) << first)
            self.add(base + first, base + first + length)
        return 0

    cdef int add(self, int64_t start, int64_t end) except -1:
        cdef void *grown
        if self.count and self.bounds[self.count - 1] == start:
            self.bounds[self.count - 1] = end
            return 0
        if self.count == self.room:
            grown = realloc(self.bounds, (2 * self.room + 16) * sizeof(int64_t))
            if grown == NULL:
                raise MemoryError
            self.bounds, self.room = <int64_t *>grown, 2 * self.room + 16
        self.bounds[self.count], self.bounds[self.count + 1] = start, end
        self.count += 2
        return 0

    cdef bytes packed(self):
        return PyBytes_FromStringAndSize(<char *>self.bounds, self.count * sizeof(int64_t))


cpdef bytes between(int64_t start, int64_t end):
    cdef int64_t[2] pair = [start, end]
    return PyBytes_FromStringAndSize(<char *>pair, sizeof(pair) if start < end else 0)


cpdef bytes of_region(int64_t start, region, pitches):
    cdef int64_t width, rows, slices, row_pitch, slice_pitch, row, layer
    width, rows, slices = region
    if rows == slices == 1:
        return between(start, start + width)
    row_pitch, slice_pitch = pitches
    cdef bytes made = PyBytes_FromStringAndSize(NULL, 16 * rows * slices)
    cdef int64_t *pair = <int64_t *>first_pair(made)
    for layer in range(slices):
        for row in range(rows):
            pair[0] = start + layer * slice_pitch + row * row_pitch
            pair[1] = pair[0] + width
            pair += 2
    return made


cpdef (int64_t, int64_t) bounds(bytes ranges) except *:
    if len(ranges) < 16:
        raise ValueError("an empty set of bytes has no bounds")
    return first_pair(ranges)[0], (after_last_pair(ranges) - 1)[0]


cpdef int64_t size(bytes ranges) except -1:
    cdef const int64_t *pairs = first_pair(ranges)
    cdef int64_t i, total = 0
    for i in range(len(ranges) // 16):
        total += pairs[2 * i + 1] - pairs[2 * i]
    return total


cpdef tuple overlap(bytes first, bytes second):
    cdef const int64_t *a = first_pair(first)
    cdef const int64_t *b = first_pair(second)
    cdef const int64_t *a_end = after_last_pair(first)
    cdef const int64_t *b_end = after_last_pair(second)
    cdef int64_t start, end, low = 0, high = 0, total = 0
    while a < a_end and b < b_end:
        start, end = max(a[0], b[0]), min(a[1], b[1])
        if start < end:
            low, high = low if total else start, end
            total += end - start
        if a[1] < b[1]:
            a = skip_to(a + 2, a_end, b[0])
        else:
            b = skip_to(b + 2, b_end, a[0])
    return (low, high, total) if total else None


cpdef bytes without(bytes first, bytes second):
    if first is second:
        return b""
    if len(first) <= 16 and not second:
        return first
    cdef const int64_t *a = first_pair(first)
    cdef const int64_t *b = first_pair(second)
    cdef const int64_t *b_end = after_last_pair(second)
    cdef RangeWriter left = RangeWriter.__new__(RangeWriter)
    cdef int64_t i, start, end
    for i in range(len(first) // 16):
        start, end = a[2 * i], a[2 * i + 1]
        while start < end:
            b = skip_to(b, b_end, start)
            if b == b_end or b[0] >= end:
                left.add(start, end)
                break
            if b[0] > start:
                left.add(start, b[0])
            start = b[1]
    return left.packed()


cdef const int64_t *skip_to(const int64_t *pairs, const int64_t *end, int64_t position) noexcept:
    """The first pair that ends after `position`."""
    cdef int64_t half, count = (end - pairs) // 2
    if count and pairs[1] > position:
        return pairs
    while count:
        half = count // 2
        if pairs[2 * half + 1] <= position:
            pairs += 2 * (half + 1)
            count -= half + 1
        else:
            count = half
    return pairs


cpdef bytes whole_pages(bytes ranges):
    cdef const int64_t *pairs = first_pair(ranges)
    cdef int64_t i, start, end
    cdef RangeWriter runs = RangeWriter.__new__(RangeWriter)
    for i in range(len(ranges) // 16):
        start, end = (pairs[2 * i] + PAGE - 1) & -PAGE, pairs[2 * i + 1] & -PAGE
        if start < end:
            runs.add(start, end)
    return runs.packed()
