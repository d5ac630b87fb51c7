# What a watch keeps for a launch and for each strand, and the reports that it makes.


cdef enum Problem:
    RACE = 1
    UNWRITTEN = 2
    WRITE_ONLY = 3

cdef enum:
    MOST_REPORTS = 256
    LOCAL_FENCE = 1
    GLOBAL_FENCE = 2

cdef struct Report:
    Problem problem
    int instruction
    int earlier  # the other access's instruction
    int region  # among those that the code names, or ANY_REGION
    int span  # among those given, or -1
    u64 offset  # in the span
    u64 region_offset
    bint write
    bint other_write
    bint other_group
    bint across_barrier
    u64 item[3]
    u64 other_item[3]

cdef struct Shared:
    bint strict
    Span *spans  # in order of address
    int span_count
    Span *variables  # for each region that the code names
    int variable_count
    const u64 *write_only  # (start, size) of regions
    int write_only_count
    Budget budget
    Channels channels
    int lock
    int report_count
    Report *reports[2 * MOST_REPORTS]  # a hash table

cdef struct Slot:
    # What a strand knows of one region.
    Span *span
    bint write_only

cdef struct Tracker:
    Shared *shared
    Clock clock
    bint fences  # the kernel has some, so a barrier's own flags do not tell all that it orders
    Item *items
    Slot *slots
    Span *locals

cdef struct Touch:
    # The access that is being checked.
    Machine *m
    const Region *region
    Span *span
    u64 offset
    Access access
    int lane
    bint write
    bint atomic

cdef Handler FENCE, UPDATE4, UPDATE8


cdef inline const Instruction *instruction_of(const Machine *m, const Access *by) noexcept nogil:
    return m.code + (by.place >> LANE_BITS)


cdef inline bint is_update(const Instruction *ins) noexcept nogil:
    return ins.run == UPDATE4 or ins.run == UPDATE8


cdef inline bint is_operation(const Instruction *ins, int operation) noexcept nogil:
    return is_update(ins) and ins.operands[MODE] >> 8 == operation


cdef inline bint compares_and_swaps(const Instruction *ins) noexcept nogil:
    return is_update(ins) and ins.operands[MODE] >> 8 >= ATOMIC_CMPXCHG


cdef void item_of(const Machine *m, const Access *by, u64 *result) noexcept nogil:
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
    const Touch *touch, Problem problem, const Access *other, bint other_write
) noexcept nogil:
    cdef Machine *m = touch.m
    cdef Shared *shared = (<Tracker *>m.watch_state).shared
    cdef int mine = touch.access.place >> LANE_BITS, theirs = other.place >> LANE_BITS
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
    made = <Report *>shadow_bytes(&shared.budget, sizeof(Report))
    if made == NULL:
        return
    made.problem, made.instruction, made.earlier = problem, mine, theirs
    made.region = made.span = -1
    if m.regions <= touch.region < m.regions + m.region_count:
        made.region = touch.region - m.regions
    if shared.spans <= touch.span < shared.spans + shared.span_count:
        made.span = touch.span - shared.spans
    made.offset = touch.offset
    made.region_offset = touch.span.start + touch.offset - touch.region.start
    made.write, made.other_write = touch.write, other_write
    made.other_group = other.group != touch.access.group
    made.across_barrier = other.tick < (<Tracker *>m.watch_state).clock.barrier
    item_of(m, &touch.access, made.item)
    item_of(m, other, made.other_item)
    acquire(&shared.lock)
    while shared.reports[slot] != NULL:
        slot = (slot + 1) % (2 * MOST_REPORTS)
    if shared.report_count < MOST_REPORTS:
        shared.report_count += 1
        publish(&shared.reports[slot], made)
    else:
        free(made)
    publish(&shared.lock, 0)
