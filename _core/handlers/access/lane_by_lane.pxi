# The slow and general way to access memory, one lane at a time. It works out a lane's address,
# checks it against the region that its pointer came from, shows the access to the watch, and moves
# the bytes. Every fault of a memory access is found here: a quick loop that cannot show its lanes
# to be in bounds leaves the access to this code.

from libc.string cimport memset

from aiocl._core.machine.regions cimport *

cdef enum:
    # The positions of a memory instruction's operands, after the value. `address_of` combines them.
    INDEX = 1
    BIAS = 2
    BASE = 3
    REGION = 4
    SCALE = 5
    DISPLACEMENT = 6
    CONSTANT = 7
    MODE = 8
    LAST = 9  # the value that a compare-and-swap expects


cdef inline const Region *region_of(
    Machine *m, const Instruction *ins, i64 lane, u64 address, bint write
) noexcept nogil:
    """The region that a lane's pointer came from, or else the one that its address lies in."""
    cdef i32 index = (<i32 *>operand(m, ins, REGION))[
        lane if ins.operands[MODE] & MODE_REGION_VARIES else 0
    ]
    return &m.regions[index] if <u32>index < <u32>m.region_count else find_region(m, address, write)


cdef inline const Region *check_access(
    Machine *m, const Instruction *ins, i64 lane, u64 address, int size, bint write
) noexcept nogil:
    """The region that allows this access; otherwise NULL, with the fault recorded."""
    cdef const Region *region = region_of(m, ins, lane, address, write)
    if region != NULL and holds(region, address, size) and (region.writable or not write):
        return region
    return access_fault(m, ins, lane, region, address, size, write)


cdef inline u64 address_of(Machine *m, const Instruction *ins, i64 lane) noexcept nogil:
    """One lane's address; for an instruction on scalars, pass lane 0."""
    cdef u32 narrow
    cdef u64 index
    if ins.operands[MODE] & MODE_WIDE:
        index = (<u64 *>operand(m, ins, BIAS))[lane]
    else:
        narrow = (<u32 *>operand(m, ins, INDEX))[lane] + (<u32 *>operand(m, ins, BIAS))[0]
        narrow += <u32>ins.operands[CONSTANT]
        index = <u64>narrow if ins.operands[MODE] & MODE_UNSIGNED else <u64><i32>narrow
    return (
        (<u64 *>operand(m, ins, BASE))[0]
        + index * <u64>ins.operands[SCALE]
        + <u64>ins.operands[DISPLACEMENT]
    )


cdef inline bint skips_access(Machine *m, i64 lane) noexcept nogil:
    """After a fault: whether the launch goes on without the access, which then reads a zero."""
    if not goes_on(m):
        return False
    m.shadows[lane] = 0
    return True


cdef inline bint access_lane(
    Machine *m, const Instruction *ins, i64 lane, u64 address, void *value, int size, bint write,
    bint show,
) noexcept nogil:
    """Move `size` bytes between `value` and memory. Returns false if a fault stops the machine."""
    cdef const Region *region = check_access(m, ins, lane, address, size, write)
    cdef u64 seen = 0
    cdef int i
    if region == NULL:
        memset(value, 0, size)
        return skips_access(m, lane)
    if show:
        if write:
            memcpy(&seen, value, size)
        m.watch.access(
            m, ins, lane, region, address, size, write, ins.operands[MODE] & MODE_ATOMIC != 0, seen
        )
    if is_split(region, address, size):
        for i in range(size):
            if write:
                locate(m, region, lane, address + i)[0] = (<char *>value)[i]
            else:
                (<char *>value)[i] = locate(m, region, lane, address + i)[0]
    elif write:
        memcpy(locate(m, region, lane, address), value, size)
    else:
        memcpy(value, locate(m, region, lane, address), size)
    return True
