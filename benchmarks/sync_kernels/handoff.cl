// A fence and a flag: of two neighbours, the one that comes second combines both values.
kernel void handoff(global const int *x, volatile global int *values, global int *flags,
                    global int *out) {
    int i = get_global_id(0), pair = i / 2;
    values[i] = x[i] * x[i];
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    if (atomic_xchg(&flags[pair], 1) == 0) return;
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    out[pair] = values[i] + values[i ^ 1];
}
