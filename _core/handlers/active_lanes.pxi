# The active lanes as a list.

cdef enum:
    RUN = 8  # lanes to a byte of the mask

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


cdef inline bint is_sparse(Machine *m) noexcept nogil:
    return not m.dense and list_active(m) * 4 < (m.end - m.first) * 3


cdef inline bint is_very_sparse(Machine *m) noexcept nogil:
    return not m.dense and count_lanes(m, m.mask) * 8 < m.end - m.first
