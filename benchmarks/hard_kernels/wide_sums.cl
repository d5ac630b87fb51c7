// Written for a CPU: a few work-items, with the parallelism in a vector type.
kernel void wide_sums(int n, global const float8 *x, global float8 *out) {
    float8 sum = 0;
    for (int k = 0; k < n; k++) sum += x[get_global_id(0) * n + k];
    out[get_global_id(0)] = sum;
}
