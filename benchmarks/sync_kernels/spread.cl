// Structs with padding, set up in two ways, and copied whole through local memory.
typedef struct { uchar count; int low, high; } Range;

void include(Range *range, int value) {
    range->count++;
    range->low = min(range->low, value);
    range->high = max(range->high, value);
}

kernel void spread(global const int *x, global int *out) {
    local Range ranges[8];
    int l = get_local_id(0), i = get_global_id(0);
    Range own;
    own.count = 0;
    own.low = INT_MAX;
    own.high = INT_MIN;
    for (int k = 0; k < 3; k++) include(&own, x[3 * i + k]);
    ranges[l] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    Range other = ranges[l ^ 1], both = {0, INT_MAX, INT_MIN};
    include(&both, own.low);
    include(&both, other.high);
    out[i] = (both.high - both.low) * (both.count + other.count);
}
