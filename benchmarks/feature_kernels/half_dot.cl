// The dot product of each row of a matrix with a vector. It multiplies in half, and adds in float.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
kernel void half_dot(int width, global const half *rows, global const half *x, global float *out) {
    int row = get_global_id(0);
    float sum = 0;
    for (int k = 0; k < width; k++) sum += rows[row * width + k] * x[k];
    out[row] = sum;
}
