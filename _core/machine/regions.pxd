# Finds the region that an address lies in, and says why an access is not allowed.

from aiocl._core.machine.state cimport *

cdef enum:
    NULL_PAGE = 1 << 20  # an address this near 0 came from a null pointer


cdef inline bint holds(const Region *region, u64 address, u64 size) noexcept nogil:
    cdef u64 offset = address - region.start
    return offset < region.size and size <= region.size - offset


cdef inline const Region *find_region(Machine *m, u64 address, bint write) noexcept nogil:
    """The region that an address of unknown origin lies in, or NULL."""
    cdef inline const Region *found = m.last_found
    cdef int i, low = 0, high = m.other_count
    if found != NULL and holds(found, address, 1) and found.writable:
        return found
    if address // TAGGED == 1:
        i = (address - TAGGED) >> 32
        return &m.regions[i] if i < m.region_count else NULL
    found = NULL
    while high - low > 1:
        i = (low + high) // 2
        if m.others[i].start <= address:
            low = i
        else:
            high = i
    if high and holds(&m.others[low], address, 1):
        found = &m.others[low]
    # Arguments can overlap, as sub-buffers do. Prefer one that allows the access, and then the one
    # that extends furthest.
    for i in range(m.region_count):
        if holds(&m.regions[i], address, 1) and (
            found == NULL
            or (write and m.regions[i].writable > found.writable)
            or (
                (not write or m.regions[i].writable == found.writable)
                and m.regions[i].start + m.regions[i].size >= found.start + found.size
            )
        ):
            found = &m.regions[i]
    m.last_found = found
    return found


cdef inline const Region *access_fault(
    Machine *m, const Instruction *ins, i64 lane, const Region *region, u64 address, int size,
    bint write,
) noexcept nogil:
    """Work out why an access is not allowed, and record the fault. Always returns NULL."""
    cdef int kind = FAULT_OUT_OF_BOUNDS
    if region != NULL and holds(region, address, size):
        kind = FAULT_READ_ONLY if write and not region.writable else FAULT_MISALIGNED
    elif address + NULL_PAGE < 2 * NULL_PAGE or (region != NULL and region.start == 0):
        kind = FAULT_NULL
    elif region == NULL:
        kind = FAULT_STRAY
    m.fault.region = ANY_REGION
    if region != NULL:
        m.fault.start, m.fault.extent = region.start, region.size
        if m.regions <= region < m.regions + m.region_count:
            m.fault.region = region - m.regions
        else:
            m.fault.region = m.region_count + (region - m.others)
    m.fault.address, m.fault.size, m.fault.write = address, size, write
    fail(m, ins, lane, kind)
    return NULL


cdef inline bint is_split(const Region *region, u64 address, int size) noexcept nogil:
    """Whether a private value crosses the end of a unit, so that its bytes are not adjacent."""
    return (
        region.storage == STORAGE_PRIVATE
        and (address & (region.unit - 1)) + size > <u64>region.unit
    )


cdef inline u32 space_of(Machine *m, u64 address) noexcept nogil:
    """The address space as LLVM numbers it: 0 private, 1 global, 3 local, 4 (generic) for null."""
    cdef inline const Region *region = find_region(m, address, False)
    if region == NULL:
        return 1 if address else 4
    if region.storage == STORAGE_LOCAL:
        return 3
    return 0 if region.storage == STORAGE_PRIVATE or region.storage == STORAGE_VALUE else 1
