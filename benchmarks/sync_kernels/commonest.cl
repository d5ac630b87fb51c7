// Private arrays with initialisers: the digit that has the greatest weight in each row.
kernel void commonest(global const uchar *digits, global int *out) {
    int weights[6] = {3, 1, 4, 1, 5, 9};
    int totals[4] = {0};
    int row = get_global_id(0), best = 0;
    for (int k = 0; k < 6; k++) totals[digits[row * 6 + k]] += weights[k];
    for (int d = 1; d < 4; d++)
        if (totals[d] > totals[best]) best = d;
    out[row] = best;
}
