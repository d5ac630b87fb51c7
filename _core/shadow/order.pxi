# Decides whether atomics and fences put an earlier access before the present one, as they do when
# one work-item writes data and sets a flag, and another sees the flag and reads the data.
#
# An atomic that writes *releases* its location if its order says so, or if a release fence came
# before it. That covers what its work-item did before the atomic, or before the fence. An atomic
# whose result is used *sees* its location, and *acquires* it if its order says so, or once an
# acquire fence follows. An access comes before ours if a release covers it, and our work-item has
# since acquired that location, directly or through a chain of other work-items.
#
# Flags and scopes limit whose accesses to which memory all this applies to. So it is all kept once
# for each *reach*.
#
# Vector clocks for so many work-items would be too large. Instead, locations are hashed to 32
# global and 32 local channels, so that a set of them fits in 64 bits. Two locations that share a
# channel can hide a race, but never invent one. Time is counted in ticks of each work-group's own
# clock, which advances at barriers, fences, async copies and the atomics that can order something.

cdef enum:
    CHANNELS = 32
    MOST_GROUPS = 1 << 24  # groups beyond this number are taken to have released everything

cdef enum:
    # The reaches. For an access within a group, `Span.local` is its reach.
    GLOBAL_IN_GROUP = 0
    LOCAL_IN_GROUP = 1
    ACROSS_GROUPS = 2
    REACHES = 3

cdef enum:
    # As in the library's prelude.h.
    LOCAL_FENCE = 1
    GLOBAL_FENCE = 2
    BOTH_FENCES = 3
    IMAGE_FENCE = 4
    RELAXED = 0
    ACQUIRE = 2
    RELEASE = 3
    ACQ_REL = 4
    SEQ_CST = 5
    WORK_ITEM_SCOPE = 0
    WORK_GROUP_SCOPE = 1
    DEVICE_SCOPE = 2
    SUB_GROUP_SCOPE = 4

cdef struct Knowledge:
    # The channels that a work-item has seen and acquired, and the tick when it last saw them.
    u64 seen
    u64 seen_widely  # by atomics whose scope is wider than the group
    u64 acquired[REACHES]
    u32 seen_at
    u32 seen_by  # the instruction, for messages
    u32 acquired_at[REACHES]

cdef struct Released:
    # One work-item's releases, in one of the two reaches within its group.
    u64 channels
    u64 latest  # those of them that cover everything before `covers`
    u32 covers  # its accesses before this tick are released
    u32 at  # the tick since which that is so
    u32 covered  # what `covers` was until then

cdef struct ItemHistory:
    # What one work-item has done so far.
    u32 fenced[REACHES]  # the tick of its last release fence
    u32 fenced_behind  # the last barrier for global memory before its last fence across groups
    u32 committed[2]  # `fenced`, as it was at the last barrier
    u32 image_fenced  # the tick of its last fence or barrier for images
    Knowledge knows
    Released released[2]

cdef struct Releases:
    # What other groups need to know of one group, even after it has ended.
    u32 channels  # the global ones that it has released
    u32 all_until  # they cover the accesses of all its work-items before this tick,
    u32 some_until  # and of at least one before this, which is enough for a finished async copy
    u32 until[1]  # the same for each work-item; allocated with one element for each lane

cdef struct Channels:
    # The global channels, which all strands of a launch share.
    int lock
    int in_use  # the launch has run an atomic
    u64 leads_to[CHANNELS]  # for each channel, what its releasers had acquired beforehand
    Releases **groups
    i64 group_count

cdef struct Clock:
    # The time in the work-group that a strand is running, and what the group has done so far.
    u32 group  # its number, counted from 1
    u32 tick
    u32 fenced[REACHES]  # the tick of the last barrier that had each reach
    u32 image_barrier  # and of the last one for images
    int sub_groups  # how many the group has, or 0 as long as they do not matter
    bint has_sub_group_scopes  # a fence or an atomic has had such a scope
    bint has_copies  # the group has begun an async copy
    bint touched_global  # the group has made an access to global memory that may race
    u64 wrote  # the union of `Tracker.wrote` over all work-items, for all time
    u64 wrote_before_barrier
    Knowledge anyone  # the union of what the work-items know
    Knowledge everyone  # the part of that which barriers have passed on to all of them
    # The reaches, as bits, of the group's release fences: those since the last barrier, and those
    # before it.
    int fences
    int committed
    # Whether work-items have released or committed accesses within the group, which the next
    # release across groups may take along.
    bint has_released
    bint has_committed
    # What work-items had acquired across groups when they made a release, and the channels of those
    # releases. Whoever acquires one of these within the group gets that too.
    u64 forwarded
    u64 forwarding
    u64 leads_to[2 * CHANNELS]  # as in `Channels`, for the group's own releases


cdef inline u64 channel_of(const Span *span, u64 offset) noexcept nogil:
    cdef u64 mixed = (offset >> 2) + (offset >> 7) * 7 + span.number * 11
    return <u64>1 << (mixed % CHANNELS + CHANNELS * span.local)


cdef inline int reaches_of(u64 flags, u64 scope) noexcept nogil:
    """A bit for each reach of a fence with these flags and this scope."""
    cdef int reaches = 1 << LOCAL_IN_GROUP if flags & LOCAL_FENCE else 0
    if flags & GLOBAL_FENCE:
        reaches |= 1 << GLOBAL_IN_GROUP | <int>(scope >= DEVICE_SCOPE) << ACROSS_GROUPS
    return reaches if scope != WORK_ITEM_SCOPE else 0


cdef inline int within_group(int reach) noexcept nogil:
    """The reach that covers the same memory within a group."""
    return GLOBAL_IN_GROUP if reach == ACROSS_GROUPS else reach


cdef inline bint is_acquire(u64 order) noexcept nogil:
    return order != RELAXED and order != RELEASE


cdef inline bint is_release(u64 order) noexcept nogil:
    return order >= RELEASE


cdef inline u64 acquired_by(const Clock *clock, const ItemHistory *item, int reach) noexcept nogil:
    return item.knows.acquired[reach] | clock.everyone.acquired[reach]


cdef bint leads_to(
    const Clock *clock, const Channels *shared, u64 acquired, u64 released
) noexcept nogil:
    """Whether a chain of atomics leads from a channel in `released` to one in `acquired`."""
    cdef u64 visited = 0
    cdef int channel
    while not acquired & released:
        if acquired == visited:
            return False
        channel = trailing_zeros(acquired & ~visited)
        visited |= <u64>1 << channel
        acquired |= clock.leads_to[channel]
        if channel < CHANNELS:
            acquired |= shared.leads_to[channel]
    return True


cdef bint ordered_in_group(
    const Clock *clock, const ItemHistory *items, const Channels *shared, const Stamp *earlier,
    int lane, int reach, u64 own_channel,
) noexcept nogil:
    """Whether atomics put `earlier`, by a work-item of this group, before what `lane` does now.

    If `earlier` was itself an atomic update, `own_channel` is its channel; otherwise it is 0.
    """
    cdef const Released *source = &items[earlier.place & LANE_MASK].released[reach]
    cdef u32 when = max(items[lane].knows.acquired_at[reach], clock.everyone.acquired_at[reach])
    cdef u64 released = own_channel
    if when <= earlier.tick:  # as it always is for an async copy
        return False
    if earlier.tick < source.covered:
        released |= source.channels
    elif earlier.tick < source.covers and source.at < when:
        released |= source.latest
    return released and leads_to(clock, shared, acquired_by(clock, &items[lane], reach), released)


cdef bint ordered_across_groups(
    const Clock *clock, const ItemHistory *item, const Channels *shared, const Stamp *earlier,
    u64 own_channel,
) noexcept nogil:
    """The same for an access by another group."""
    cdef u64 released = own_channel, acquired = acquired_by(clock, item, ACROSS_GROUPS)
    cdef u32 until
    cdef const Releases *group = NULL
    if clock.forwarded and leads_to(
        clock, shared, acquired_by(clock, item, GLOBAL_IN_GROUP), clock.forwarding
    ):
        acquired |= clock.forwarded
    if not acquired or is_pending(earlier):
        return False
    if earlier.group > MOST_GROUPS:
        return True
    if shared.groups != NULL:
        group = shared.groups[earlier.group - 1]
    if group != NULL:
        until = group.some_until if is_copy(earlier) else group.until[earlier.place & LANE_MASK]
        if tick_of(earlier) < max(until, group.all_until):
            released |= group.channels
    return released and leads_to(clock, shared, acquired, released)


cdef inline bint has_seen(
    const Clock *clock, const ItemHistory *item, const Stamp *update, u64 channel
) noexcept nogil:
    """Whether a work-item has seen the location of an atomic update since that was made."""
    if update.group != clock.group:
        return (item.knows.seen_widely | clock.everyone.seen_widely) & channel != 0
    return (
        (item.knows.seen | clock.everyone.seen) & channel != 0
        and update.tick < max(item.knows.seen_at, clock.everyone.seen_at)
    )


cdef Releases *releases_of(Channels *shared, u32 group, i64 lanes, Budget *budget) noexcept nogil:
    """A group's record, which is made on first use. NULL if it cannot be kept."""
    if group > shared.group_count:
        return NULL
    if published(&shared.groups) == NULL:
        spin_lock(&shared.lock)
        if shared.groups == NULL:
            publish(
                &shared.groups, allocate_shadow(budget, shared.group_count * sizeof(Releases *))
            )
        spin_unlock(&shared.lock)
        if shared.groups == NULL:
            return NULL
    if shared.groups[group - 1] == NULL:
        publish(
            &shared.groups[group - 1],
            allocate_shadow(budget, sizeof(Releases) + lanes * sizeof(u32)),
        )
    return shared.groups[group - 1]
