// Each group publishes its sum, and the last one to finish adds them up.
kernel void last_group(global const int *x, volatile global int *sums, global int *finished,
                       global int *out) {
    local int part[16];
    int l = get_local_id(0), groups = get_num_groups(0);
    part[l] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (l != 0) return;
    int sum = 0;
    for (int k = 0; k < 16; k++) sum += part[k];
    sums[get_group_id(0)] = sum;
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    if (atomic_inc(finished) != groups - 1) return;
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    int total = 0;
    for (int g = 0; g < groups; g++) total += sums[g];
    out[0] = total;
}
