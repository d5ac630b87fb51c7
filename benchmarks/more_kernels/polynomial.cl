// Doubles behind a guard, in odd groups.
kernel void polynomial(ulong n, global const double *x, global double *out) {
    size_t i = get_global_id(0);
    if (i >= n) return;
    double sum = 0, v = x[i];
    for (int k = 1; k <= 24; k++) sum = sum * v + 1.0 / k;
    out[i] = sqrt(sum);
}
