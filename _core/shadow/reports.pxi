# Makes the reports of a watch. Each problem is reported once for each key, which is usually the
# pair of instructions that are involved.

cdef void item_of(const LaunchState *shared, const Stamp *by, u64 *result) noexcept nogil:
    """Find the global id of the work-item that made an access."""
    cdef u64 group = by.group - 1, lane = 0 if is_copy(by) else by.place & LANE_MASK, count
    cdef int axis
    for axis in range(3):
        count = shared.geometry[GEOMETRY_NUM_GROUPS][axis]
        result[axis] = (
            shared.geometry[GEOMETRY_GLOBAL_OFFSET][axis]
            + group % count * shared.geometry[GEOMETRY_ENQUEUED_LOCAL_SIZE][axis]
            + lane % shared.box[axis]
        )
        group, lane = group // count, lane // shared.box[axis]


cdef inline int slot_of(LaunchState *shared, Problem problem, u64 key) noexcept nogil:
    """The slot that has the report with this key, or else the empty one that would take it."""
    cdef int slot = ((key + problem) * 0x9E3779B97F4A7C15ULL >> 40) % SLOTS
    cdef const Report *made = <Report *>published(&shared.reports[slot])
    while made != NULL and (made.key != key or made.problem != problem):
        slot = (slot + 1) % SLOTS
        made = <Report *>published(&shared.reports[slot])
    return slot


cdef inline bint is_remark(Problem problem) noexcept nogil:
    return problem == UNWRITTEN or problem == LEFT


cdef inline int *room_for(LaunchState *shared, Problem problem) noexcept nogil:
    """The count that a report adds to, or NULL if that is at its limit.

    Remarks have a count of their own, so that they cannot crowd out the bugs.
    """
    if is_remark(problem):
        return &shared.remark_count if shared.remark_count < MOST_REMARKS else NULL
    return &shared.report_count if shared.report_count < MOST_REPORTS else NULL


cdef Report *new_report(
    Machine *m, Problem problem, u64 key, const Stamp *own, const Stamp *other
) noexcept nogil:
    """A report for `file_report`, or NULL if there is no room for it."""
    cdef LaunchState *shared = (<Tracker *>m.watch_state).shared
    if room_for(shared, problem) == NULL or shared.budget.exceeded:
        return NULL
    cdef Report *made = <Report *>allocate_shadow(&shared.budget, sizeof(Report))
    if made != NULL:
        made.problem, made.key = problem, key
        made.instruction, made.earlier = own.place >> LANE_BITS, other.place >> LANE_BITS
        made.lane = own.place & LANE_MASK
        if is_copy(own) or problem in (UNWRITTEN, NEVER_WAITED, CALLERS_DIFFER):
            made.lane = -1
        made.region = made.span = made.barrier = made.atomic = -1
        item_of(shared, own, made.item)
        item_of(shared, other, made.other_item)
    return made


cdef inline Report *begin_keyed_report(
    Machine *m, Problem problem, u64 key, const Stamp *own, const Stamp *other
) noexcept nogil:
    """As `new_report`, and also NULL if the problem has a report with this key."""
    cdef LaunchState *shared = (<Tracker *>m.watch_state).shared
    cdef const Report *found = <Report *>published(&shared.reports[slot_of(shared, problem, key)])
    if found != NULL and found.key == key and found.problem == problem:
        return NULL
    return new_report(m, problem, key, own, other)


cdef inline Report *begin_report(
    Machine *m, Problem problem, const Stamp *own, const Stamp *other
) noexcept nogil:
    cdef u64 key = <u64>(own.place >> LANE_BITS) << 32 | other.place >> LANE_BITS
    return begin_keyed_report(m, problem, key, own, other)


cdef int file_report(Machine *m, Report *made) noexcept nogil:
    """Returns the slot of the report with that key, which another strand may have filed, or -1."""
    cdef LaunchState *shared = (<Tracker *>m.watch_state).shared
    cdef Snapshot *values = NULL
    if made.lane >= 0 and is_active(m, made.lane):
        values = take_snapshot(m, made.lane)
    spin_lock(&shared.lock)
    cdef int slot = slot_of(shared, made.problem, made.key)
    cdef int *count = room_for(shared, made.problem)
    cdef bint is_new = shared.reports[slot] == NULL and count != NULL
    if is_new:
        count[0] += 1
        shared.snapshots[slot] = values
        publish(&shared.reports[slot], made)
    else:
        free(made)
        free(values)
        slot = -1 if shared.reports[slot] == NULL else slot
    spin_unlock(&shared.lock)
    cdef int reason
    if is_new and m.taps != NULL and made.problem != UNWRITTEN:
        reason = STOP_LEFT if made.problem == LEFT else STOP_REPORT
        m.taps.stop(m, reason, made.instruction, made.lane if values != NULL else m.low)
    return slot


cdef Report *report_call(
    Machine *m, Problem problem, const Instruction *note, int lane, int other_lane
) noexcept nogil:
    """Begin a report about the call that a note describes."""
    cdef Stamp own = stamp_of(m, note, lane), other = stamp_of(m, note, other_lane)
    cdef Report *made = begin_report(m, problem, &own, &other)
    if made != NULL:
        made.note = note.operands[0]
    return made


cdef void locate_access(const Access *access, Report *made) noexcept nogil:
    """Add to a report where an access goes."""
    cdef const Machine *m = access.m
    cdef const LaunchState *shared = (<Tracker *>m.watch_state).shared
    if region_number(m, access.region) < m.region_count:
        made.region = access.region - m.regions
    if shared.spans <= access.span < shared.spans + shared.span_count:
        made.span = access.span - shared.spans
    made.offset, made.region_offset, made.write = access.offset, access.position, access.write


cdef Report *report_access(
    const Access *access, Problem problem, const Stamp *other, bint other_write
) noexcept nogil:
    """Begin a report about an access."""
    # A wait need not repeat what was said when its copy met the group's other accesses.
    if access.finishes and other.group == access.stamp.group:
        return NULL
    cdef Report *made = begin_report(access.m, problem, &access.stamp, other)
    if made == NULL:
        return NULL
    locate_access(access, made)
    made.other_write, made.other_group = other_write, other.group != access.stamp.group
    made.by_copy, made.other_by_copy = is_copy(&access.stamp), is_copy(other)
    made.other_pending = is_pending(other)
    if problem == RACE:
        explain_race(<Tracker *>access.m.watch_state, access, other, made)
    return made


cdef void explain_race(
    const Tracker *t, const Access *access, const Stamp *other, Report *made
) noexcept nogil:
    """Find the barrier or the atomic that the programmer may have relied on."""
    cdef const ItemHistory *item = &t.items[access.lane]
    cdef const Knowledge *seer = &item.knows if item.knows.seen else &t.clock.anyone
    cdef int i, reach = ACROSS_GROUPS if made.other_group else access.span.local
    if t.clock.sub_groups and not made.other_group:
        made.other_sub_group = not are_mates(t, &access.stamp, other)
    for i in range(1, -1, -1):
        if not made.other_group and other.tick < t.passed[i].tick:
            made.barrier, made.note = t.passed[i].instruction, t.passed[i].note
    if seer.seen and (made.other_group or other.tick < seer.seen_at):
        made.atomic, made.has_acquired = seer.seen_by, acquired_by(&t.clock, item, reach) != 0
    made.narrow = access.atomic and instruction_of(access.m, other).operands[MODE] & MODE_ATOMIC


cdef void report(
    const Access *access, Problem problem, const Stamp *other, bint other_write
) noexcept nogil:
    cdef Report *made = report_access(access, problem, other, other_write)
    if made != NULL:
        file_report(access.m, made)
