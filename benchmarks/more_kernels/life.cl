// Bytes on a torus: remainders in every index.
kernel void life(int n, global const uchar *cells, global uchar *out) {
    int x = get_global_id(0) % n, y = get_global_id(0) / n, around = 0;
    for (int j = -1; j <= 1; j++)
        for (int i = -1; i <= 1; i++) around += cells[(y + j + n) % n * n + (x + i + n) % n];
    out[y * n + x] = around == 3 || (around == 4 && cells[y * n + x]);
}
