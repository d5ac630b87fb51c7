// Most work-items leave the loop at once, and a few stay long.
kernel void primes(global uchar *out) {
    uint n = get_global_id(0), d = 2;
    while (d * d <= n && n % d) d++;
    out[n] = n > 1 && d * d > n;
}
