# In lockstep, lanes that spin on a lock would starve the lane that holds it. So lanes that poll
# in vain step aside with a copy of the registers, and the batch's parts take turns from then on.
from libc.stdlib cimport free, malloc

cdef enum:
    PATIENCE = 8  # turns


cdef bint step_aside(Machine *m, const Instruction *place, bint at_barrier) noexcept nogil:
    cdef Aside **link = &m.asides
    cdef Aside *aside = <Aside *>malloc(sizeof(Aside) + m.register_bytes)
    if aside == NULL:
        fail(m, place, m.low, FAULT_OUT_OF_MEMORY)
        return False
    aside.next, aside.place, aside.at_barrier = NULL, place, at_barrier
    memcpy(aside.mask, m.mask, sizeof(m.mask))
    memcpy(aside + 1, m.registers, m.register_bytes)
    while link[0] != NULL:
        link = &link[0].next
    link[0] = aside
    return True


cdef const Instruction *take_turn(Machine *m) noexcept nogil:
    """Carry on with the lanes that have been aside longest and can go on."""
    cdef Aside **link = &m.asides
    while link[0] != NULL and link[0].at_barrier:
        link = &link[0].next
    if link[0] == NULL:
        link = &m.asides
        if not pass_barrier(m):
            return NULL
    cdef Aside *aside = link[0]
    cdef const Instruction *place = aside.place
    memcpy(m.mask, aside.mask, sizeof(m.mask))
    memcpy(m.registers, aside + 1, m.register_bytes)
    activate(m)
    link[0] = aside.next
    free(aside)
    return place


cdef bint pass_barrier(Machine *m) noexcept nogil:
    """Every part is at a barrier: let them all through, if it is the same one and none has left."""
    cdef const Instruction *barrier = m.asides.place
    cdef Aside *aside = m.asides
    cdef bint complete = not m.some_left
    cdef int word
    memset(m.mask, 0, sizeof(m.mask))
    while aside != NULL:
        complete &= aside.place == barrier
        for word in range(m.words if aside.place == barrier else 0):
            m.mask[word] |= aside.mask[word]
        aside.place, aside.at_barrier = aside.place + 1, False
        aside = aside.next
    activate(m)
    if not complete:
        barrier_fault(m, barrier, 0)
    elif m.watcher != NULL:
        m.watcher.barrier(m, barrier, barrier.operands[0])
    return complete
