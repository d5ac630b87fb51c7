// Written for a CPU: a few work-items, each with a long run of its own.
kernel void chunks(int n, global const float *x, global const float *y, global float *out) {
    int first = get_global_id(0) * n;
    for (int k = first; k < first + n; k++) out[k] = 2 * x[k] + y[k];
}
