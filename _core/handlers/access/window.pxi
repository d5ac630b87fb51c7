# Reads ahead for a loop in which each lane walks along an array of its own, a value in each turn.
#
# An ordinary load would gather from as many cache lines as there are lanes, on every turn.
# `load4_ahead` instead reads each lane's next `WINDOW` words at once, into a window: a block of
# registers with one row for each turn. The following turns only copy their row. Narrower
# values share a row, from which each turn takes its own bits.

cdef enum:
    LONGEST_PREFETCH = 128 << 10


cdef inline void take_bits(Register result, Register words, u32 shift, u32 mask) noexcept nogil:
    cdef int j
    for j in range(CHUNK):
        (<u32 *>result)[j] = (<u32 *>words)[j] >> shift & mask


cdef inline i64 look_ahead(
    Machine *m, const Instruction *ins, const i32 *indices, u32 *rows, int size
) noexcept nogil:
    """How many bytes into each lane's words of the window this turn's value lies.

    It is -1 if an ordinary load is needed, or is as quick.
    """
    cdef const Survey *survey = survey_of(<void *>indices)
    cdef Window *window = window_of(rows)
    cdef i64 i, length = m.words * CHUNK
    cdef char *words[WINDOW]
    cdef Addresses at
    if m.watch != NULL or survey.spacing == TOO_FAR_APART:
        return -1
    if spacing_of(m, survey) != SCATTERED and 0 <= survey.step * <i64>ins.operands[SCALE] <= size:
        return -1
    if not range_in_bounds(m, ins, survey, survey.least, survey.most, 4 * WINDOW, False, &at):
        return -1
    if at.region.storage >= STORAGE_LOCAL:
        return -1
    cdef u64 ahead = <u64>at.data - <u64>window.data
    # Fill the window again if this turn's value is not in it, or if it lacks some of these lanes.
    if ahead >= 4 * WINDOW or ahead % size or m.first < window.first or m.end > window.end:
        for i in range(WINDOW):
            words[i] = <char *>(rows + i * length)
        for i in range(m.first // RUN, m.end // RUN):
            read_members(words, i * RUN, 4, 4, at.data, indices + i * RUN, at.scale)
            read_members(words + 4, i * RUN, 4, 4, at.data + 16, indices + i * RUN, at.scale)
        window.data, window.first, window.end, ahead = at.data, m.first, m.end, 0
    # The next batch probably reads the rows after these, so prefetch a little of them on each turn.
    cdef i64 span = (<i64>survey.most - survey.least) * at.scale
    if window.prefetched < span <= LONGEST_PREFETCH:
        for i in range(m.words * size // 2):
            prefetch_far(at.data + survey.most * at.scale + window.prefetched)
            window.prefetched += CACHE_LINE
    return ahead
