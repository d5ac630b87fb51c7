// Streaming float4, with a loop that strides over the grid.
kernel void scale4(int n, global const float4 *x, global float4 *out) {
    for (int i = get_global_id(0); i < n; i += get_global_size(0)) out[i] = 2 * x[i].wzyx + x[i];
}
