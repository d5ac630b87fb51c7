// One work-item of each group takes a lock, and adds the group's values to the totals.
kernel void locked_sum(global const int *x, global int *lock, volatile global int *out) {
    local int part[8];
    int l = get_local_id(0);
    part[l] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (l != 0) return;
    while (atomic_cmpxchg(lock, 0, 1) != 0) {}
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    for (int k = 0; k < 8; k++) out[k] += part[k];
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    atomic_xchg(lock, 0);
}
