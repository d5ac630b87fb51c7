# Checks the bounds of all lanes of an access at once, and finds how their addresses are spaced.
#
# An address is a uniform base plus a lane's index times a scale. A `survey` instruction reads a
# register of indices, and notes their range and spacing in the register's header. Often that
# happens once, in the prologue, because only the base changes from batch to batch. A load or store
# then has to check only the least and the greatest index, and the spacing tells it whether a block
# copy can replace a gather.

include "../active_lanes.pxi"

cdef enum:
    SHORTEST_ROW = 4  # in lanes

cdef struct Addresses:
    # Where an access that is in bounds finds its bytes: lane i's are at data + indices[i] * scale.
    char *data
    i64 scale
    i64 stride  # in bytes, from one lane to the next where they are evenly spaced
    Spacing spacing
    const Region *region
    bint active_only  # only the active lanes are known to be in bounds
    u64 base  # the address that the kernel has for `data`
    i64 least  # no active lane's index is below this, or above `most`
    i64 most


cdef inline i32 even_row(Machine *m, const i32 *lanes, u32 step) noexcept nogil:
    """The length of the rows in which the lanes are evenly spaced, or 0."""
    cdef i64 j, row = 2, end = min(m.end, m.lanes)
    cdef u32 breaks = 0
    if m.first or step > 4:
        return 0
    while <u32>lanes[row] - <u32>lanes[row - 1] == step:
        row += 1
    # Short rows gain too little to repay a search in each batch, so only the prologue accepts them.
    if row < (RUN if m.past_prologue else SHORTEST_ROW):
        return 0
    for j in range(1, end):
        breaks += <u32>lanes[j] - <u32>lanes[j - 1] != step
    j = row
    while j < end:
        breaks -= <u32>lanes[j] - <u32>lanes[j - 1] != step
        j += row
    return 0 if breaks else row


cdef inline void survey_indices(Machine *m, i32 *lanes) noexcept nogil:
    """Fill in the `Survey` in the header of a register of indices."""
    cdef Survey *survey = survey_of(lanes)
    cdef i64 j, i = m.first, last = min(m.end, m.lanes) - 1
    cdef i32 least = lanes[i], most = lanes[i]
    cdef u32 step = <u32>lanes[i + 1] - <u32>lanes[i] if last > i else 0
    cdef u32 off_line = 0, off_runs = 0, line = lanes[i]
    for j in range(i, last + 1):
        off_line |= <u32>lanes[j] - line
        line += step
        least = min(least, lanes[j])
        most = max(most, lanes[j])
    # A gather also reads the rest of the last chunk, so those lanes need an index that is in range.
    for j in range(last + 1, m.end):
        lanes[j] = least
    survey.least, survey.most, survey.step = least, most, step
    if <i64>most - least > 0x7FFFFFFF:  # so a step may have wrapped around
        survey.spacing = SCATTERED
    elif not off_line:
        survey.spacing = EVEN
    else:
        while i <= last and not off_runs:
            for j in range(RUN):
                off_runs |= <u32>lanes[i + j] - <u32>j * step - <u32>lanes[i]
            i += RUN
        survey.row = even_row(m, lanes, step) if off_runs else <i32>RUN
        survey.spacing = EVEN_RUNS if not off_runs else EVEN_ROWS if survey.row else SCATTERED


cdef inline void survey_wide_indices(Machine *m, i32 *lanes, const u64 *wide) noexcept nogil:
    """The quick loops take 32 bits, so each lane keeps its distance from the first active one."""
    cdef u64 distance, far = 0, origin = wide[m.low]
    cdef i64 i, end = min(m.end, m.lanes)
    for i in range(m.first, end):
        distance = wide[i] - origin
        lanes[i] = <i32>distance
        far |= distance + 0x80000000U
    if far >> 32 and not (m.dense and m.high - m.low == end - m.first):
        # Inactive lanes may hold stale pointers. No access that uses this survey has those lanes
        # active, so try again without them.
        far = 0
        for i in range(m.first, end):
            distance = (wide[i] - origin) * is_active(m, i)
            lanes[i] = <i32>distance
            far |= distance + 0x80000000U
    survey_of(lanes).origin = origin
    survey_indices(m, lanes)
    if far >> 32:
        survey_of(lanes).spacing = TOO_FAR_APART


cdef inline bint in_bounds(
    Machine *m, const Instruction *ins, const i32 *indices, int size, bint write, Addresses *result
) noexcept nogil:
    """As `lanes_in_bounds`, for a quick loop that cannot show its lanes to a watch."""
    return m.watch == NULL and lanes_in_bounds(m, ins, indices, size, write, result)


cdef inline bint lanes_in_bounds(
    Machine *m, const Instruction *ins, const i32 *indices, int size, bint write, Addresses *result
) noexcept nogil:
    """Whether a quick loop may do this access. If so, `result` says where the lanes' bytes are.

    A quick loop touches inactive lanes too: all of [low, high) if the indices are evenly spaced,
    and otherwise all of [first, end). If those are not all in bounds, the active lanes alone are
    tried, and `result.active_only` is set.
    """
    cdef const Survey *survey = survey_of(<void *>indices)
    cdef i32 index, anchor, least = survey.least, most = survey.most
    cdef i32 lows[CHUNK]
    cdef i32 highs[CHUNK]
    cdef u32 bits
    cdef i64 i, word
    if ins.operands[MODE] & MODE_REGION_VARIES:
        return False
    result.active_only = False
    result.spacing = survey.spacing
    if result.spacing == EVEN:
        least = min(indices[m.low], indices[m.high - 1])
        most = max(indices[m.low], indices[m.high - 1])
    elif survey.spacing == TOO_FAR_APART:
        return False
    if range_in_bounds(m, ins, survey, least, most, size, write, result):
        return True
    least = most = anchor = indices[m.low]
    for i in range(CHUNK):
        lows[i] = highs[i] = anchor
    for word in range(m.first // CHUNK, m.end // CHUNK):
        bits = m.mask[word]
        for i in range(CHUNK):
            index = indices[word * CHUNK + i]
            index = index if bits & LANE_BIT[i] else anchor
            lows[i] = min(lows[i], index)
            highs[i] = max(highs[i], index)
    for i in range(CHUNK):
        least, most = min(least, lows[i]), max(most, highs[i])
    result.active_only = True
    return range_in_bounds(m, ins, survey, least, most, size, write, result)


cdef inline bint range_in_bounds(
    Machine *m, const Instruction *ins, const Survey *survey, i64 least, i64 most, int size,
    bint write, Addresses *result,
) noexcept nogil:
    """Whether all indices from `least` to `most` are in bounds. If so, fill in `result`."""
    cdef i64 bias, scale = ins.operands[SCALE]
    cdef i32 mode = ins.operands[MODE], number = (<i32 *>operand(m, ins, REGION))[0]
    cdef const Region *region
    if mode & MODE_WIDE:
        bias = survey.origin
    else:
        bias = <i32>((<u32 *>operand(m, ins, BIAS))[0] + <u32>ins.operands[CONSTANT])
        if least + bias < (0 if mode & MODE_UNSIGNED else -(1LL << 31)):
            return False  # some index wraps around
        if most + bias + size > 0x7FFFFFFF:
            return False  # or the index of a later member of the same element could
    cdef u64 base = (
        (<u64 *>operand(m, ins, BASE))[0] + <u64>bias * scale + <u64>ins.operands[DISPLACEMENT]
    )
    if <u32>number < <u32>m.region_count:
        region = &m.regions[number]
    else:
        region = find_region(m, base + least * scale, write)
        if region == NULL:
            return False
    if not holds(region, base + least * scale, (most - least) * scale + size):
        return False
    if write and not region.writable:
        return False
    result.region, result.scale, result.stride = region, scale, survey.step * scale
    result.base, result.least, result.most = base, least, most
    result.data = <char *>(base - region.start)  # for private memory, an offset
    if region.storage != STORAGE_PRIVATE:
        result.data += <size_t>region.data
    return True


cdef inline bint is_aligned(
    Machine *m, const i32 *indices, const Addresses *at, u32 size
) noexcept nogil:
    """Whether every active lane's address is a multiple of `size`, even if the scale is not."""
    cdef u32 differences = 0, anchor = indices[m.low], scale = at.scale
    cdef i64 i
    if scale % size and not (at.spacing == EVEN and at.stride % size == 0):
        for i in range(list_active(m)):
            differences |= <u32>indices[m.active[i]] - anchor
            do_not_vectorise()
    return ((<u32><size_t>at.data + anchor * scale) | differences * scale) % size == 0
