# Runs a batch in native code: each phase for one slab after another. frame.h is the interface.
#
# A slab may fault, or come to a barrier that others miss. The interpreter would have reported
# whichever such event comes first when all lanes run in step. So the other slabs run on, and the
# event with the earliest moment is the one that counts.
#
# A loop with an atomic may be waiting for a work-item of another slab. So in such a kernel, a slab
# that pauses is *parked*, and the slabs take turns until all have ended the phase.

cdef enum:
    FUEL = 20_000  # rough nanoseconds between two looks at the clock
    # A hand-over rearranges all private memory, and cannot be stopped. This much takes about 15 ms.
    MOST_BYTES_TO_HAND_OVER = 2 << 20

cdef struct Parked:
    # These are the fields of `NativeFrame` that describe a pause.
    int resume  # or 0 if the slab is not parked
    u32 active
    NativeMoment moment
    u32 waiting[1]  # It has one for each instruction.

cdef struct Native:
    NativeFrame frame  # must come first
    Machine *machine
    const Form *form
    int event  # the earliest of this phase, or NATIVE_DONE if there has been none
    NativeMoment moment
    Fault fault
    u32 arrived[WORDS]
    # In the phase in which the interpreter has handed the batch over: the lanes that were active.
    int handed_over_at  # or 0
    u32 handed_over[WORDS]
    char *parked  # a `Parked` for each slab, or NULL until one is needed
    int parked_count
    bint has_begun_all  # whether only parked slabs are left in this phase


cdef Native *open_native(Machine *m, const Plan *plan, const Form *form) noexcept nogil:
    """Allocate what a strand needs for this form, in one block. NULL if it cannot run."""
    cdef i64 i, lanes = m.words * CHUNK
    cdef i64 regions = padded((2 * m.region_count + 1) * sizeof(NativeRegion))
    cdef i64 waiting = padded(plan.instruction_count * sizeof(u32))
    for i in range(m.region_count):  # Native code takes a global address for the host's own.
        if m.regions[i].storage < STORAGE_LOCAL and <u64>m.regions[i].data != m.regions[i].start:
            if m.regions[i].size:
                return NULL
    cdef Native *native = <Native *>calloc(
        1, sizeof(Native) + 64 + regions + waiting + lanes * form.lane_bytes
    )
    if native == NULL:
        return NULL
    cdef NativeFrame *f = &native.frame
    cdef NativeRegion *own = <NativeRegion *>padded(<i64>(native + 1))
    native.machine, native.form = m, form
    f.scalars = <const u64 *>m.registers
    f.regions, f.flat_regions = own, own + m.region_count + 1
    f.waiting = <u32 *>(<char *>own + regions)
    f.vectors = <char *>f.waiting + waiting
    for i in range(m.region_count):
        own[i] = native_region(m.regions + i)
        if m.regions[i].storage != STORAGE_PRIVATE:
            f.flat_regions[i] = own[i]
    f.mask, f.geometry, f.fuel = m.mask, <u64 *>m.geometry, FUEL
    f.interpreter_vectors = m.registers + plan.first_vector
    f.interpreter_stride = plan.vector_stride
    f.serve, f.space_of = serve, serve_space
    f.math32, f.math64 = <void *>MATH32, <void *>MATH64
    copy_registers(native, NATIVE_COPY_PROLOGUE)
    return native


cdef void close_native(Native *native) noexcept nogil:
    if native != NULL:
        free(native.parked)
    free(native)


cdef inline NativeRegion native_region(const Region *region) noexcept nogil:
    return NativeRegion(
        region.start, region.size, region.size * region.writable, region.data,
        region.unit if region.storage == STORAGE_PRIVATE else 0,
    )


cdef void copy_registers(Native *native, int which) noexcept nogil:
    cdef NativeFrame *f = &native.frame
    f.phase, f.end = which, native.machine.lanes
    native.form.enter(f)


# What native code calls

cdef inline char *native_place(
    const Native *native, const Region *region, i64 lane, u64 address
) noexcept nogil:
    """As `locate`. Private arrays are interleaved only within a slab."""
    cdef u64 offset = address - region.start, within = offset & (region.unit - 1)
    cdef i64 width = native.form.width, in_slab = lane & (width - 1)
    if region.storage != STORAGE_PRIVATE:
        return region.data + offset
    cdef char *slab = (
        region.data + (lane - in_slab) * native.frame.private_step * (region.size + 7 & ~7)
    )
    return slab + (offset - within) * width + in_slab * region.unit + within


cdef int serve(NativeFrame *f, int instruction, int flags) noexcept nogil:
    cdef Native *native = <Native *>f
    cdef Machine *m = native.machine
    cdef int at, byte, size = flags & (NATIVE_WRITE - 1)
    cdef bint write = flags & NATIVE_WRITE != 0
    cdef u32 number, rest = f.active
    cdef u64 address
    cdef const Region *region
    cdef char *value
    cdef char *place
    while rest:
        at, rest = lowest_bit(rest), rest & (rest - 1)
        address, value = f.addresses[at], <char *>f.values + at * size
        number = f.numbers[at if flags & NATIVE_REGIONS_VARY else 0]
        if number < <u32>m.region_count:
            region = m.regions + number
        else:
            region = find_region(m, address, write)
            if region != NULL and region.storage != STORAGE_PRIVATE:
                f.flat_regions[-1] = native_region(region)
        if (
            region == NULL or not holds(region, address, size) or write > region.writable
            or (flags & NATIVE_ATOMIC and (address % size or is_split(region, address, size)))
        ):
            access_fault(m, m.code + instruction, f.lane + at, region, address, size, write)
            return False
        if flags & (NATIVE_ATOMIC | NATIVE_ONLY_CHECK):
            f.addresses[at] = <u64>native_place(native, region, f.lane + at, address)
        elif is_split(region, address, size):
            for byte in range(size):
                place = native_place(native, region, f.lane + at, address + byte)
                move(place, value + byte, 1, write)
        else:
            move(native_place(native, region, f.lane + at, address), value, size, write)
    return True


cdef inline void move(char *place, char *value, int size, bint write) noexcept nogil:
    if size == 4:  # A constant size saves the call.
        memcpy(place if write else value, value if write else place, 4)
    else:
        memcpy(place if write else value, value if write else place, size)


cdef u32 serve_space(NativeFrame *f, u64 address) noexcept nogil:
    return space_of((<Native *>f).machine, address)


# Batches

cdef inline void begin_phase(Native *native, int phase) noexcept nogil:
    native.frame.phase, native.frame.next_phase, native.frame.lane = phase, 0, 0
    native.frame.end, native.event = native.machine.high, NATIVE_DONE
    native.has_begun_all = False


cdef inline void begin_native_batch(Native *native, const Plan *plan) noexcept nogil:
    native.frame.private_step = native.form.has_barriers or native.form.reorders_atomics
    begin_phase(native, plan.entry)


cdef bint can_be_handed_over(const Machine *m) noexcept nogil:
    cdef i64 i, size = 0
    for i in range(m.region_count):
        size += storage_bytes(m.regions + i, m)
    return size <= MOST_BYTES_TO_HAND_OVER


cdef bint take_over(Native *native, const Plan *plan, const int *extent) noexcept nogil:
    """Go on with a batch in which the interpreter has paused. False if memory runs out."""
    cdef Machine *m = native.machine
    cdef const Region *region
    cdef i64 i, lane, size = 0
    cdef u64 offset
    for i in range(m.region_count):
        size = max(size, storage_bytes(m.regions + i, m))
    cdef char *copy = <char *>malloc(size + 1)
    if copy == NULL:
        return False
    native.frame.private_step = 1
    for i in range(m.region_count):
        region = m.regions + i
        if region.storage == STORAGE_PRIVATE:
            memcpy(copy, region.data, storage_bytes(region, m))
            for lane in range(m.lanes):
                for offset in range(region.start, region.start + region.size):
                    native_place(native, region, lane, offset)[0] = copy[
                        locate(m, region, lane, offset) - region.data
                    ]
    free(copy)
    copy_registers(native, NATIVE_COPY_ALL)
    memcpy(native.handed_over, m.mask, sizeof(m.mask))
    activate_extent(m, extent)
    begin_phase(native, m.phase - m.code)
    native.handed_over_at = m.paused_at - m.code
    return True


cdef inline u32 slab_of(const Native *native, const u32 *mask) noexcept nogil:
    cdef i64 lane = native.frame.lane
    return mask[lane // CHUNK] >> lane % CHUNK & 0xFFFFFFFFU >> (CHUNK - native.form.width)


cdef bint restore_slab(Native *native, const Plan *plan) noexcept nogil:
    """Make it seem that this slab has paused where the interpreter did. False if it has ended."""
    cdef Machine *m = native.machine
    cdef NativeFrame *f = &native.frame
    cdef u32 some = slab_of(native, native.handed_over)
    cdef int i
    f.active, f.end = some, f.lane + native.form.width
    memset(f.waiting, 0, plan.instruction_count * sizeof(u32))
    memset(&f.moment, 0, sizeof(f.moment))
    for i in range(m.waiting_count):
        f.waiting[m.waiting[i].place - m.code] = slab_of(native, m.waiting[i].mask)
        some |= slab_of(native, m.waiting[i].mask)
    f.resume = native.handed_over_at if some else 0
    return some != 0


cdef Parked *parking_place(Native *native, const Plan *plan) noexcept nogil:
    """That of the current slab. NULL if memory runs out."""
    cdef i64 size = padded(sizeof(Parked) + plan.instruction_count * sizeof(u32))
    if native.parked == NULL:
        native.parked = <char *>calloc(native.machine.words * CHUNK // native.form.width, size)
    if native.parked == NULL:
        return NULL
    return <Parked *>(native.parked + native.frame.lane // native.form.width * size)


cdef void park_slab(Native *native, const Plan *plan) noexcept nogil:
    cdef NativeFrame *f = &native.frame
    cdef Parked *place = parking_place(native, plan)
    if place != NULL:
        place.resume, place.active, place.moment = f.resume, f.active, f.moment
        memcpy(place.waiting, f.waiting, plan.instruction_count * sizeof(u32))
        native.parked_count += 1
        f.resume, f.lane = 0, f.lane + native.form.width


cdef bint unpark_slab(Native *native, const Plan *plan) noexcept nogil:
    """False if it has ended."""
    cdef NativeFrame *f = &native.frame
    cdef Parked *place = parking_place(native, plan)
    if not place.resume:
        return False
    f.resume, f.active, f.moment = place.resume, place.active, place.moment
    memcpy(f.waiting, place.waiting, plan.instruction_count * sizeof(u32))
    place.resume, f.end = 0, f.lane + native.form.width
    native.parked_count -= 1
    return True


cdef inline bint prepare_slab(Native *native, const Plan *plan) noexcept nogil:
    """False if the slab has nothing left to do in this phase."""
    if native.frame.resume:
        return True
    if native.has_begun_all:
        return unpark_slab(native, plan)
    return not native.handed_over_at or restore_slab(native, plan)


cdef int compare_moments(const NativeMoment *a, const NativeMoment *b) noexcept nogil:
    """Negative if `a` comes first, and 0 if they are the same."""
    cdef int depth
    for depth in range(min(a.depth, b.depth) + 1):
        if a.places[depth] != b.places[depth]:
            return a.places[depth] - b.places[depth]
        if depth < min(a.depth, b.depth) and a.turns[depth] != b.turns[depth]:
            return -1 if a.turns[depth] < b.turns[depth] else 1
    return 0


cdef void note_event(Native *native, int event) noexcept nogil:
    cdef Machine *m = native.machine
    cdef NativeFrame *f = &native.frame
    cdef int order = compare_moments(&f.moment, &native.moment) if native.event else -1
    if order < 0:
        if event == NATIVE_TRAPPED:
            trap_fault(m, m.code + f.trap, f.lane + lowest_bit(f.active), f.values[0])
        native.event, native.moment, native.fault = event, f.moment, m.fault
        memset(native.arrived, 0, sizeof(native.arrived))
    if order <= 0:
        native.arrived[f.lane // CHUNK] |= f.active << f.lane % CHUNK
    memset(&m.fault, 0, sizeof(m.fault))


cdef bint has_time_left(Native *native, i64 deadline) noexcept nogil:
    """The fuel has run out. Estimates can be far off, so the clock has a say too."""
    cdef Machine *m = native.machine
    m.budget = min(m.budget - FUEL, deadline - now())
    native.frame.fuel = FUEL
    return m.budget > 0 and not atomic_load(m.stop)


cdef bint run_phase(Native *native, const Plan *plan, i64 deadline) noexcept nogil:
    """Returns whether all slabs have come to the phase's end, or to an event."""
    cdef Machine *m = native.machine
    cdef NativeFrame *f = &native.frame
    cdef const Instruction *place
    cdef int event
    while f.lane < m.high or native.parked_count:
        if f.lane >= m.high:
            f.lane, native.has_begun_all = 0, True
        if not prepare_slab(native, plan):
            f.lane += native.form.width
            continue
        event = native.form.enter(f)
        if event == NATIVE_DONE:
            continue
        if event != NATIVE_PAUSED:
            note_event(native, event)
        elif not native.event or compare_moments(&f.moment, &native.moment) <= 0:
            place = m.code + f.resume
            if native.form.reorders_atomics:
                park_slab(native, plan)
            if has_time_left(native, deadline):
                continue
            m.paused_at = place
            return False
        f.resume, f.lane = 0, f.lane + native.form.width
    return True


cdef void execute_natively(Native *native, const Plan *plan, i64 deadline) noexcept nogil:
    """As `execute`: runs until the batch ends, pauses or faults."""
    cdef Machine *m = native.machine
    cdef NativeFrame *f = &native.frame
    cdef int barrier
    m.paused_at = NULL
    while run_phase(native, plan, deadline):
        native.handed_over_at = m.waiting_count = 0
        if native.event == NATIVE_ARRIVED:
            barrier = native.moment.places[native.moment.depth]
            f.next_phase = barrier + 1
            if memcmp(native.arrived, m.mask, m.words * sizeof(u32)):
                memcpy(m.mask, native.arrived, sizeof(m.mask))
                activate(m)
                barrier_fault(m, m.code + barrier)
                return
        elif native.event:
            m.fault = native.fault
            return
        if not f.next_phase:
            return
        begin_phase(native, f.next_phase)
        f.fuel -= 10
        if f.fuel < 0 and not has_time_left(native, deadline):
            m.paused_at = m.code + f.phase
            return
