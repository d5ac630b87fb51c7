// One work-item, whose every turn needs the one before.
kernel void serial_scan(int n, global const uint *x, global uint *out) {
    uint sum = 0;
    for (int k = 0; k < n; k++) out[k] = sum += x[k];
}
