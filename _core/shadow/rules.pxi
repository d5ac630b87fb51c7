# What one access is checked against, and what it leaves in shadow memory.

cdef inline bint plainly_ordered(
    const Tracker *t, const Touch *touch, const Access *earlier
) noexcept nogil:
    """Whether `earlier` is no access, or comes first by program order or a barrier."""
    if earlier.group != t.clock.group:
        return earlier.group == 0 or touch.span.local
    return (
        earlier.tick < t.clock.fenced[touch.span.local]
        or <int>(earlier.place & LANE_MASK) == touch.lane
    )


cdef inline bint races(
    const Tracker *t, const Touch *touch, const Access *earlier, bint was_update
) noexcept nogil:
    return not plainly_ordered(t, touch, earlier) and not synchronised(
        &t.clock, t.items, &t.shared.channels, earlier, touch.lane,
        channel_of(touch.span, touch.offset) if was_update else 0,
    )


cdef inline void remember(const Tracker *t, const Touch *touch, Pair *pair) noexcept nogil:
    if not plainly_ordered(t, touch, &pair.newest) and (
        pair.newest.group != t.clock.group
        or pair.other.group == t.clock.group
        or plainly_ordered(t, touch, &pair.other)
    ):
        pair.other = pair.newest
    pair.newest = touch.access


cdef inline void against_read(
    const Tracker *t, const Touch *touch, const Access *by
) noexcept nogil:
    if plainly_ordered(t, touch, by):
        return
    if touch.atomic and (
        instruction_of(touch.m, by).operands[MODE] & MODE_ATOMIC
        or not t.shared.strict
        and compares_and_swaps(instruction_of(touch.m, &touch.access))
    ):
        return
    if races(t, touch, by, False):
        report(touch, RACE, by, False)


cdef inline void against_update(
    const Tracker *t, const Touch *touch, const Access *by
) noexcept nogil:
    if races(t, touch, by, True) and (
        touch.write
        or t.shared.strict
        or not compares_and_swaps(instruction_of(touch.m, by))
    ):
        report(touch, RACE, by, True)


cdef inline u64 hash_of(const Touch *touch) noexcept nogil:
    return <u64>1 << ((touch.offset // 4 + touch.span.number * 11) % 64)


cdef inline u64 lately_written(const Tracker *t, int lane) noexcept nogil:
    return t.items[lane].wrote if t.items[lane].wrote_since == t.clock.barrier else 0


cdef bint reads_back(const Tracker *t, const Touch *touch, const Access *writer) noexcept nogil:
    """Whether the reader has a write of its own among those that agree on the value."""
    cdef u64 wrote = lately_written(t, touch.lane)
    if writer.group != t.clock.group:
        wrote |= t.clock.settled.wrote
    return writer.place & EQUAL and wrote & hash_of(touch)


cdef inline void check_read(Tracker *t, const Touch *touch, Cells *cells, i64 i) noexcept nogil:
    cdef const Access *writer = &cells.writes[i].by if cells.writes != NULL else NULL
    if writer != NULL and races(t, touch, writer, False) and not reads_back(t, touch, writer):
        report(touch, RACE, writer, True)
    if cells.updates != NULL and not touch.atomic:
        against_update(t, touch, &cells.updates[i].newest)
        against_update(t, touch, &cells.updates[i].other)
    remember(t, touch, &cells.reads[i])


cdef inline void check_update(Tracker *t, const Touch *touch, Cells *cells, i64 i) noexcept nogil:
    if cells.writes != NULL and races(t, touch, &cells.writes[i].by, False):
        report(touch, RACE, &cells.writes[i].by, True)
    if cells.reads != NULL:
        against_read(t, touch, &cells.reads[i].newest)
        against_read(t, touch, &cells.reads[i].other)
    remember(t, touch, &cells.updates[i])


cdef inline void check_write(
    Tracker *t, const Touch *touch, Cells *cells, i64 i, u32 value
) noexcept nogil:
    cdef Write *last = &cells.writes[i]
    cdef bint equal = races(t, touch, &last.by, False)
    if equal and (last.value != value or t.shared.strict):
        report(touch, RACE, &last.by, True)
        equal = False
    if cells.reads != NULL and not equal:
        against_read(t, touch, &cells.reads[i].newest)
        against_read(t, touch, &cells.reads[i].other)
    if cells.updates != NULL:
        against_update(t, touch, &cells.updates[i].newest)
        against_update(t, touch, &cells.updates[i].other)
    last.by, last.value = touch.access, value
    if equal:
        last.by.place |= EQUAL


cdef inline bint adds_nothing(
    const Tracker *t, const Touch *touch, const Page *page, u64 within, int size, int shift
) noexcept nogil:
    """Whether a read of a page without writes is already stood for. It needs no lock."""
    cdef const Cells *cells = <Cells *>published(&page.cells)
    cdef const Pair *pair
    cdef i64 i
    if cells == NULL or cells.shift > shift or cells.writes != NULL or cells.updates != NULL:
        return False
    if cells.reads == NULL or t.shared.channels.in_use:
        return False
    for i in range(<i64>within >> cells.shift, <i64>(within + size) >> cells.shift):
        pair = &cells.reads[i]
        if pair.other.group == 0 or pair.other.group == pair.newest.group and not (
            pair.other.group == t.clock.group and pair.other.tick == t.clock.tick
        ):
            return False
    return True


cdef void check_cells(
    Tracker *t, const Touch *touch, Page *page, u64 within, int size, u64 value
) noexcept nogil:
    cdef Budget *budget = &t.shared.budget
    cdef int width, shift = trailing_zeros(within | size | 1 << WORD_SHIFT)
    cdef i64 i, first, end
    cdef bint local = touch.span.local
    if not (touch.write or local) and adds_nothing(t, touch, page, within, size, shift):
        return
    if not local:
        acquire(&page.lock)
    cdef Cells *cells = page.cells
    if touch.write:
        page.written[within // 64] |= bits_from(within % 64, size)
    if cells == NULL or cells.shift > shift:
        cells = refine(page, shift, budget)
    if cells != NULL:
        shift = cells.shift
        first, end, width = within >> shift, (within + size) >> shift, 8 << shift
        if not touch.write:
            if cells.reads == NULL:
                publish(&cells.reads, shadow_bytes(budget, (PAGE >> shift) * sizeof(Pair)))
            for i in range(first, end if cells.reads != NULL else 0):
                check_read(t, touch, cells, i)
        elif touch.atomic:
            if cells.updates == NULL:
                publish(&cells.updates, shadow_bytes(budget, (PAGE >> shift) * sizeof(Pair)))
            for i in range(first, end if cells.updates != NULL else 0):
                check_update(t, touch, cells, i)
        else:
            if cells.writes == NULL:
                publish(&cells.writes, shadow_bytes(budget, (PAGE >> shift) * sizeof(Write)))
            for i in range(first, end if cells.writes != NULL else 0):
                check_write(t, touch, cells, i, <u32>(value & bits_from(0, width)))
                value >>= width
    if not local:
        publish(&page.lock, 0)


cdef inline void check_piece(
    Tracker *t, const Touch *touch, const Instruction *ins, u64 offset, int size, u64 value
) noexcept nogil:
    """The part of an access that lies in one word of the bitmaps."""
    cdef Span *span = touch.span
    cdef Page *page = page_at(span, offset, &t.shared.budget)
    cdef u64 word = offset % PAGE // 64, bits = bits_from(offset % 64, size)
    if page == NULL:
        return
    if not touch.write or touch.atomic and is_update(ins) and not is_operation(ins, ATOMIC_XCHG):
        if not span.local and ~page.read[word] & bits:
            set_bits(&page.read[word], bits)
        if (
            not page.written[word] & bits
            and (span.local or span.initial != NULL and not span.initial[offset // 64] & bits)
            and not ins.operands[MODE] & MODE_PADDING
        ):
            report(touch, UNWRITTEN, &touch.access, False)
    if span.racy:
        check_cells(t, touch, page, offset % PAGE, size, value)
