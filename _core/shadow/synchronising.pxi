# What barriers, fences and atomics do to the state that order.pxi describes.
#
# A strict watch holds a kernel to the specification. Any other also accepts what working code does,
# and devices allow:
#
#   - Fences and barriers that name no scope reach across groups.
#   - The order of an atomic holds for both global and local memory.
#   - A barrier with any flags passes on what its work-items have fenced or acquired.
#   - A collective is a barrier for local memory, and `wait_group_events` for all memory.

cdef inline void advance_clock(Tracker *t) noexcept nogil:
    t.clock.tick += 1
    if t.clock.tick >= BY_COPY:  # a stamp has no room for more
        t.shared.budget.exceeded = True


cdef inline u64 legacy_scope(const Tracker *t) noexcept nogil:
    return WORK_GROUP_SCOPE if t.shared.strict else DEVICE_SCOPE


cdef inline void acquire(Knowledge *knows, int reach, u64 channels, u32 when) noexcept nogil:
    if channels:
        knows.acquired[reach] |= channels
        knows.acquired_at[reach] = max(knows.acquired_at[reach], when)


cdef inline void acquire_seen(Knowledge *knows, const Knowledge *seer, int reach) noexcept nogil:
    acquire(knows, reach, seer.seen_widely if reach == ACROSS_GROUPS else seer.seen, seer.seen_at)


cdef inline void see_channel(
    Knowledge *knows, u64 channel, bint wide, int acquiring, const Stamp *by
) noexcept nogil:
    cdef int reach
    knows.seen |= channel
    knows.seen_widely |= channel if wide else 0
    knows.seen_at, knows.seen_by = by.tick, by.place >> LANE_BITS
    for reach in range(REACHES):
        if acquiring >> reach & 1:
            acquire(knows, reach, channel, by.tick)


cdef void pass_on(Knowledge *knows, const Knowledge *source, int in_group) noexcept nogil:
    """Add what a barrier passes on, given its reaches within the group."""
    cdef int reach
    for reach in range(REACHES):
        if in_group >> within_group(reach) & 1:
            acquire(knows, reach, source.acquired[reach], source.acquired_at[reach])
    if in_group >> GLOBAL_IN_GROUP & 1:
        knows.seen |= source.seen
        knows.seen_widely |= source.seen_widely
        if source.seen_at > knows.seen_at:
            knows.seen_at, knows.seen_by = source.seen_at, source.seen_by


cdef void record_fence(Tracker *t, int lane, int reaches, u64 order) noexcept nogil:
    cdef Clock *clock = &t.clock
    cdef ItemHistory *item = &t.items[lane]
    cdef Mate *mate
    cdef int reach
    for reach in range(REACHES):
        if reaches >> reach & 1 and is_release(order):
            item.fenced[reach] = clock.tick
            clock.fences |= 1 << reach
            if reach == ACROSS_GROUPS:
                item.fenced_behind = clock.fenced[GLOBAL_IN_GROUP]
            if clock.sub_groups:
                mate = &t.mates[lane]
                mate.fenced_behind[reach] = mate.sub_group.fenced[within_group(reach)]
        if reaches >> reach & 1 and is_acquire(order):
            acquire_seen(&item.knows, &item.knows, reach)
            acquire_seen(&item.knows, &clock.everyone, reach)
            acquire(&clock.anyone, reach, item.knows.acquired[reach], item.knows.acquired_at[reach])


cdef void record_barrier(Tracker *t, i64 lanes, int reaches) noexcept nogil:
    """A barrier is a release fence and an acquire fence in every work-item, and more."""
    cdef Clock *clock = &t.clock
    cdef Knowledge *anyone = &clock.anyone
    cdef int reach, lane
    advance_clock(t)
    clock.wrote_before_barrier = clock.wrote
    memset(t.wrote, 0, lanes * sizeof(u64))
    for reach in range(REACHES):
        if reaches >> reach & 1:
            clock.fenced[reach] = clock.tick
            acquire_seen(anyone, anyone, reach)
    pass_on(&clock.everyone, anyone, reaches if t.shared.strict else -1)
    if clock.fences and not t.shared.strict:
        for lane in range(lanes):
            for reach in range(2):
                t.items[lane].committed[reach] = t.items[lane].fenced[reach]
        clock.committed, clock.fences = clock.committed | clock.fences, 0
        clock.has_committed = True


cdef inline void note_atomics(Tracker *t, Span *span) noexcept nogil:
    if not (span.atomics and t.shared.channels.in_use):  # A store would slow the other strands.
        span.atomics = t.shared.channels.in_use = True


cdef inline bint can_order(const Tracker *t, int lane) noexcept nogil:
    """False for the next atomic if it is only a count: relaxed, unused and behind no fence."""
    cdef const ItemCalls *calls = &t.calls[lane]
    return (
        calls.uses_result or calls.order != RELAXED or calls.failure_order != RELAXED
        or t.clock.fences or t.clock.committed or t.clock.anyone.seen
        or t.clock.fenced[GLOBAL_IN_GROUP] or t.clock.fenced[LOCAL_IN_GROUP]
    )


cdef void record_atomic(Tracker *t, const Access *access, const Instruction *ins) noexcept nogil:
    cdef const ItemCalls *calls = &t.calls[access.lane]
    cdef ItemHistory *item = &t.items[access.lane]
    cdef bint local = access.span.local, wide = not (local or calls.is_narrow)
    cdef u64 channel = channel_of(access.span, access.offset), flags = BOTH_FENCES
    cdef u64 order = calls.order if access.write else calls.failure_order
    if t.shared.strict and order != SEQ_CST:
        flags = LOCAL_FENCE if local else GLOBAL_FENCE
    cdef int reaches = reaches_of(flags, DEVICE_SCOPE if wide else WORK_GROUP_SCOPE)
    # A result that is ignored still counts where an earlier one was not, as when a work-item waits
    # with relaxed loads and then acquires with one more.
    if (is_update(ins) or not access.write) and (
        calls.uses_result or (item.knows.seen | t.clock.everyone.seen) & channel
    ):
        see_channel(&item.knows, channel, wide, reaches * is_acquire(order), &access.stamp)
        see_channel(&t.clock.anyone, channel, wide, reaches * is_acquire(order), &access.stamp)
    if access.write:
        record_release(t, access, channel, wide, reaches * is_release(order))


cdef inline bint add_release(
    const Clock *clock, Released *released, u64 channel, u32 covers
) noexcept nogil:
    """Note a release of the accesses before the tick `covers`. True if it is the first of some."""
    cdef bint covers_more = covers > released.covers
    if covers_more:
        released.covered, released.covers = released.covers, covers
        released.at, released.latest = clock.tick, 0
    if covers:
        released.channels |= channel
        released.latest |= channel
    return covers_more


cdef void record_release(
    Tracker *t, const Access *access, u64 channel, bint wide, int by_order
) noexcept nogil:
    """Note what an atomic write releases: all in the reaches `by_order`, and what was fenced."""
    cdef Clock *clock = &t.clock
    cdef Channels *shared = &t.shared.channels
    cdef ItemHistory *item = &t.items[access.lane]
    cdef u32 covers[REACHES]
    cdef u64 known = 0
    cdef int reach, number = trailing_zeros(channel), passed_on = clock.committed
    if clock.sub_groups and t.mates[access.lane].sub_group.has_fenced:
        passed_on |= release_for_mates(t, access, channel, wide, by_order)
    for reach in range(REACHES):
        covers[reach] = clock.tick if by_order >> reach & 1 else item.fenced[reach]
        if covers[reach] or clock.fenced[reach] or passed_on >> reach & 1:
            known |= acquired_by(clock, item, reach)
    for reach in range(2):
        if add_release(clock, &item.released[reach], channel, covers[reach]):
            if reach == GLOBAL_IN_GROUP and not (wide and covers[ACROSS_GROUPS] == covers[reach]):
                clock.has_released = True
    if known:
        clock.leads_to[number] |= known
        if acquired_by(clock, item, ACROSS_GROUPS):
            clock.forwarded |= acquired_by(clock, item, ACROSS_GROUPS)
            clock.forwarding |= channel
        if wide and <u32>known & ~shared.leads_to[number]:
            set_bits(&shared.leads_to[number], <u32>known)
    # Other groups need a record only if there may be accesses for this release to cover.
    if wide and clock.touched_global and (
        covers[ACROSS_GROUPS] or clock.fenced[ACROSS_GROUPS] or clock.committed >> ACROSS_GROUPS & 1
    ):
        release_across_groups(t, access, channel, covers[ACROSS_GROUPS])


cdef void release_across_groups(
    Tracker *t, const Access *access, u64 channel, u32 covers
) noexcept nogil:
    """A release covers more than its own work-item's accesses: also those ordered before it."""
    cdef Clock *clock = &t.clock
    cdef const ItemHistory *item = &t.items[access.lane]
    cdef i64 lane, lanes = access.m.lanes
    cdef Releases *group = releases_of(&t.shared.channels, clock.group, lanes, &t.shared.budget)
    if group == NULL:
        return
    cdef u32 behind = clock.fenced[GLOBAL_IN_GROUP] if covers == clock.tick else item.fenced_behind
    group.channels |= <u32>channel
    group.all_until = max(group.all_until, behind, clock.fenced[ACROSS_GROUPS])
    cover(group, access.lane, covers)
    if clock.has_committed:
        clock.has_committed = False
        for lane in range(lanes):
            cover(group, lane, t.items[lane].committed[GLOBAL_IN_GROUP])
    if clock.has_released and acquired_by(clock, item, GLOBAL_IN_GROUP):
        clock.has_released = False
        for lane in range(lanes):
            cover(group, lane, t.items[lane].released[GLOBAL_IN_GROUP].covers)


cdef inline void cover(Releases *group, i64 lane, u32 tick) noexcept nogil:
    group.until[lane] = max(group.until[lane], tick)
    group.some_until = max(group.some_until, tick)
