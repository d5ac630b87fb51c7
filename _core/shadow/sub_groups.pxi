# What sub-groups add to the order of a work-group's accesses, which order.pxi describes.
#
# A sub-group's barrier orders the accesses of that sub-group alone. It also joins its work-items,
# the *mates*, for atomics: a release by one covers what all did before the barrier, and what one
# has acquired holds for all after it.
#
# A fence or an atomic whose scope is the sub-group is recorded as if its scope were the work-group.
# An order between two sub-groups then counts only if the first has since made a release of a wider
# scope, and the second such an acquire. That can hide a race, but never invent one.
#
# None of this is kept for a group until it is needed, which `Clock.sub_groups` tells.

from aiocl._core.machine.sub_groups cimport *

cdef struct SubGroupHistory:
    u32 fenced[2]  # the tick of its last barrier for global memory, and for local memory
    u32 released_beyond  # accesses before this tick may be released to other sub-groups
    u32 acquired_beyond  # and those of other sub-groups before this one may have been acquired
    bint has_fenced  # it has passed a barrier that a later release may have to take along

cdef struct Mate:
    # What one work-item has done as a member of its sub-group.
    SubGroupHistory *sub_group
    u32 fenced_behind[REACHES]  # its sub-group's `fenced`, as it was at its last release fence
    u32 passed_on[REACHES]  # its own last release fence before its sub-group's last barrier


cdef void follow_sub_groups(Tracker *t, const Machine *m) noexcept nogil:
    """Start to keep the histories. Any release or acquire so far had a wider scope."""
    cdef int lane, count = (group_size(m) - 1) // full_sub_group_size(m) + 1
    t.clock.sub_groups = count
    memset(t.mates, 0, m.lanes * sizeof(Mate))
    memset(t.sub_groups, 0, count * sizeof(SubGroupHistory))
    for lane in range(count):
        t.sub_groups[lane].released_beyond = t.sub_groups[lane].acquired_beyond = t.clock.tick
    for lane in range(m.lanes):
        if is_in_group(m, lane):
            t.mates[lane].sub_group = t.sub_groups + sub_group_of(m, lane)


cdef inline bint are_mates(const Tracker *t, const Stamp *one, const Stamp *other) noexcept nogil:
    """For two accesses by this group. Any work-item may make a part of an async copy."""
    if is_copy(one) or is_copy(other):
        return t.clock.sub_groups == 1
    return t.mates[one.place & LANE_MASK].sub_group == t.mates[other.place & LANE_MASK].sub_group


cdef bint ordered_in_sub_group(
    const Tracker *t, const Access *access, const Stamp *earlier
) noexcept nogil:
    """Whether a barrier of the sub-group that made both accesses lies between them."""
    cdef const Mate *mate = &t.mates[earlier.place & LANE_MASK]
    cdef int reach = access.span.local
    return are_mates(t, &access.stamp, earlier) and (
        earlier.tick < max(mate.sub_group.fenced[reach], mate.passed_on[reach])
    )


cdef bint scopes_fall_short(
    const Tracker *t, const Access *access, const Stamp *earlier, bint was_update
) noexcept nogil:
    """Whether the atomics that seem to order two accesses of the group stay within sub-groups."""
    cdef const SubGroupHistory *first = t.mates[earlier.place & LANE_MASK].sub_group
    cdef const SubGroupHistory *second = t.mates[access.lane].sub_group
    cdef u32 acquired = max(second.acquired_beyond, t.clock.everyone.acquired_at[access.span.local])
    return first != second and (
        acquired <= earlier.tick or not was_update and first.released_beyond <= earlier.tick
    )


cdef bint are_atomic_apart(const Tracker *t, const Access *access, const Stamp *by) noexcept nogil:
    """Whether two atomics are by different sub-groups, and one is atomic only in its own."""
    return not are_mates(t, &access.stamp, by) and (
        t.has_sub_group_scope[access.stamp.place >> LANE_BITS]
        or t.has_sub_group_scope[by.place >> LANE_BITS]
    )


cdef inline u64 see_scope(
    Tracker *t, const Machine *m, int lane, u64 scope, bint releases, bint acquires, u32 tick
) noexcept nogil:
    """Note how far a fence or an atomic at `tick` reaches. Return the scope to record for it."""
    if scope == SUB_GROUP_SCOPE:
        if not t.clock.sub_groups:
            follow_sub_groups(t, m)
        t.clock.has_sub_group_scopes = True
        return WORK_GROUP_SCOPE
    if t.clock.sub_groups and releases:
        t.mates[lane].sub_group.released_beyond = tick
    if t.clock.sub_groups and acquires:
        t.mates[lane].sub_group.acquired_beyond = tick
    return scope


cdef void record_sub_group_barrier(
    Tracker *t, Machine *m, const Instruction *ins, u64 flags, u64 scope
) noexcept nogil:
    """The active lanes are those of one sub-group."""
    cdef SubGroupHistory *history = t.mates[m.low].sub_group
    if scope == WORK_ITEM_SCOPE:
        flags &= LOCAL_FENCE  # Local memory ignores the scope.
    cdef int lane, reach, in_group = reaches_of(flags, WORK_GROUP_SCOPE)
    cdef bint is_wider = scope != SUB_GROUP_SCOPE and scope != WORK_ITEM_SCOPE
    advance_clock(t)
    t.passed[1] = PassedBarrier(NOTE_SUB_GROUP_BARRIER, ins - m.code, t.clock.tick)
    history.has_fenced = True
    for reach in range(2):
        if in_group >> reach & 1:
            history.fenced[reach] = t.clock.tick
    for lane in range(m.low, m.high):
        if is_active(m, lane) and is_wider:
            see_scope(t, m, lane, scope, True, True, t.clock.tick)
            record_fence(t, lane, reaches_of(flags, scope), SEQ_CST)
        if is_active(m, lane) and not t.shared.strict:
            memcpy(t.mates[lane].passed_on, t.items[lane].fenced, sizeof(t.mates[lane].passed_on))
    if t.clock.anyone.seen:
        share_knowledge(t, m, in_group)


cdef void share_knowledge(Tracker *t, Machine *m, int in_group) noexcept nogil:
    """Give each active lane what any of them knows, as `record_barrier` does for a whole group."""
    cdef Knowledge anyone
    cdef int lane
    memset(&anyone, 0, sizeof(anyone))
    for lane in range(m.low, m.high):
        if is_active(m, lane):
            pass_on(&anyone, &t.items[lane].knows, -1)
    for lane in range(m.low, m.high):
        if is_active(m, lane):
            pass_on(&t.items[lane].knows, &anyone, in_group if t.shared.strict else -1)


cdef int release_for_mates(
    Tracker *t, const Access *access, u64 channel, bint wide, int by_order
) noexcept nogil:
    """Let an atomic write release what its sub-group's barriers have put before it.

    Returns a bit for each reach in which there was any.
    """
    cdef const Machine *m = access.m
    cdef const Mate *own = &t.mates[access.lane]
    cdef Releases *group = NULL
    cdef u32 covers, behind[REACHES]
    cdef int lane, reach, reaches = 0
    for reach in range(REACHES):
        behind[reach] = own.fenced_behind[reach]
        if by_order >> reach & 1:
            behind[reach] = own.sub_group.fenced[within_group(reach)]
    # Mates lie side by side, apart from the lanes that a narrower group leaves over.
    lane = access.lane
    while lane and t.mates[lane - 1].sub_group in (own.sub_group, NULL):
        lane -= 1
    while lane < m.lanes and t.mates[lane].sub_group in (own.sub_group, NULL):
        for reach in range(REACHES if t.mates[lane].sub_group != NULL else 0):
            covers = max(behind[reach], t.mates[lane].passed_on[reach])
            reaches |= <int>(covers > 0) << reach
            if reach != ACROSS_GROUPS:
                if add_release(&t.clock, &t.items[lane].released[reach], channel, covers):
                    t.clock.has_released |= reach == GLOBAL_IN_GROUP
            elif covers and wide and t.clock.touched_global:
                group = releases_of(&t.shared.channels, t.clock.group, m.lanes, &t.shared.budget)
                if group != NULL:
                    group.channels |= <u32>channel
                    cover(group, lane, covers)
        lane += 1
    return reaches


cdef void check_cluster(Machine *m, const Instruction *ins) noexcept nogil:
    cdef u64 size = argument(m, ins, 0, m.low), most = argument(m, ins, 1, m.low)
    cdef bint is_constant = argument(m, ins, 2, m.low)
    cdef Report *made
    if not (is_constant and 0 < size <= most) or size & (size - 1):
        made = report_call(m, BAD_CLUSTER, ins, m.low, m.low)
        if made != NULL:
            made.argument, made.value, made.other_value = is_constant, size, most
            file_report(m, made)


cdef void note_for_sub_group(Tracker *t, Machine *m, const Instruction *ins) noexcept nogil:
    cdef int kind = ins.operands[KIND]
    cdef u64 first = argument(m, ins, 0, m.low), second = argument(m, ins, 1, m.low)
    if kind == NOTE_SUB_GROUP_BARRIER or kind == NOTE_BARRIER:
        first |= GLOBAL_FENCE if first & IMAGE_FENCE else 0  # Pixels are global memory too.
        # Flags that differ are reported, so the races that would follow from them need not be.
        record_sub_group_barrier(t, m, ins, first if agree(m, ins, 2) else <u64>BOTH_FENCES, second)
    elif kind == NOTE_INVERSE_BALLOT:
        agree(m, ins, 4)
    elif agree(m, ins, 1) and kind == NOTE_SUB_GROUP_BROADCAST and t.shared.strict:
        # On devices such a broadcast only has no result, but the specification forbids it.
        if first >= second:
            report_no_such_item(m, ins, 0, second)


cdef void see_sub_group_note(Tracker *t, Machine *m, const Instruction *ins) noexcept nogil:
    """Read the note for each sub-group in turn, with the others' lanes made inactive meanwhile."""
    cdef u32 active[WORDS]
    cdef SubGroup sub_group
    cdef int word
    memcpy(active, m.mask, sizeof(active))
    before_sub_groups(&sub_group)
    while next_sub_group(m, &sub_group):
        memset(m.mask, 0, sizeof(m.mask))
        add_sub_group(m.mask, &sub_group)
        for word in range(m.words):
            m.mask[word] &= active[word]
        activate(m)
        note_for_sub_group(t, m, ins)
        memcpy(m.mask, active, sizeof(active))
    activate(m)
