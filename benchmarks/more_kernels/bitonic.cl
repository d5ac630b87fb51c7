// A sorting network in local memory.
kernel void bitonic(global const int *x, global int *out) {
    local int keys[128];
    int l = get_local_id(0);
    keys[l] = x[get_global_id(0)];
    for (int size = 2; size <= 128; size *= 2)
        for (int stride = size / 2; stride > 0; stride /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            int other = l ^ stride;
            if (other > l) {
                int a = keys[l], b = keys[other];
                if ((a > b) == ((l & size) == 0)) { keys[l] = b; keys[other] = a; }
            }
        }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = keys[l];
}
