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
        while bits:
            first = trailing_zeros(bits)
            length = trailing_zeros(~(bits >> first)) if ~bits else 64
            bits &= ~bits_from(first, length)
            self.add(base + first, base + first + length)
        return 0

    cdef int add(self, i64 start, i64 end) except -1:
        cdef void *grown
        if self.count and self.bounds[self.count - 1] == start:
            self.bounds[self.count - 1] = end
            return 0
        if self.count == self.room:
            grown = realloc(self.bounds, (2 * self.room + 16) * sizeof(i64))
            if grown == NULL:
                raise MemoryError
            self.bounds, self.room = <i64 *>grown, 2 * self.room + 16
        self.bounds[self.count], self.bounds[self.count + 1] = start, end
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


def without(bytes first not None, bytes second not None):
    cdef const i64 *a = <i64 *>PyBytes_AS_STRING(first)
    cdef const i64 *b = <i64 *>PyBytes_AS_STRING(second)
    cdef const i64 *b_end = b + len(second) // 16 * 2
    cdef RangeWriter left = RangeWriter()
    cdef i64 i, start, end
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


cdef class ByteSet:
    cdef u64 *bits
    cdef readonly i64 size, count

    def __cinit__(self, i64 size):
        self.size = size
        self.bits = <u64 *>calloc(size // 64 + 1, sizeof(u64))
        if self.bits == NULL:
            raise MemoryError

    def __dealloc__(self):
        free(self.bits)

    def add(self, bytes ranges not None):
        self.count += self.flip(ranges, ~<u64>0)

    def remove(self, bytes ranges not None):
        self.count -= self.flip(ranges, 0)

    cdef i64 flip(self, bytes ranges, u64 wanted) noexcept:
        """Make the bits of `ranges` as those of `wanted` are. Returns how many had to change."""
        cdef const i64 *pairs = <i64 *>PyBytes_AS_STRING(ranges)
        cdef i64 i, at, end, count, flipped = 0
        cdef u64 wrong
        for i in range(len(ranges) // 16):
            at, end = max(pairs[2 * i], 0), min(pairs[2 * i + 1], self.size)
            while at < end:
                count = min(64 - at % 64, end - at)
                wrong = bits_from(at % 64, count) & (self.bits[at // 64] ^ wanted)
                if wrong:
                    self.bits[at // 64] ^= wrong
                    flipped += count_set(wrong)
                at += count
        return flipped

    def among(self, bytes ranges not None, bytes moved_to=None):
        return self.select(ranges, moved_to, 0)

    def lacks(self, bytes ranges not None, bytes moved_to=None):
        return self.select(ranges, moved_to, ~<u64>0)

    cdef bytes select(self, bytes ranges, bytes moved_to, u64 unwanted):
        moved_to = ranges if moved_to is None else moved_to
        if len(moved_to) != len(ranges):
            raise ValueError("each range needs one to move to")
        cdef const i64 *pairs = <i64 *>PyBytes_AS_STRING(ranges)
        cdef const i64 *targets = <i64 *>PyBytes_AS_STRING(moved_to)
        cdef RangeWriter found = RangeWriter()
        cdef i64 i, at, end, count, distance
        cdef u64 bits
        for i in range(len(ranges) // 16):
            at, end = max(pairs[2 * i], 0), min(pairs[2 * i + 1], self.size)
            distance = targets[2 * i] - pairs[2 * i]
            while at < end:
                count = min(64 - at % 64, end - at)
                bits = bits_from(at % 64, count) & (self.bits[at // 64] ^ unwanted)
                found.add_bits(bits, at - at % 64 + distance)
                at += count
        return found.packed()
