# The rules for one access: which earlier accesses it races with, and what it leaves in the cells.
#
# Two accesses to the same bytes race if at least one of them writes, they are not both atomic, and
# nothing orders them. Three kinds of race are common in working kernels, so only a strict watch
# reports them: work-items that all write the same value, the plain read that fetches the expected
# value for a compare-and-swap, and the plain write that resets a counter by the work-item that has
# seen its last count.

cdef inline bint ordered_without_atomics(
    const Tracker *t, const Access *access, const Stamp *earlier
) noexcept nogil:
    """Whether `earlier` comes first because the same work-item made it, or a barrier lies between.

    That is also the answer for an empty stamp, for one that another group left in local memory, and
    for an async copy that the group has waited for.
    """
    if earlier.group != access.stamp.group:
        return earlier.group == 0 or access.local
    if earlier.tick < access.fenced:
        return True
    if access.only_barriers:
        return <int>(earlier.place & LANE_MASK) == access.lane
    return ordered_by_rarer_means(t, access, earlier)


cdef bint ordered_by_rarer_means(
    const Tracker *t, const Access *access, const Stamp *earlier
) noexcept nogil:
    """The rest of that rule, for a group with copies, image barriers, sub-groups or fences."""
    cdef int lane = earlier.place & LANE_MASK
    if is_copy(earlier):
        return not is_pending(earlier) or earlier.tick in (access.stamp.tick, access.finishes)
    # Any work-item of the group may be the one that makes a part of an async copy.
    if lane == access.lane and (not is_copy(&access.stamp) or group_size(access.m) == 1):
        return True
    if earlier.tick < t.clock.image_barrier and is_to_image(access.m, earlier):
        return True
    if t.clock.sub_groups and ordered_in_sub_group(t, access, earlier):
        return True
    return t.clock.committed and earlier.tick < t.items[lane].committed[access.local]


cdef inline bint races(
    const Tracker *t, const Access *access, const Stamp *earlier, bint was_update
) noexcept nogil:
    if ordered_without_atomics(t, access, earlier):
        return False
    cdef const Channels *shared = &t.shared.channels
    cdef u64 channel = channel_of(access.span, access.offset) if was_update else 0
    if earlier.group != t.clock.group:
        return not ordered_across_groups(&t.clock, &t.items[access.lane], shared, earlier, channel)
    if t.clock.has_sub_group_scopes and scopes_fall_short(t, access, earlier, was_update):
        return True
    return not ordered_in_group(
        &t.clock, t.items, shared, earlier, access.lane, access.local, channel
    )


cdef inline bint scopes_exclude(
    const Tracker *t, const Access *access, const Stamp *by
) noexcept nogil:
    """Whether the scope of one of two atomics leaves out the other's work-item."""
    if by.group == access.stamp.group:
        return t.clock.has_sub_group_scopes and are_atomic_apart(t, access, by)
    return (access.stamp.place | by.place) & NARROW


cdef inline void remember(const Tracker *t, const Access *access, StampPair *pair) noexcept nogil:
    """Make this access the pair's newest.

    The one that it displaces is kept as the other, unless it is ordered before this access, or the
    other is a better witness: one that no barrier can order, as it is from another group or from an
    async copy that is pending, or one that this sub-group's barrier cannot order.
    """
    cdef u32 group = access.stamp.group
    if access.finishes and pair.other.tick == access.finishes and pair.other.group == group:
        pair.other.group = 0
    if not ordered_without_atomics(t, access, &pair.newest) and (
        pair.newest.group != group
        or pair.other.group == group and (access.only_barriers or not (
            is_pending(&pair.other)
            or t.clock.sub_groups and are_mates(t, &access.stamp, &pair.newest)
        ))
        or ordered_without_atomics(t, access, &pair.other)
    ):
        pair.other = pair.newest
    pair.newest = access.stamp


cdef inline bint is_read_for_swap(
    const Machine *m, const Stamp *read, const Stamp *update
) noexcept nogil:
    """Whether the update is a compare-and-swap, and the read may prepare another."""
    return (
        instruction_of(m, read).operands[MODE] & MODE_BEFORE_SWAP
        and compares_and_swaps(instruction_of(m, update))
    )


cdef inline void check_against_read(
    const Tracker *t, const Access *access, const Stamp *by
) noexcept nogil:
    """Check a write or an atomic update against an earlier read."""
    if ordered_without_atomics(t, access, by):
        return
    if access.atomic and instruction_of(access.m, by).operands[MODE] & MODE_ATOMIC:
        if not scopes_exclude(t, access, by):
            return
    elif access.atomic and not t.shared.strict:
        if is_read_for_swap(access.m, by, &access.stamp):
            return
    if races(t, access, by, False):
        report(access, RACE, by, False)


cdef inline void check_against_update(
    const Tracker *t, const Access *access, const Stamp *by
) noexcept nogil:
    """Check an access against an earlier atomic update."""
    if access.atomic:
        if scopes_exclude(t, access, by) and races(t, access, by, False):
            report(access, RACE, by, True)
    elif races(t, access, by, True) and (t.shared.strict or not is_harmless(t, access, by)):
        report(access, RACE, by, True)


cdef inline bint is_harmless(
    const Tracker *t, const Access *access, const Stamp *update
) noexcept nogil:
    """Whether a plain access is of a kind that working kernels let race with an atomic update."""
    if not access.write:
        return is_read_for_swap(access.m, &access.stamp, update)
    return has_seen(&t.clock, &t.items[access.lane], update, channel_of(access.span, access.offset))


cdef inline u64 location_bit(int span_number, u64 offset) noexcept nogil:
    """Hash a location to one of 64 bits, so that a set of locations fits in a word."""
    return <u64>1 << ((offset // 4 + span_number * 11) % 64)


cdef inline void note_plain_write(Tracker *t, int lane, u64 location) noexcept nogil:
    t.wrote[lane] |= location
    t.clock.wrote |= location


cdef bint reads_back(const Tracker *t, const Access *access, const Stamp *writer) noexcept nogil:
    """Whether the reader is itself one of several work-items that wrote the same value here.

    Then it reads that value, whichever write came last.
    """
    cdef u64 wrote = t.wrote[access.lane]
    if writer.group != t.clock.group:
        wrote |= t.clock.wrote_before_barrier
    return writer.place & SAME_VALUE and wrote & location_bit(access.span.number, access.offset)


cdef inline bint is_unfenced(
    const Tracker *t, const Access *access, const Stamp *writer
) noexcept nogil:
    """A device may read pixels through a cache that only an image fence brings up to date."""
    return (
        writer.group == t.clock.group and is_to_image(access.m, writer)
        and writer.tick >= t.items[writer.place & LANE_MASK].image_fenced
    )


cdef inline void check_read(Tracker *t, const Access *access, Cells *cells, i64 i) noexcept nogil:
    cdef const Stamp *writer = &cells.writes[i].by if cells.writes != NULL else NULL
    if writer != NULL and races(t, access, writer, False) and not reads_back(t, access, writer):
        report(access, RACE, writer, True)
    elif writer != NULL and is_unfenced(t, access, writer):
        report(access, UNFENCED, writer, True)
    if cells.updates != NULL:
        check_against_update(t, access, &cells.updates[i].newest)
        check_against_update(t, access, &cells.updates[i].other)
    remember(t, access, &cells.reads[i])


cdef inline void check_update(Tracker *t, const Access *access, Cells *cells, i64 i) noexcept nogil:
    if cells.writes != NULL and races(t, access, &cells.writes[i].by, False):
        report(access, RACE, &cells.writes[i].by, True)
    if cells.reads != NULL:
        check_against_read(t, access, &cells.reads[i].newest)
        check_against_read(t, access, &cells.reads[i].other)
    check_against_update(t, access, &cells.updates[i].newest)
    check_against_update(t, access, &cells.updates[i].other)
    remember(t, access, &cells.updates[i])


cdef inline void check_write(
    Tracker *t, const Access *access, Cells *cells, i64 i, u32 value
) noexcept nogil:
    cdef Write *last = &cells.writes[i]
    cdef bint equal = races(t, access, &last.by, False)
    if equal and (
        last.value != value or t.shared.strict or is_copy(&last.by) != is_copy(&access.stamp)
    ):
        report(access, RACE, &last.by, True)
        equal = False
    if cells.reads != NULL and not equal:
        check_against_read(t, access, &cells.reads[i].newest)
        check_against_read(t, access, &cells.reads[i].other)
    if cells.updates != NULL:
        check_against_update(t, access, &cells.updates[i].newest)
        check_against_update(t, access, &cells.updates[i].other)
    last.by, last.value = access.stamp, value
    if equal:
        last.by.place |= SAME_VALUE


cdef inline bint is_redundant_read(
    const Tracker *t, const Access *access, const Page *page, u64 within, int size
) noexcept nogil:
    """Whether a read can be skipped.

    It can if the page has no writes and its cells already hold two reads that stand for this one.
    This test takes no lock, so strands that read the same data do not queue.
    """
    cdef const Cells *cells = <Cells *>published(&page.cells)
    cdef const StampPair *pair
    cdef i64 i
    if cells == NULL or cells.writes != NULL or cells.updates != NULL:
        return False
    if cells.shift > cell_shift(within, size):
        return False
    if cells.reads == NULL or t.shared.channels.in_use or is_copy(&access.stamp):
        return False
    for i in range(<i64>within >> cells.shift, <i64>(within + size) >> cells.shift):
        pair = &cells.reads[i]
        if pair.other.group == 0 or pair.other.group == pair.newest.group and not (
            pair.other.group == t.clock.group and pair.other.tick == t.clock.tick
            and not t.clock.sub_groups
        ):
            return False
    return True


cdef void check_cells(
    Tracker *t, const Access *access, Page *page, u64 within, int size, u64 value
) noexcept nogil:
    """Check an access against each cell that it covers, and record it there."""
    cdef int width, shift = cell_shift(within, size)
    cdef i64 i
    if not (access.write or access.local):
        if is_redundant_read(t, access, page, within, size):
            return
    lock_page(access.span, page)
    cdef Cells *cells = cells_for(page, shift, access.write, access.atomic, &t.arena)
    if cells != NULL:
        width = 8 << cells.shift
        for i in range(<i64>within >> cells.shift, <i64>(within + size) >> cells.shift):
            if not access.write:
                check_read(t, access, cells, i)
            elif access.atomic:
                check_update(t, access, cells, i)
            else:
                check_write(t, access, cells, i, <u32>(value & bits_from(0, width)))
                value >>= width
    unlock_page(access.span, page)


cdef inline void check_piece(
    Tracker *t, Access *access, const Instruction *ins, u64 offset, int size, u64 value
) noexcept nogil:
    """Check the part of an access that lies in one word of the bitmaps, and mark its bytes."""
    cdef Span *span = access.span
    cdef Page *page = page_at(span, offset, &t.arena)
    cdef u64 bits = bits_from(offset % 64, size)
    if page == NULL:
        return
    if not access.finishes:
        follow_value(t, access, ins, page, offset, size)
    # An atomic update also reads the old value, unless it is an exchange.
    if not access.write or access.atomic and is_update(ins) and not is_operation(ins, ATOMIC_XCHG):
        mark_used(span, page, offset, bits, False)
    if access.write:
        mark_used(span, page, offset, bits, True)
    if span.may_race:
        check_cells(t, access, page, offset % PAGE, size, value)


cdef inline void check_bytes(
    Tracker *t, Access *access, const Instruction *ins, int size, u64 value
) noexcept nogil:
    cdef int head = min(size, 64 - <int>(access.offset % 64))
    check_piece(t, access, ins, access.offset, head, value)
    if head < size:
        check_piece(t, access, ins, access.offset + head, size - head, value >> 8 * head)
