// An exclusive scan up and down a tree, with a last group that is partly past the data.
kernel void local_scan(int n, global const int *x, global int *out) {
    local int tree[32];
    int l = get_local_id(0), i = get_global_id(0);
    tree[l] = i < n ? x[i] : 0;
    for (int step = 1; step < 32; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if ((l + 1) % (2 * step) == 0) tree[l] += tree[l - step];
    }
    if (l == 31) tree[l] = 0;
    for (int step = 16; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if ((l + 1) % (2 * step) == 0) {
            int left = tree[l - step];
            tree[l - step] = tree[l];
            tree[l] += left;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i < n) out[i] = tree[l];
}
