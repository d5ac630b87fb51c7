# Leaves out the lanes whose reads would change nothing, where many lanes read the same address.
#
# A cell remembers two reads. So of all the lanes that read it in one instruction, the first two
# displace what was there, and the last two are the ones that stay. Two lanes are also enough to
# show that an earlier write comes before the reads of all lanes, since at most one of the two can
# have made that write itself.

cdef enum:
    AT_EACH_END = 2


cdef inline bint lanes_are_alike(const Tracker *t) noexcept nogil:
    """Whether no sub-group's barrier, and no fence, has ordered some work-items and not others."""
    return not (t.clock.sub_groups or t.clock.committed)


cdef inline bint rows_repeat(const Machine *m, const Accesses *made, i64 count) noexcept nogil:
    """Whether the first `count` active lanes are rows of the group that are all the same."""
    cdef const i32 *indices = made.indices + m.low
    cdef i64 row = m.box[0]
    return m.dense and count > row and indices[0] == indices[row] and not memcmp(
        indices, indices + row, (count - row) * sizeof(i32)
    )


cdef inline i64 keep_ends(u16 *kept, const u16 *lanes, i64 count, i64 at_each_end) noexcept nogil:
    """Copy the lanes, apart from those in the middle. Returns how many were copied."""
    if count <= 2 * at_each_end:
        memcpy(kept, lanes, count * sizeof(u16))
        return count
    memcpy(kept, lanes, at_each_end * sizeof(u16))
    memcpy(kept + at_each_end, lanes + count - at_each_end, at_each_end * sizeof(u16))
    return 2 * at_each_end


cdef i64 without_repeats(
    const Machine *m, const Accesses *reads, i64 count, u16 *kept
) noexcept nogil:
    """List those of the first `count` active lanes that matter, and return their number.

    Lanes repeat each other if an address leaves out one of the local ids. Then either the rows of
    the group are all the same, or neighbours in a row are.
    """
    cdef const u16 *lanes = &m.active[0]
    cdef const i32 *indices = reads.indices
    cdef i64 end, start = 0, total = 0
    if reads.least == reads.most:
        return keep_ends(kept, lanes, count, AT_EACH_END)
    if rows_repeat(m, reads, count):
        return keep_ends(kept, lanes, count, AT_EACH_END * m.box[0])
    if reads.stride or reads.run == 1:
        return keep_ends(kept, lanes, count, count)
    while start < count:
        end = start + reads.run
        while end < count and indices[lanes[end]] == indices[lanes[start]]:
            end += reads.run
        total += keep_ends(kept + total, lanes + start, min(end, count) - start, AT_EACH_END)
        start = end
    return total
