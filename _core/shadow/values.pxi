# Follows unspecified values through memory. The kernel's own code follows them through registers.
#
# A store records the origin of each byte, or 0 if the byte is specified, and a load makes the
# value's shadow out of those. aiocl/_core/bytecode/layout.py explains origins and shadows. A byte
# that the launch has not written is as earlier commands left it. If nothing ever wrote it, the load
# becomes its origin, and a report describes that load. Such a report is only a *remark*: it is
# nothing to complain of unless the value is used.

cdef inline bint has_bit(const u64 *bitmap, u64 position) noexcept nogil:
    return bitmap[position // 64] >> position % 64 & 1


cdef u32 remark_on_read(const Tracker *t, const Access *access, u64 offset) noexcept nogil:
    """The origin of what this access reads from unwritten memory."""
    cdef u64 instruction = access.stamp.place >> LANE_BITS
    cdef u64 key = instruction << 32 | region_number(access.m, access.region)
    cdef int slot = slot_of(t.shared, UNWRITTEN, key)
    cdef Report *made = <Report *>published(&t.shared.reports[slot])
    if made == NULL or made.key != key or made.problem != UNWRITTEN:
        made = new_report(access.m, UNWRITTEN, key, &access.stamp, &access.stamp)
        slot = -1
        if made != NULL:
            locate_access(access, made)
            made.offset, made.region_offset = offset, access.position + offset - access.offset
            slot = file_report(access.m, made)
    return FROM_READ | (MOST_ORIGINS if slot < 0 else slot)


cdef u32 origin_at_start(
    const Tracker *t, const Access *access, Page *page, u64 offset, bint by_word
) noexcept nogil:
    """The origin of a byte that the launch has not written."""
    cdef const Span *span = access.span
    cdef const Region *region = access.region
    cdef int i, kind = BYTE_DOUBTFUL
    if is_own(span):
        kind = BYTE_MEMBER
        if region.period:
            kind = region.pattern[(access.position + offset - access.offset) % region.period]
        if kind == BYTE_PADDING:
            return 0
    elif span.initial == NULL or has_bit(span.initial, offset):
        return 0
    for i in range(span.earlier_count):
        if has_bit(span.earlier[i], offset):
            return FIRM | FROM_EARLIER | min(span.first_earlier + i, <int>MOST_ORIGINS)
    if offset < span.poisoned and host_has_written(span, page, offset, by_word):
        return 0
    return remark_on_read(t, access, offset) | (FIRM if kind == BYTE_MEMBER else 0)


cdef inline u32 firmness(
    const Tracker *t, const Access *access, int mode, u32 shadow
) noexcept nogil:
    """Bytes that are moved as a value of their own are no padding.

    But an async copy has no form for structs, so a part of one of its words may be.
    """
    cdef const Copy *copy = t.calls[access.lane].copy
    if copy != NULL and (copy.arguments[PADS] or ~shadow & bits_from(0, access.size)):
        return 0
    return FIRM << ORIGIN_SHIFT if shadow >> ORIGIN_SHIFT and not mode & MODE_BLOCK else 0


cdef inline u64 unwritten_among(
    const Span *span, const Page *page, u64 offset, u64 bits
) noexcept nogil:
    """Which of some bytes in the word of the bitmaps at `offset` still lack a specified value."""
    if not is_own(span):
        bits &= 0 if span.initial == NULL else ~span.initial[offset // 64]
    return bits & ~page.written[offset % PAGE // 64]


cdef inline void load_shadow(
    const Tracker *t, Access *access, int mode, Page *page, u64 offset, int size
) noexcept nogil:
    """Add to the access's `loaded` the part of it that lies in one word of the bitmaps."""
    cdef const u16 *origins = <u16 *>published(&page.origins)
    cdef u64 unwritten = unwritten_among(access.span, page, offset, bits_from(offset % 64, size))
    cdef u32 origin
    cdef u64 at
    if origins == NULL and not unwritten:
        return
    for at in range(offset, offset + size):
        if unwritten >> at % 64 & 1:
            origin = origin_at_start(t, access, page, at, size >= 4 and not mode & MODE_BLOCK)
        elif origins != NULL and has_bit(page.written, at % PAGE):
            origin = origins[at % PAGE]
        else:
            origin = 0
        if origin:
            origin |= FIRM if mode & MODE_FIRST and at == access.offset else 0
            access.loaded = (
                max(access.loaded >> ORIGIN_SHIFT, origin) << ORIGIN_SHIFT
                | access.loaded & 0xFF | 1 << (at - access.offset)
            )
    access.loaded |= firmness(t, access, mode, access.loaded)


cdef void *page_array(Tracker *t, Page *page, void **array, i64 size) noexcept nogil:
    """Make one of a page's arrays, unless another strand has. NULL if the budget has run out."""
    spin_lock(&page.lock)
    if array[0] == NULL:
        publish(array, take_from(&t.arena, size))
    spin_unlock(&page.lock)
    return array[0]


cdef void store_shadow(
    Tracker *t, const Access *access, u32 shadow, Page *page, u64 offset, int size
) noexcept nogil:
    cdef u16 *origins = <u16 *>published(&page.origins)
    cdef u32 origin = shadow >> ORIGIN_SHIFT
    cdef u32 bytes_ = shadow >> (offset - access.offset) & bits_from(0, size) if origin else 0
    cdef int i
    if bytes_:
        t.region_infos[region_number(access.m, access.region)].specified = 0
    if bytes_ and origins == NULL:
        origins = <u16 *>page_array(t, page, <void **>&page.origins, PAGE * sizeof(u16))
    for i in range(size if origins != NULL else 0):
        origins[offset % PAGE + i] = origin if bytes_ >> i & 1 else 0


cdef inline u32 shadow_after_update(const Access *access, const Instruction *ins) noexcept nogil:
    """What an atomic leaves in memory, once `loaded` is known."""
    cdef const void *operands = operand(access.m, ins, 0)
    cdef int lane = access.lane
    cdef u64 given = (<u32 *>operands)[lane] if ins.run == UPDATE4 else (<u64 *>operands)[lane]
    if is_operation(ins, ATOMIC_XCHG) or is_operation(ins, ATOMIC_AND) and not given:
        return access.stored
    return max(access.loaded, access.stored) | 0xFF


cdef inline void follow_value(
    Tracker *t, Access *access, const Instruction *ins, Page *page, u64 offset, int size
) noexcept nogil:
    """Deal with the part of an access that lies in one word of the bitmaps."""
    cdef int mode = ins.operands[MODE]
    cdef u32 shadow = access.stored
    if not access.write or access.atomic and is_update(ins):
        load_shadow(t, access, mode, page, offset, size)
        if access.write:
            shadow = shadow_after_update(access, ins)
    if access.write and (shadow >> ORIGIN_SHIFT or page.origins != NULL):
        shadow |= firmness(t, access, mode, shadow)
        store_shadow(t, access, shadow, page, offset, size)
        if shadow >> ORIGIN_SHIFT & FIRM and access.region.storage < STORAGE_LOCAL:
            report(access, LEFT, &access.stamp, False)
    if t.shared.strict:
        check_type(t, access, mode >> TYPE_SHIFT & 15, page, offset % PAGE, size)


cdef void check_type(
    Tracker *t, const Access *access, int type_, Page *page, u64 within, int size
) noexcept nogil:
    """Report a read of bytes that this launch last wrote as another type."""
    cdef u8 *types = <u8 *>published(&page.types)
    cdef Report *made
    cdef u64 at
    if access.write and type_ and types == NULL:
        types = <u8 *>page_array(t, page, <void **>&page.types, PAGE)
    if access.write and types != NULL:
        memset(types + within, type_, size)
    for at in range(within, within + size if type_ and types != NULL else 0):
        if types[at] and types[at] != type_ and has_bit(page.written, at):
            made = report_access(access, PUNNED, &access.stamp, False)
            if made != NULL:
                made.value, made.other_value = type_, types[at]
                file_report(access.m, made)


cdef void mark_lifetime(Tracker *t, Machine *m, const Instruction *ins, int lane) noexcept nogil:
    """Apply a note that a private variable is declared, or that its function returns."""
    cdef u64 address = argument(m, ins, 0, lane), number = (address - TAGGED) >> 32
    if number >= <u64>m.region_count or not t.own[number].stride:
        return
    cdef Span *span = &t.own[number]
    cdef u64 count, at = min(address - span.start, span.stride)
    cdef u64 end = min(at + argument(m, ins, 1, lane), span.stride) + lane * span.stride
    t.region_infos[number].specified = 0
    t.ended[number * m.lanes + lane] = ins.operands[KIND] == NOTE_ENDED
    at += lane * span.stride
    while at < end and span.directory != NULL and ins.operands[KIND] == NOTE_DECLARED:
        count = min(64 - at % 64, end - at)
        if span.directory[at // PAGE] != NULL:
            span.directory[at // PAGE].written[at % PAGE // 64] &= ~bits_from(at % 64, count)
        at += count


cdef tuple last_writer(const LaunchState *shared, const Page *page, i64 within):
    """The instruction and the work-item that last wrote a byte."""
    cdef const Cells *cells = page.cells
    cdef u64 item[3]
    cdef Stamp by = Stamp(0, 0, 0)
    if cells != NULL and cells.writes != NULL:
        by = cells.writes[within >> cells.shift].by
    if cells != NULL and cells.updates != NULL:
        if cells.updates[within >> cells.shift].newest.group:
            by = cells.updates[within >> cells.shift].newest
    item_of(shared, &by, item)
    return by.place >> LANE_BITS, (item[0], item[1], item[2])


cdef list unspecified_bytes(const LaunchState *shared, const Span *span):
    cdef dict found = {}
    cdef RangeWriter ranges = None
    cdef const Page *page
    cdef i64 number, at, low, high
    cdef u32 origin = 0
    low, high = page_numbers(span)
    for number in range(low, high):
        page = span.directory[number]
        for at in range(PAGE if page != NULL and page.origins != NULL else 0):
            if page.origins[at] and page.origins[at] != origin:
                origin = page.origins[at]
                if origin not in found:
                    found[origin] = RangeWriter(), last_writer(shared, page, at)
                ranges = found[origin][0]
            if page.origins[at]:
                ranges.add(number * PAGE + at, number * PAGE + at + 1)
    left = []
    for origin, (ranges, (instruction, item)) in found.items():
        left.append((origin, ranges.packed(), instruction, item))
    return left
