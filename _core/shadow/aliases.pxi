# Finds broken promises about arguments that overlap.
#
# A `restrict` or `constant` argument is *exclusive*: bytes that the launch writes must not be used
# both through it and through another argument. A compiler may keep such bytes in a register, and a
# device in a cache that writes do not reach. So each argument that overlaps an exclusive one gets a
# span of its own, whose bitmaps tell which bytes were read and written through that argument.

cdef inline bint may_clash(
    const LaunchState *shared, const Machine *m, int i, int j
) noexcept nogil:
    cdef const Region *one = &m.regions[i]
    cdef const Region *other = &m.regions[j]
    return (
        i != j and one.storage == STORAGE_BUFFER and other.storage == STORAGE_BUFFER
        and (shared.exclusive[i] or shared.exclusive[j])
        and one.start < other.start + other.size and other.start < one.start + one.size
    )


cdef void find_aliases(LaunchState *shared, const Machine *m) noexcept nogil:
    cdef int i, j
    for i in range(shared.exclusive_count):
        for j in range(shared.exclusive_count):
            if may_clash(shared, m, i, j):
                # With every span starting on a page, a byte has the same bit in all of them.
                shared.aliases[i].start = m.regions[i].start // PAGE * PAGE
                shared.aliases[i].size = m.regions[i].start % PAGE + m.regions[i].size


cdef void see_argument(
    Tracker *t, const Access *access, const Instruction *ins, u64 address, int size
) noexcept nogil:
    """Check an access, if its pointer is known to come from an argument that has aliases."""
    cdef bint varies = ins.operands[MODE] & MODE_REGION_VARIES
    cdef u32 region = (<u32 *>operand(access.m, ins, REGION))[access.lane if varies else 0]
    cdef int head = min(size, 64 - <int>(address % 64))
    if region < <u32>t.shared.exclusive_count and t.shared.aliases[region].size:
        check_aliases(t, access, address, head)
        if head < size:
            check_aliases(t, access, address + head, size - head)


cdef void check_aliases(Tracker *t, const Access *access, u64 address, int size) noexcept nogil:
    """Check the part of an access that lies in one word of the bitmaps."""
    cdef LaunchState *shared = t.shared
    cdef int other, own = access.region - access.m.regions
    cdef u64 word = address % PAGE // 64, bits = bits_from(address % 64, size)
    cdef Span *span = &shared.aliases[own]
    cdef Page *page = page_at(span, address - span.start, &t.arena)
    cdef Report *made
    if page == NULL:
        return
    set_bits(&page.written[word] if access.write else &page.read[word], bits)
    for other in range(shared.exclusive_count):
        span = &shared.aliases[other]
        if address - span.start >= span.size or not may_clash(shared, access.m, own, other):
            continue
        page = page_at(span, address - span.start, &t.arena)
        if page != NULL and bits & (page.written[word] | (page.read[word] if access.write else 0)):
            made = report_access(access, ALIASED, &access.stamp, page.written[word] & bits != 0)
            if made != NULL:
                made.other_region = other
                file_report(access.m, made)
