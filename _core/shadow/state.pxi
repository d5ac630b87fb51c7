# The state of a watch, and the reports that it makes. All strands share one `LaunchState`, and each
# has a `Tracker` of its own for the work-group that it is running.

include "problems.pxi"  # The build makes it from `Problem` in report.py.

cdef enum:
    MOST_REPORTS = 256

cdef struct Report:
    # Python gets this as a dict; aiocl/_core/shadow/report.py explains the fields.
    Problem problem
    int instruction
    int earlier
    int region
    int span
    u64 offset
    u64 region_offset
    bint write
    bint other_write
    bint other_group
    bint by_copy
    bint other_by_copy
    bint other_pending
    bint narrow
    int barrier
    int atomic
    bint has_acquired
    int note
    int argument
    u64 value
    u64 other_value
    int other_region
    u64 item[3]
    u64 other_item[3]

cdef struct LaunchState:
    bint strict
    Span *spans  # in order of address
    int span_count
    Span *variables  # one for each of `Machine.regions`; only program-scope variables use theirs
    int variable_count
    const u64 *write_only  # the start and size of each region that the kernel must not read
    int write_only_count
    const char *exclusive  # for each region that is an argument; see aliases.pxi
    int exclusive_count
    Span *aliases  # for each of those; its size is 0 unless the region needs it
    Budget budget
    Channels channels
    int lock
    int report_count
    Report *reports[2 * MOST_REPORTS]  # a hash table, by the problem and the two instructions

cdef struct RegionInfo:
    # What a strand knows of one region.
    Span *span
    bint write_only
    bint is_scratch  # it belongs to the library's collectives

cdef struct Piece:
    # One load or store of an async copy.
    const Region *region
    Span *span
    u64 address
    u64 old  # for a store, the bytes that it replaces
    u64 value
    u32 place  # as in `Stamp`
    unsigned char size
    char write

cdef struct Copy:
    # An async copy that has not been waited for.
    const Instruction *call  # its note
    u64 arguments[NOTE_ARGUMENTS]
    u64 event
    u32 tick  # of its pending stamps
    bint is_awaited  # the coming wait names its event
    u32 callers[WORDS]  # a mask of lanes
    int group_size
    int first_lane
    int absent_lane  # the first that is not among the callers
    const Region *source
    Piece *pieces
    i64 count
    i64 room
    i64 held  # how many of the pieces have been undone

cdef struct Copies:
    Copy **pending  # oldest first
    i64 count
    i64 room
    u64 events  # how many the group has made; they are numbered from 1
    bint some_lack_callers

cdef struct ItemCalls:
    # What notes have said of one work-item's calls. The first five fields are for its next atomic.
    unsigned char order
    unsigned char failure_order  # if the atomic only reads
    char is_narrow
    char uses_result
    char awaits_result
    Copy *copy  # the one whose accesses it is making, or NULL
    # The atomic that it last spun on, with the address and the value there; see spinning.pxi.
    const Instruction *polled_by
    u64 polled
    u64 polled_value

cdef struct PassedBarrier:
    int note  # what it was for
    int instruction
    u32 tick

cdef struct Tracker:
    LaunchState *shared
    Clock clock
    int barrier_kind  # the note that announced the next barrier, and that barrier's reaches
    int barrier_reaches
    PassedBarrier passed[2]  # for messages: the last true barrier, and the last wait or collective
    Copies copies
    ItemHistory *items  # by lane, as is `calls`
    ItemCalls *calls
    RegionInfo *region_infos  # for `Machine.regions`, followed by `Machine.others`
    Span *locals  # one for each of `Machine.regions`; only local arrays use theirs

cdef struct Access:
    # The access that is being checked.
    Machine *m
    const Region *region
    Span *span
    u64 offset
    Stamp stamp
    int lane
    bint write
    bint atomic
    u32 finishes  # if a wait is repeating the access of an async copy, that copy's tick

cdef Handler POLL, UPDATE4, UPDATE8


cdef inline const Instruction *instruction_of(const Machine *m, const Stamp *by) noexcept nogil:
    return m.code + (by.place >> LANE_BITS)


cdef inline bint is_update(const Instruction *ins) noexcept nogil:
    return ins.run == UPDATE4 or ins.run == UPDATE8


cdef inline bint is_operation(const Instruction *ins, int operation) noexcept nogil:
    return is_update(ins) and ins.operands[MODE] >> 8 == operation


cdef inline bint compares_and_swaps(const Instruction *ins) noexcept nogil:
    """True for `cmpxchg`, and for the float atomics that lowering makes of loops around it."""
    return is_update(ins) and ins.operands[MODE] >> 8 >= ATOMIC_CMPXCHG


cdef inline u64 group_size(const Machine *m) noexcept nogil:
    cdef const u64 *size = m.geometry[GEOMETRY_LOCAL_SIZE]
    return size[0] * size[1] * size[2]


cdef void item_of(const Machine *m, const Stamp *by, u64 *result) noexcept nogil:
    """Find the global id of the work-item that made an access."""
    cdef u64 group = by.group - 1, lane = 0 if is_copy(by) else by.place & LANE_MASK, count
    cdef int axis
    for axis in range(3):
        count = m.geometry[GEOMETRY_NUM_GROUPS][axis]
        result[axis] = (
            m.geometry[GEOMETRY_GLOBAL_OFFSET][axis]
            + group % count * m.geometry[GEOMETRY_ENQUEUED_LOCAL_SIZE][axis]
            + lane % m.box[axis]
        )
        group, lane = group // count, lane // m.box[axis]


cdef inline u32 slot_of(Problem problem, int mine, int theirs) noexcept nogil:
    return (<u32>mine * 31 + <u32>theirs * 7 + <u32>problem) % (2 * MOST_REPORTS)


cdef Report *begin_report(
    Machine *m, Problem problem, const Stamp *own, const Stamp *other
) noexcept nogil:
    """A report for `file_report`, or NULL if this problem has one for this pair of instructions."""
    cdef LaunchState *shared = (<Tracker *>m.watch_state).shared
    cdef int mine = own.place >> LANE_BITS, theirs = other.place >> LANE_BITS
    cdef u32 slot = slot_of(problem, mine, theirs)
    cdef Report *made
    while True:
        made = <Report *>published(&shared.reports[slot])
        if made == NULL:
            break
        if made.instruction == mine and made.earlier == theirs and made.problem == problem:
            return NULL
        slot = (slot + 1) % (2 * MOST_REPORTS)
    if shared.report_count == MOST_REPORTS or shared.budget.exceeded:
        return NULL
    made = <Report *>allocate_shadow(&shared.budget, sizeof(Report))
    if made != NULL:
        made.problem, made.instruction, made.earlier = problem, mine, theirs
        made.region = made.span = made.barrier = made.atomic = -1
        item_of(m, own, made.item)
        item_of(m, other, made.other_item)
    return made


cdef void file_report(Machine *m, Report *made) noexcept nogil:
    cdef LaunchState *shared = (<Tracker *>m.watch_state).shared
    cdef u32 slot = slot_of(made.problem, made.instruction, made.earlier)
    spin_lock(&shared.lock)
    while shared.reports[slot] != NULL:
        slot = (slot + 1) % (2 * MOST_REPORTS)
    if shared.report_count < MOST_REPORTS:
        shared.report_count += 1
        publish(&shared.reports[slot], made)
    else:
        free(made)
    spin_unlock(&shared.lock)


cdef Report *report_call(
    Machine *m, Problem problem, const Instruction *note, int lane, int other_lane
) noexcept nogil:
    """Begin a report about the call that a note describes."""
    cdef Stamp own, other
    own.group, own.tick = (<Tracker *>m.watch_state).clock.group, 0
    other = own
    own.place = <u32>(note - m.code) << LANE_BITS | lane
    other.place = <u32>(note - m.code) << LANE_BITS | other_lane
    cdef Report *made = begin_report(m, problem, &own, &other)
    if made != NULL:
        made.note = note.operands[0]
    return made


cdef Report *report_access(
    const Access *access, Problem problem, const Stamp *other, bint other_write
) noexcept nogil:
    """Begin a report about an access."""
    cdef Machine *m = access.m
    cdef LaunchState *shared = (<Tracker *>m.watch_state).shared
    # A wait need not repeat what was said when its copy met the group's other accesses.
    if access.finishes and other.group == access.stamp.group:
        return NULL
    cdef Report *made = begin_report(m, problem, &access.stamp, other)
    if made == NULL:
        return NULL
    if m.regions <= access.region < m.regions + m.region_count:
        made.region = access.region - m.regions
    if shared.spans <= access.span < shared.spans + shared.span_count:
        made.span = access.span - shared.spans
    made.offset = access.offset
    made.region_offset = access.span.start + access.offset - access.region.start
    made.write, made.other_write = access.write, other_write
    made.other_group = other.group != access.stamp.group
    made.by_copy, made.other_by_copy = is_copy(&access.stamp), is_copy(other)
    made.other_pending = is_pending(other)
    if problem == RACE:
        explain_race(<Tracker *>m.watch_state, access, other, made)
    return made


cdef void explain_race(
    const Tracker *t, const Access *access, const Stamp *other, Report *made
) noexcept nogil:
    """Find the barrier or the atomic that the programmer may have relied on."""
    cdef const ItemHistory *item = &t.items[access.lane]
    cdef const Knowledge *seer = &item.knows if item.knows.seen else &t.clock.anyone
    cdef int i, reach = ACROSS_GROUPS if made.other_group else access.span.local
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
