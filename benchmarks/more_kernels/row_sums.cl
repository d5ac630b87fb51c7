// Each work-item walks a row of its own.
kernel void row_sums(int n, global const float *a, global const float *x, global float *out) {
    int row = get_global_id(0);
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * x[k];
    out[row] = sum;
}
