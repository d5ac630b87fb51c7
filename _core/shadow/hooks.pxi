# The hooks that the interpreter calls: when a strand starts and ends, when it begins a work-group,
# and for each access and each barrier. The others are in quick.pxi, calls.pxi and alerts.pxi. In a
# watched launch, every batch is one work-group.

cdef Span *span_for(Machine *m, const Region *region, RegionInfo *info) noexcept nogil:
    """Find the span that a region lies in, or NULL. Also note whether the region is write-only."""
    cdef Tracker *t = <Tracker *>m.watch_state
    cdef LaunchState *shared = t.shared
    cdef int i, low = 0, high = shared.span_count
    if region.storage == STORAGE_VALUE or region.storage == STORAGE_PRINTED:
        return NULL
    if region.storage >= STORAGE_LOCAL:
        return &t.own[region - m.regions]
    if m.regions <= region < m.regions + m.region_count and region.storage == STORAGE_VARIABLE:
        return &shared.variables[region - m.regions]
    for i in range(shared.write_only_count):
        if shared.write_only[2 * i] == region.start and shared.write_only[2 * i + 1] == region.size:
            info.write_only = True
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


cdef inline RegionInfo *info_of(Tracker *t, Machine *m, const Region *region) noexcept nogil:
    cdef RegionInfo *info = t.region_infos + region_number(m, region)
    if info.span == NULL:
        info.span = span_for(m, region, info)
    return info


cdef void see_access(
    Machine *m, const Instruction *ins, int lane, const Region *region, u64 address, int size,
    bint write, bint atomic, u64 value,
) noexcept nogil:
    """Check one lane's access, and give or take the shadow of its value."""
    cdef Tracker *t = <Tracker *>m.watch_state
    cdef int number = region_number(m, region), mode = ins.operands[MODE]
    cdef RegionInfo *info = info_of(t, m, region)
    cdef Span *span = info.span
    cdef Access access
    access.m, access.region, access.span, access.stamp = m, region, span, stamp_of(m, ins, lane)
    access.lane, access.write, access.atomic, access.finishes = lane, write, atomic, 0
    access.offset = access.position = address - region.start
    access.size = size
    access.stored, access.loaded = m.shadows[lane] if mode & MODE_HAS_SHADOW else 0, 0
    if span != NULL:
        begin_access(t, &access, span)
        access.offset = address - span.start + lane * span.stride
    check_alignment(&access, address, <u64>1 << (mode >> ALIGNMENT_SHIFT & 15))
    if span != NULL and span.stride and t.ended[number * m.lanes + lane]:
        report(&access, DANGLING, &access.stamp, False)
    elif span == NULL or mode & MODE_UNUSED:
        pass
    elif span.stride or span.local and not span.may_race:
        check_bytes(t, &access, ins, size, value)
    else:
        see_shared_access(t, &access, ins, info, size, value)
    m.shadows[lane] = access.loaded


cdef inline void check_alignment(const Access *access, u64 address, u64 alignment) noexcept nogil:
    # A buffer over the host's memory may start anywhere, while a device would align its copy.
    cdef Report *made
    cdef bint is_off = address & (alignment - 1) and access.position & (alignment - 1)
    if is_off or 0 < access.region.align < alignment:
        made = report_access(access, MISALIGNED, &access.stamp, False)
        if made != NULL:
            made.value, made.other_value = alignment, 0 if is_off else access.region.align
            file_report(access.m, made)


cdef inline void see_shared_access(
    Tracker *t, Access *access, const Instruction *ins, const RegionInfo *info, int size, u64 value
) noexcept nogil:
    """Check an access that others may race with, then note what it means for their order."""
    cdef Span *span = access.span
    cdef int lane = access.lane
    cdef ItemCalls *calls = &t.calls[lane]
    cdef bint orders = access.atomic and can_order(t, lane)
    if orders:
        advance_clock(t)
        access.stamp.tick = t.clock.tick
    if calls.copy != NULL:
        access.stamp.tick, access.stamp.place = calls.copy.tick, access.stamp.place & ~LANE_MASK
        add_piece(t, calls.copy, access, size, value)
    elif access.atomic and calls.is_narrow and not span.local:
        access.stamp.place |= NARROW
    if access.atomic and t.clock.has_sub_group_scopes:
        t.has_sub_group_scope[ins - access.m.code] = calls.has_sub_group_scope
    if access.write and not span.may_race:
        span.may_race = True
    if info.write_only and not access.write:
        report(access, WRITE_ONLY, &access.stamp, False)
    if t.shared.exclusive_count:
        see_argument(t, access, ins, span.start + access.offset, size)
    if access.atomic:
        note_atomics(t, span)
    if access.atomic and t.shared.strict:
        check_spinning(t, access, ins, size, value)
    check_bytes(t, access, ins, size, value)
    if orders:
        record_atomic(t, access, ins)
    if access.atomic:
        calls.order = calls.failure_order = RELAXED
        calls.is_narrow = calls.has_sub_group_scope = False
        calls.uses_result = calls.awaits_result = False
    elif access.write:
        note_plain_write(t, lane, location_bit(span.number, access.offset))
    t.clock.touched_global |= span.may_race and not span.local


cdef void see_barrier(Machine *m, const Instruction *ins) noexcept nogil:
    cdef Tracker *t = <Tracker *>m.watch_state
    cdef int kind = t.barrier_kind
    cdef PassedBarrier *passed = &t.passed[kind == NOTE_WAIT or kind == NOTE_COLLECTIVE]
    if kind == NOTE_WAIT:
        finish_copies(t, m, False)
    record_barrier(t, m.lanes, t.barrier_reaches)
    passed.note, passed.instruction, passed.tick = kind, ins - m.code, t.clock.tick


cdef void begin_group(Machine *m) noexcept nogil:
    """Start the clock again, and mark all local and private memory as unwritten."""
    cdef Tracker *t = <Tracker *>m.watch_state
    cdef Page *page
    cdef u64 number = group_number(m)
    cdef int i
    finish_copies(t, m, True)  # those that the last group left
    t.copies.events, t.copies.some_lack_callers = 0, False
    memset(&t.clock, 0, sizeof(Clock))
    memset(t.passed, 0, sizeof(t.passed))
    memset(t.wrote, 0, m.lanes * sizeof(u64))
    if t.has_histories:
        memset(t.calls, 0, m.lanes * sizeof(ItemCalls))
        memset(t.items, 0, m.lanes * sizeof(ItemHistory))
        t.has_histories = False
    memset(t.ended, 0, m.lanes * m.region_count)
    t.clock.group = number % 0xFFFFFFFFU + 1
    if m.uses_sub_groups:
        follow_sub_groups(t, m)
    for i in range(m.region_count):
        t.region_infos[i].specified = 0
        page = t.own[i].pages
        while page != NULL:  # old cells can stay, since a stamp of another group is ignored
            memset(page.written, 0, sizeof(page.written))
            page = page.next


cdef void describe_regions(Span *spans, const Machine *m, int first, bint local) noexcept nogil:
    cdef int i
    for i in range(m.region_count):
        spans[i].start, spans[i].size = m.regions[i].start, m.regions[i].size
        spans[i].number, spans[i].local = first + i, local
        spans[i].may_race = m.regions[i].writable
        if m.regions[i].storage == STORAGE_PRIVATE:
            spans[i].local = spans[i].may_race = False
            spans[i].stride = spans[i].size + 8 & ~7
            spans[i].size = spans[i].stride * m.lanes


cdef void *open_tracker(WatchHooks *hooks, Machine *m) noexcept nogil:
    """Make a strand's state. The first strand also completes the state of the launch."""
    cdef LaunchState *shared = <LaunchState *>(hooks + 1)  # as `KernelWatch` is laid out
    cdef double groups = 1
    cdef int axis
    spin_lock(&shared.lock)
    if shared.variables == NULL:
        shared.variables = <Span *>calloc(m.region_count + 1, sizeof(Span))
        if shared.variables != NULL:
            shared.variable_count = m.region_count
            describe_regions(shared.variables, m, shared.span_count, False)
        find_aliases(shared, m)
        memcpy(shared.geometry, m.geometry, sizeof(m.geometry))
        memcpy(shared.box, m.box, sizeof(m.box))
        for axis in range(3):
            groups *= m.geometry[GEOMETRY_NUM_GROUPS][axis]
        shared.channels.group_count = <i64>min(groups, <double>MOST_GROUPS)
    spin_unlock(&shared.lock)
    cdef Tracker *t = <Tracker *>calloc(
        1,
        sizeof(Tracker)
        + m.lanes * (sizeof(ItemHistory) + sizeof(ItemCalls) + sizeof(u32) + m.region_count)
        + m.lanes * (sizeof(u64) + sizeof(Mate) + sizeof(SubGroupHistory)) + (m.code_end - m.code)
        + m.region_count * sizeof(Span) + (m.region_count + m.other_count) * sizeof(RegionInfo),
    )
    if t == NULL or shared.variables == NULL:
        free(t)
        return NULL
    t.shared, t.arena.budget = shared, &shared.budget
    t.wrote = <u64 *>(t + 1)
    t.items = <ItemHistory *>(t.wrote + m.lanes)
    t.calls = <ItemCalls *>(t.items + m.lanes)
    t.mates = <Mate *>(t.calls + m.lanes)
    t.own = <Span *>(t.mates + m.lanes)
    t.region_infos = <RegionInfo *>(t.own + m.region_count)
    m.shadows = <u32 *>(t.region_infos + m.region_count + m.other_count)
    t.sub_groups = <SubGroupHistory *>(m.shadows + m.lanes)
    t.ended = <char *>(t.sub_groups + m.lanes)
    t.has_sub_group_scope = t.ended + m.lanes * m.region_count
    describe_regions(t.own, m, 0, True)
    return t


cdef void close_tracker(Machine *m) noexcept nogil:
    cdef Tracker *t = <Tracker *>m.watch_state
    close_copies(t, m)
    free(t)
