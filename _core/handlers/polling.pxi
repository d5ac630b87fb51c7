# Lets work-items of one batch wait for each other, as with a spin lock.
#
# The machine runs the earliest instruction that has lanes. So lanes that spin on a lock would run
# for ever, while the lane that holds it waits after the loop. To prevent that, lanes that have
# polled several times in vain are suspended with a copy of the registers, and the other lanes go
# on. From then on the batch is in several parts, which run in rotation.
#
# Each part has its own registers, while the functions of a sub-group need all its lanes in one set
# of them. So a kernel that uses sub-groups is parted only between sub-groups, as on a GPU.

from libc.stdlib cimport free, malloc

from aiocl._core.machine.sub_groups cimport *

cdef enum:
    POLLS_BEFORE_SUSPENDING = 8


cdef bint others_can_run(Machine *m) noexcept nogil:
    """Whether any lanes would be left to run, if the active ones were suspended."""
    cdef u32 kept_together[WORDS]
    cdef int i, word
    if m.suspended != NULL or not (m.waiting_count and m.uses_sub_groups):
        return m.suspended != NULL or m.waiting_count
    mask_of_active_sub_groups(m, kept_together)
    for i in range(m.waiting_count):
        for word in range(m.words):
            if m.waiting[i].mask[word] & ~kept_together[word]:
                return True
    return False


cdef void take_sub_groups_along(Machine *m, Suspended *part) noexcept nogil:
    """Move the waiting lanes of the active lanes' sub-groups to the suspended part."""
    cdef u32 taken[WORDS]
    cdef Waiting *entry
    cdef Waiting *moved
    cdef int i, word, kept = 0
    mask_of_active_sub_groups(m, taken)
    for i in range(m.waiting_count):
        entry, moved = m.waiting[i], waiting_of(m, part) + part.waiting_count
        moved[0] = entry[0]
        for word in range(m.words):
            moved.mask[word] &= taken[word]
            entry.mask[word] &= ~taken[word]
        part.waiting_count += count_lanes(m, moved.mask) > 0
        if count_lanes(m, entry.mask):
            m.waiting[i], m.waiting[kept] = m.waiting[kept], entry
            kept += 1
    m.waiting_count = kept
    m.next_waiting = m.waiting[kept - 1].place if kept else m.code_end


cdef bint suspend_lanes(Machine *m, const Instruction *place, bint at_barrier) noexcept nogil:
    """Put the active lanes at the end of the list. False, with a fault, if memory runs out."""
    cdef Suspended **link = &m.suspended
    cdef Suspended *part = <Suspended *>malloc(
        sizeof(Suspended) + m.register_bytes + m.uses_sub_groups * m.waiting_count * sizeof(Waiting)
    )
    if part == NULL:
        fail(m, place, m.low, FAULT_OUT_OF_MEMORY)
        return False
    part.next, part.place, part.at_barrier, part.waiting_count = NULL, place, at_barrier, 0
    if m.uses_sub_groups:
        take_sub_groups_along(m, part)
    memcpy(part.mask, m.mask, sizeof(m.mask))
    memcpy(part + 1, m.registers, m.register_bytes)
    while link[0] != NULL:
        link = &link[0].next
    link[0] = part
    return True


cdef const Instruction *resume_suspended(Machine *m) noexcept nogil:
    """Carry on with the part that has been suspended longest and is not held at a barrier."""
    cdef Suspended **link = &m.suspended
    cdef int i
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
    for i in range(part.waiting_count):
        park(m, waiting_of(m, part)[i].place, waiting_of(m, part)[i].mask)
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
        barrier_fault(m, barrier)
        if not goes_on(m):
            return False
    if m.watch != NULL:
        m.watch.barrier(m, barrier)
    return True
