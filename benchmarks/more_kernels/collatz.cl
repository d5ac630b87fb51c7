// Long loops of very different lengths.
kernel void collatz(global int *out) {
    ulong v = get_global_id(0) + 1;
    int steps = 0;
    for (; v != 1; steps++) v = v & 1 ? 3 * v + 1 : v / 2;
    out[get_global_id(0)] = steps;
}
