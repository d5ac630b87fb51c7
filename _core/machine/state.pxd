# The state of one strand of a launch, and the helpers that every instruction shares.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from aiocl._core.system cimport peek

include "constants.pxi"

ctypedef uint8_t u8
ctypedef uint16_t u16
ctypedef uint32_t u32
ctypedef uint64_t u64
ctypedef int32_t i32
ctypedef int64_t i64
ctypedef float f32
ctypedef double f64

cdef extern from "simd.h" nogil:
    # Two operands are the same register or do not overlap, which lets loops vectorise.
    ctypedef void *Register "aiocl_register"
    int lowest_bit "__builtin_ctz"(u32)
    int leading_zeros "__builtin_clz"(u32)
    int count_bits "__builtin_popcount"(u32)
    u32 sign_bits "aiocl_sign_bits"(const i32 *chunk)
    void copy_block "aiocl_copy"(void *, const void *, int size)  # a constant: 16, or 32s
    const u32 *LANE_BIT "aiocl_lane_bit"

include "prefetch_queue.pxi"

cdef enum:
    WORDS = MAX_LANES // CHUNK
    REGISTER_HEADER = 64  # bytes before each vector register's lanes
    ANY_REGION = -1

# Gets its first four operands as addresses. Returns the next instruction, or NULL to stop.
ctypedef const Instruction *(*Handler)(
    Machine *, const Instruction *, Register, Register, Register, Register
) noexcept nogil

cdef struct Instruction:
    Handler run
    i32 operands[MAX_OPERANDS]  # registers and jump targets as byte offsets

cdef struct Region:
    u64 start
    u64 size
    char *data
    int storage
    int writable
    int unit  # private: lanes interleave in pieces of this many bytes
    i64 group_stride  # local: from one group's copy to the next in a batch

cdef struct Waiting:
    const Instruction *place
    u32 mask[WORDS]

cdef struct Aside:
    # Lanes that have stepped out of lockstep. Their copy of the registers follows.
    Aside *next
    const Instruction *place
    bint at_barrier
    u32 mask[WORDS]

cdef struct Stretch:
    # Consecutive turns of one work-item's loop, in consecutive lanes.
    i32 owner
    i32 start
    i32 count
    u32 turn

cdef struct Strip:
    # The lanes of a spread loop, which are turns instead of work-items.
    bint entered
    int count
    Stretch stretches[STRIP]
    i32 group_of_turn[STRIP]
    # The work-items that are yet to be served.
    int owner_count
    int next_owner
    u32 next_turn
    u16 owners[MAX_LANES]
    u32 turns[MAX_LANES]
    # What the machine goes back to.
    u32 mask[WORDS]
    i64 lanes
    int words
    i32 *group_of_lane

cdef struct Compaction:
    const Instruction *place
    int first_swap

cdef enum Spacing:
    EVEN  # each lane is `step` on from the one before
    EVEN_RUNS  # the same, within each run of lanes
    EVEN_ROWS  # the same, within rows of some other length
    SCATTERED
    TOO_FAR_APART  # 64-bit indices that differ by more than 32 bits can hold

cdef struct Survey:
    # In the header of a register of indices.
    i64 origin  # of 64-bit indices, which the lanes are relative to
    i32 least
    i32 most
    i32 step
    i32 row
    Spacing spacing
    int swaps  # the machine's, when this was made

cdef struct Window:
    # In the header of the registers that hold what `load4_ahead` has read.
    const char *data  # `Reach.data` when it was filled
    i64 first
    i64 end
    i64 prefetched  # bytes of what the next batch is likely to read

cdef struct Fault:
    int kind
    int instruction
    int region
    int size  # of the access; for a barrier, the work-items that came
    int write
    u64 address  # for an array index, the index
    u64 global_id[3]

cdef struct Watcher:
    # Sees every access of a checked launch, on the thread that makes it. Each strand has a
    # `Machine.watch_state` of its own, from `open`, which may return NULL if memory runs out.
    void *(*open)(Watcher *, Machine *) noexcept nogil
    void (*begin_group)(Machine *) noexcept nogil
    void (*access)(
        Machine *, const Instruction *, int lane, const Region *, u64 address, int size,
        bint write, bint atomic, u64 value
    ) noexcept nogil
    void (*barrier)(Machine *, const Instruction *, int flags) noexcept nogil
    void (*close)(Machine *) noexcept nogil

cdef struct Machine:
    # The active lanes: `mask`, all within [low, high), which whole chunks [first, end) cover.
    i64 first
    i64 end
    i64 low
    i64 high
    bint dense  # no lane in [low, high) is inactive
    int words
    i64 lanes  # of the batch; `words` chunks hold them
    u32 mask[WORDS]
    i64 listed  # how many lanes `active` holds, or 0 if the mask has changed since
    u16 active[MAX_LANES + 8]

    # Lanes that wait at a later instruction, the earliest last.
    Waiting **waiting
    int waiting_count
    const Instruction *next_waiting
    bint batch_begun  # the prologue is over
    bint some_left  # some lanes have returned

    Strip *strip  # or NULL, if the code spreads no loop

    # Compaction trades the places of lanes, and undoes that at the end of the loop.
    # Each one at least halves the chunks in use, which bounds these arrays.
    int compaction_count
    Compaction compactions[WORDS]
    int swaps
    u16 swapped[MAX_LANES][2]
    u16 home[MAX_LANES]  # where each lane's work-item began
    i64 wasted  # rough nanoseconds spent on idle lanes since the last compaction

    Forecast forecast

    Aside *asides
    int idle_turns  # of a polling loop that no lane has left
    int polling_lanes

    char *registers
    i64 register_bytes
    const Instruction *code
    const Instruction *code_end
    const Instruction *paused_at
    i64 budget
    const int *stop

    Region *regions  # those that the code names
    int region_count
    const Region *others  # what else pointers may reach, in order of address
    int other_count
    const Region *last_found
    const char *arguments

    u64 geometry[GEOMETRY_ROWS][3]
    int box[3]  # the batch's extent; lanes fill it row by row
    int groups  # in the batch, where each has local memory of its own; otherwise 1
    i32 *group_of_lane

    bint observed  # by a watcher or a count, so loops run as they were written
    Watcher *watcher
    void *watch_state
    Fault fault


cdef inline void *operand(Machine *m, const Instruction *ins, int index) noexcept nogil:
    return m.registers + ins.operands[index]


cdef inline const Instruction *target(Machine *m, const Instruction *ins, int index) noexcept nogil:
    return <const Instruction *>(<const char *>m.code + ins.operands[index])


cdef inline Survey *survey_of(void *lanes) noexcept nogil:
    return <Survey *>(<char *>lanes - REGISTER_HEADER)


cdef inline Window *window_of(void *rows) noexcept nogil:
    return <Window *>(<char *>rows - REGISTER_HEADER)


cdef inline void empty_window(void *rows) noexcept nogil:
    window_of(rows).end = window_of(rows).prefetched = 0


cdef inline const Instruction *go_round(Machine *m, const Instruction *ins) noexcept nogil:
    """Jump back, or pause there if the time is up."""
    m.budget -= ins.operands[1] + ins.operands[2] * (<u64>(m.end - m.first) // CHUNK)
    if m.budget > 0 and not peek(m.stop):
        return target(m, ins, 0)
    m.paused_at = target(m, ins, 0)
    return NULL


cdef inline bint is_active(Machine *m, i64 lane) noexcept nogil:
    return m.mask[lane // CHUNK] >> (lane % CHUNK) & 1


cdef inline int count_lanes(Machine *m, const u32 *mask) noexcept nogil:
    cdef int word, count = 0
    for word in range(m.words):
        count += count_bits(mask[word])
    return count


cdef inline void activate_first(Machine *m, i64 count) noexcept nogil:
    cdef int word, full = count // CHUNK
    if m.dense and m.low == 0 and m.high == count:
        return
    for word in range(WORDS):
        m.mask[word] = -<u32>(word < full)
    if count % CHUNK:
        m.mask[full] = (1U << count % CHUNK) - 1
    m.first = m.low = 0
    m.high, m.end = count, (count + CHUNK - 1) & -CHUNK
    m.dense, m.listed = True, 0


cdef inline void global_id(Machine *m, i64 lane, u64 *result) noexcept nogil:
    cdef const Stretch *stretch
    if m.strip != NULL and m.strip.entered:
        stretch = m.strip.stretches
        while stretch.start + stretch.count <= lane:
            stretch += 1
        lane = stretch.owner
    lane = m.home[lane]
    result[0] = m.geometry[GEOMETRY_ORIGIN][0] + lane % m.box[0]
    result[1] = m.geometry[GEOMETRY_ORIGIN][1] + lane // m.box[0] % m.box[1]
    result[2] = m.geometry[GEOMETRY_ORIGIN][2] + lane // m.box[0] // m.box[1]


cdef inline const Instruction *fail(
    Machine *m, const Instruction *ins, i64 lane, int kind
) noexcept nogil:
    m.fault.kind = kind
    m.fault.instruction = ins - m.code
    global_id(m, lane, m.fault.global_id)
    return NULL


cdef inline void activate(Machine *m) noexcept nogil:
    """Derive the range of active lanes from a mask that is not empty."""
    cdef int word, first = 0, last = m.words - 1
    cdef u32 head, tail, inner = 0xFFFFFFFFU
    while not m.mask[first]:
        first += 1
    while not m.mask[last]:
        last -= 1
    head, tail = m.mask[first], m.mask[last]
    m.first, m.end = first * CHUNK, (last + 1) * CHUNK
    m.low, m.high = m.first + lowest_bit(head), m.end - leading_zeros(tail)
    head |= head - 1  # the lanes before `low`, and then those after `high`, count as active
    tail = (head if first == last else tail) | ~(0xFFFFFFFFU >> leading_zeros(tail))
    if first != last:
        inner = head
    for word in range(first + 1, last):
        inner &= m.mask[word]
    m.dense = (inner & tail) == 0xFFFFFFFFU
    m.listed = 0


cdef inline void park(Machine *m, const Instruction *place, const u32 *mask) noexcept nogil:
    cdef int word, i, at = m.waiting_count
    cdef Waiting *entry
    while at and m.waiting[at - 1].place < place:
        at -= 1
    if at and m.waiting[at - 1].place == place:
        entry = m.waiting[at - 1]
        for word in range(m.words):
            entry.mask[word] |= mask[word]
        return
    entry = m.waiting[m.waiting_count]
    for i in range(m.waiting_count, at, -1):
        m.waiting[i] = m.waiting[i - 1]
    m.waiting[at] = entry
    m.waiting_count += 1
    entry.place = place
    memcpy(entry.mask, mask, sizeof(entry.mask))
    m.next_waiting = m.waiting[m.waiting_count - 1].place


cdef inline const Instruction *resume_earliest(Machine *m) noexcept nogil:
    m.waiting_count -= 1
    cdef Waiting *entry = m.waiting[m.waiting_count]
    m.next_waiting = m.waiting[m.waiting_count - 1].place if m.waiting_count else m.code_end
    memcpy(m.mask, entry.mask, sizeof(m.mask))
    activate(m)
    return entry.place
