# Lets work-items of one batch wait for each other, as with a spin lock.
#
# The machine runs the earliest instruction that has lanes. So lanes that spin on a lock would run
# for ever, while the lane that holds it waits after the loop. To prevent that, lanes that have
# polled several times in vain are suspended with a copy of the registers, and the other lanes go
# on. From then on the batch is in several parts, which run in rotation.

from libc.stdlib cimport free, malloc

cdef enum:
    POLLS_BEFORE_SUSPENDING = 8


cdef bint suspend_lanes(Machine *m, const Instruction *place, bint at_barrier) noexcept nogil:
    """Put the active lanes at the end of the list. False, with a fault, if memory runs out."""
    cdef Suspended **link = &m.suspended
    cdef Suspended *part = <Suspended *>malloc(sizeof(Suspended) + m.register_bytes)
    if part == NULL:
        fail(m, place, m.low, FAULT_OUT_OF_MEMORY)
        return False
    part.next, part.place, part.at_barrier = NULL, place, at_barrier
    memcpy(part.mask, m.mask, sizeof(m.mask))
    memcpy(part + 1, m.registers, m.register_bytes)
    while link[0] != NULL:
        link = &link[0].next
    link[0] = part
    return True


cdef const Instruction *resume_suspended(Machine *m) noexcept nogil:
    """Carry on with the part that has been suspended longest and is not held at a barrier."""
    cdef Suspended **link = &m.suspended
    while link[0] != NULL and link[0].at_barrier:
        link = &link[0].next
    if link[0] == NULL:
        link = &m.suspended
        if not pass_barrier(m):
            return NULL
    cdef Suspended *part = link[0]
    cdef const Instruction *place = part.place
    memcpy(m.mask, part.mask, sizeof(m.mask))
    memcpy(m.registers, part + 1, m.register_bytes)
    activate(m)
    link[0] = part.next
    free(part)
    return place


cdef bint pass_barrier(Machine *m) noexcept nogil:
    """Release all the suspended parts, once each of them is at a barrier.

    It is a fault if they are at different barriers, or if some lanes have returned.
    """
    cdef const Instruction *barrier = m.suspended.place
    cdef Suspended *part = m.suspended
    cdef bint complete = not m.some_returned
    cdef int word
    memset(m.mask, 0, sizeof(m.mask))
    while part != NULL:
        complete &= part.place == barrier
        for word in range(m.words if part.place == barrier else 0):
            m.mask[word] |= part.mask[word]
        part.place, part.at_barrier = part.place + 1, False
        part = part.next
    activate(m)
    if not complete:
        barrier_fault(m, barrier, 0)
        if not goes_on(m):
            return False
    if m.watch != NULL:
        m.watch.barrier(m, barrier)
    return True
