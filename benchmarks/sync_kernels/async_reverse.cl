// An async copy in each direction, with a wait for each.
kernel void async_reverse(global const int *x, global int *out) {
    local int before[16], after[16];
    int l = get_local_id(0), first = get_group_id(0) * 16;
    event_t loaded = async_work_group_copy(before, &x[first], 16, 0);
    wait_group_events(1, &loaded);
    after[l] = 2 * before[15 - l];
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t stored = async_work_group_copy(&out[first], after, 16, 0);
    wait_group_events(1, &stored);
}
