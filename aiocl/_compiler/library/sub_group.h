// What the two templates of sub-group functions share. A work-group is cut into sub-groups in the
// order of its local linear ids.
#ifndef SUB_GROUP_H
#define SUB_GROUP_H

#define FULL_SIZE __aiocl_sub_group_size()  // a power of two
#define WHOLE_SUB_GROUP 0                   // as the size of a cluster

// Faults unless all of the sub-group is here.
#define TOGETHER() __aiocl_sub_group_barrier()

// COMBINED(reduce, umin, 32, x) is the least x of the sub-group's active work-items.
#define COMBINED(extent, operation, bits, x) CLUSTERED(extent, operation, bits, x, WHOLE_SUB_GROUP)
#define CLUSTERED(extent, operation, bits, x, size) \
    JOIN3(__aiocl_sub_group_##extent##_, operation, bits)(x, size)

HELPER uint own_id(void) { return (uint)local_linear_id() & (FULL_SIZE - 1); }

HELPER uint own_size(void) {
    return MIN(FULL_SIZE, (uint)local_linear_size() - ((uint)local_linear_id() & -FULL_SIZE));
}

HELPER uint enqueued_group_size(void) {
    return __aiocl_enqueued_local_size(0) * __aiocl_enqueued_local_size(1) *
           __aiocl_enqueued_local_size(2);
}

HELPER uint largest_size(void) { return MIN(FULL_SIZE, enqueued_group_size()); }

HELPER uint first_active_id(void) { return COMBINED(reduce, umin, 32, own_id()); }

#define NOTE_CLUSTER(size) NOTE(cluster, size, largest_size(), __aiocl_is_constant(size))
#endif
