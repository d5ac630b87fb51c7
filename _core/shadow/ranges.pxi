# Sets of bytes, such as those of a buffer that a launch wrote. The native code keeps one as a
# bitmap, with a bit for each byte. Python gets it as ranges, which `aiocl._core.ranges` explains.

from aiocl._core.ranges.sets cimport RangeWriter


cdef inline u64 bits_from(u64 first, u64 count) noexcept nogil:
    """A word with `count` bits set, from bit `first` on. `count` must be at least 1."""
    return ~<u64>0 >> (64 - count) << first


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
