# The first step of quick.pxi: marks the lanes' bytes as read or written, in the pages' bitmaps.
#
# It stops at bytes that hold an unspecified value, and at a read of bytes that nothing has written.
# The functions that take the first `count` active lanes return how many of those have passed.

cdef inline bint mark_word(Tracker *t, Span *span, u64 offset, u64 bits, bint write) noexcept nogil:
    """Mark some bytes in the word of the bitmaps at `offset`. Returns false if they do not pass."""
    cdef Page *page = page_at(span, offset, &t.arena)
    if page == NULL or not write and unwritten_among(span, page, offset, bits):
        return False
    cdef const u16 *origins = <u16 *>published(&page.origins)
    cdef u64 rest = bits if origins != NULL else 0
    while rest:
        if origins[(offset & -64) % PAGE + trailing_zeros(rest)]:
            return False
        rest &= rest - 1
    mark_used(span, page, offset, bits, write)
    return True


cdef inline bint mark_range(Tracker *t, Span *span, u64 start, u64 end, bint write) noexcept nogil:
    cdef u64 size
    while start < end:
        size = min(64 - start % 64, end - start)
        if not mark_word(t, span, start, bits_from(start % 64, size), write):
            return False
        start += size
    return True


cdef i64 mark_runs(
    Tracker *t, const Machine *m, Span *span, const Accesses *made, i64 count, bint write
) noexcept nogil:
    """Each run of lanes uses one range of bytes. Ranges that touch are marked together."""
    cdef u64 start, end, offset
    cdef i64 following, passed = 0, run = made.run
    while passed < count:
        following = passed
        start = end = offset = address_in(made, m.active[passed]) - span.start
        while start <= offset <= end:
            end = max(end, offset + (min(run, count - following) - 1) * made.stride + made.size)
            following += run
            if following >= count:
                break
            offset = address_in(made, m.active[following]) - span.start
        if not mark_range(t, span, start, end, write):
            return passed
        passed = following
    return count


cdef inline i64 mark_lanes(
    Tracker *t, const Machine *m, Span *span, const Accesses *made, i64 count, u64 stride,
    bint write,
) noexcept nogil:
    """Neighbouring lanes whose bytes share a word of the bitmaps are marked together."""
    cdef const i32 *indices = made.indices
    cdef u64 base = made.base - span.start, ones = bits_from(0, made.size), bits = 0, offset
    cdef i64 i, lane = m.active[0], passed = 0, scale = made.scale
    cdef u64 word = (base + indices[lane] * scale + lane * stride) // 64
    for i in range(count):
        lane = m.active[i]
        offset = base + indices[lane] * scale + lane * stride
        if offset // 64 != word:
            if not mark_word(t, span, word * 64, bits, write):
                return passed
            passed, word, bits = i, offset // 64, 0
        bits |= ones << offset % 64
    return count if count and mark_word(t, span, word * 64, bits, write) else passed


cdef inline void extend_specified(RegionInfo *info) noexcept nogil:
    """Let `specified` of a local variable take in the bytes after it that have been written."""
    cdef const Page *page
    cdef u64 unwritten
    while info.specified < info.span.size and info.span.directory != NULL:
        page = info.span.directory[info.specified // PAGE]
        if page == NULL or page.origins != NULL:
            return
        unwritten = ~page.written[info.specified % PAGE // 64]
        info.specified = (info.specified & -64) + (trailing_zeros(unwritten) if unwritten else 64)
        if unwritten:
            return


cdef i64 mark_private(
    Tracker *t, const Machine *m, RegionInfo *info, const Accesses *made, i64 count, bint write
) noexcept nogil:
    """An array is mostly filled from its start, by all the lanes together."""
    cdef i64 passed = mark_lanes(t, m, info.span, made, count, info.span.stride, write)
    if passed == m.lanes and made.least == made.most == info.span.start + info.specified:
        info.specified += made.size
    return passed


cdef i64 mark_flat(
    Tracker *t, const Machine *m, Span *span, const Accesses *made, i64 count, bint write
) noexcept nogil:
    cdef i64 passed, distinct = m.box[0] if rows_repeat(m, made, count) else count
    if made.run > 1 and (made.stride == 0 or made.stride == made.size):
        passed = mark_runs(t, m, span, made, distinct, write)
    elif write:
        passed = mark_lanes(t, m, span, made, distinct, 0, True)
    else:
        passed = mark_lanes(t, m, span, made, distinct, 0, False)
    return count if passed == distinct else passed


cdef inline i64 mark_bytes(
    Tracker *t, const Machine *m, RegionInfo *info, const Accesses *made, i64 count, bint write
) noexcept nogil:
    cdef Span *span = info.span
    cdef u64 offset = made.least - span.start
    if span.stride:
        return mark_private(t, m, info, made, count, write)
    if made.least != made.most:
        count = mark_flat(t, m, span, made, count, write)
    elif count and not mark_word(t, span, offset, bits_from(offset % 64, made.size), write):
        count = 0
    if span.local and write:
        extend_specified(info)
    return count
