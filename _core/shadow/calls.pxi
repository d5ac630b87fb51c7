# Reads the notes of a checked kernel. Most describe its calls of barriers, fences, atomics,
# collectives and async copies. `Note` in aiocl/_core/bytecode/layout.py lists them.

cdef enum:
    # The positions of a note's operands.
    KIND = 0
    VECTORS = 1
    RESULT = 2
    ARGUMENTS = 3


cdef inline u64 argument(Machine *m, const Instruction *ins, int index, i64 lane) noexcept nogil:
    cdef bint varies = ins.operands[VECTORS] >> index & 1
    return (<u64 *>operand(m, ins, ARGUMENTS + index))[lane if varies else 0]


cdef void report_difference(
    Machine *m, const Instruction *ins, int index, int lane, u64 value, int other, u64 other_value
) noexcept nogil:
    cdef Report *made = report_call(m, ARGUMENTS_DIFFER, ins, lane, other)
    if made != NULL:
        made.argument, made.value, made.other_value = index, value, other_value
        file_report(m, made)


cdef bint agree(Machine *m, const Instruction *ins, int count) noexcept nogil:
    """Whether all lanes give the same first `count` arguments. If not, report the odd one out."""
    cdef int index, lane, odd, usual, alike
    for index in range(count):
        usual, odd, alike = m.low, -1, 0
        for lane in range(m.low, m.high if ins.operands[VECTORS] >> index & 1 else 0):
            if not is_active(m, lane):
                continue
            if argument(m, ins, index, lane) == argument(m, ins, index, usual):
                alike += 1
            elif odd < 0:
                odd = lane
        if odd >= 0:
            if alike == 1 and count_lanes(m, m.mask) > 2:
                usual, odd = odd, usual
            report_difference(
                m, ins, index, odd, argument(m, ins, index, odd), usual,
                argument(m, ins, index, usual),
            )
            return False
    return True


cdef void expect_barrier(Tracker *t, int kind, u64 flags, u64 scope) noexcept nogil:
    if scope == WORK_ITEM_SCOPE or scope == SUB_GROUP_SCOPE:
        flags, scope = flags & LOCAL_FENCE, WORK_GROUP_SCOPE  # Local memory ignores the scope.
    t.barrier_kind, t.barrier_reaches = kind, reaches_of(flags, scope)


cdef void report_no_such_item(
    Machine *m, const Instruction *ins, int index, u64 bound
) noexcept nogil:
    cdef Report *made = report_call(m, NO_SUCH_ITEM, ins, m.low, m.low)
    if made != NULL:
        made.argument, made.value, made.other_value = index, argument(m, ins, index, m.low), bound
        file_report(m, made)


cdef void check_broadcast(Machine *m, const Instruction *ins) noexcept nogil:
    cdef const u64 *size = m.geometry[GEOMETRY_LOCAL_SIZE]
    cdef u64 bound, dimensions = argument(m, ins, 3, m.low)
    cdef int axis
    for axis in range(<int>dimensions if agree(m, ins, 3) else 0):
        bound = group_size(m) if dimensions == 1 else size[axis]
        if argument(m, ins, axis, m.low) >= bound:
            report_no_such_item(m, ins, axis, bound)


cdef inline void note_for_lane(
    Tracker *t, Machine *m, const Instruction *ins, int kind, int lane
) noexcept nogil:
    cdef ItemCalls *calls = &t.calls[lane]
    cdef u64 scope, order, first = argument(m, ins, 0, lane)
    if kind == NOTE_ORDER:
        calls.order, calls.failure_order = first, argument(m, ins, 1, lane)
        scope = argument(m, ins, 2, lane)
        calls.has_sub_group_scope = scope == SUB_GROUP_SCOPE
        calls.is_narrow = DEVICE_SCOPE > see_scope(
            t, m, lane, scope, is_release(first),
            is_acquire(first) or is_acquire(calls.failure_order), t.clock.tick + 1,
        )
    elif kind == NOTE_RESULT_USED:
        calls.uses_result, calls.awaits_result = True, first
    elif kind == NOTE_DECLARED or kind == NOTE_ENDED:
        mark_lifetime(t, m, ins, lane)
    elif kind == NOTE_EVENT:
        name_event(t, m, ins, lane, first)
    else:
        scope = argument(m, ins, 2, lane) if kind == NOTE_FENCE else legacy_scope(t)
        order = argument(m, ins, 1, lane)
        scope = see_scope(t, m, lane, scope, is_release(order), is_acquire(order), t.clock.tick)
        record_fence(t, lane, reaches_of(first, scope), order)


cdef inline bint fences_images(
    const Tracker *t, Machine *m, const Instruction *ins, int lane
) noexcept nogil:
    """Whether a lane's fence or barrier lets it read the pixels that it has written."""
    cdef int kind = ins.operands[KIND]
    if not argument(m, ins, 0, lane) & IMAGE_FENCE:
        return False
    if kind != NOTE_FENCE and kind != NOTE_LEGACY_FENCE:
        return True
    cdef u64 order = argument(m, ins, 1, lane)
    if t.shared.strict:  # The specification allows only this one form.
        return (
            kind == NOTE_FENCE and order == ACQ_REL and argument(m, ins, 2, lane) == WORK_ITEM_SCOPE
        )
    return is_acquire(order) and is_release(order)


cdef void see_image_fences(Tracker *t, Machine *m, const Instruction *ins) noexcept nogil:
    """The note is of a fence or a barrier, whose first argument is its flags."""
    cdef int lane, kind = ins.operands[KIND]
    if not (ins.operands[VECTORS] & 1 or argument(m, ins, 0, m.low) & IMAGE_FENCE):
        return
    cdef bint covers_group = kind == NOTE_LEGACY_BARRIER or (
        kind == NOTE_BARRIER
        and argument(m, ins, 1, m.low) not in (WORK_ITEM_SCOPE, SUB_GROUP_SCOPE)
    )
    advance_clock(t)
    for lane in range(m.low, m.high):
        if is_active(m, lane) and fences_images(t, m, ins, lane):
            t.items[lane].image_fenced = t.clock.tick
            if covers_group:
                t.clock.image_barrier = t.clock.tick


cdef inline bint concerns_no_history(Machine *m, const Instruction *ins) noexcept nogil:
    """True for the commonest notes, which change no `ItemHistory` and no `ItemCalls`."""
    cdef int kind = ins.operands[KIND]
    if kind == NOTE_LEGACY_BARRIER:
        return not (ins.operands[VECTORS] & 1 or argument(m, ins, 0, m.low) & IMAGE_FENCE)
    return kind == NOTE_DECLARED or kind == NOTE_ENDED


cdef void see_note(Machine *m, const Instruction *ins) noexcept nogil:
    cdef Tracker *t = <Tracker *>m.watch_state
    cdef int lane, kind = ins.operands[KIND]
    cdef u64 first = argument(m, ins, 0, m.low)
    t.has_histories |= not concerns_no_history(m, ins)
    if kind <= NOTE_LEGACY_FENCE or kind == NOTE_SUB_GROUP_BARRIER:
        see_image_fences(t, m, ins)
    if kind == NOTE_BARRIER:
        agree(m, ins, 2)
        if argument(m, ins, 1, m.low) == SUB_GROUP_SCOPE:  # It orders global memory only that far.
            if not t.clock.sub_groups:
                follow_sub_groups(t, m)
            see_sub_group_note(t, m, ins)
            kind = NOTE_SUB_GROUP_BARRIER
        expect_barrier(t, kind, first, argument(m, ins, 1, m.low))
    elif kind == NOTE_LEGACY_BARRIER:
        # Flags that differ are reported, so the races that would follow from them need not be.
        expect_barrier(t, kind, first if agree(m, ins, 1) else <u64>BOTH_FENCES, legacy_scope(t))
    elif kind == NOTE_COLLECTIVE:
        t.own[(first - TAGGED) >> 32].may_race = False  # The library's own memory needs no check.
        expect_barrier(t, kind, 0 if t.shared.strict else LOCAL_FENCE, WORK_GROUP_SCOPE)
    elif kind == NOTE_WAIT:
        agree(m, ins, 1)
        expect_barrier(t, kind, 0 if t.shared.strict else BOTH_FENCES, DEVICE_SCOPE)
    elif kind == NOTE_BROADCAST:
        check_broadcast(m, ins)
    elif kind == NOTE_COPY_IN or kind == NOTE_COPY_OUT:
        begin_copy(t, m, ins)
    elif kind == NOTE_CLUSTER:
        check_cluster(m, ins)
    elif kind >= NOTE_SUB_GROUP_BARRIER:
        see_sub_group_note(t, m, ins)
    elif kind == NOTE_COPIED:
        hold_copy_back(t, m)
    else:
        if kind == NOTE_LEGACY_FENCE or kind == NOTE_EVENT and not t.copies.some_lack_callers:
            agree(m, ins, 1)
        if kind == NOTE_FENCE or kind == NOTE_LEGACY_FENCE:
            advance_clock(t)
        for lane in range(m.low, m.high):
            if is_active(m, lane):
                note_for_lane(t, m, ins, kind, lane)
