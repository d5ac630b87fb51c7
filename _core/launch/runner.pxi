# Runs the batches of a launch on one strand.
#
# `advance` is the job's step. The first time, it allocates a machine and runs the kernel's
# prologue. Then it claims batches from the plan's counter and runs them, until none is left or the
# slice's budget is spent. It can pause between two batches or between two turns of a loop, and the
# next slice carries on from there.

cdef enum:
    PAUSES_BEFORE_HANDING_OVER = 4

cdef struct Plan:
    # What the strands of one launch share.
    const Instruction *code
    int instruction_count
    int prologue  # the first instruction of the code that runs once for each strand
    int entry  # and of the code that runs for each batch
    const u64 *constants  # the values of the first scalar registers
    int constant_count
    i64 first_vector  # this and the next three are in bytes
    i64 vector_stride
    i64 register_bytes
    i64 slot_bytes  # these follow the registers
    const Slot *slots
    int slot_count
    bint keeps_variables
    int waiting_limit  # at how many different instructions lanes could wait
    i64 batch_cost  # rough nanoseconds for a batch, apart from further turns of its loops
    bint flushes_denormals
    bint uses_sub_groups
    bint parts_sub_groups

    Region *regions  # `Machine.regions`, followed by `Machine.others`
    int region_count
    int other_count
    char *arguments

    u64 geometry[GEOMETRY_ROWS][3]
    int box[3]
    u64 batches[3]  # how many along each axis
    i64 batch_count
    i64 claim_size  # how many batches a strand takes at a time
    i64 claimed  # how many all strands have taken so far
    u64 shuffle_step  # batch n runs as batch (n * step + start) % count, unless step is 0
    u64 shuffle_start

    TierState *tiers  # or NULL, if the launch stays on the interpreter
    i64 native_batches
    WatchHooks *watch
    TapHooks *taps
    i64 *counts  # how many work-items have run each instruction, or NULL if that is not wanted
    int position  # the instruction at which some strand last paused
    int faulted  # set by the first strand to fault, whose fault is the one kept
    Fault fault
    Snapshot *values_at_fault

cdef struct Runner:
    # A strand's state: its machine, and the batches that it has claimed and not yet begun.
    Machine machine  # must come first
    i64 next_batch
    i64 end_batch
    int extent[3]  # of the current batch
    int pauses  # how often the interpreter has paused in it
    i64 batch_ns  # the length of the slices that have ended in it
    int tier  # of the current claim
    Native *natives[TIER_COUNT]  # each is made when it is first needed
    i64 native_batches
    # In a trial, the claim's lanes and the processor time that it has taken.
    bint is_timed
    i64 timed_lanes
    i64 timed_ns


cdef inline i64 padded(i64 size) noexcept nogil:
    return (size + 63) & ~63


cdef inline i64 storage_bytes(const Region *region, const Machine *m) noexcept nogil:
    """How much memory a strand needs for its own copies of a private or local region."""
    if region.storage == STORAGE_PRIVATE:
        return padded((region.size + 7 & ~7) * m.words * CHUNK)
    return padded(region.size) if region.storage == STORAGE_LOCAL else 0


cdef Runner *open_runner(Plan *plan, const int *stop) noexcept nogil:
    """Allocate all that a strand needs in one block, and run the prologue. NULL if memory runs out.
    """
    cdef Machine start
    cdef int i
    start.lanes = plan.box[0] * plan.box[1] * plan.box[2]
    start.words = (start.lanes + CHUNK - 1) // CHUNK
    # Each entry of `waiting` has an instruction and some lanes of its own.
    cdef i64 entries = min(plan.waiting_limit, start.lanes) + 2
    cdef i64 size = (
        sizeof(Runner) + entries * (sizeof(Waiting) + sizeof(Waiting *))
        + plan.region_count * sizeof(Region)
        + 64 + padded(plan.register_bytes + plan.slot_bytes)
    )
    for i in range(plan.region_count):
        size += storage_bytes(&plan.regions[i], &start)
    cdef Runner *runner = <Runner *>calloc(1, size)
    if runner == NULL:
        return NULL

    cdef Machine *m = &runner.machine
    m.lanes, m.words = start.lanes, start.words
    m.waiting = <Waiting **>(runner + 1)
    for i in range(entries):
        m.waiting[i] = <Waiting *>(m.waiting + entries) + i
    m.regions = <Region *>(m.waiting[0] + entries)
    m.registers = <char *>padded(<i64>(m.regions + plan.region_count))
    memcpy(m.registers, plan.constants, plan.constant_count * sizeof(u64))
    cdef char *free_space = m.registers + padded(plan.register_bytes + plan.slot_bytes)
    for i in range(plan.region_count):
        m.regions[i] = plan.regions[i]
        if m.regions[i].storage >= STORAGE_LOCAL:
            m.regions[i].data = free_space
            free_space += storage_bytes(&m.regions[i], m)

    m.register_bytes = plan.register_bytes
    m.region_count, m.other_count = plan.region_count, plan.other_count
    m.others = plan.regions + plan.region_count
    m.code, m.code_end = plan.code, plan.code + plan.instruction_count
    m.arguments, m.stop, m.watch = plan.arguments, stop, plan.watch
    m.uses_sub_groups, m.parts_sub_groups = plan.uses_sub_groups, plan.parts_sub_groups
    m.keeps_variables, m.slots, m.slot_count = plan.keeps_variables, plan.slots, plan.slot_count
    m.taps = plan.taps
    memcpy(m.geometry, plan.geometry, sizeof(m.geometry))
    memcpy(m.box, plan.box, sizeof(m.box))
    if m.watch != NULL:
        m.watch_state = m.watch.open(m.watch, m)
        if m.watch_state == NULL:
            free(runner)
            return NULL
    activate_extent(m, m.box)
    execute(runner, plan, m.code + plan.prologue)
    m.past_prologue = True
    return runner


cdef void close_runner(Strand *strand) noexcept nogil:
    cdef Runner *runner = <Runner *>strand.state
    cdef Suspended *part
    cdef int tier
    while runner != NULL and runner.machine.suspended != NULL:
        part, runner.machine.suspended = runner.machine.suspended, runner.machine.suspended.next
        free(part)
    if runner != NULL and runner.machine.watch != NULL:
        runner.machine.watch.close(&runner.machine)
    for tier in range(TIER_COUNT if runner != NULL else 0):
        close_native(runner.natives[tier])
    if runner != NULL and runner.native_batches:
        atomic_add(&(<Plan *>strand.work.task).native_batches, runner.native_batches)
    free(runner)
    strand.state = NULL


cdef inline void activate_extent(Machine *m, const int *extent) noexcept nogil:
    """Start a batch with its first `extent` work-items along each axis active.

    That is the whole box, unless the batch overhangs the edge of the global range.
    """
    cdef int x, y, z, lane
    m.next_waiting, m.some_returned = m.code_end, False
    if extent[1] == m.box[1] and extent[2] == m.box[2] and (
        extent[0] == m.box[0] or m.lanes == m.box[0]
    ):
        activate_first(m, extent[0] * extent[1] * extent[2])
        return
    memset(m.mask, 0, sizeof(m.mask))
    for z in range(extent[2]):
        for y in range(extent[1]):
            for x in range(extent[0]):
                lane = (z * m.box[1] + y) * m.box[0] + x
                m.mask[lane // CHUNK] |= 1U << lane % CHUNK
    activate(m)


cdef inline void begin_batch(Runner *runner, const Plan *plan, u64 batch) noexcept nogil:
    """Set the ids and sizes that depend on which batch this is."""
    cdef int axis
    cdef Machine *m = &runner.machine
    cdef int *extent = runner.extent
    cdef u64 place, corner, group
    if plan.shuffle_step:
        batch = (batch * plan.shuffle_step + plan.shuffle_start) % plan.batch_count
    for axis in range(3):
        place = batch
        if batch < plan.batches[axis]:
            batch = 0
        else:
            batch, place = batch // plan.batches[axis], batch % plan.batches[axis]
        corner, group = place * m.box[axis], m.geometry[GEOMETRY_ENQUEUED_LOCAL_SIZE][axis]
        extent[axis] = min(<u64>m.box[axis], m.geometry[GEOMETRY_GLOBAL_SIZE][axis] - corner)
        m.geometry[GEOMETRY_ORIGIN][axis] = corner + m.geometry[GEOMETRY_GLOBAL_OFFSET][axis]
        if group != <u64>m.box[axis]:
            place = corner // group
        m.geometry[GEOMETRY_GROUP_ID][axis] = place
        m.geometry[GEOMETRY_LOCAL_SIZE][axis] = min(group, <u64>extent[axis])
    activate_extent(m, extent)
    m.phase, runner.pauses, runner.batch_ns = m.code + plan.entry, 0, 0
    if m.watch != NULL:
        m.watch.begin_group(m)


cdef inline const Instruction *dispatch(
    Machine *m, char *registers, const Instruction *ins
) noexcept nogil:
    return ins.run(
        m, ins, registers + ins.operands[0], registers + ins.operands[1],
        registers + ins.operands[2], registers + ins.operands[3],
    )


cdef void execute(Runner *runner, Plan *plan, const Instruction *ins) noexcept nogil:
    """The interpreter's main loop. Runs from `ins` until the batch ends, pauses or faults."""
    cdef Machine *m = &runner.machine
    cdef char *registers = m.registers
    m.paused_at = NULL
    if plan.counts == NULL:
        while ins != NULL:
            ins = dispatch(m, registers, ins)
    while ins != NULL:  # only a launch that counts its instructions enters this loop
        atomic_add(&plan.counts[ins - m.code], count_lanes(m, m.mask))
        ins = dispatch(m, registers, ins)


cdef bint end_with_fault(Strand *strand, const Fault *fault) noexcept nogil:
    cdef Plan *plan = <Plan *>strand.work.task
    cdef Machine *m = <Machine *>strand.state
    if not atomic_exchange(&plan.faulted, 1):
        plan.fault = fault[0]
        if m != NULL:
            plan.values_at_fault = take_snapshot(m, fault.lane)
        if m != NULL and m.taps != NULL:
            m.taps.stop(m, STOP_FAULT, fault.instruction, fault.lane)
    atomic_exchange(&strand.work.stop, 1)
    strand.work.stopped = True
    close_runner(strand)
    return True


cdef bint advance_flushing(Strand *strand, i64 budget) noexcept nogil:
    """As `advance`, for a kernel that was built with -cl-denorms-are-zero."""
    flush_denormals()
    cdef bint ended = advance(strand, budget)
    fesetenv(FE_DFL_ENV)
    return ended


cdef bint advance(Strand *strand, i64 budget) noexcept nogil:
    """Run one slice of a strand. Returns whether the strand has ended."""
    cdef Plan *plan = <Plan *>strand.work.task
    cdef Runner *runner = <Runner *>strand.state
    cdef Fault no_memory
    if runner == NULL:
        if atomic_add(&plan.claimed, 0) >= plan.batch_count:
            return True
        runner = strand.state = open_runner(plan, &strand.work.stop)
        if runner == NULL:
            memset(&no_memory, 0, sizeof(no_memory))
            no_memory.kind, no_memory.instruction = FAULT_OUT_OF_MEMORY, plan.entry
            return end_with_fault(strand, &no_memory)
    runner.machine.budget = budget
    if plan.tiers == NULL:
        return run_batches(strand, runner, plan, 0)
    cdef i64 began = now()
    if runner.is_timed:
        runner.timed_ns -= time_on(CLOCK_THREAD_CPUTIME_ID)
    cdef bint has_ended = run_batches(strand, runner, plan, began + budget)
    if not has_ended and runner.is_timed:
        runner.timed_ns += time_on(CLOCK_THREAD_CPUTIME_ID)
    cdef i64 nanoseconds = now() - began
    if not has_ended:
        runner.batch_ns += nanoseconds
    charge_slice(plan.tiers, nanoseconds)
    return has_ended


cdef bint run_batches(Strand *strand, Runner *runner, Plan *plan, i64 deadline) noexcept nogil:
    cdef Machine *m = &runner.machine
    while True:
        if m.paused_at == NULL and runner.next_batch == runner.end_batch:
            if not claim_batches(strand, runner, plan):
                break
        if atomic_load(m.stop):
            strand.work.stopped = True
            break
        if m.budget <= 0:
            if m.paused_at != NULL:
                plan.position = m.paused_at - m.code
            return False
        if m.paused_at == NULL:
            begin_batch(runner, plan, runner.next_batch)
            runner.next_batch += 1
            m.budget -= plan.batch_cost
            if runner.tier != INTERPRETER:
                begin_native_batch(runner.natives[runner.tier], plan)
                runner.native_batches += 1
        elif runner.tier == INTERPRETER and plan.tiers != NULL:
            consider_handing_over(strand, runner, plan)
        if runner.tier != INTERPRETER:
            execute_natively(runner.natives[runner.tier], plan, deadline)
        else:
            execute(runner, plan, m.paused_at if m.paused_at != NULL else m.code + plan.entry)
        if m.fault.kind:
            return end_with_fault(strand, &m.fault)
        if m.taps != NULL and m.paused_at == NULL:
            m.taps.stop(m, STOP_GROUP_ENDED, plan.entry, 0)
    close_runner(strand)
    return True


cdef inline bint claim_batches(Strand *strand, Runner *runner, Plan *plan) noexcept nogil:
    """Take the next few batches, and choose their tier. False if none is left."""
    if runner.is_timed:
        runner.timed_ns += time_on(CLOCK_THREAD_CPUTIME_ID)
        score_claim(plan.tiers, runner.tier, runner.timed_lanes, runner.timed_ns)
    runner.next_batch = atomic_add(&plan.claimed, plan.claim_size)
    runner.end_batch = min(runner.next_batch + plan.claim_size, plan.batch_count)
    if runner.next_batch >= plan.batch_count or plan.tiers == NULL:
        return runner.next_batch < plan.batch_count
    runner.tier = choose_tier(plan.tiers, &runner.is_timed)
    if runner.is_timed:
        runner.timed_lanes = (runner.end_batch - runner.next_batch) * runner.machine.lanes
        runner.timed_ns = -time_on(CLOCK_THREAD_CPUTIME_ID)
    if runner.tier != INTERPRETER and not prepare_tier(strand, runner, plan, runner.tier):
        runner.tier, runner.is_timed = INTERPRETER, False
    return True


cdef bint prepare_tier(Strand *strand, Runner *runner, const Plan *plan, int tier) noexcept nogil:
    cdef const Form *form = plan.tiers.forms + tier
    # Once several strands race for atomics, their order is beyond anyone's control anyway.
    if form.reorders_atomics and strand.work.strands_left < 2 and not plan.tiers.is_forced:
        return False
    if runner.natives[tier] == NULL:
        runner.natives[tier] = open_native(&runner.machine, plan, form)
    return runner.natives[tier] != NULL


cdef void consider_handing_over(Strand *strand, Runner *runner, const Plan *plan) noexcept nogil:
    """A batch that takes long need not end on the interpreter. It may be the only one."""
    cdef int tier = atomic_load(&plan.tiers.best_native)
    runner.pauses += runner.pauses < PAUSES_BEFORE_HANDING_OVER
    if (
        runner.pauses == PAUSES_BEFORE_HANDING_OVER
        and tier != INTERPRETER
        and can_be_handed_over(&runner.machine)
        and prepare_tier(strand, runner, plan, tier)
        and has_lost_patience(plan.tiers, runner.machine.lanes, runner.batch_ns)
        and take_over(runner.natives[tier], plan, runner.extent)
    ):
        runner.tier, runner.is_timed = tier, False
        runner.native_batches += 1
