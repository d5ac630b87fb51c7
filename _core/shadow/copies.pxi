# Async copies, which take effect as late as they may: at their wait.
#
# The library makes a copy at once, with ordinary loads and stores, so that these are checked like
# any others. The watch lists them as the copy's *pieces*, and then puts the old bytes back. Until
# the wait, the copy's stamps are *pending*, and race with everything. At the wait the bytes move,
# and the stamps become *finished*, which puts them before all that the group does later.

cdef enum:
    # The arguments of a copy's note.
    TARGET = 0
    SOURCE = 1
    STRIDE = 3
    EVENT = 4
    ELEMENT_SIZE = 5
    PADS = 6  # the elements are vectors of three, whose fourth component is copied too


cdef void *with_room(void *array, i64 count, i64 *room, i64 size, Budget *budget) noexcept nogil:
    """An array of `count` elements, moved if need be to take one more. NULL if it cannot be."""
    cdef i64 wanted = max(2 * room[0], 8)
    cdef void *larger
    if count < room[0]:
        return array
    larger = allocate_shadow(budget, wanted * size)
    if larger != NULL:
        memcpy(larger, array, count * size)
        free_shadow(budget, array, room[0] * size)
        room[0] = wanted
    return larger


cdef Copy *copy_with_event(const Copies *copies, u64 event) noexcept nogil:
    """The newest pending copy that has this event, or NULL."""
    cdef i64 i
    for i in range(copies.count - 1, -1, -1):
        if copies.pending[i].event == event:
            return copies.pending[i]
    return NULL


cdef void report_event(Machine *m, const Instruction *ins, int lane, u64 event) noexcept nogil:
    cdef Tracker *t = <Tracker *>m.watch_state
    # Work-items that skipped a copy lack its event too, which is no second bug.
    cdef Report *made = NULL
    if not t.copies.some_lack_callers:
        made = report_call(m, NO_SUCH_EVENT, ins, lane, lane)
    if made != NULL:
        made.value, made.other_value = event, t.copies.events
        file_report(m, made)


cdef Copy *copy_to_join(Tracker *t, Machine *m, const Instruction *ins) noexcept nogil:
    """The copy that other lanes have begun here, if the group runs in parts; see polling.pxi."""
    cdef Copy *copy
    cdef i64 i
    for i in range(t.copies.count if m.suspended != NULL else 0):
        copy = t.copies.pending[i]
        if copy.call == ins and not has_lane(copy.callers, m.low):
            return copy
    return NULL


cdef Copy *add_copy(Tracker *t, Machine *m, const Instruction *ins) noexcept nogil:
    cdef Copies *copies = &t.copies
    cdef Budget *budget = &t.shared.budget
    cdef void *pending = with_room(
        copies.pending, copies.count, &copies.room, sizeof(Copy *), budget
    )
    if pending == NULL:
        return NULL
    copies.pending = <Copy **>pending
    cdef Copy *copy = <Copy *>allocate_shadow(budget, sizeof(Copy))
    cdef int i
    if copy == NULL:
        return NULL
    for i in range(NOTE_ARGUMENTS):
        copy.arguments[i] = argument(m, ins, i, m.low)
    copy.event = copy.arguments[EVENT]
    if copy.event and copy_with_event(copies, copy.event) == NULL:
        report_event(m, ins, m.low, copy.event)
    if not copy.event:
        copy.event = copies.events = copies.events + 1
    advance_clock(t)
    t.clock.has_copies = True
    copy.call, copy.tick, copy.first_lane = ins, t.clock.tick | BY_COPY, m.low
    copy.group_size = group_size(m)
    copies.pending[copies.count] = copy
    copies.count += 1
    return copy


cdef void begin_copy(Tracker *t, Machine *m, const Instruction *ins) noexcept nogil:
    cdef Copy *copy = copy_to_join(t, m, ins)
    cdef Report *made
    cdef int i, lane
    if copy == NULL:
        copy = add_copy(t, m, ins)
    if copy == NULL:  # The budget has run out, and the copy takes effect at once.
        return
    for i in range(EVENT + 1 if agree(m, ins, EVENT + 1 - t.copies.some_lack_callers) else 0):
        if argument(m, ins, i, m.low) != copy.arguments[i]:
            report_difference(
                m, ins, i, m.low, argument(m, ins, i, m.low), copy.first_lane, copy.arguments[i]
            )
    if not copy.arguments[STRIDE]:
        made = report_call(m, ZERO_STRIDE, ins, m.low, m.low)
        if made != NULL:
            file_report(m, made)
    for i in range(m.words):
        copy.callers[i] |= m.mask[i]
    for lane in range(m.lanes - 1, -1, -1):
        if is_active(m, lane):
            t.calls[lane].copy = copy
            (<u64 *>operand(m, ins, RESULT))[lane] = copy.event
        elif not has_lane(copy.callers, lane) and is_in_group(m, lane):
            copy.absent_lane = lane
    if m.suspended == NULL and count_lanes(m, copy.callers) < copy.group_size:
        t.copies.some_lack_callers = True


cdef inline char *bytes_at(const Region *region, u64 address) noexcept nogil:
    return region.data + (address - region.start)


cdef void add_piece(
    Tracker *t, Copy *copy, const Access *access, int size, u64 value
) noexcept nogil:
    """List one of a copy's accesses, before it is made."""
    cdef Piece *pieces = <Piece *>with_room(
        copy.pieces, copy.count, &copy.room, sizeof(Piece), &t.shared.budget
    )
    if pieces == NULL:
        return
    cdef Piece *piece = &pieces[copy.count]
    copy.pieces, copy.count = pieces, copy.count + 1
    piece.region, piece.span = access.region, access.span
    piece.address = access.span.start + access.offset
    piece.place, piece.size, piece.write = access.stamp.place, size, access.write
    if access.write:
        piece.value = value
        memcpy(&piece.old, bytes_at(piece.region, piece.address), size)
    else:
        copy.source = access.region


cdef void hold_copy_back(Tracker *t, Machine *m) noexcept nogil:
    """Undo the stores that the active lanes have just made for a copy."""
    cdef Copy *copy = t.calls[m.low].copy
    cdef Piece *piece
    cdef i64 i
    if copy == NULL:
        return
    for i in range(copy.count - 1, copy.held - 1, -1):
        piece = &copy.pieces[i]
        if piece.write:
            memcpy(bytes_at(piece.region, piece.address), &piece.old, piece.size)
    copy.held = copy.count
    for i in range(m.low, m.high):
        if is_active(m, i):
            t.calls[i].copy = NULL


cdef void name_event(
    Tracker *t, Machine *m, const Instruction *ins, int lane, u64 event
) noexcept nogil:
    """Mark the copies that the coming wait is for."""
    cdef Copies *copies = &t.copies
    cdef bint found = False
    cdef i64 i
    if lane != m.low and event == argument(m, ins, 0, m.low):
        return
    for i in range(copies.count):
        if copies.pending[i].event == event:
            copies.pending[i].is_awaited = found = True
    if not found:
        report_event(m, ins, lane, event)


cdef inline void read_source(const Copy *copy, Piece *piece) noexcept nogil:
    """Read again the value that a piece writes, unless its source is out of bounds."""
    cdef const u64 *given = &copy.arguments[0]
    cdef u64 size = given[ELEMENT_SIZE], to_step = size, from_step = size
    if copy.call.operands[KIND] == NOTE_COPY_OUT:
        to_step *= given[STRIDE]
    else:
        from_step *= given[STRIDE]
    if not to_step or copy.source == NULL:
        return
    cdef u64 distance = piece.address - given[TARGET]
    cdef u64 offset = (
        given[SOURCE] + distance // to_step * from_step + distance % to_step - copy.source.start
    )
    if offset < copy.source.size and piece.size <= copy.source.size - offset:
        memcpy(&piece.value, copy.source.data + offset, piece.size)


cdef void finish_copy(Tracker *t, Machine *m, Copy *copy) noexcept nogil:
    """Move the bytes, and replace the copy's pending stamps by finished ones."""
    cdef Piece *piece
    cdef Access access
    cdef i64 i
    advance_clock(t)
    memset(&access, 0, sizeof(access))
    access.m, access.finishes = m, copy.tick
    access.stamp.group, access.stamp.tick = t.clock.group, t.clock.tick | BY_COPY
    for i in range(copy.count):
        piece = &copy.pieces[i]
        if piece.write:
            read_source(copy, piece)
            memcpy(bytes_at(piece.region, piece.address), &piece.value, piece.size)
        begin_access(t, &access, piece.span)
        access.region, access.write = piece.region, piece.write
        access.offset, access.stamp.place = piece.address - piece.span.start, piece.place | FINISHED
        access.position = piece.address - piece.region.start
        check_bytes(t, &access, instruction_of(m, &access.stamp), piece.size, piece.value)


cdef void report_misuse(Machine *m, const Copy *copy) noexcept nogil:
    """Report a copy that some work-items did not call, or else one that nobody waited for."""
    cdef int callers = count_lanes(m, copy.callers), lane = copy.first_lane
    cdef Report *made = NULL
    if callers < copy.group_size:
        lane = lane if 2 * callers < copy.group_size else copy.absent_lane
        made = report_call(m, CALLERS_DIFFER, copy.call, lane, lane)
    elif not copy.is_awaited:
        made = report_call(m, NEVER_WAITED, copy.call, lane, lane)
    if made != NULL:
        made.value, made.other_value = callers, copy.group_size
        file_report(m, made)


cdef void free_copy(Tracker *t, Copy *copy) noexcept nogil:
    free_shadow(&t.shared.budget, copy.pieces, copy.room * sizeof(Piece))
    free_shadow(&t.shared.budget, copy, sizeof(Copy))


cdef void finish_copies(Tracker *t, Machine *m, bint group_has_ended) noexcept nogil:
    """Finish the copies that a wait has named, or all that are left at the end of the group."""
    cdef Copies *copies = &t.copies
    cdef Copy *copy
    cdef i64 i, kept = 0
    for i in range(copies.count):
        copy = copies.pending[i]
        if copy.is_awaited or group_has_ended:
            report_misuse(m, copy)
            finish_copy(t, m, copy)
            free_copy(t, copy)
        else:
            copies.pending[kept] = copy
            kept += 1
    copies.count = kept


cdef void close_copies(Tracker *t, Machine *m) noexcept nogil:
    """A group that a fault or a cancellation cut short had no chance to wait for its copies."""
    cdef i64 i
    if not m.fault.kind and m.paused_at == NULL:
        finish_copies(t, m, True)
    for i in range(t.copies.count):
        free_copy(t, t.copies.pending[i])
    free(t.copies.pending)
