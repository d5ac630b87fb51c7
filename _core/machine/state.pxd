# The state of the interpreter on one strand of a launch, and the helpers that all handlers share.
# docs/architecture.md explains the ideas; this is the place to look up a field.
#
# A `Machine` runs one batch of work-items at a time, with each work-item in one lane. Lanes come in
# chunks of 32, and the mask has one word for each chunk, with a bit set for each active lane. All
# registers lie in one block of memory: first the scalars, then the vectors. A header before each
# vector has room for a `Survey`.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from aiocl._core.system cimport atomic_load

include "constants.pxi"  # which build.py generates from aiocl._core.bytecode

ctypedef uint8_t u8
ctypedef uint16_t u16
ctypedef uint32_t u32
ctypedef uint64_t u64
ctypedef int32_t i32
ctypedef int64_t i64
ctypedef float f32
ctypedef double f64

cdef extern from "simd.h" nogil:
    # A `restrict` pointer, which lets loops vectorise. Two operands are either the same register or
    # do not overlap at all.
    ctypedef void *Register "aiocl_register"
    int lowest_bit "__builtin_ctz"(u32)
    int leading_zeros "__builtin_clz"(u32)
    int count_bits "__builtin_popcount"(u32)
    u32 sign_bits "aiocl_sign_bits"(const i32 *chunk)
    void copy_block "aiocl_copy"(void *, const void *, int size)  # 16, or a multiple of 32
    const u32 *LANE_BIT "aiocl_lane_bit"
    const u32 *NO_LANES "aiocl_no_lanes"

cdef enum:
    WORDS = MAX_LANES // CHUNK  # in a mask
    REGISTER_HEADER = 64  # bytes before each vector register's lanes
    ANY_REGION = -1

# Carries out one instruction, and gets the addresses of its first four operands ready-made. It
# returns the instruction to run next, or NULL if the batch has ended, paused or faulted.
ctypedef const Instruction *(*Handler)(
    Machine *, const Instruction *, Register, Register, Register, Register
) noexcept nogil

cdef struct Instruction:
    Handler run
    i32 operands[MAX_OPERANDS]  # registers and jump targets are offsets in bytes

cdef struct Region:
    # A range of memory that the kernel may use, such as a buffer argument or a local array.
    u64 start  # its address as the kernel sees it
    u64 size
    char *data  # where its bytes really are, which differs for private and local memory
    int storage  # one of the STORAGE_ constants
    int writable
    int unit  # for private memory: the lanes' copies are interleaved in pieces of this many bytes
    const char *pattern  # for the watch: a BYTE_ constant for each byte, repeating after `period`
    i64 period  # 0 if all are BYTE_MEMBER
    u64 align  # for the watch: the most alignment that may be assumed of `start`, or 0 for any

cdef struct Waiting:
    # Lanes that have branched ahead to `place`, and wait there for the others.
    const Instruction *place
    u32 mask[WORDS]

cdef struct Suspended:
    # Lanes that are set aside so that others can run; see handlers/polling.pxi. Their copy of the
    # registers follows this struct in memory, and then the entries of any lanes that go with them.
    Suspended *next
    const Instruction *place
    bint at_barrier
    int waiting_count  # how many such entries there are, each a `Waiting`
    u32 mask[WORDS]

cdef enum Spacing:
    # How the indices in a register follow each other.
    EVEN  # each lane's is `step` more than the one before
    EVEN_RUNS  # the same, but only within each run of 8 lanes
    EVEN_ROWS  # the same, but only within rows of some other length
    SCATTERED
    TOO_FAR_APART  # they are 64-bit indices whose differences do not fit in 32 bits

cdef struct Survey:
    # What is known of a register of indices; see handlers/access/survey.pxi.
    i64 origin  # 64-bit indices are kept as 32-bit distances from this
    i32 least
    i32 most
    i32 step
    i32 row  # lanes in each evenly spaced run or row
    Spacing spacing

cdef struct Fault:
    int kind  # one of the FAULT_ constants, or 0 for no fault
    int instruction
    int lane  # an active one: the work-item's own, unless the fault is that it is elsewhere
    int region  # an index into `Machine.regions` followed by `Machine.others`, or ANY_REGION
    int size  # of the access or the array index; for a barrier, how many work-items reached it
    int write
    u64 address  # for an array index, the index; for a barrier, the size of the group
    u64 start  # of the region
    u64 extent
    u64 global_id[3]

cdef struct Accesses:
    # The loads or stores that one instruction makes for the active lanes, which `Machine.active`
    # lists. All are in the bounds of one region. A lane's address is base + indices[lane] * scale.
    const Region *region
    u64 base
    const i32 *indices
    i64 scale
    u64 least  # no lane's address is below this, or above `most`
    u64 most
    i64 run  # the list falls into runs of this many lanes, of which the last may be shorter
    i64 stride  # from one address to the next within a run
    int size
    bint write
    const void *values  # the register that a store takes them from
    bint values_vary

cdef struct WatchHooks:
    # The functions through which a `Watch` sees a launch, called on the thread that runs it. Each
    # strand calls `open` once, and keeps the result as `Machine.watch_state`. A result of NULL
    # means that memory has run out.
    void *(*open)(WatchHooks *, Machine *) noexcept nogil
    void (*begin_group)(Machine *) noexcept nogil
    # It returns the first lane that must still be shown to `access`, along with all later ones.
    i64 (*accesses)(Machine *, const Instruction *, const Accesses *) noexcept nogil
    void (*access)(
        Machine *, const Instruction *, int lane, const Region *, u64 address, int size,
        bint write, bint atomic, u64 value
    ) noexcept nogil
    void (*barrier)(Machine *, const Instruction *) noexcept nogil
    void (*note)(Machine *, const Instruction *) noexcept nogil
    # These two return whether the launch goes on. `fault` is about `Machine.fault`.
    bint (*alert)(Machine *, const Instruction *, bint varies) noexcept nogil
    bint (*fault)(Machine *) noexcept nogil
    void (*close)(Machine *) noexcept nogil

cdef struct TapHooks:
    # The functions through which a `Listener` hears of a launch, on the thread that runs it.
    void (*see)(Machine *, const Instruction *tap) noexcept nogil
    void (*stop)(Machine *, int reason, int instruction, int lane) noexcept nogil
    bint may_stop  # `stop` may wait for a user

cdef struct Slot:
    # A vector register with a copy of a variable, which only reports and prompts read. Slots lie
    # beyond `Machine.register_bytes`, so that suspended lanes share them with the others.
    i32 offset
    bint is_wide

cdef struct Machine:
    # `mask` says which lanes are active. They all lie in [low, high), and [first, end) is that
    # range widened to whole chunks. Call `activate` after changing the mask.
    i64 first
    i64 end
    i64 low
    i64 high
    bint dense  # every lane in [low, high) is active
    int words  # chunks in the batch, and so words of the mask that are in use
    i64 lanes  # in the batch
    u32 mask[WORDS]
    i64 active_count  # how many lanes `active` lists, or 0 if the mask has changed since
    u16 active[MAX_LANES + 8]

    # Lanes that wait at later instructions, sorted so that the earliest instruction comes last.
    Waiting **waiting
    int waiting_count
    const Instruction *next_waiting  # that earliest instruction, or `code_end` if no lane waits
    bint past_prologue
    const Instruction *phase  # where the batch began, or went on after its latest barrier
    bint some_returned  # some lanes of this batch have left the kernel

    Suspended *suspended  # a list, oldest first
    int fruitless_polls  # turns of a polling loop since a lane last left it
    int polling_lanes  # how many lanes were in that loop on its last turn

    char *registers
    i64 register_bytes
    const Instruction *code
    const Instruction *code_end
    const Instruction *paused_at  # where the next slice carries on, or NULL between batches
    i64 budget  # rough nanoseconds left in this slice
    const int *stop  # the job's flag that asks it to end early

    Region *regions  # those that instructions refer to by number
    int region_count
    const Region *others  # what else a pointer may lead to, such as SVM, in order of address
    int other_count
    const Region *last_found  # by a search for an address; it is tried first the next time
    const char *arguments

    u64 geometry[GEOMETRY_ROWS][3]  # the sizes and ids that a kernel can ask for, on each axis
    int box[3]  # the batch's extent in work-items; lanes fill it row by row
    bint uses_sub_groups  # sub_groups.pxd says which lanes form each
    bint parts_sub_groups  # they run one at a time, between the work-group's barriers

    bint keeps_variables
    const Slot *slots
    int slot_count
    TapHooks *taps  # or NULL

    WatchHooks *watch  # or NULL
    void *watch_state
    u32 *shadows  # the watch's: for each lane, the shadow of the value that an access moves
    Fault fault


cdef inline void *operand(Machine *m, const Instruction *ins, int index) noexcept nogil:
    return m.registers + ins.operands[index]


cdef inline const Instruction *target(Machine *m, const Instruction *ins, int index) noexcept nogil:
    return <const Instruction *>(<const char *>m.code + ins.operands[index])


cdef inline Survey *survey_of(void *lanes) noexcept nogil:
    return <Survey *>(<char *>lanes - REGISTER_HEADER)


cdef inline const Instruction *jump_back(Machine *m, const Instruction *ins) noexcept nogil:
    """Charge the budget for a turn of a loop, and go to its start.

    The machine pauses there instead if the slice is over or the job is to stop.
    """
    m.budget -= ins.operands[1] + ins.operands[2] * (<u64>(m.end - m.first) // CHUNK)
    if m.budget > 0 and not atomic_load(m.stop):
        return target(m, ins, 0)
    m.paused_at = target(m, ins, 0)
    return NULL


cdef inline bint has_lane(const u32 *mask, i64 lane) noexcept nogil:
    return mask[lane // CHUNK] >> (lane % CHUNK) & 1


cdef inline bint is_active(Machine *m, i64 lane) noexcept nogil:
    return has_lane(m.mask, lane)


cdef inline u64 group_size(const Machine *m) noexcept nogil:
    cdef const u64 *size = m.geometry[GEOMETRY_LOCAL_SIZE]
    return size[0] * size[1] * size[2]


cdef inline bint is_in_group(const Machine *m, i64 lane) noexcept nogil:
    """False for the lanes that are left over when a work-group is smaller than the others."""
    cdef const u64 *size = m.geometry[GEOMETRY_LOCAL_SIZE]
    return (
        <u64>(lane % m.box[0]) < size[0]
        and <u64>(lane // m.box[0] % m.box[1]) < size[1]
        and <u64>(lane // m.box[0] // m.box[1]) < size[2]
    )


cdef inline int count_lanes(Machine *m, const u32 *mask) noexcept nogil:
    cdef int word, count = 0
    for word in range(m.words):
        count += count_bits(mask[word])
    return count


cdef inline void activate_first(Machine *m, i64 count) noexcept nogil:
    """Make the first `count` lanes active, and no others."""
    cdef int word, full = count // CHUNK
    if m.dense and m.low == 0 and m.high == count:
        return
    for word in range(WORDS):
        m.mask[word] = -<u32>(word < full)
    if count % CHUNK:
        m.mask[full] = (1U << count % CHUNK) - 1
    m.first = m.low = 0
    m.high, m.end = count, (count + CHUNK - 1) & -CHUNK
    m.dense, m.active_count = True, 0


cdef inline void global_id(Machine *m, i64 lane, u64 *result) noexcept nogil:
    result[0] = m.geometry[GEOMETRY_ORIGIN][0] + lane % m.box[0]
    result[1] = m.geometry[GEOMETRY_ORIGIN][1] + lane // m.box[0] % m.box[1]
    result[2] = m.geometry[GEOMETRY_ORIGIN][2] + lane // m.box[0] // m.box[1]


cdef inline int lane_of(const Machine *m, const u64 *item) noexcept nogil:
    """The lane of a work-item in a batch that is one work-group, or -1 if it is not there."""
    cdef u64 place
    cdef int axis, lane = 0
    for axis in range(2, -1, -1):
        place = item[axis] - m.geometry[GEOMETRY_ORIGIN][axis]
        if place >= m.geometry[GEOMETRY_LOCAL_SIZE][axis]:
            return -1
        lane = lane * m.box[axis] + place
    return lane


cdef inline u64 group_number(const Machine *m) noexcept nogil:
    cdef u64 number = 0
    cdef int i
    for i in range(2, -1, -1):
        number = number * m.geometry[GEOMETRY_NUM_GROUPS][i] + m.geometry[GEOMETRY_GROUP_ID][i]
    return number


cdef inline char *private_row(Machine *m, const Region *region, u64 offset) noexcept nogil:
    """Where lane 0 keeps the byte at `offset`; each further lane is one unit on."""
    cdef u64 within = offset & (region.unit - 1)
    return region.data + (offset - within) * (m.words * CHUNK) + within


cdef inline char *locate(Machine *m, const Region *region, i64 lane, u64 address) noexcept nogil:
    """Where the byte that a lane knows by `address` really is."""
    if region.storage == STORAGE_PRIVATE:
        return private_row(m, region, address - region.start) + lane * region.unit
    return region.data + (address - region.start)


cdef inline Waiting *waiting_of(const Machine *m, const Suspended *part) noexcept nogil:
    return <Waiting *>(<char *>(part + 1) + m.register_bytes)


cdef inline const Instruction *fail(
    Machine *m, const Instruction *ins, i64 lane, int kind
) noexcept nogil:
    """Record a fault of one lane. Returns NULL, which stops the machine."""
    m.fault.kind = kind
    m.fault.instruction = ins - m.code
    m.fault.lane = lane if is_active(m, lane) else m.low
    global_id(m, lane, m.fault.global_id)
    return NULL


cdef inline void trap_fault(
    Machine *m, const Instruction *trap, i64 lane, i64 index
) noexcept nogil:
    m.fault.size, m.fault.address = max(trap.operands[1], -trap.operands[1]), index
    fail(m, trap, lane, trap.operands[2])


cdef inline void barrier_fault(Machine *m, const Instruction *ins) noexcept nogil:
    """Record that only the active lanes of the group reached the barrier.

    The fault names one of those if they are the minority, and otherwise one of the others.
    """
    cdef i64 lane, present = 0, absent = 0
    m.fault.size = 0
    for lane in range(m.lanes - 1, -1, -1):
        if is_active(m, lane):
            m.fault.size += 1
            present = lane
        elif is_in_group(m, lane):
            absent = lane
    m.fault.address = group_size(m)
    fail(m, ins, present if <u64>m.fault.size * 2 < m.fault.address else absent, FAULT_BARRIER)


cdef inline bint goes_on(Machine *m) noexcept nogil:
    """Whether the watch has the launch go on after the fault that was just recorded."""
    return m.watch != NULL and m.watch.fault(m)


cdef inline void activate(Machine *m) noexcept nogil:
    """Work out the range of active lanes, and whether it is dense. The mask must not be empty."""
    cdef int word, first = 0, last = m.words - 1
    cdef u32 head, tail, inner = 0xFFFFFFFFU
    while not m.mask[first]:
        first += 1
    while not m.mask[last]:
        last -= 1
    head, tail = m.mask[first], m.mask[last]
    m.first, m.end = first * CHUNK, (last + 1) * CHUNK
    m.low, m.high = m.first + lowest_bit(head), m.end - leading_zeros(tail)
    # Set the bits before `low` and after `high`. The range is dense if all bits are then set.
    head |= head - 1
    tail = (head if first == last else tail) | ~(0xFFFFFFFFU >> leading_zeros(tail))
    if first != last:
        inner = head
    for word in range(first + 1, last):
        inner &= m.mask[word]
    m.dense = (inner & tail) == 0xFFFFFFFFU
    m.active_count = 0


cdef inline Waiting *waiting_at(Machine *m, const Instruction *place) noexcept nogil:
    """The entry of the lanes that wait at `place`. If it is new, the caller must add some."""
    cdef int i, at = m.waiting_count
    while at and m.waiting[at - 1].place < place:
        at -= 1
    if at and m.waiting[at - 1].place == place:
        return m.waiting[at - 1]
    cdef Waiting *entry = m.waiting[m.waiting_count]
    for i in range(m.waiting_count, at, -1):
        m.waiting[i] = m.waiting[i - 1]
    m.waiting[at] = entry
    m.waiting_count += 1
    entry.place = place
    copy_block(entry.mask, NO_LANES, sizeof(entry.mask))
    m.next_waiting = m.waiting[m.waiting_count - 1].place
    return entry


cdef inline void park(Machine *m, const Instruction *place, const u32 *mask) noexcept nogil:
    """Make the lanes of `mask` wait at `place`, along with any that wait there already."""
    cdef Waiting *entry = waiting_at(m, place)
    cdef int word
    for word in range(m.words):
        entry.mask[word] |= mask[word]


cdef inline const Instruction *resume_earliest(Machine *m) noexcept nogil:
    """Activate the lanes that wait at the earliest instruction, and return that instruction."""
    m.waiting_count -= 1
    cdef Waiting *entry = m.waiting[m.waiting_count]
    m.next_waiting = m.waiting[m.waiting_count - 1].place if m.waiting_count else m.code_end
    memcpy(m.mask, entry.mask, sizeof(m.mask))
    activate(m)
    return entry.place
