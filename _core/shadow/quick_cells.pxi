# The second step of quick.pxi: leaves the lanes' stamps in their cells.
#
# It stops at a cell with a stamp that rules.pxi would compare the access with, unless
# `ordered_without_atomics` puts that stamp first, or both are atomics within each other's scope.
# Every rule about races begins with one of those tests.

cdef inline bint follows_both(
    const Tracker *t, const Access *access, const StampPair *pairs, i64 i
) noexcept nogil:
    return pairs == NULL or (
        ordered_without_atomics(t, access, &pairs[i].newest)
        and ordered_without_atomics(t, access, &pairs[i].other)
    )


cdef inline bint stamp_cell(
    const Tracker *t, const Access *access, const Cells *cells, i64 i, u32 value
) noexcept nogil:
    """Returns false, with nothing done, if a rule may have something to say."""
    if cells.writes != NULL and not ordered_without_atomics(t, access, &cells.writes[i].by):
        return False
    if access.write and not follows_both(t, access, cells.reads, i):
        return False
    if access.atomic:
        if scopes_exclude(t, access, &cells.updates[i].newest):
            return False
        if scopes_exclude(t, access, &cells.updates[i].other):
            return False
        remember(t, access, &cells.updates[i])
    elif not follows_both(t, access, cells.updates, i):
        return False
    elif access.write:
        cells.writes[i].by, cells.writes[i].value = access.stamp, value
    else:
        if cells.writes != NULL and not access.local:  # Images are in global memory.
            if is_unfenced(t, access, &cells.writes[i].by):
                return False
        remember(t, access, &cells.reads[i])
    return True


cdef inline i64 stamp_in_page(
    Tracker *t, const Access *first, const Accesses *made, const u16 *lanes, i64 count, Page *page,
    bint write, bint atomic, bint local, bint only_barriers, int size, int shift,
) noexcept nogil:
    """Returns how many lanes come before one that fails or lies in another page.

    All that the loop needs is copied, so that no store to a cell can seem to change it.
    """
    cdef Access access = first[0]
    cdef Cells cells = page.cells[0]
    cdef const i32 *indices = made.indices
    cdef const void *values = made.values
    cdef u64 start = page.number * PAGE, base = made.base - access.span.start - start
    cdef u64 within, value = 0
    cdef i64 i, part, scale = made.scale, lane_mask = -1 if made.values_vary else 0
    cdef int width = 8 << shift, span_number = access.span.number
    cdef u32 place = access.stamp.place
    cdef bint may_be_redundant = not (write or local) and cells.writes == NULL
    cdef bint ticks = atomic and can_order(t, lanes[0])  # as in `see_shared_access`
    access.write, access.local, access.only_barriers = write, local, only_barriers
    access.atomic, access.finishes = atomic, 0
    for i in range(count):
        access.lane, access.stamp.place = lanes[i], place | lanes[i]
        within = base + indices[lanes[i]] * scale
        if within >= PAGE:
            return i
        if ticks:
            access.stamp.tick = t.clock.tick + 1
        if may_be_redundant and is_redundant_read(t, &access, page, within, size):
            continue
        if write and size == 8:
            value = (<u64 *>values)[access.lane & lane_mask]
        elif write:
            value = (<u32 *>values)[access.lane & lane_mask]
        for part in range(size >> shift):
            if not stamp_cell(
                t, &access, &cells, (within >> shift) + part,
                value >> part * width & bits_from(0, width),
            ):
                return i
        if ticks:
            advance_clock(t)
        if write and not atomic:
            note_plain_write(t, access.lane, location_bit(span_number, start + within))
    return count


cdef inline i64 stamp_plain(
    Tracker *t, const Access *first, const Accesses *made, const u16 *lanes, i64 count, Page *page,
    bint write, bint local,
) noexcept nogil:
    """The commonest size of a plain access gets a loop of its own."""
    cdef int size = made.size, shift = page.cells.shift
    if size == 4 and shift == WORD_SHIFT:
        return stamp_in_page(
            t, first, made, lanes, count, page, write, False, local, True, 4, WORD_SHIFT
        )
    return stamp_in_page(t, first, made, lanes, count, page, write, False, local, True, size, shift)


cdef i64 stamp_page(
    Tracker *t, const Access *first, const Accesses *made, const u16 *lanes, i64 count, Page *page
) noexcept nogil:
    """Each call here becomes a separate loop, without the tests that its constants decide."""
    if first.atomic:
        return stamp_in_page(
            t, first, made, lanes, count, page, True, True, first.local, True, made.size,
            page.cells.shift,
        )
    if not first.only_barriers:
        return stamp_in_page(
            t, first, made, lanes, count, page, made.write, False, first.local, False, made.size,
            page.cells.shift,
        )
    if made.write and first.local:
        return stamp_plain(t, first, made, lanes, count, page, True, True)
    if made.write:
        return stamp_plain(t, first, made, lanes, count, page, True, False)
    if first.local:
        return stamp_plain(t, first, made, lanes, count, page, False, True)
    return stamp_plain(t, first, made, lanes, count, page, False, False)


cdef i64 stamp_cells(
    Tracker *t, Machine *m, const Instruction *ins, Span *span, const Accesses *made, i64 count
) noexcept nogil:
    """Returns the first lane that fails, or else the one after the first `count` active lanes.

    A page's lock is taken once for all the neighbouring lanes that lie in that page.
    """
    cdef Access first
    cdef Page *page
    cdef u16 kept[MAX_LANES]
    cdef const u16 *lanes = m.active
    cdef u64 offset
    cdef i64 more, passed = 0, listed = count
    if not made.write and count > 2 * AT_EACH_END and lanes_are_alike(t):
        lanes, listed = kept, without_repeats(m, made, count, kept)
    begin_access(t, &first, span)
    first.m, first.stamp, first.atomic = m, stamp_of(m, ins, 0), is_update(ins)
    while passed < listed:
        offset = address_in(made, lanes[passed]) - span.start
        page = span.directory[offset // PAGE]
        if not (made.write or span.local):
            if is_redundant_read(t, &first, page, offset % PAGE, made.size):
                passed += 1
                continue
        more = 0
        lock_page(span, page)
        if cells_for(page, cell_shift(0, made.size), made.write, first.atomic, &t.arena) != NULL:
            more = stamp_page(t, &first, made, lanes + passed, listed - passed, page)
        unlock_page(span, page)
        if not more:
            return lanes[passed]
        passed += more
    return lane_after(m, count)
