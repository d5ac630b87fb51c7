# The state of a watch. All strands share one `LaunchState`, and each has a `Tracker` of its own for
# the work-group that it is running.

include "problems.pxi"  # The build makes it from `Problem` in report.py.

cdef enum:
    MOST_REPORTS = 256
    MOST_REMARKS = 768
    SLOTS = 2 * (MOST_REPORTS + MOST_REMARKS)

cdef struct Report:
    # Python gets this as a dict; aiocl/_core/shadow/report.py explains the fields.
    Problem problem
    u64 key
    int instruction
    int lane  # whose variables to show, or -1 if they have changed since
    int earlier
    int region
    int span
    u64 offset
    u64 region_offset
    bint write
    bint other_write
    bint other_group
    bint other_sub_group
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
    u32 origin
    Fault fault
    u64 item[3]
    u64 other_item[3]

cdef struct LaunchState:
    bint strict
    bint lane_by_lane  # quick.pxi is not to be used
    int tolerated  # a bit for each kind of fault after which the launch goes on
    bint has_bad_index
    u64 geometry[GEOMETRY_ROWS][3]  # this and `box` are as in each `Machine`
    int box[3]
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
    int remark_count
    Report *reports[SLOTS]  # a hash table, by the problem and the key
    Snapshot *snapshots[SLOTS]  # for each report, or NULL

cdef struct RegionInfo:
    # What a strand knows of one region.
    Span *span
    bint write_only
    # For a local or private variable: so many bytes at its start are known to hold specified
    # values, for every lane. Accesses to those need not look at the bitmaps.
    u64 specified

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
    # What notes have said of one work-item's calls. The first six fields are for its next atomic.
    unsigned char order
    unsigned char failure_order  # if the atomic only reads
    char is_narrow
    char has_sub_group_scope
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
    Arena arena
    Clock clock
    int barrier_kind  # the note that announced the next barrier, and that barrier's reaches
    int barrier_reaches
    PassedBarrier passed[2]  # for messages: the group's last barrier, and the last of a lesser kind
    Copies copies
    # For each lane, the `location_bit` of each of its plain writes since the last barrier.
    u64 *wrote
    ItemHistory *items  # by lane, as are `calls` and `mates`
    ItemCalls *calls
    bint has_histories  # `items` and `calls` may have changed since they were last cleared
    Mate *mates
    SubGroupHistory *sub_groups
    char *has_sub_group_scope  # for each instruction: whether its last atomic had that scope
    RegionInfo *region_infos  # for `Machine.regions`, followed by `Machine.others`
    Span *own  # one for each of `Machine.regions`; only local and private variables use theirs
    char *ended  # for each of those and each lane: whether the variable's function has returned

cdef struct Access:
    # The access that is being checked.
    Machine *m
    const Region *region
    Span *span
    u64 offset  # in the span
    u64 position  # in the region
    int size
    u32 stored  # the shadow of the value that it writes
    u32 loaded
    Stamp stamp
    int lane
    bint write
    bint atomic
    u32 finishes  # if a wait is repeating the access of an async copy, that copy's tick
    # `begin_access` copies these from the span and the clock, so that a loop over many lanes can
    # keep them in registers.
    bint local
    u32 fenced  # the tick of the last barrier for this kind of memory
    bint only_barriers  # see `has_only_barriers`

cdef Handler POLL, UPDATE4, UPDATE8


cdef inline const Instruction *instruction_of(const Machine *m, const Stamp *by) noexcept nogil:
    return m.code + (by.place >> LANE_BITS)


cdef inline Stamp stamp_of(const Machine *m, const Instruction *ins, int lane) noexcept nogil:
    cdef const Clock *clock = &(<Tracker *>m.watch_state).clock
    return Stamp(clock.group, clock.tick, <u32>(ins - m.code) << LANE_BITS | lane)


cdef inline bint has_only_barriers(const Tracker *t) noexcept nogil:
    """Whether, atomics aside, only the group's ordinary barriers have ordered its work-items."""
    cdef const Clock *clock = &t.clock
    return not (clock.has_copies or clock.image_barrier or clock.sub_groups or clock.committed)


cdef inline void begin_access(const Tracker *t, Access *access, Span *span) noexcept nogil:
    access.span, access.local, access.fenced = span, span.local, t.clock.fenced[span.local]
    access.only_barriers = has_only_barriers(t)


cdef inline u64 address_in(const Accesses *made, i64 lane) noexcept nogil:
    return made.base + made.indices[lane] * made.scale


cdef inline i64 lane_after(const Machine *m, i64 count) noexcept nogil:
    """The active lane that follows the first `count` of them, or else the end of their range."""
    return m.active[count] if count < m.active_count else m.high


cdef inline int region_number(const Machine *m, const Region *region) noexcept nogil:
    """Its place in `Machine.regions`, followed by `Machine.others`."""
    if m.regions <= region < m.regions + m.region_count:
        return region - m.regions
    return m.region_count + (region - m.others)


cdef inline bint is_to_image(const Machine *m, const Stamp *by) noexcept nogil:
    return instruction_of(m, by).operands[MODE] & MODE_PIXEL


cdef inline bint is_update(const Instruction *ins) noexcept nogil:
    return ins.run == UPDATE4 or ins.run == UPDATE8


cdef inline bint is_operation(const Instruction *ins, int operation) noexcept nogil:
    return is_update(ins) and ins.operands[MODE] >> OPERATION_SHIFT == operation


cdef inline bint compares_and_swaps(const Instruction *ins) noexcept nogil:
    """True for `cmpxchg`, and for the float atomics that lowering makes of loops around it."""
    return is_update(ins) and ins.operands[MODE] >> OPERATION_SHIFT >= ATOMIC_CMPXCHG
