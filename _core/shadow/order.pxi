# Decides whether atomics put an earlier access before the present one, as they do when one
# work-item writes data and sets a flag, and another sees the flag and reads the data.
#
# Every atomic operation is taken to acquire its location, and one that writes also releases it. An
# access comes before ours if its work-item released a location after it, and our work-item has
# since acquired that location, directly or through a chain of other work-items.
#
# Vector clocks for so many work-items would be too large. Instead, locations are hashed to 32
# global and 32 local channels, so that a set of them fits in 64 bits. Two locations that share a
# channel can hide a race, but never invent one. Time is counted in ticks of each work-group's own
# clock, which advances at every barrier and atomic.

cdef enum:
    CHANNELS = 32
    MOST_GROUPS = 1 << 24  # groups beyond this number are taken to have released everything

cdef struct ItemHistory:
    # What one work-item has done so far.
    u64 acquired  # a set of channels, as is `released`
    u64 released
    u64 wrote  # the `location_bit` of each of its plain writes since the barrier `wrote_since`
    u32 wrote_since
    u32 acquired_at  # the tick of its last acquire
    u32 released_at  # the tick of its last release
    u32 released_before  # the tick of the release before that one

cdef struct Releases:
    # What other groups need to know of one group, even after it has ended.
    u32 channels  # the global ones that it has released
    u32 released_until  # as in `Clock`
    u32 at[1]  # the tick of each lane's last release; allocated with one element for each lane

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
    u32 fenced[2]  # the tick of the last barrier for global memory, and for local memory
    u32 barrier  # the tick of the last barrier of any kind
    # The last barrier before the group's latest release. That release covers what any work-item of
    # the group did before the barrier.
    u32 released_until
    bint touched_global  # the group has made a plain access to global memory that may race
    ItemHistory all  # the union of the work-items' histories
    ItemHistory at_barrier  # that union at the last barrier, which every work-item now shares
    u64 leads_to[CHANNELS]  # as in `Channels`, for the local channels


cdef inline u64 channel_of(const Span *span, u64 offset) noexcept nogil:
    cdef u64 mixed = (offset >> 2) + (offset >> 7) * 7 + span.number * 11
    return <u64>1 << (mixed % CHANNELS + CHANNELS * span.local)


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
        if channel < CHANNELS:
            acquired |= shared.leads_to[channel]
        else:
            acquired |= clock.leads_to[channel - CHANNELS]
    return True


cdef bint ordered_by_atomics(
    const Clock *clock, const ItemHistory *items, const Channels *shared, const Stamp *earlier,
    int lane, u64 own_channel,
) noexcept nogil:
    """Whether atomics put `earlier` before what `lane` does now.

    If `earlier` was itself an atomic update, `own_channel` is the channel that it released;
    otherwise it is 0.
    """
    cdef u64 released = 0, acquired = items[lane].acquired | clock.at_barrier.acquired
    cdef u32 tick = earlier.tick, when = max(items[lane].acquired_at, clock.at_barrier.acquired_at)
    cdef const ItemHistory *source = &items[earlier.place & LANE_MASK]
    cdef const Releases *group
    if not acquired:
        return False
    if earlier.group == clock.group:
        if when <= tick:
            return False
        released = own_channel
        if tick < source.released_before or tick < source.released_at < when:
            released |= source.released
        if tick < clock.released_until:
            released |= clock.all.released
    elif earlier.group > MOST_GROUPS:
        return True
    else:
        released = own_channel
        group = shared.groups[earlier.group - 1] if shared.groups != NULL else NULL
        if group != NULL and tick < max(group.released_until, group.at[earlier.place & LANE_MASK]):
            released |= group.channels
    return released and leads_to(clock, shared, acquired, released)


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


cdef inline void record_atomic(
    Clock *clock, ItemHistory *items, Channels *shared, int lane, i64 lanes, u64 channel,
    bint write, Budget *budget,
) noexcept nogil:
    """Note that `lane` has acquired `channel`, and has released it too if the atomic writes."""
    cdef ItemHistory *item = &items[lane]
    cdef u64 known = item.acquired | clock.at_barrier.acquired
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
        # The record is needed only if there may be earlier accesses for this release to cover.
        if clock.touched_global or clock.barrier or item.released_at:
            group = releases_of(shared, clock.group, lanes, budget)
            if group != NULL:
                group.channels |= <u32>channel
                group.released_until, group.at[lane] = clock.barrier, clock.tick
    item.released |= channel
    clock.all.released |= channel
    item.released_before, item.released_at = item.released_at, clock.tick
    clock.released_until = clock.barrier
