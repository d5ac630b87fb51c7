// Blurs each row with the weights 1/2, 1 and 1/2. It has a bug, which docs/debugging.md finds.
float pixel(global const float *row, int x, int width) {
    if (x < 0 || x >= width)
        return 0;
    return row[x];
}

kernel void blur(global const float *in, global float *out, int width) {
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int dx = -1; dx <= 1; dx++) {
        float weight = (2 - abs(dx)) / 2;
        sum += weight * pixel(in + y * width, x + dx, width);
    }
    if (sum < 0)
        sum = 0;
    out[y * width + x] = sum / 2;
}
