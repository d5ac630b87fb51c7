// pow and sincos.
kernel void waves(global const float *x, global float *out) {
    size_t i = get_global_id(0);
    float c, s = sincos(20 * x[i], &c);
    out[i] = pow(x[i] + 0.5f, 1.7f) * s + c;
}
