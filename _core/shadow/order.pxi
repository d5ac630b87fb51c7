# Whether an earlier access happens before the present one.
#
# A group's clock ticks at each barrier and atomic. Every atomic acquires its location, and one that
# writes releases it. Locations are hashed to 32 global and 32 local "channels", so a collision can
# hide a race, but never invents one.

cdef enum:
    CHANNELS = 32
    MOST_GROUPS = 1 << 24  # whose releases are kept; later ones count as having released all

cdef struct Item:
    u64 acquired  # channels
    u64 released
    u64 wrote  # a hash of the places of its plain writes
    u32 wrote_since  # the barrier that `wrote` counts from
    u32 acquired_at
    u32 released_at
    u32 released_before  # the release before that

cdef struct Releases:
    # What other groups need to know of one group, even after its end.
    u32 channels
    u32 covered  # every access before this tick was released, thanks to a barrier
    u32 at[1]  # for each lane

cdef struct Channels:
    # Shared by a launch's strands.
    int lock
    int in_use
    u64 leads_to[CHANNELS]  # what those who released each one had acquired by then
    Releases **groups
    i64 group_count

cdef struct Clock:
    # Of the group that a strand is running.
    u32 group
    u32 tick
    u32 fenced[2]  # the last barrier for global, and for local memory
    u32 barrier  # the last of any kind
    u32 covered
    bint touched_global
    Item all  # the union of the items
    Item settled  # the same at the last barrier, which every item therefore shares
    u64 leads_to[CHANNELS]


cdef inline u64 channel_of(const Span *span, u64 offset) noexcept nogil:
    cdef u64 mixed = (offset >> 2) + (offset >> 7) * 7 + span.number * 11
    return <u64>1 << (mixed % CHANNELS + CHANNELS * span.local)


cdef bint leads_to(
    const Clock *clock, const Channels *shared, u64 acquired, u64 released
) noexcept nogil:
    cdef u64 visited = 0
    cdef int channel
    while not acquired & released:
        if acquired == visited:
            return False
        channel = trailing_zeros(acquired & ~visited)
        visited |= <u64>1 << channel
        if channel < CHANNELS:
            acquired |= shared.leads_to[channel]
        else:
            acquired |= clock.leads_to[channel - CHANNELS]
    return True


cdef bint synchronised(
    const Clock *clock, const Item *items, const Channels *shared, const Access *earlier, int lane,
    u64 own_channel,
) noexcept nogil:
    """Whether atomics order `earlier` before `lane`. `own_channel` is set if it was an update."""
    cdef u64 released = 0, acquired = items[lane].acquired | clock.settled.acquired
    cdef u32 tick = earlier.tick, when = max(items[lane].acquired_at, clock.settled.acquired_at)
    cdef const Item *source = &items[earlier.place & LANE_MASK]
    cdef const Releases *group
    if not acquired:
        return False
    if earlier.group == clock.group:
        if when <= tick:
            return False
        released = own_channel
        if tick < source.released_before or tick < source.released_at < when:
            released |= source.released
        if tick < clock.covered:
            released |= clock.all.released
    elif earlier.group > MOST_GROUPS:
        return True
    else:
        released = own_channel
        group = shared.groups[earlier.group - 1] if shared.groups != NULL else NULL
        if group != NULL and tick < max(group.covered, group.at[earlier.place & LANE_MASK]):
            released |= group.channels
    return released and leads_to(clock, shared, acquired, released)


cdef Releases *releases_of(Channels *shared, u32 group, i64 lanes, Budget *budget) noexcept nogil:
    if group > shared.group_count:
        return NULL
    if published(&shared.groups) == NULL:
        acquire(&shared.lock)
        if shared.groups == NULL:
            publish(&shared.groups, shadow_bytes(budget, shared.group_count * sizeof(Releases *)))
        publish(&shared.lock, 0)
        if shared.groups == NULL:
            return NULL
    if shared.groups[group - 1] == NULL:
        publish(
            &shared.groups[group - 1], shadow_bytes(budget, sizeof(Releases) + lanes * sizeof(u32))
        )
    return shared.groups[group - 1]


cdef inline void pass_atomic(
    Clock *clock, Item *items, Channels *shared, int lane, i64 lanes, u64 channel, bint write,
    Budget *budget,
) noexcept nogil:
    cdef Item *item = &items[lane]
    cdef u64 known = item.acquired | clock.settled.acquired
    cdef int number = trailing_zeros(channel)
    cdef Releases *group
    if not shared.in_use:
        shared.in_use = True
    item.acquired |= channel
    clock.all.acquired |= channel
    item.acquired_at = clock.all.acquired_at = clock.tick
    if not write:
        return
    if number >= CHANNELS:
        clock.leads_to[number - CHANNELS] |= known
    else:
        if <u32>known & ~shared.leads_to[number]:
            set_bits(&shared.leads_to[number], <u32>known)
        if clock.touched_global or clock.barrier or item.released_at:
            group = releases_of(shared, clock.group, lanes, budget)
            if group != NULL:
                group.channels |= <u32>channel
                group.covered, group.at[lane] = clock.barrier, clock.tick
    item.released |= channel
    clock.all.released |= channel
    item.released_before, item.released_at = item.released_at, clock.tick
    clock.covered = clock.barrier
