// Strided copies, two of which share an event. Each group takes one column.
kernel void async_columns(int columns, global const float *a, global const float *b,
                          global float *out) {
    local float left[12], right[12];
    int l = get_local_id(0), column = get_group_id(0);
    event_t loaded = async_work_group_strided_copy(left, &a[column], 12, columns, 0);
    loaded = async_work_group_strided_copy(right, &b[column], 12, columns, loaded);
    wait_group_events(1, &loaded);
    left[l] *= right[11 - l];
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t stored = async_work_group_strided_copy(&out[column], left, 12, columns, 0);
    wait_group_events(1, &stored);
}
