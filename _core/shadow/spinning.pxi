# Finds a work-item that spins until another of its own group lets it go, as on a spin lock.
#
# A GPU that runs the two in lockstep never gets to the other's code, and hangs. The interpreter
# suspends the spinning lanes instead (handlers/polling.pxi). So the sign of the bug is a write that
# changes the very value that a suspended lane is spinning on.

cdef void check_spinning(
    Tracker *t, const Access *access, const Instruction *ins, int size, u64 new
) noexcept nogil:
    """Look at an atomic, before it is made."""
    cdef Machine *m = access.m
    cdef ItemCalls *calls = &t.calls[access.lane]
    cdef const Suspended *part = m.suspended
    cdef u64 old = 0, address = access.span.start + access.offset
    memcpy(&old, bytes_at(access.region, address), size)
    if calls.awaits_result:
        calls.polled, calls.polled_value, calls.polled_by = address, old, ins
    while part != NULL and access.write and new != old:
        if not part.at_barrier:
            check_suspended(t, access, part, old)
        part = part.next


cdef void check_suspended(
    Tracker *t, const Access *access, const Suspended *part, u64 old
) noexcept nogil:
    cdef Machine *m = access.m
    cdef ItemCalls *spinner
    cdef Stamp spin = access.stamp
    cdef int lane
    for lane in range(m.lanes):
        spinner = &t.calls[lane]
        if spinner.polled != access.span.start + access.offset:
            continue
        # A part that is suspended for polling stands at the jump back of its loop.
        if has_lane(part.mask, lane) and part.place.run == POLL and (
            target(m, part.place, 0) <= spinner.polled_by < part.place
        ):
            if spinner.polled_value == old:
                spin.place = <u32>(spinner.polled_by - m.code) << LANE_BITS | lane
                report(access, SPIN_LOCK, &spin, False)
            spinner.polled = 0  # If the value has changed meanwhile, another group let it go.
