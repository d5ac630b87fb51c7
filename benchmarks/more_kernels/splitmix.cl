// 64-bit multiplies, shifts and a remainder.
kernel void splitmix(global ulong *out) {
    ulong z = get_global_id(0);
    for (int i = 0; i < 16; i++) {
        z += 0x9E3779B97F4A7C15UL;
        z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9UL;
        z = (z ^ (z >> 27)) * 0x94D049BB133111EBUL;
        z ^= z >> 31;
    }
    out[get_global_id(0)] = z % 1000003;
}
