# Records the accesses that one instruction makes for all its lanes, as long as they are uneventful.
#
# Nearly every access moves a specified value, at an aligned address, and comes after all that its
# cells remember. No rule has anything to say about it, and it only has to be recorded. This file
# recognises such accesses, and never makes a report. It stops at the first lane that it is not sure
# of, and the interpreter then shows that lane and the later ones to `see_access`, one at a time.
#
# The work has two steps, quick_bytes.pxi for the bitmaps and quick_cells.pxi for the cells. The
# first may record a lane at which the second stops. That does no harm, since `see_access` makes the
# same record again.

cdef i64 see_accesses(Machine *m, const Instruction *ins, const Accesses *made) noexcept nogil:
    """Returns the first lane that has not been dealt with."""
    cdef Tracker *t = <Tracker *>m.watch_state
    cdef RegionInfo *info = info_of(t, m, made.region)
    if t.shared.lane_by_lane or not are_ordinary(t, m, ins, made, info):
        return m.low
    cdef i64 unseen = m.high if info.span == NULL else record_lanes(t, m, ins, made, info)
    if is_update(ins) or not (made.write or ins.operands[MODE] & MODE_UNUSED):
        memset(m.shadows + m.low, 0, (unseen - m.low) * sizeof(u32))
    return unseen


cdef inline i64 record_lanes(
    Tracker *t, Machine *m, const Instruction *ins, const Accesses *made, RegionInfo *info
) noexcept nogil:
    """Each step may lower `passed`, the number of active lanes before the first doubtful one."""
    cdef Span *span = info.span
    cdef int mode = ins.operands[MODE]
    cdef i64 passed = count_specified(m) if mode & MODE_HAS_SHADOW else m.active_count
    cdef bint is_known = made.most - span.start + made.size <= info.specified
    if span.stride and not is_known:
        passed = count_alive(t, m, made.region, passed)
    if mode & MODE_UNUSED:
        return lane_after(m, passed)
    if not is_known and (is_update(ins) or not made.write):
        passed = mark_bytes(t, m, info, made, passed, False)
    if not is_known and made.write:
        passed = mark_bytes(t, m, info, made, passed, True)
    if not (passed and span.may_race):
        return lane_after(m, passed)
    t.clock.touched_global |= not span.local
    if is_update(ins):
        note_atomics(t, span)
    return stamp_cells(t, m, ins, span, made, passed)


cdef inline bint only_counts(
    const Tracker *t, const Instruction *ins, const Span *span
) noexcept nogil:
    """Whether an atomic always reads and writes, and `record_atomic` has nothing to record of it.

    An order, a fence or a use of a result would have had a note.
    """
    if t.has_histories or not has_only_barriers(t) or not is_update(ins):
        return False
    if is_operation(ins, ATOMIC_XCHG) or is_operation(ins, ATOMIC_CMPXCHG):
        return False
    return span != NULL and span.may_race and (span.local or not t.clock.fenced[ACROSS_GROUPS])


cdef inline bint are_ordinary(
    const Tracker *t, const Machine *m, const Instruction *ins, const Accesses *made,
    const RegionInfo *info,
) noexcept nogil:
    """Whether the accesses are aligned, order nothing, and are allowed in their memory."""
    cdef const Span *span = info.span
    cdef int mode = ins.operands[MODE]
    cdef u64 alignment = 1 << (mode >> ALIGNMENT_SHIFT & 15)
    if (is_update(ins) or mode & MODE_ATOMIC) and not only_counts(t, ins, span):
        return False
    if t.calls[m.low].copy != NULL:
        return False
    if span != NULL:
        if info.write_only and not made.write or made.write and not (span.may_race or is_own(span)):
            return False
        # A value must lie in one word of the bitmaps, and two must overlap wholly or not at all.
        alignment = max(alignment, <u64>made.size)
        if span.start & (made.size - 1):
            return False
    return are_aligned(m, made, alignment)


cdef inline bint are_aligned(const Machine *m, const Accesses *made, u64 alignment) noexcept nogil:
    cdef u64 bits = made.least
    cdef i64 i = 0
    if made.scale & (alignment - 1) and made.least != made.most:
        bits |= made.stride if made.run > 1 else 0
        while i < m.active_count:
            bits |= address_in(made, m.active[i])
            i += made.run
    return not bits & (alignment - 1)


cdef inline i64 count_specified(const Machine *m) noexcept nogil:
    """How many active lanes store a specified value, before the first that does not."""
    cdef u32 some = 0
    cdef i64 i
    for i in range(m.low, m.high):
        some |= m.shadows[i]
    for i in range(m.active_count if some >> ORIGIN_SHIFT else 0):
        if m.shadows[m.active[i]] >> ORIGIN_SHIFT:
            return i
    return m.active_count


cdef inline i64 count_alive(
    const Tracker *t, const Machine *m, const Region *variable, i64 count
) noexcept nogil:
    """How many of the first `count` active lanes come before one whose variable has ended."""
    cdef const char *ended = t.ended + region_number(m, variable) * m.lanes
    cdef i64 i
    for i in range(count if memchr(ended + m.low, True, m.high - m.low) != NULL else 0):
        if ended[m.active[i]]:
            return i
    return count
