// A sum for each work-group: every sub-group adds up its values, and adds that to the group's total.
kernel void sub_group_sum(global const int *x, global int *out) {
    int sum = sub_group_reduce_add(x[get_global_id(0)]);
    if (get_sub_group_local_id() == 0) atomic_add(out + get_group_id(0), sum);
}
