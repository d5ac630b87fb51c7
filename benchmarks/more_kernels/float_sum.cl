// Every work-item retries a compare-and-swap on the same word.
kernel void float_sum(global const float *x, global float *sum) {
    volatile global uint *out = (global uint *)sum;
    uint seen;
    do seen = *out;
    while (atomic_cmpxchg(out, seen, as_uint(as_float(seen) + x[get_global_id(0)])) != seen);
}
