// A binary search.
kernel void search(int n, global const int *sorted, global const int *wanted, global int *out) {
    int i = get_global_id(0), key = wanted[i], low = 0, high = n;
    while (low < high) {
        int middle = (low + high) / 2;
        if (sorted[middle] < key) low = middle + 1; else high = middle;
    }
    out[i] = low;
}
