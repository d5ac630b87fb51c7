# What a kernel's own tests have found, and the faults after which a launch may go on.

cdef bint see_alert(Machine *m, const Instruction *ins, bint varies) noexcept nogil:
    cdef const u32 *tests = <u32 *>operand(m, ins, 0)
    cdef const u64 *values = <u64 *>operand(m, ins, 2)
    cdef int lane, kind = ins.operands[1]
    cdef u32 test, last = 0
    cdef u64 key
    cdef Stamp by
    cdef Report *made
    for lane in range(m.low, m.high):
        test = tests[lane if varies else 0]
        if not test or test == last or not is_active(m, lane):
            continue
        last = test
        if kind == ALERT_INDEX:
            m.fault.size, m.fault.address = 8, values[lane if ins.operands[3] else 0]
            fail(m, ins, lane, FAULT_ARRAY_INDEX)
            return see_fault(m)
        by = stamp_of(m, ins, lane)
        key = <u64>(ins - m.code) << 32 | test >> ORIGIN_SHIFT
        made = begin_keyed_report(m, ALERTED, key, &by, &by)
        if made != NULL:
            made.argument, made.origin = kind, test >> ORIGIN_SHIFT
            made.value = values[lane if ins.operands[3] else 0]
            file_report(m, made)
    return True


cdef bint see_fault(Machine *m) noexcept nogil:
    """Turn the machine's fault into a report, if the launch is to go on after one of its kind."""
    cdef LaunchState *shared = (<Tracker *>m.watch_state).shared
    cdef Fault *fault = &m.fault
    cdef Stamp by = stamp_of(m, m.code + fault.instruction, fault.lane)
    cdef Report *made = NULL
    # After a bad index, the kernel moves the element's address far away. That is no second fault.
    cdef bint is_moved = (fault.address + (<u64>1 << FAR_BIT - 2)) >> FAR_BIT - 1 == 2
    if not shared.tolerated >> fault.kind & 1:
        return False
    if fault.kind == FAULT_ARRAY_INDEX:
        shared.has_bad_index = True
    if fault.kind == FAULT_ARRAY_INDEX or not (is_moved and shared.has_bad_index):
        made = begin_keyed_report(m, FAULTED, <u64>fault.instruction << 32 | fault.kind, &by, &by)
    if made != NULL:
        made.fault = fault[0]
        file_report(m, made)
    memset(fault, 0, sizeof(Fault))
    return True
