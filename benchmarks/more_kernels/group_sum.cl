// One work-item of each group adds up what the others left in local memory.
kernel void group_sum(global const float *x, global float *out) {
    local float squares[256];
    squares[get_local_id(0)] = x[get_global_id(0)] * x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        float sum = 0;
        for (int k = 0; k < get_local_size(0); k++) sum += squares[k];
        out[get_group_id(0)] = sum;
    }
}
