# The state of a watch, and the reports that it makes. All strands share one `LaunchState`, and each
# has a `Tracker` of its own for the work-group that it is running.

include "problems.pxi"  # The build makes it from `Problem` in report.py.

cdef enum:
    MOST_REPORTS = 256
    # The flags of a barrier: CLK_LOCAL_MEM_FENCE and CLK_GLOBAL_MEM_FENCE.
    LOCAL_FENCE = 1
    GLOBAL_FENCE = 2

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
    bint across_barrier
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
    Budget budget
    Channels channels
    int lock
    int report_count
    Report *reports[2 * MOST_REPORTS]  # a hash table, by the problem and the two instructions

cdef struct RegionInfo:
    # What a strand knows of one region.
    Span *span
    bint write_only

cdef struct Tracker:
    LaunchState *shared
    Clock clock
    # In a kernel with fences, a barrier may order more than its own flags say, so every barrier is
    # taken to order both global and local memory.
    bint has_fences
    ItemHistory *items  # by lane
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

cdef Handler FENCE, UPDATE4, UPDATE8


cdef inline const Instruction *instruction_of(const Machine *m, const Stamp *by) noexcept nogil:
    return m.code + (by.place >> LANE_BITS)


cdef inline bint is_update(const Instruction *ins) noexcept nogil:
    return ins.run == UPDATE4 or ins.run == UPDATE8


cdef inline bint is_operation(const Instruction *ins, int operation) noexcept nogil:
    return is_update(ins) and ins.operands[MODE] >> 8 == operation


cdef inline bint compares_and_swaps(const Instruction *ins) noexcept nogil:
    """True for `cmpxchg`, and for the float atomics that lowering makes of loops around it."""
    return is_update(ins) and ins.operands[MODE] >> 8 >= ATOMIC_CMPXCHG


cdef void item_of(const Machine *m, const Stamp *by, u64 *result) noexcept nogil:
    """Find the global id of the work-item that made an access."""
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
    const Access *access, Problem problem, const Stamp *other, bint other_write
) noexcept nogil:
    """Add a report, unless there is one already for this problem and pair of instructions."""
    cdef Machine *m = access.m
    cdef LaunchState *shared = (<Tracker *>m.watch_state).shared
    cdef int mine = access.stamp.place >> LANE_BITS, theirs = other.place >> LANE_BITS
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
    made = <Report *>allocate_shadow(&shared.budget, sizeof(Report))
    if made == NULL:
        return
    made.problem, made.instruction, made.earlier = problem, mine, theirs
    made.region = made.span = -1
    if m.regions <= access.region < m.regions + m.region_count:
        made.region = access.region - m.regions
    if shared.spans <= access.span < shared.spans + shared.span_count:
        made.span = access.span - shared.spans
    made.offset = access.offset
    made.region_offset = access.span.start + access.offset - access.region.start
    made.write, made.other_write = access.write, other_write
    made.other_group = other.group != access.stamp.group
    made.across_barrier = other.tick < (<Tracker *>m.watch_state).clock.barrier
    item_of(m, &access.stamp, made.item)
    item_of(m, other, made.other_item)
    spin_lock(&shared.lock)
    while shared.reports[slot] != NULL:
        slot = (slot + 1) % (2 * MOST_REPORTS)
    if shared.report_count < MOST_REPORTS:
        shared.report_count += 1
        publish(&shared.reports[slot], made)
    else:
        free(made)
    spin_unlock(&shared.lock)
