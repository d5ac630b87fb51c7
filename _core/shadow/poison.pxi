# Tells whether the host has written a piece of SVM, whose stores aiocl cannot see.
#
# A checked context fills new SVM with *poison*, a different word at each offset. A word that still
# holds its poison is unwritten. For fewer than four bytes that would be too often wrong, since the
# host may happen to store the very bytes that were there. So those count as unwritten only if all
# of their page still holds its poison.

cdef enum:
    POISON_UNKNOWN = 0
    POISON_INTACT = 1
    POISON_BROKEN = 2


cdef inline u32 poison_at(u64 offset) noexcept nogil:
    """As a float it is a signalling NaN, which no computation gives."""
    return 0x7F800001U | (<u32>(offset // 4) * 0x9E3779B1U + 0x5A5A5A5AU) >> 10


cdef bint is_intact(u64 start, u64 poisoned, u64 offset, u64 size) noexcept nogil:
    """Whether the block of `size` bytes that holds `offset` has all its poison."""
    cdef u64 at, first = offset - offset % size
    for at in range(first // 4, min(first + size, poisoned) // 4):
        if (<const u32 *>start)[at] != poison_at(4 * at):
            return False
    return True


def poison(size_t start, size_t size):
    cdef u64 at
    for at in range(size // 4):
        (<u32 *>start)[at] = poison_at(4 * at)


def pages_written_by_host(size_t start, size_t poisoned, size_t low, size_t high):
    cdef RangeWriter found = RangeWriter()
    cdef u64 number
    for number in range(low // PAGE, (min(high, poisoned) + PAGE - 1) // PAGE):
        if not is_intact(start, poisoned, number * PAGE, PAGE):
            found.add(number * PAGE, (number + 1) * PAGE)
    return found.packed()


cdef bint host_has_written(const Span *span, Page *page, u64 offset, bint by_word) noexcept nogil:
    if not is_intact(span.data, span.poisoned, offset, 4):
        return True
    if not by_word and page.poison == POISON_UNKNOWN:
        page.poison = (
            POISON_INTACT if is_intact(span.data, span.poisoned, offset, PAGE) else POISON_BROKEN
        )
    return not by_word and page.poison == POISON_BROKEN
