# Says which lanes form each sub-group.
#
# A work-group is cut into sub-groups in the order of its local linear ids, so only its last one can
# be smaller than the launch's size. A batch of a kernel that uses sub-groups is one group.

from libc.string cimport memset

from aiocl._core.machine.state cimport *

cdef struct SubGroup:
    int first  # the local linear id of its first work-item
    int size
    u16 lanes[MAX_SUB_GROUP]  # by sub-group local id


cdef inline int full_sub_group_size(const Machine *m) noexcept nogil:
    return m.geometry[GEOMETRY_SUB_GROUP_SIZE][0]


cdef inline bint lanes_are_in_order(const Machine *m) noexcept nogil:
    """Whether the lanes hold the work-items by local linear id, with no gaps.

    That is not so in a group of several rows that is narrower than the others.
    """
    cdef const u64 *size = m.geometry[GEOMETRY_LOCAL_SIZE]
    return size[1] * size[2] == 1 or (
        size[0] == <u64>m.box[0] and (size[2] == 1 or size[1] == <u64>m.box[1])
    )


cdef inline void before_sub_groups(SubGroup *sub_group) noexcept nogil:
    sub_group.first = sub_group.size = 0


cdef inline bint next_sub_group(const Machine *m, SubGroup *sub_group) noexcept nogil:
    """Go on to the batch's next sub-group that has an active lane, or else return false."""
    cdef const u64 *size = m.geometry[GEOMETRY_LOCAL_SIZE]
    cdef int i, item, row, lane, items = group_size(m), width = size[0], height = size[1]
    cdef bint in_order = lanes_are_in_order(m), some = False
    while not some:
        sub_group.first += sub_group.size
        if sub_group.first == items:
            return False
        sub_group.size = min(full_sub_group_size(m), items - sub_group.first)
        for i in range(sub_group.size):
            item = sub_group.first + i
            if in_order:
                lane = item
            else:
                row = item // width // height * m.box[1] + item // width % height
                lane = row * m.box[0] + item % width
            sub_group.lanes[i] = lane
            some |= has_lane(m.mask, lane)
    return True


cdef inline int sub_group_of(const Machine *m, int lane) noexcept nogil:
    """The id of a lane's sub-group."""
    cdef const u64 *size = m.geometry[GEOMETRY_LOCAL_SIZE]
    cdef int row = lane // m.box[0]
    row = row // m.box[1] * size[1] + row % m.box[1]
    return (row * size[0] + lane % m.box[0]) // full_sub_group_size(m)


cdef inline bint lies_in_blocks(const Machine *m, int size) noexcept nogil:
    """Whether the batch can be cut into blocks of `size` neighbours, none of which spans two
    sub-groups. The size is a power of two, and no more than a sub-group's.
    """
    return not group_size(m) & (size - 1) and lanes_are_in_order(m)


cdef inline bint fills_blocks(const Machine *m, int size) noexcept nogil:
    """Whether, in addition, the active lanes are whole blocks with no gap between them."""
    return m.dense and not (m.low | m.high) & (size - 1) and lies_in_blocks(m, size)


cdef inline void add_sub_group(u32 *mask, const SubGroup *sub_group) noexcept nogil:
    cdef int i
    for i in range(sub_group.size):
        mask[sub_group.lanes[i] // CHUNK] |= 1U << sub_group.lanes[i] % CHUNK


cdef inline void mask_of_active_sub_groups(const Machine *m, u32 *mask) noexcept nogil:
    """Find all the lanes of the sub-groups that have an active lane."""
    cdef SubGroup sub_group
    memset(mask, 0, sizeof(m.mask))
    before_sub_groups(&sub_group)
    while next_sub_group(m, &sub_group):
        add_sub_group(mask, &sub_group)
