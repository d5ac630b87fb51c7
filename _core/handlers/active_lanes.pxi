# Turns the mask into a list of the active lanes, for the loops that visit them one at a time. One
# counted loop over a list suits the processor's branch prediction better than a test of each bit.

cdef enum:
    RUN = 8  # lanes in a run: one byte of the mask, or one AVX2 register of 32-bit values

# For each value of a byte, the positions of the bits that are set in it.
cdef u16 SET_BITS[256][RUN]
for byte in range(256):
    # Not a comprehension: at module level, Cython 3.3 drops a reference to None each time one runs.
    set_bits = []
    for bit in range(RUN):
        if byte >> bit & 1:
            set_bits.append(bit)
    for position, bit in enumerate(set_bits):
        SET_BITS[byte][position] = bit


cdef i64 list_active(Machine *m) noexcept nogil:
    """Fill `m.active`, unless it is up to date, and return its length."""
    cdef i64 word, run, j, count = 0
    cdef u32 rest
    cdef u16 lanes[RUN]
    cdef u8 bits
    if m.active_count:
        return m.active_count
    for word in range(<u64>m.first // CHUNK, <u64>m.end // CHUNK):
        rest = m.mask[word]
        if count_bits(rest) <= 2:
            for j in range(2):  # Writing too many does no harm, and needs no branch.
                m.active[count] = word * CHUNK + lowest_bit(rest | 0x80000000U)
                count += rest != 0
                rest &= rest - 1
            continue
        for run in range(word * (CHUNK // RUN), (word + 1) * (CHUNK // RUN)):
            bits = (<u8 *>m.mask)[run]
            for j in range(RUN):
                lanes[j] = SET_BITS[bits][j] + <u16>(run * RUN)
            memcpy(m.active + count, lanes, sizeof(lanes))
            count += count_bits(bits)
    m.active_count = count
    return count


cdef inline bint is_sparse(Machine *m) noexcept nogil:
    return not m.dense and list_active(m) * 4 < (m.end - m.first) * 3


cdef inline bint is_very_sparse(Machine *m) noexcept nogil:
    return not m.dense and count_lanes(m, m.mask) * 8 < m.end - m.first
