// Vectors of bytes.
kernel void greyscale(global const uchar4 *pixels, global uchar4 *out) {
    size_t i = get_global_id(0);
    uchar4 p = pixels[i];
    uchar grey = (77 * p.x + 150 * p.y + 29 * p.z) >> 8;
    out[i] = (uchar4)(grey, grey, add_sat(grey, (uchar)20), p.w);
}
