# The functions of the `Watcher`: what one access is checked against, and what it leaves behind.

cdef enum Problem:
    RACE = 1
    UNWRITTEN = 2
    WRITE_ONLY = 3

cdef enum:
    MOST_REPORTS = 256
    LOCAL_FENCE = 1
    GLOBAL_FENCE = 2

cdef struct Report:
    Problem problem
    int instruction
    int earlier  # the other access's instruction
    int region  # among those that the code names, or ANY_REGION
    int span  # among those given, or -1
    u64 offset  # in the span
    u64 region_offset
    bint write
    bint other_write
    bint other_group
    u64 item[3]
    u64 other_item[3]

cdef struct Shared:
    bint strict
    Span *spans  # in order of address
    int span_count
    Span *variables  # for each region that the code names
    int variable_count
    const u64 *write_only  # (start, size) of regions
    int write_only_count
    Budget budget
    Channels channels
    int lock
    int report_count
    Report *reports[2 * MOST_REPORTS]  # a hash table

cdef struct Slot:
    # What a strand knows of one region.
    Span *span
    bint write_only

cdef struct Tracker:
    Shared *shared
    Clock clock
    bint fences  # the kernel has some, so a barrier's own flags do not tell all that it orders
    Item *items
    Slot *slots
    Span *locals

cdef struct Touch:
    # The access that is being checked.
    Machine *m
    const Region *region
    Span *span
    u64 offset
    Access access
    int lane
    bint write
    bint atomic

cdef Handler FENCE, UPDATE4, UPDATE8


cdef inline const Instruction *instruction_of(const Machine *m, const Access *by) noexcept nogil:
    return m.code + (by.place >> LANE_BITS)


cdef inline bint is_update(const Instruction *ins) noexcept nogil:
    return ins.run == UPDATE4 or ins.run == UPDATE8


cdef inline bint is_operation(const Instruction *ins, int operation) noexcept nogil:
    return is_update(ins) and ins.operands[MODE] >> 8 == operation


cdef void item_of(const Machine *m, const Access *by, u64 *result) noexcept nogil:
    cdef u64 group = by.group - 1, lane = by.place & LANE_MASK, count
    cdef int axis
    for axis in range(3):
        count = m.geometry[GEOMETRY_NUM_GROUPS][axis]
        result[axis] = (
            m.geometry[GEOMETRY_GLOBAL_OFFSET][axis]
            + group % count * m.geometry[GEOMETRY_ENQUEUED_LOCAL_SIZE][axis]
            + lane % m.box[axis]
        )
        group, lane = group // count, lane // m.box[axis]


cdef void report(
    const Touch *touch, Problem problem, const Access *other, bint other_write
) noexcept nogil:
    cdef Machine *m = touch.m
    cdef Shared *shared = (<Tracker *>m.watch_state).shared
    cdef int mine = touch.access.place >> LANE_BITS, theirs = other.place >> LANE_BITS
    cdef u32 slot = (<u32>mine * 31 + <u32>theirs * 7 + <u32>problem) % (2 * MOST_REPORTS)
    cdef Report *made
    while True:
        made = <Report *>published(&shared.reports[slot])
        if made == NULL:
            break
        if made.instruction == mine and made.earlier == theirs and made.problem == problem:
            return
        slot = (slot + 1) % (2 * MOST_REPORTS)
    if shared.report_count == MOST_REPORTS or shared.budget.exceeded:
        return
    made = <Report *>shadow_bytes(&shared.budget, sizeof(Report))
    if made == NULL:
        return
    made.problem, made.instruction, made.earlier = problem, mine, theirs
    made.region = made.span = -1
    if m.regions <= touch.region < m.regions + m.region_count:
        made.region = touch.region - m.regions
    if shared.spans <= touch.span < shared.spans + shared.span_count:
        made.span = touch.span - shared.spans
    made.offset = touch.offset
    made.region_offset = touch.span.start + touch.offset - touch.region.start
    made.write, made.other_write = touch.write, other_write
    made.other_group = other.group != touch.access.group
    item_of(m, &touch.access, made.item)
    item_of(m, other, made.other_item)
    acquire(&shared.lock)
    while shared.reports[slot] != NULL:
        slot = (slot + 1) % (2 * MOST_REPORTS)
    if shared.report_count < MOST_REPORTS:
        shared.report_count += 1
        publish(&shared.reports[slot], made)
    else:
        free(made)
    publish(&shared.lock, 0)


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
        and is_operation(instruction_of(touch.m, &touch.access), ATOMIC_CMPXCHG)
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
        or not is_operation(instruction_of(touch.m, by), ATOMIC_CMPXCHG)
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


cdef Span *span_for(Machine *m, const Region *region, Slot *slot) noexcept nogil:
    cdef Tracker *t = <Tracker *>m.watch_state
    cdef Shared *shared = t.shared
    cdef int i, low = 0, high = shared.span_count
    if region.storage == STORAGE_LOCAL:
        return &t.locals[region - m.regions]
    if m.regions <= region < m.regions + m.region_count and region.storage == STORAGE_VARIABLE:
        return &shared.variables[region - m.regions]
    for i in range(shared.write_only_count):
        if shared.write_only[2 * i] == region.start and shared.write_only[2 * i + 1] == region.size:
            slot.write_only = True
    while low < high:
        i = (low + high) // 2
        if shared.spans[i].start <= region.start:
            low = i + 1
        else:
            high = i
    for i in range(low - 1, -1, -1):  # buffers in the host's own memory can overlap
        if region.start + region.size <= shared.spans[i].start + shared.spans[i].size:
            return &shared.spans[i]
    return NULL


cdef void see_access(
    Machine *m, const Instruction *ins, int lane, const Region *region, u64 address, int size,
    bint write, bint atomic, u64 value,
) noexcept nogil:
    if region.storage == STORAGE_PRIVATE or region.storage == STORAGE_VALUE:
        return
    if region.storage == STORAGE_PRINTED:
        return
    cdef Tracker *t = <Tracker *>m.watch_state
    cdef Slot *slot = t.slots + (
        region - m.regions
        if m.regions <= region < m.regions + m.region_count
        else m.region_count + (region - m.others)
    )
    if slot.span == NULL:
        slot.span = span_for(m, region, slot)
        if slot.span == NULL:
            return
    cdef Span *span = slot.span
    cdef Touch touch
    t.clock.tick += atomic
    touch.m, touch.region, touch.span, touch.offset = m, region, span, address - span.start
    touch.lane, touch.write, touch.atomic = lane, write, atomic
    touch.access.group, touch.access.tick = t.clock.group, t.clock.tick
    touch.access.place = <u32>(ins - m.code) << LANE_BITS | lane
    if write and not span.racy:
        span.racy = True
    if slot.write_only and not (write or ins.operands[MODE] & MODE_PADDING):
        report(&touch, WRITE_ONLY, &touch.access, False)
    cdef int head = min(size, 64 - <int>(touch.offset % 64))
    check_piece(t, &touch, ins, touch.offset, head, value)
    if head < size:
        check_piece(t, &touch, ins, touch.offset + head, size - head, value >> 8 * head)
    if atomic:
        if not span.atomics:
            span.atomics = True
        pass_atomic(
            &t.clock, t.items, &t.shared.channels, lane, m.lanes, channel_of(span, touch.offset),
            write, &t.shared.budget,
        )
    elif span.racy:
        t.clock.touched_global |= not span.local
        if write:
            t.items[lane].wrote = lately_written(t, lane) | hash_of(&touch)
            t.items[lane].wrote_since = t.clock.barrier
            t.clock.all.wrote |= hash_of(&touch)


cdef void see_barrier(Machine *m, const Instruction *ins, int flags) noexcept nogil:
    cdef Tracker *t = <Tracker *>m.watch_state
    t.clock.tick += 1
    t.clock.barrier, t.clock.settled = t.clock.tick, t.clock.all
    if flags & GLOBAL_FENCE or t.fences:
        t.clock.fenced[0] = t.clock.tick
    if flags & LOCAL_FENCE or t.fences:
        t.clock.fenced[1] = t.clock.tick


cdef void begin_group(Machine *m) noexcept nogil:
    cdef Tracker *t = <Tracker *>m.watch_state
    cdef Page *page
    cdef u64 number = 0
    cdef int i
    for i in range(2, -1, -1):
        number = number * m.geometry[GEOMETRY_NUM_GROUPS][i] + m.geometry[GEOMETRY_GROUP_ID][i]
    memset(&t.clock, 0, sizeof(Clock))
    memset(t.items, 0, m.lanes * sizeof(Item))
    t.clock.group = number % 0xFFFFFFFFU + 1
    for i in range(m.region_count):
        page = t.locals[i].pages
        while page != NULL:  # the cells can stay: they name another group
            memset(page.written, 0, sizeof(page.written))
            page = page.next


cdef void describe_regions(Span *spans, const Machine *m, int first, bint local) noexcept nogil:
    cdef int i
    for i in range(m.region_count):
        spans[i].start, spans[i].size = m.regions[i].start, m.regions[i].size
        spans[i].number, spans[i].local = first + i, local
        spans[i].racy = m.regions[i].writable


cdef void *open_tracker(Watcher *watcher, Machine *m) noexcept nogil:
    cdef Shared *shared = <Shared *>(watcher + 1)  # as `KernelWatch` is laid out
    cdef const Instruction *ins = m.code
    cdef double groups = 1
    cdef int axis
    acquire(&shared.lock)
    if shared.variables == NULL:
        shared.variables = <Span *>calloc(m.region_count + 1, sizeof(Span))
        if shared.variables != NULL:
            shared.variable_count = m.region_count
            describe_regions(shared.variables, m, shared.span_count, False)
        for axis in range(3):
            groups *= m.geometry[GEOMETRY_NUM_GROUPS][axis]
        shared.channels.group_count = <i64>min(groups, <double>MOST_GROUPS)
    publish(&shared.lock, 0)
    cdef Tracker *t = <Tracker *>calloc(
        1,
        sizeof(Tracker) + m.lanes * sizeof(Item) + m.region_count * sizeof(Span)
        + (m.region_count + m.other_count) * sizeof(Slot),
    )
    if t == NULL or shared.variables == NULL:
        free(t)
        return NULL
    t.shared, t.items = shared, <Item *>(t + 1)
    t.locals = <Span *>(t.items + m.lanes)
    t.slots = <Slot *>(t.locals + m.region_count)
    describe_regions(t.locals, m, 0, True)
    while ins < m.code_end:
        t.fences |= ins.run == FENCE
        ins += 1
    return t


cdef void close_tracker(Machine *m) noexcept nogil:
    cdef Tracker *t = <Tracker *>m.watch_state
    cdef int i
    for i in range(m.region_count):
        clear_span(&t.locals[i])
    free(t)
