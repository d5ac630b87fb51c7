// The next tile is on its way while the group works on this one.
kernel void double_buffer(int tiles, global const int *x, global int *out) {
    local int tile[2][16];
    int l = get_local_id(0), first = get_group_id(0) * tiles * 16, sum = 0;
    event_t loaded = async_work_group_copy(tile[0], &x[first], 16, 0);
    for (int t = 0; t < tiles; t++) {
        wait_group_events(1, &loaded);
        if (t + 1 < tiles)
            loaded = async_work_group_copy(tile[(t + 1) % 2], &x[first + (t + 1) * 16], 16, 0);
        sum += tile[t % 2][l] * tile[t % 2][15 - l];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[get_global_id(0)] = sum;
}
