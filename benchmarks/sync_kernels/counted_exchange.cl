// A group trades values through global memory. The counter beside the barrier orders nothing.
kernel void counted_exchange(global const int *x, global int *scratch, global int *counter,
                             global int *out) {
    int l = get_local_id(0), first = get_group_id(0) * 16;
    scratch[first + l] = 3 * x[first + l];
    atomic_inc(counter);
    barrier(CLK_GLOBAL_MEM_FENCE);
    atomic_inc(counter);
    out[first + l] = scratch[first + (l + 15) % 16];
}
