# The quick way to memory. A `survey` finds the range and the spacing of a register of indices,
# often once for a whole launch. An access then needs one bounds check for all its lanes.

cdef enum Spacing:
    EVEN  # each lane is `step` on from the one before
    EVEN_RUNS  # the same, within each run of lanes
    SCATTERED
    TOO_FAR_APART  # 64-bit indices that differ by more than 32 bits can hold

cdef enum:
    RUN = 8

cdef struct Survey:
    i64 origin  # of 64-bit indices, which the lanes are relative to
    i32 least
    i32 most
    i32 step
    Spacing spacing

cdef struct Reach:
    # Lane i's bytes are at data + indices[i] * scale.
    char *data
    i64 scale
    const Region *region
    bint active_only  # inactive lanes may be out of bounds


cdef u16 SET_BITS[256][RUN]
for byte in range(256):
    for position, bit in enumerate([bit for bit in range(RUN) if byte >> bit & 1]):
        SET_BITS[byte][position] = bit


cdef i64 list_active(Machine *m) noexcept nogil:
    """Fill `m.active`. One counted loop over it is kinder to branch prediction than the mask."""
    cdef i64 run, j, count = 0
    cdef u16 lanes[RUN]
    cdef u8 bits
    if not m.listed:
        for run in range(m.first // RUN, m.end // RUN):
            bits = (<u8 *>m.mask)[run]
            for j in range(RUN):
                lanes[j] = SET_BITS[bits][j] + <u16>(run * RUN)
            memcpy(m.active + count, lanes, sizeof(lanes))
            count += count_bits(bits)
        m.listed = count
    return m.listed


cdef inline Survey *survey_of(void *lanes) noexcept nogil:
    return <Survey *>(<char *>lanes - REGISTER_HEADER)


cdef inline void measure(Machine *m, i32 *lanes) noexcept nogil:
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
    for j in range(last + 1, m.end):
        lanes[j] = least  # past the batch's last lane, but gathered along with the rest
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
        survey.spacing = SCATTERED if off_runs else EVEN_RUNS


cdef inline bint reach(
    Machine *m, const Instruction *ins, const i32 *indices, int size, bint write, Reach *result
) noexcept nogil:
    """Whether every lane that a quick loop would touch is in bounds; if so, where they are.

    Those are [low, high) for even indices, and otherwise all of [first, end) or the active ones.
    """
    cdef const Survey *survey = survey_of(<void *>indices)
    cdef i32 least = survey.least, most = survey.most
    cdef i64 i
    if m.watcher != NULL or ins.operands[MODE] & MODE_REGION_VARIES:
        return False
    result.active_only = False
    if survey.spacing == EVEN:
        least = min(indices[m.low], indices[m.high - 1])
        most = max(indices[m.low], indices[m.high - 1])
    elif survey.spacing == TOO_FAR_APART:
        return False
    if reach_range(m, ins, survey, least, most, size, write, result):
        return True
    least = most = indices[m.low]
    for i in range(list_active(m)):
        least = min(least, indices[m.active[i]])
        most = max(most, indices[m.active[i]])
        keep_loop()
    result.active_only = True
    return reach_range(m, ins, survey, least, most, size, write, result)


cdef inline bint reach_range(
    Machine *m, const Instruction *ins, const Survey *survey, i64 least, i64 most, int size,
    bint write, Reach *result,
) noexcept nogil:
    cdef i64 bias, scale = ins.operands[SCALE]
    cdef i32 mode = ins.operands[MODE], number = (<i32 *>operand(m, ins, REGION))[0]
    cdef const Region *region
    if mode & MODE_WIDE:
        bias = survey.origin
    else:
        bias = <i32>((<u32 *>operand(m, ins, BIAS))[0] + <u32>ins.operands[CONSTANT])
        if most + bias > 0x7FFFFFFF or least + bias < (0 if mode & MODE_UNSIGNED else -(1LL << 31)):
            return False  # some index wraps around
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
    result.region, result.scale = region, scale
    result.data = <char *>(base - region.start)  # for private memory, an offset
    if region.storage != STORAGE_PRIVATE:
        result.data += <size_t>region.data
    return True
