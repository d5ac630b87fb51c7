# The functions of the `Watcher`.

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
