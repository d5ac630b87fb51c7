// An insertion sort of a private array, indexed differently by each work-item.
kernel void median(global const float *x, global float *out) {
    int g = get_global_id(0);
    float window[9];
    for (int i = 0; i < 9; i++) {
        float v = x[g + i];
        int j = i;
        for (; j > 0 && window[j - 1] > v; j--) window[j] = window[j - 1];
        window[j] = v;
    }
    out[g] = window[4];
}
