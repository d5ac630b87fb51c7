// Backtracking: work-items take very different paths, through stacks in private memory.
kernel void queens(global const uint *second_row, global int *out) {
    uint columns[10], left[10], right[10], open[10];
    int row = 0, found = 0;
    columns[0] = 1u << get_global_id(0) % 9;
    left[0] = columns[0] << 1;
    right[0] = columns[0] >> 1;
    open[0] = second_row[get_global_id(0)] & ~(columns[0] | left[0] | right[0]);
    while (row >= 0) {
        if (!open[row]) {
            row--;
            continue;
        }
        uint queen = open[row] & -open[row];
        open[row] ^= queen;
        columns[row + 1] = columns[row] | queen;
        left[row + 1] = (left[row] | queen) << 1;
        right[row + 1] = (right[row] | queen) >> 1;
        row++;
        open[row] = 511 & ~(columns[row] | left[row] | right[row]);
        found += columns[row] == 511;
    }
    out[get_global_id(0)] = found;
}
