// A sum for each work-group, in two stages: every sub-group adds up its own values, and then the
// first adds up those sums.
kernel void two_stage_sum(global const float *x, global float *out) {
    local float part[256];
    float sum = sub_group_reduce_add(x[get_global_id(0)]);
    if (get_sub_group_local_id() == 0) part[get_sub_group_id()] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_sub_group_id() == 0) {
        sum = 0;
        for (uint i = get_sub_group_local_id(); i < get_num_sub_groups(); i += get_sub_group_size())
            sum += part[i];
        sum = sub_group_reduce_add(sum);
        if (get_sub_group_local_id() == 0) out[get_group_id(0)] = sum;
    }
}
