# Sets of bytes, such as those of a buffer that a launch wrote. The native code keeps one as a
# bitmap, with a bit for each byte. Python gets it as ranges: a `bytes` object of sorted, disjoint
# (start, end) pairs of int64.

cdef inline u64 bits_from(u64 first, u64 count) noexcept nogil:
    """A word with `count` bits set, from bit `first` on. `count` must be at least 1."""
    return ~<u64>0 >> (64 - count) << first


cdef class RangeWriter:
    """Turns a bitmap into ranges, a word at a time."""

    cdef i64 *bounds
    cdef i64 count, room

    def __dealloc__(self):
        free(self.bounds)

    cdef int add_bits(self, u64 bits, i64 base) except -1:
        """Add the bytes that one word of a bitmap stands for. Words must come in order."""
        cdef i64 first, length
        cdef void *grown
        while bits:
            first = trailing_zeros(bits)
            length = trailing_zeros(~(bits >> first)) if ~bits else 64
            bits &= ~bits_from(first, length)
            if self.count and self.bounds[self.count - 1] == base + first:
                self.bounds[self.count - 1] += length
                continue
            if self.count == self.room:
                grown = realloc(self.bounds, (2 * self.room + 16) * sizeof(i64))
                if grown == NULL:
                    raise MemoryError
                self.bounds, self.room = <i64 *>grown, 2 * self.room + 16
            self.bounds[self.count] = base + first
            self.bounds[self.count + 1] = base + first + length
            self.count += 2
        return 0

    cdef bytes packed(self):
        return PyBytes_FromStringAndSize(<char *>self.bounds, self.count * sizeof(i64))


def overlap(bytes first not None, bytes second not None):
    cdef const i64 *a = <i64 *>PyBytes_AS_STRING(first)
    cdef const i64 *b = <i64 *>PyBytes_AS_STRING(second)
    cdef const i64 *a_end = a + len(first) // 16 * 2
    cdef const i64 *b_end = b + len(second) // 16 * 2
    cdef i64 start, end, low = 0, high = 0, total = 0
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


cdef const i64 *skip_to(const i64 *pairs, const i64 *end, i64 position) noexcept:
    """The first pair that ends after `position`."""
    cdef i64 half, count = (end - pairs) // 2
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


cdef class Written:
    cdef u64 *bits
    cdef i64 size
    cdef readonly i64 missing

    def __cinit__(self, i64 size):
        self.size = self.missing = size
        self.bits = <u64 *>calloc(size // 64 + 1, sizeof(u64))
        if self.bits == NULL:
            raise MemoryError

    def __dealloc__(self):
        free(self.bits)

    def mark(self, bytes ranges not None):
        cdef const i64 *pairs = <i64 *>PyBytes_AS_STRING(ranges)
        cdef i64 i, at, end, count
        cdef u64 fresh
        for i in range(len(ranges) // 16):
            at, end = max(pairs[2 * i], 0), min(pairs[2 * i + 1], self.size)
            while at < end:
                count = min(64 - at % 64, end - at)
                fresh = bits_from(at % 64, count) & ~self.bits[at // 64]
                if fresh:
                    self.bits[at // 64] |= fresh
                    self.missing -= count_set(fresh)
                at += count

    def among(self, bytes ranges not None):
        cdef const i64 *pairs = <i64 *>PyBytes_AS_STRING(ranges)
        cdef RangeWriter found = RangeWriter()
        cdef i64 i, at, end, count
        for i in range(len(ranges) // 16):
            at, end = max(pairs[2 * i], 0), min(pairs[2 * i + 1], self.size)
            while at < end:
                count = min(64 - at % 64, end - at)
                found.add_bits(bits_from(at % 64, count) & self.bits[at // 64], at - at % 64)
                at += count
        return found.packed()
