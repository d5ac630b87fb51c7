// Each work-item walks a tree in its own way, with a stack in private memory.
kernel void tree_walk(int leaves, global const int *split, global const int *key, global int *out) {
    int stack[32], depth = 0, found = 0, wanted = key[get_global_id(0)];
    stack[depth++] = 1;
    while (depth) {
        int node = stack[--depth];
        if (node >= leaves) {
            found++;
            continue;
        }
        if (split[node] < wanted + 50) stack[depth++] = 2 * node;
        if (split[node] > wanted - 50) stack[depth++] = 2 * node + 1;
    }
    out[get_global_id(0)] = found;
}
