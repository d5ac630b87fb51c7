// A 3-D grid in small groups, with a guard for the faces.
kernel void stencil3d(int n, global const float *u, global float *out) {
    int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    if (x == 0 || y == 0 || z == 0 || x == n - 1 || y == n - 1 || z == n - 1) return;
    int i = (z * n + y) * n + x;
    out[i] = u[i - 1] + u[i + 1] + u[i - n] + u[i + n] + u[i - n * n] + u[i + n * n] - 6 * u[i];
}
