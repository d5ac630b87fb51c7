# Shows a watch all the active lanes of an access at once, when they are known to be in bounds.
#
# The watch answers with the first lane that it may have something to report about, or `m.high` if
# there is none. Only in that case may a quick loop do the access. Otherwise it goes lane by lane,
# so that a report sees memory as the earlier lanes have left it.

cdef struct SpareRegister:
    char header[REGISTER_HEADER]
    i32 lanes[MAX_LANES]

cdef i32 ZERO_INDICES[MAX_LANES]


cdef i32 *watched_indices(Machine *m, const Instruction *ins, SpareRegister *spare) noexcept nogil:
    """The surveyed indices of an access, which are surveyed again if they were too far apart.

    A checked kernel moves the address of an element far away if its index is bad. The survey for
    `if (l > 0) tile[l - 1]` is made before the test, and so includes such a lane.
    """
    cdef i32 *indices = <i32 *>operand(m, ins, INDEX)
    if survey_of(indices).spacing != TOO_FAR_APART:
        return indices
    survey_wide_indices(m, spare.lanes, <u64 *>operand(m, ins, BIAS))
    return &spare.lanes[0]


cdef i64 show_lanes(
    Machine *m, const Instruction *ins, const Addresses *at, const i32 *indices, int size,
    bint write, const void *values,
) noexcept nogil:
    cdef Accesses made = Accesses(
        region=at.region, base=at.base, indices=indices, scale=at.scale,
        least=at.base + at.least * at.scale, most=at.base + at.most * at.scale,
        run=list_active(m), stride=at.stride, size=size, write=write, values=values,
        values_vary=True,
    )
    if not m.dense or at.spacing == SCATTERED:
        made.run = 1
    elif at.spacing != EVEN:
        made.run = survey_of(<void *>indices).row
        if m.low and m.low % made.run:
            made.run = 1
    return m.watch.accesses(m, ins, &made)


cdef inline i64 show_place(
    Machine *m, const Instruction *ins, const Region *region, u64 address, int size, bint write,
    const void *value,
) noexcept nogil:
    cdef Accesses made = Accesses(
        region=region, base=address, indices=&ZERO_INDICES[0], scale=0, least=address,
        most=address, run=list_active(m), stride=0, size=size, write=write, values=value,
        values_vary=False,
    )
    return m.watch.accesses(m, ins, &made)
