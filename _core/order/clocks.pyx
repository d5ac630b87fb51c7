"""Vector clocks that stay cheap with 100,000 unordered commands.

Commands are divided into numbered *chains*, in which each is ordered after the one before. A clock
holds one position for each chain, and has *seen* the commands up to that position. For example, a
clock with position 3 for chain 0 comes after the first three commands of that chain.

A clock is an immutable trie. So clocks share the parts in which they agree, and a *join*, which
takes the greater position for each chain, only looks at the parts that differ.
"""

cimport cython

import functools


@cython.no_gc  # It holds only older clocks, so it is never part of a circle.
cdef class Clock:
    """A node of the trie, indexed by the bits of a chain's number from `shift` upwards.

    A leaf has the shift 0, and `positions`. Any other node has `parts`: clocks of smaller shifts.
    """


NOTHING = Clock()
EMPTY = NOTHING


cdef Clock branch(int shift, tuple parts):
    cdef Clock made = Clock.__new__(Clock)
    made.shift, made.parts = shift, parts
    return made


cpdef int64_t position(Clock clock, int64_t chain) except -1:
    cdef int64_t digit
    while 0 <= chain >> clock.shift < FAN:
        digit = chain >> clock.shift
        if not clock.shift:
            return clock.positions[digit]
        chain -= digit << clock.shift
        clock = clock.parts[digit]
    return 0


cpdef Clock advanced(Clock clock, int64_t chain, int64_t to):
    cdef Clock leaf
    cdef int shift = clock.shift
    while chain >> shift >= FAN:
        shift += BITS
    if not shift:
        leaf = Clock.__new__(Clock)
        leaf.positions = clock.positions
        leaf.positions[chain] = to
        return leaf
    parts = list(clock.parts) if shift == clock.shift else [clock] + [NOTHING] * (FAN - 1)
    cdef int64_t digit = chain >> shift
    parts[digit] = advanced(parts[digit], chain - (digit << shift), to)
    return branch(shift, tuple(parts))


cpdef Clock join(Clock first, Clock second):
    if first is second or second is NOTHING:
        return first
    if first is NOTHING:
        return second
    if first.shift or second.shift:
        return JOINS[max(first.shift, second.shift)](first, second)
    return join_leaves(first, second)


cdef Clock join_leaves(Clock first, Clock second):
    cdef bint first_is_ahead = False, second_is_ahead = False
    cdef int i
    for i in range(FAN):
        first_is_ahead |= first.positions[i] > second.positions[i]
        second_is_ahead |= second.positions[i] > first.positions[i]
    if not (first_is_ahead and second_is_ahead):
        return second if second_is_ahead else first
    cdef Clock leaf = Clock.__new__(Clock)
    for i in range(FAN):
        leaf.positions[i] = max(first.positions[i], second.positions[i])
    return leaf


def join_branches(Clock first, Clock second):
    if first.shift > second.shift:
        parts = (join(first.parts[0], second), *first.parts[1:])
    elif first.shift < second.shift:
        parts = (join(first, second.parts[0]), *second.parts[1:])
    else:
        parts = tuple([join(first.parts[i], second.parts[i]) for i in range(FAN)])
    if parts == first.parts:
        return first
    return second if parts == second.parts else branch(max(first.shift, second.shift), parts)


# Each level of the trie has its own cache of joins. In a shared cache, the lower levels of a large
# join would evict its upper ones, and every later join would have to redo all the work.
JOINS = {
    shift: functools.lru_cache(maxsize=1024)(join_branches) for shift in range(BITS, 64, BITS)
}


cpdef bint covers(Clock clock, Clock other):
    return join(clock, other) is clock


def unseen(Clock clock not None, Clock other not None, int64_t base=0):
    cdef int64_t digit
    while clock.shift > other.shift:
        clock = clock.parts[0]
    if covers(clock, other):
        return
    for digit in range(FAN - 1, -1, -1):
        if not other.shift:
            if other.positions[digit] > clock.positions[digit]:
                yield base + digit
        elif other.parts[digit] is not NOTHING:
            lower = NOTHING if digit else clock
            mine = clock.parts[digit] if clock.shift == other.shift else lower
            yield from unseen(mine, other.parts[digit], base + (digit << other.shift))
