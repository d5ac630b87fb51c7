// A prefix sum in groups of twelve.
kernel void small_groups(global const int *x, global int *out) {
    local int part[12];
    int l = get_local_id(0);
    part[l] = x[get_global_id(0)];
    for (int step = 1; step < 12; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int before = l >= step ? part[l - step] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        part[l] += before;
    }
    out[get_group_id(0) * 12 + l] = part[l];
}
