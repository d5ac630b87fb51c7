// Every work-item retries a compare-and-swap on the same word.
kernel void float_sum(global const float *x, volatile global uint *out) {
    uint seen;
    do seen = *out;
    while (atomic_cmpxchg(out, seen, as_uint(as_float(seen) + x[get_global_id(0)])) != seen);
}
